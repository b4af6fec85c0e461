"""From a ``scoring_method`` and the types of the columns to a scorer."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import complete_rows
from pgmpy_brain.data.variables import Columns, encode
from pgmpy_brain.exceptions import InputError, check_known, listing
from pgmpy_brain.families.base import Scorer
from pgmpy_brain.families.design import may_saturate
from pgmpy_brain.families.dirichlet import DirichletScorer
from pgmpy_brain.families.external import ExternalScorer
from pgmpy_brain.families.gaussian import GaussianScorer
from pgmpy_brain.families.logistic import LogisticScorer
from pgmpy_brain.families.saturating import SaturatingScorer

DISCRETE_SCORES = {"k2": None, "bdeu": 10.0}  # with their equivalent sample sizes
_REGRESSIONS = {"gaussian": GaussianScorer, "logistic": LogisticScorer}
NOTHING = np.empty(0, np.int64)


def encode_for(method: Any, table: pd.DataFrame, state_names: Any = None) -> Columns:
    """Encode a complete table as ``method`` reads it: a discrete score takes every value as a state."""
    if method is None or isinstance(method, str):
        check_known(["k2" if method is None else method], [*DISCRETE_SCORES, *_REGRESSIONS], "scoring_method")
        return encode(table, method in DISCRETE_SCORES, state_names)
    if isinstance(method, type) or not hasattr(method, "local_score"):
        raise InputError(f"scoring_method must be a name or a pgmpy BaseStructureScore instance, not {method!r}.")
    if _is_compiled(method):
        return encode(table, True, method.state_names)
    if len(method.data) != len(table):
        raise InputError(
            f"The score holds {len(method.data)} subjects, but {len(table)} have every column of this analysis. "
            "Build the score on those alone (data.dropna()), so that all families are compared on the same subjects."
        )
    check_known(table.columns, method.data.columns, "column in the score's data named")
    as_states = method.get_tag("supported_datatype", None, raise_error=False) == "discrete"
    columns, its_own = encode(table, as_states), encode(complete_rows(method.data, table.columns), as_states)
    if not np.array_equal(columns.sorted_subjects().values, its_own.sorted_subjects().values):
        raise InputError("The score was built on other data than this table. Build it on the table to analyse.")
    return columns


def by_type(columns: Columns, children: Sequence[Hashable]) -> str:
    """Choose the score that suits these children when any other variable may be their parent."""
    if columns.n_states.all():
        return "k2"
    return "logistic" if all(columns.n_states[columns.position[child]] for child in children) else "gaussian"


def is_counted(method: Any, columns: Columns) -> bool:
    """Say whether a score works on tables of counts, and not by regression."""
    return method in DISCRETE_SCORES if isinstance(method, str) else bool(columns.n_states.all())


def is_external(method: Any) -> bool:
    """Say whether a score keeps its own data, so that it cannot be given other subjects."""
    return not isinstance(method, str) and not _is_compiled(method)


def _is_compiled(method: Any) -> bool:
    # By module, so that a user's subclass keeps its own formula and pgmpy's scores need not be imported here.
    return type(method).__module__ == "pgmpy_brain.discovery.memoized"


def check_children(method: Any, columns: Columns, children: Sequence[Hashable]) -> None:
    """Refuse a regression score for a child that it cannot describe."""
    for child in children if isinstance(method, str) and method in _REGRESSIONS else ():
        states = columns.states[columns.position[child]]
        if states is None and method == "logistic":
            raise InputError(f"The logistic score needs a yes/no variable, but {child!r} is continuous.")
        if states is not None and len(states) > 2:
            raise InputError(
                f"{child!r} has {len(states)} states ({listing(states, 4)}), and no score joins those to continuous "
                "variables. Code it as a number or as yes/no, make it a covariate, or cut the others into states. "
                "If it is a region, blankets work with region_graph=False (--no-region-graph)."
            )


def make_scorer(method: Any, columns: Columns, held: np.ndarray = NOTHING, doses: np.ndarray = NOTHING) -> Scorer:
    """Build the scorer. ``held`` variables are parents in every family; the effect of ``doses`` may saturate."""
    if is_external(method):
        return ExternalScorer(method, columns, held)
    if not isinstance(method, str):
        return DirichletScorer(columns, held, method.equivalent_sample_size)
    if method in DISCRETE_SCORES:
        return DirichletScorer(columns, held, DISCRETE_SCORES[method])
    straight, curved = _REGRESSIONS[method](columns, held, NOTHING), may_saturate(columns, doses)
    return SaturatingScorer(straight, _REGRESSIONS[method](columns, held, curved)) if len(curved) else straight

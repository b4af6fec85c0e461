"""From a ``scoring_method`` and the declared variables to a family."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import complete_rows
from pgmpy_brain.data.variables import Columns, Declaration, encode
from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.families.base import Family
from pgmpy_brain.families.external import External
from pgmpy_brain.families.numbers import Numbers
from pgmpy_brain.families.ranks import Ranks
from pgmpy_brain.families.states import States
from pgmpy_brain.families.yes_no import YesNo

# By default, a function has the first of these that can describe it.
REGRESSIONS: dict[str, Family] = {family.name: family for family in (YesNo(), Ranks(), Numbers())}
_SAMPLE_SIZES = {"k2": None, "bdeu": 10.0}


def choose_family(method: Any, columns: Columns, children: Sequence[int], pseudo_count: float = 1.0) -> Family:
    """Give the family that ``method`` names or, for None, that suits these children and their possible parents."""
    if method is None or is_external(method):
        suitable = (own for own in REGRESSIONS.values() if not any(own.refusal(columns.variables[c]) for c in children))
        family = States(None, pseudo_count) if columns.n_states.all() else next(suitable, Numbers())
        family = family if method is None else External(method, family)
    elif isinstance(method, str):
        family = REGRESSIONS.get(method) or States(_SAMPLE_SIZES[method], pseudo_count)
    else:
        family = States(method.equivalent_sample_size, pseudo_count)
    for child in children:
        if reason := family.refusal(columns.variables[child]):
            raise InputError(reason)
    return family


def encode_for(method: Any, table: pd.DataFrame, declared: Declaration | None = None) -> Columns:
    """Encode a table as ``method`` reads it: a score of counts takes every value as a state."""
    declared = declared or Declaration()
    if method is None or isinstance(method, str):
        check_known(["k2" if method is None else method], [*_SAMPLE_SIZES, *REGRESSIONS], "scoring_method")
        return encode(table, replace(declared, as_states=method in _SAMPLE_SIZES))
    if isinstance(method, type) or not hasattr(method, "local_score"):
        raise InputError(f"scoring_method must be a name or a pgmpy BaseStructureScore instance, not {method!r}.")
    if not is_external(method):
        return encode(table, replace(declared, as_states=True, state_names=method.state_names))
    if len(method.data) != len(table):
        raise InputError(
            f"The score holds {len(method.data)} subjects, but {len(table)} have every column of this analysis. "
            "Build the score on those alone (data.dropna()), so that all families are compared on the same subjects."
        )
    check_known(table.columns, method.data.columns, "column in the score's data named")
    declared = replace(declared, as_states=method.get_tag("supported_datatype", None, raise_error=False) == "discrete")
    columns, its_own = encode(table, declared), encode(complete_rows(method.data, table.columns), declared)
    ours, theirs = (own.take(np.lexsort(own.values)).values for own in (columns, its_own))
    if not np.array_equal(ours, theirs):
        raise InputError("The score was built on other data than this table. Build it on the table to analyse.")
    return columns


def is_external(method: Any) -> bool:
    """Say whether a score keeps its own data, so that it cannot be given other subjects."""
    # By module, so that a user's subclass keeps its own formula and pgmpy's scores need not be imported here.
    return not isinstance(method, str | None) and type(method).__module__ != "pgmpy_brain.discovery.memoized"

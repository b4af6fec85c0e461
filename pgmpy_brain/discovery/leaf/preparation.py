"""From a user's table and settings to one function's checked problem."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import Names, as_names, check_variables, complete_rows, fewest_subjects
from pgmpy_brain.data.variables import canonical
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.parent_sets import MAX_CANDIDATES, check_max_indegree
from pgmpy_brain.discovery.priors import GraphPrior, Prior
from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.families.choice import by_type, check_children, encode_for, is_counted


def check_seed(seed: Any) -> None:
    """Refuse a seed that numpy would not take."""
    try:
        np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


def region_names(data: pd.DataFrame, functions: Names, regions: Names | None, covariates: Names) -> list[Hashable]:
    """List the regions, and check that no column has two roles."""
    others = [*as_names(functions), *as_names(covariates)]
    names = (
        [name for name in getattr(data, "columns", ()) if name not in others] if regions is None else as_names(regions)
    )
    everything = pd.Index([*others, *names])
    if regions is not None or len(set(others)) < len(others):
        for name in everything[everything.duplicated()]:
            raise InputError(f"{name!r} has two roles. Make it a function, a region or a covariate.")
    if len(names) > MAX_CANDIDATES:
        raise InputError(f"There are {len(names)} regions; the limit is {MAX_CANDIDATES}. Use a coarser atlas, or DRP.")
    if regions is None and names:
        check_variables(data[names])
    return names


def prepare_leaf(
    data: pd.DataFrame,
    function: Hashable,
    regions: list[Hashable],
    covariates: list[Hashable],
    scoring_method: Any,
    max_indegree: int | None,
    prior: Prior,
    expert_knowledge: Any,
    min_subjects: int | None,
) -> Leaf:
    """Check and encode one function's problem. Subjects keep their order."""
    check_max_indegree(max_indegree)
    names = [function, *canonical(regions)]
    columns = encode_for(scoring_method, complete_rows(data, [*names, *canonical(covariates)]))
    if not regions:
        raise InputError(f"There are no regions that {function!r} could depend on. Add their columns to the table.")
    if np.ptp(columns.values[0]) == 0:
        raise InputError(f"{function!r} is the same in all {columns.n_subjects} subjects. Check its column or cut-off.")
    method = by_type(columns, [function]) if scoring_method is None else scoring_method
    check_children(method, columns, [function])
    whole = GraphPrior(names, [function], prior, expert_knowledge, max_indegree, list(data.columns))
    choice = whole.of(0, is_counted(method, columns))
    min_subjects = min(fewest_subjects(min_subjects, columns.n_subjects), columns.n_subjects)
    leaf = Leaf(columns, 0, np.arange(len(names), len(columns.names)), method, choice, min_subjects)
    if leaf.fixed_by(leaf.covariates, np.array([leaf.child]))[0]:
        raise InputError(
            f"The covariates ({listing(covariates)}) account for {function!r} exactly in these {columns.n_subjects} "
            "subjects, and leave nothing for a region to explain. Use fewer covariates."
        )
    return leaf

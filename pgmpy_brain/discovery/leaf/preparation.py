"""From a user's table and settings to one function's checked problem."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import Names, as_names, check_variables, checked_columns, complete_rows
from pgmpy_brain.data.covariates import with_codes
from pgmpy_brain.data.missing import without_gaps
from pgmpy_brain.data.ordering import in_canonical_order, with_canonical_states
from pgmpy_brain.data.overall import OverallDamage, Totals
from pgmpy_brain.data.variables import Columns, Declaration, Role, encode
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.parent_sets import MAX_CANDIDATES, check_max_indegree
from pgmpy_brain.discovery.priors import GraphPrior, Prior
from pgmpy_brain.exceptions import InputError, check_known, listing
from pgmpy_brain.families.choice import choose_family, encode_for, is_external

PSEUDO_COUNTS = {"posterior_mean": 1.0, "mle": 0.0}


@dataclass(frozen=True)
class Settings:
    """The checked parameters of `blanket_posterior` that are the same for every function."""

    scoring_method: Any
    max_indegree: int | None
    prior: Prior
    seed: int
    expert_knowledge: Any
    alpha: float
    rule: str
    min_subjects: int | None
    min_load: float
    damage: str | None
    n_jobs: int | None
    parameters: str = "posterior_mean"

    def __post_init__(self) -> None:
        check_known([self.rule], ["calibrated", "best"], "rule")
        check_known([self.damage], ["high", "low", None], "damage")
        check_known([self.parameters], PSEUDO_COUNTS, "choice of parameters")
        check_max_indegree(self.max_indegree)
        check_seed(self.seed)
        if not 1e-4 <= self.alpha < 1:
            raise InputError(f"alpha must be at least 0.0001 and below 1, not {self.alpha!r}.")
        if not 0 <= self.min_load <= 0.5:
            raise InputError(f"min_load must be from 0 to 0.5, not {self.min_load!r}.")


@dataclass(frozen=True)
class Study:
    """A checked table, which may have missing cells, and which of its columns is what."""

    table: pd.DataFrame
    functions: list[Hashable]
    regions: list[Hashable]
    covariates: list[Hashable]
    overall: Hashable | Totals  # a column; None for the mean of the regions, which totals add to; False for nothing
    known: list[Hashable]  # all that a prior may name

    def has(self, function: Hashable) -> np.ndarray:
        """Mark the subjects who have a function, every covariate, and any region."""
        needed = self.table[[function, *self.covariates]].notna().to_numpy().all(axis=1)
        return needed & self.table[self.regions].notna().to_numpy().any(axis=1)

    def in_canonical_order(self) -> tuple[Columns, np.ndarray]:
        """Encode every column, for what several functions do together. Also give the subjects' former positions."""
        roles = dict.fromkeys(self.functions, Role.FUNCTION) | dict.fromkeys(self.covariates, Role.COVARIATE)
        columns, order = in_canonical_order(encode(self.table, Declaration(roles)))
        return with_canonical_states(columns), order


def check_seed(seed: Any) -> None:
    """Refuse a seed that numpy would not take."""
    try:
        np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


def with_categories(data: pd.DataFrame, covariates: Names) -> tuple[pd.DataFrame, list[Hashable]]:
    """Make a category of each covariate that is written ``C(column)``, and give the covariates' columns."""
    names, columns = [], getattr(data, "columns", ())
    for name in as_names(covariates):
        if name not in columns and (inner := re.fullmatch(r"C\((.+)\)", str(name))):
            column = checked_columns(data, [name := inner[1]])[name]
            data = data.assign(**{name: column.astype("category")})
        names.append(name)
    return data, names


def as_study(
    data: pd.DataFrame,
    functions: Sequence[Hashable],
    regions: Names | None,
    covariates: Names,
    overall: Hashable | Totals,
) -> Study:
    """Check the columns, and that none has two roles. By default the regions are all the other columns."""
    data, adjusted = with_categories(data, covariates)
    if _is_column(overall) and overall in adjusted:
        overall = False  # A covariate is in every set already.
    others = [*adjusted, *([overall] if _is_column(overall) else []), *functions]
    rest = [name for name in getattr(data, "columns", ()) if name not in others]
    names = rest if regions is None else as_names(regions)
    everything = pd.Index([*others, *([] if regions is None else names)])
    for name in everything[everything.duplicated()]:
        raise InputError(f"{name!r} has two roles. Make it a function, a region, a covariate or overall damage.")
    if len(names) > MAX_CANDIDATES:
        raise InputError(f"There are {len(names)} regions; the limit is {MAX_CANDIDATES}. Use a coarser atlas, or DRP.")
    if regions is None and names:
        check_variables(data[names])
    table = checked_columns(data, [*names, *others])
    if not names:
        raise InputError(f"There are no regions that {listing(functions)} could depend on. Add their columns.")
    for shares in overall.values() if isinstance(overall, Mapping) else ():
        check_known(shares, names, "region")
    return Study(table, list(functions), names, adjusted, overall, list(data.columns))


def _is_column(overall: Hashable | Totals) -> TypeGuard[Hashable]:
    return overall is not None and overall is not False and not isinstance(overall, Mapping)


def prepare_leaf(study: Study, function: Hashable, settings: Settings, higher_is_better: bool | None = None) -> Leaf:
    """Declare and encode one function's problem, for the subjects who have it, in canonical order."""
    method, used = settings.scoring_method, study.has(function)
    table = study.table[[*study.regions, function, *study.covariates]]
    if is_external(method):
        used &= table.notna().to_numpy().all(axis=1)
    if used.sum() < 2:
        complete_rows(table)  # It says what is missing.
    table = table[used]
    for name in table.columns[table.isna().all()]:
        table[name] = 0
    roles = {function: Role.FUNCTION} | dict.fromkeys(study.covariates, Role.COVARIATE)
    declared = Declaration(roles, settings.damage, higher_is_better, settings.min_subjects, settings.min_load)
    columns, child = encode_for(method, table, declared), len(study.regions)
    if np.ptp(columns.values[child]) == 0:
        raise InputError(f"{function!r} is the same in all {columns.n_subjects} subjects. Check its column or cut-off.")
    if _is_column(study.overall) and not is_external(method):
        columns = _with_overall(columns, study.table.loc[used, [study.overall]])
    family = choose_family(method, columns, [child], PSEUDO_COUNTS[settings.parameters])
    competes = family.refittable and not family.counted and study.overall is not False
    if family.counted and len(columns.rows_of(Role.OVERALL)):
        raise InputError(
            f"Overall damage cannot compete under the score {family.name}. Give {study.overall!r} as a number and "
            "leave the score to its default, or make it a covariate."
        )
    columns, order = in_canonical_order(columns)
    columns = without_gaps(columns)
    if not family.counted:
        columns = with_codes(columns, [columns.values[[child]], columns.values[:child][columns.n_states[:child] <= 2]])
    totals = study.overall if isinstance(study.overall, Mapping) else None
    damage = OverallDamage.of(columns, totals) if competes else OverallDamage()
    knowledge = settings.expert_knowledge
    whole = GraphPrior(
        columns.names[: child + 1], [function], settings.prior, knowledge, settings.max_indegree, study.known
    )
    leaf = Leaf(
        damage.added_to(columns), child, family, whole.of(child, family.counted), np.flatnonzero(used)[order], damage
    )
    if study.covariates:
        bare = replace(leaf, choice=replace(leaf.choice, required=leaf.choice.required[:0]))
        if (bare if len(leaf.choice.required) else leaf).is_fixed(np.array([child]))[0]:
            raise InputError(
                f"The covariates ({listing(study.covariates)}) account for {function!r} exactly in these "
                f"{columns.n_subjects} subjects, and leave nothing for a region to explain. Use fewer covariates."
            )
    return leaf


def _with_overall(columns: Columns, column: pd.DataFrame) -> Columns:
    own = encode(column, Declaration({column.columns[0]: Role.OVERALL}))
    if column.iloc[:, 0].nunique() < 2:  # The same in everyone, it can explain nothing.
        return columns
    if own.n_states[0] > 2:
        raise InputError(f"Overall damage must be a number, such as lesion volume, but {own.names[0]!r} has states.")
    return Columns((*columns.variables, *own.variables), np.vstack([columns.values, own.values]))

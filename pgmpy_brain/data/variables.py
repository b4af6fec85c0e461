"""Each column is declared once, as a `Variable`, and the table becomes the arrays that the kernels read."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import MAX_STATES, check_variables, is_number, numbers, too_many_states
from pgmpy_brain.exceptions import InputError, check_known

_MOST_WHOLE_STATES = 12
# State names say only which state an effect is measured from. They change no probability.
_HARM = r"(lesion|damage|injur|atroph|impair|affect|infarct|dement|aphasi|deficit)[a-z]*|abnormal|severe|poor"
_HEALTH = rf"normal|intact|spared|healthy|control|preserved|good|(un|non|not|no)[ _-]?({_HARM})"


class Role(IntEnum):
    """What a column is in an analysis."""

    REGION = 0
    FUNCTION = 1
    COVARIATE = 2
    OVERALL = 3


@dataclass(frozen=True)
class Variable:
    """All that an analysis knows of a column besides its values."""

    name: Hashable
    role: Role = Role.REGION
    states: tuple[Any, ...] | None = None  # None for numbers
    ordered: bool = False  # whether the user declared an order of the states
    worse: int = 0  # 1 if the higher end is damaged or worse, -1 if the lower is, 0 if nothing says
    floor: float | None = None  # the lowest value, where a region piles up at it as lesion loads do at 0
    thin: bool = False  # whether too few subjects differ in a region to test it
    codes: tuple[float, ...] = ()  # a numeric covariate's values, where they are labels such as those of sites


@dataclass(frozen=True)
class Declaration:
    """What the user said of a table's columns. Any column that has no role is a region."""

    roles: Mapping[Hashable, Role] = field(default_factory=dict)
    damage: str | None = "high"
    higher_is_better: bool | None = None
    min_subjects: int | None = None
    min_load: float = 0.0
    as_states: bool = False  # every value is a state, as a score of counts needs
    state_names: Mapping[Hashable, Sequence[Any]] | None = None


@dataclass(frozen=True)
class Columns:
    """A row of ``values`` for each variable: the numbers of its states, or its measurements. Missing is NaN."""

    variables: tuple[Variable, ...]
    values: np.ndarray

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        """The variables' names."""
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def states(self) -> tuple[tuple[Any, ...] | None, ...]:
        """The states of each variable; None for numbers."""
        return tuple(variable.states for variable in self.variables)

    @cached_property
    def n_states(self) -> np.ndarray:
        """The number of states of each variable; 0 for numbers."""
        return np.array([len(variable.states or ()) for variable in self.variables], dtype=np.int64)

    @cached_property
    def position(self) -> dict[Hashable, int]:
        """The row of each name."""
        return {name: row for row, name in enumerate(self.names)}

    @property
    def n_subjects(self) -> int:
        """The number of subjects."""
        return self.values.shape[1]

    def rows_of(self, *roles: Role) -> np.ndarray:
        """Give the rows of the variables that have one of these roles."""
        return np.flatnonzero([variable.role in roles for variable in self.variables])

    def measurements(self, name: Hashable) -> np.ndarray:
        """Give a variable as numbers: its states if they are numbers, else their positions."""
        values, states = self.values[self.position[name]], self.states[self.position[name]]
        if states is None or not all(isinstance(state, int | float) for state in states):
            return values
        return np.interp(values, range(len(states)), states) + 0 * values

    def select(self, names: Sequence[Hashable]) -> Columns:
        """Keep these variables, in this order."""
        rows = [self.position[name] for name in names]
        return Columns(tuple(self.variables[row] for row in rows), self.values[rows])

    def take(self, subjects: np.ndarray) -> Columns:
        """Keep these subjects, who may repeat."""
        return replace(self, values=self.values.take(subjects, axis=1))

    def complete(self) -> Columns:
        """Keep the subjects who have every variable."""
        return self.take(np.flatnonzero(~np.isnan(self.values).any(axis=0)))


def encode(table: pd.DataFrame, declared: Declaration | None = None) -> Columns:
    """Declare and encode every column. Numbers with more than two values stay numbers, unless declared as states."""
    declared = declared or Declaration()
    roles = [declared.roles.get(name, Role.REGION) for name in table.columns]
    factors = [(column, *pd.factorize(column, sort=True)) for _, column in table.items()]
    measured = [is_number(column) and len(found) > 2 and not declared.as_states for column, _, found in factors]
    loads = any(number and role == Role.REGION for number, role in zip(measured, roles, strict=True))
    values, variables = np.empty(table.shape[::-1]), []
    for row, (column, codes, found) in enumerate(factors):
        # Among measurements, a region that only one lesion reaches has two values, and is a measurement too.
        if measured[row] or (loads and roles[row] == Role.REGION and column.dtype.kind == "f"):
            values[row], states = column.to_numpy(float, na_value=np.nan), None
            if np.isinf(values[row]).any():
                numbers(column)  # It names the cell.
        else:
            states, codes = _states(column, codes, found, (declared.state_names or {}).get(column.name))
            values[row] = np.where(codes < 0, np.nan, codes)
        variables.append(_declare(column, roles[row], states, values[row], declared))
    return Columns(tuple(variables), values)


def look_like_loads(regions: Sequence[Variable]) -> bool:
    """Say whether most of these regions pile up at 0, as lesion loads do."""
    return 2 * sum(region.floor == 0 for region in regions) > len(regions)


def too_thin(values: np.ndarray, min_subjects: int | None = None, min_load: float = 0.0) -> bool:
    """Say whether too few subjects differ in a region to test it.

    Enough of them must differ from its commonest value. With ``min_load``, as many must have at least that load, and
    as many at most 1 less that. By default enough is 5, or a tenth of the subjects if that is fewer. A region that
    most subjects lack is too thin as well.
    """
    known = np.sort(values[~np.isnan(values)])
    fewest = max(1, min(5, len(values) // 10) if min_subjects is None else min_subjects)
    if len(known) <= max(fewest, len(values) // 2 - 1) or (known[-fewest:] == known[:fewest]).any():
        return True
    return bool(min_load and (known[-fewest] < min_load or known[fewest - 1] > 1 - min_load))


def is_discrete(column: pd.Series) -> bool:
    """Say whether a column holds states, or so few whole numbers that each can be one."""
    if not is_number(column):
        return True
    found = pd.unique(column.to_numpy(float, na_value=np.nan))
    found = found[~np.isnan(found)]
    return len(found) <= 2 or (len(found) <= _MOST_WHOLE_STATES and bool((found.round() == found).all()))


def _states(
    column: pd.Series, codes: np.ndarray, found: pd.Index, named: Sequence[Any] | None
) -> tuple[tuple[Any, ...], np.ndarray]:
    if not is_number(column) and (len(found) > 2 or column.dtype.kind in "mM"):
        check_variables(column.to_frame())
    crowded = too_many_states(len(found), len(column)) and not (is_number(column) and (found % 1 == 0).all())
    if crowded or max(len(found), len(named or ())) > MAX_STATES:
        raise InputError(
            f"Column {column.name!r} has {len(found)} distinct values in {len(column)} subjects, where states are "
            f"needed (at most {MAX_STATES}, each shared by several subjects). Cut it into states, leave it out, or "
            'use scoring_method="gaussian".'
        )
    states = [state.item() if isinstance(state, np.generic) else state for state in (named or found)]
    if named:
        check_known(found, states, f"declared state of {column.name!r} named")
        codes = np.append(pd.Index(states).get_indexer(list(found)), -1)[codes]
    return tuple(states), codes


def _declare(
    column: pd.Series, role: Role, states: tuple[Any, ...] | None, values: np.ndarray, declared: Declaration
) -> Variable:
    ordered = bool(getattr(column.dtype, "ordered", False))
    if role == Role.FUNCTION:
        better = declared.higher_is_better
        worse = _named_order(states, _HEALTH, _HARM) if better is None else -1 if better else 1
        return Variable(column.name, role, states, ordered, worse)
    if role != Role.REGION:
        return Variable(column.name, role, states, ordered)
    lowest = np.fmin.reduce(values)
    piled = states is None and (values == lowest).sum() >= max(3, len(values) / 20)
    thin = too_thin(values, declared.min_subjects, 0.0 if states else declared.min_load)
    damaged = _damaged_end(states, ordered, {"high": 1, "low": -1, None: 0}[declared.damage])
    return Variable(column.name, role, states, ordered, damaged, float(lowest) if piled else None, thin)


def _damaged_end(states: tuple[Any, ...] | None, ordered: bool, rising: int) -> int:
    if states is None or not all(isinstance(state, str) for state in states):
        return rising
    by_name = _named_order(states, f"{_HEALTH}|no?|none|absent|false", f"{_HARM}|y(es)?|present|true")
    # Text is put in alphabetical order, which means nothing. Any other order is one that the user declared.
    meant = ordered or list(states) != sorted(states) or all(state.isdigit() for state in states)
    return by_name or rising * (_named_order(states, "low|small|below", "high|large|above") or int(meant))


def _named_order(states: tuple[Any, ...] | None, low: str, high: str) -> int:
    """Give 1 if the names of the first and last states go from ``low`` to ``high``, -1 if back, and else 0."""
    if not states:
        return 0
    words = (str(state).strip().lower() for state in (states[0], states[-1]))
    first, last = (bool(re.fullmatch(high, word)) - bool(re.fullmatch(low, word)) for word in words)
    return (last > first) - (last < first)

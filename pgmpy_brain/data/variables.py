"""The one door from a pandas table to the arrays that the kernels read."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import MAX_STATES, check_variables, is_number, numbers, too_many_states
from pgmpy_brain.exceptions import InputError, check_known


@dataclass(frozen=True)
class Columns:
    """Complete data, one row of ``values`` a variable: state numbers if it has ``states``, else measurements."""

    names: tuple[Hashable, ...]
    states: tuple[tuple[Any, ...] | None, ...]
    values: np.ndarray

    @cached_property
    def n_states(self) -> np.ndarray:
        """The number of states of each variable; 0 for a continuous one."""
        return np.array([len(states or ()) for states in self.states], dtype=np.int64)

    @cached_property
    def position(self) -> dict[Hashable, int]:
        """The row of each name."""
        return {name: row for row, name in enumerate(self.names)}

    @property
    def n_subjects(self) -> int:
        """The number of subjects."""
        return self.values.shape[1]

    def measurements(self, name: Hashable) -> np.ndarray:
        """Give a variable as numbers: its states if they are numbers, else their positions."""
        values, states = self.values[self.position[name]], self.states[self.position[name]]
        numeric = states is not None and all(isinstance(state, int | float) for state in states)
        return np.array(states, float)[values.astype(int)] if numeric else values

    def select(self, names: Sequence[Hashable]) -> Columns:
        """Keep these variables, in this order."""
        rows = [self.position[name] for name in names]
        return Columns(tuple(names), tuple(self.states[row] for row in rows), self.values[rows])

    def take(self, subjects: np.ndarray) -> Columns:
        """Keep these subjects, who may repeat."""
        return replace(self, values=self.values.take(subjects, axis=1))

    def sorted_subjects(self) -> Columns:
        """Order the subjects by their values, so that random draws do not depend on the table's row order."""
        return self.take(np.lexsort(self.values))

    def frame(self) -> pd.DataFrame:
        """Give the data back as a table."""
        return pd.DataFrame(
            {
                name: values if states is None else pd.Categorical.from_codes(values.astype(int), list(states))
                for name, states, values in zip(self.names, self.states, self.values, strict=True)
            }
        )


def canonical(names: Collection[Hashable]) -> list[Hashable]:
    """Order names so that no result depends on the order of the table's columns."""
    return sorted(names, key=str)


def encode(
    table: pd.DataFrame, as_states: bool = False, state_names: Mapping[Hashable, Sequence[Any]] | None = None
) -> Columns:
    """Encode a complete table. Numbers with more than two values stay continuous unless ``as_states``."""
    declared = state_names or {}
    values = np.empty(table.shape[::-1])
    states: list[tuple[Any, ...] | None] = []
    for row, (name, column) in enumerate(table.items()):
        codes, found = pd.factorize(column, sort=True)
        if not is_number(column) and (len(found) > 2 or column.dtype.kind in "mM"):
            check_variables(table[[name]])  # Numbers that look like IDs may be ranks: the caller judges them.
        if is_number(column) and len(found) > 2 and not as_states:
            values[row] = numbers(column)
            states.append(None)
            continue
        if too_many_states(len(found), len(column)) or len(declared.get(name, ())) > MAX_STATES:
            raise InputError(
                f"Column {name!r} has {len(found)} distinct values in {len(column)} subjects, where states are needed "
                f"(at most {MAX_STATES}, each shared by several subjects). Cut it into states, leave it out, or "
                'use scoring_method="gaussian".'
            )
        names = [_plain(state) for state in declared.get(name, found)]
        if name in declared:
            check_known(found, names, f"declared state of {name!r} named")
            codes = pd.Index(names).get_indexer(list(found))[codes]
        values[row] = codes
        states.append(tuple(names))
    return Columns(tuple(table.columns), tuple(states), values)


def _plain(state: Any) -> Any:
    return state.item() if isinstance(state, np.generic) else state

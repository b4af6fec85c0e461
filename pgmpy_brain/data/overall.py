"""Overall damage: lesion size or diffuse atrophy, which competes with the regions to explain a function."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from enum import Enum

import numpy as np

from pgmpy_brain.data.least_squares import spread
from pgmpy_brain.data.variables import Columns, Role, Variable

FEWEST_REGIONS_FOR_A_MEAN = 8
type Totals = Mapping[str, Mapping[Hashable, float]]  # named sums of regions, with each region's weight


class Form(Enum):
    """The names of the derived variables, which no column of a table can have."""

    MEAN = "the mean of the regions"
    PLAIN_MEAN = "the plain mean of the regions"
    ROOT = "the square root of overall damage"
    LOGARITHM = "the logarithm of overall damage"


@dataclass(frozen=True)
class OverallDamage:
    """Adds to a table the forms of a declared column, or else the mean of the standardized regions and any totals."""

    forms: tuple[Form | str, ...] = ()
    weights: np.ndarray | None = None  # forms x variables, or one row for the declared column
    smallest: float = 0.0  # positive value, below which the logarithm stays level

    @classmethod
    def of(cls, columns: Columns, totals: Totals | None = None) -> OverallDamage:
        """Learn the forms from subjects who have every value."""
        weights = np.zeros(len(columns.names))
        for row in columns.rows_of(Role.OVERALL):
            weights[row], values = 1, columns.values[row]
            if columns.n_states[row] or values.min() < 0:
                return cls()
            return cls((Form.ROOT, Form.LOGARITHM), weights[None], values[values > 0].min())
        regions = [row for row in columns.rows_of(Role.REGION) if not columns.n_states[row]]
        sums: dict[Form | str, np.ndarray] = {}
        if len(broad := [row for row in regions if not columns.variables[row].thin]) >= FEWEST_REGIONS_FOR_A_MEAN:
            weights[broad] = 1 / spread(columns.values[broad])[:, 0] / len(broad)
            sums[Form.MEAN] = weights
            if totals is None and _share_a_scale(columns, broad):
                sums[Form.PLAIN_MEAN] = (weights > 0) / len(broad)
        for name, shares in (totals or {}).items():
            weights = np.zeros(len(columns.names))
            weights[regions] = [shares.get(columns.names[row], 0) for row in regions]
            sums |= {name: weights} if weights.any() else {}
        return cls(tuple(sums), np.array(list(sums.values()))) if sums else cls()

    @property
    def are_sums(self) -> bool:
        """Whether the forms are sums of regions, and not functions of one column."""
        return bool(self.forms) and Form.ROOT not in self.forms

    def added_to(self, columns: Columns) -> Columns:
        """Append the derived variables."""
        if self.weights is None:
            return columns
        used = np.flatnonzero(self.weights.any(axis=0))
        sums = self.weights[:, used] @ columns.values[used]
        rows = [sums] if self.are_sums else [np.sqrt(sums.clip(0)), np.log(sums.clip(self.smallest))]
        variables = (Variable(form, Role.OVERALL) for form in self.forms)
        return Columns((*columns.variables, *variables), np.vstack([columns.values, *rows]))


def _share_a_scale(columns: Columns, rows: list[int]) -> bool:
    """Say whether a plain mean makes sense, as of thicknesses. Loads are shares of unequal regions, so theirs does not.

    No region may dominate it, or it would take that region's effect.
    """
    spreads = spread(columns.values[rows])
    return all(columns.variables[row].floor is None for row in rows) and bool(spreads.max() <= spreads.sum() / 5)

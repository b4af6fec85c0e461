"""Overall damage: lesion size or diffuse atrophy, which competes with the regions to explain a function."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from pgmpy_brain.data.least_squares import spread
from pgmpy_brain.data.variables import Columns, Role, Variable

FEWEST_REGIONS_FOR_A_MEAN = 8


class Form(Enum):
    """The names of the derived variables, which no column of a table can have."""

    MEAN = "the mean of the regions"
    ROOT = "the square root of overall damage"
    LOGARITHM = "the logarithm of overall damage"


@dataclass(frozen=True)
class OverallDamage:
    """Adds to a table the forms of a declared column, or else the mean of the standardized regions."""

    forms: tuple[Form, ...] = ()
    weights: np.ndarray | None = None  # of each variable in the column or the mean
    smallest: float = 0.0  # positive value, below which the logarithm stays level

    @classmethod
    def of(cls, columns: Columns, use_mean: bool = True) -> OverallDamage:
        """Learn the forms from subjects who have every value."""
        weights = np.zeros(len(columns.names))
        for row in columns.rows_of(Role.OVERALL):
            weights[row], values = 1, columns.values[row]
            if columns.n_states[row] or values.min() < 0:
                return cls()
            return cls((Form.ROOT, Form.LOGARITHM), weights, values[values > 0].min())
        regions = [row for row in columns.rows_of(Role.REGION) if not columns.n_states[row]]
        regions = [row for row in regions if not columns.variables[row].thin]
        if not use_mean or len(regions) < FEWEST_REGIONS_FOR_A_MEAN:
            return cls()
        weights[regions] = 1 / spread(columns.values[regions])[:, 0] / len(regions)
        return cls((Form.MEAN,), weights)

    def added_to(self, columns: Columns) -> Columns:
        """Append the derived variables."""
        if self.weights is None:
            return columns
        used = np.flatnonzero(self.weights)
        total = self.weights[used] @ columns.values[used]
        rows = [total] if Form.MEAN in self.forms else [np.sqrt(total.clip(0)), np.log(total.clip(self.smallest))]
        variables = (Variable(form, Role.OVERALL) for form in self.forms)
        return Columns((*columns.variables, *variables), np.vstack([columns.values, *rows]))

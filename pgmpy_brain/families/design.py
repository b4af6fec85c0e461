"""Variables as the regressors of a regression."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pgmpy_brain.data.covariates import CovariateBasis
from pgmpy_brain.data.least_squares import LeastSquares, spread
from pgmpy_brain.data.ordering import by_first_appearance
from pgmpy_brain.data.variables import Columns

NOTHING = np.empty(0, np.int64)
COLLINEAR = 1e-9  # A regressor with less of its variance left than this explains nothing new.


class Design:
    """Some subjects' standardized regressors, beside the basis of the ``held`` variables, which every fit includes."""

    def __init__(self, columns: Columns, held: np.ndarray = NOTHING) -> None:
        self.columns, self.held, self.saturating = columns, held, False
        self.first = np.concatenate([[0], np.maximum(columns.n_states - 1, 1).cumsum()])  # regressor of each variable
        self._trained: Design | None = None

    def saturated(self) -> Design:
        """Give the design in which loads enter as square roots, so that their first few percent do the most harm."""
        other = Design(self.columns, self.held)
        other.saturating, other.covariates = True, self.covariates
        return other

    def of(self, values: np.ndarray) -> Design:
        """Give the same regressors for other subjects."""
        other = Design(Columns(self.columns.variables, values), self.held)
        other._trained = self
        return other

    @cached_property
    def covariates(self) -> CovariateBasis:
        """The terms of the held variables."""
        return CovariateBasis(self.columns, self.held)

    @cached_property
    def basis(self) -> np.ndarray:
        """A row of ones, and those terms."""
        return self._trained.covariates.of(self.columns.values) if self._trained else self.covariates.rows

    @cached_property
    def rows(self) -> np.ndarray:
        """Every variable's regressors."""
        trained = self._trained or self
        terms = trained._terms(self.columns.values)
        known = terms if trained is self else trained._terms(trained.columns.values)
        return (terms - known.mean(axis=1, keepdims=True)) / spread(known)

    @cached_property
    def adjusted(self) -> np.ndarray:
        """What the held variables leave of the regressors, at their natural length. Rounding is set to 0."""
        left = self.covariates.residuals(self.rows)
        return left * ((left**2).mean(axis=1, keepdims=True) > COLLINEAR)

    @cached_property
    def gram(self) -> np.ndarray:
        """The inner products of the adjusted regressors."""
        return self.adjusted @ self.adjusted.T

    def index(self, variables: Sequence[int] | np.ndarray) -> np.ndarray:
        """Give the positions of some variables' regressors."""
        return np.array([row for one in variables for row in range(self.first[one], self.first[one + 1])], np.int64)

    def matrix(self, regions: Sequence[int]) -> np.ndarray:
        """Stack the basis and these regions' regressors."""
        return np.vstack([self.basis, self.rows[self.index(regions)]])

    def n_regressors(self, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray | int:
        """Count the regressors of each set."""
        widths = np.diff(self.first)[candidates]
        return sets.shape[1] if (widths == 1).all() else widths[sets].sum(axis=1)

    def _terms(self, values: np.ndarray) -> np.ndarray:
        floors = np.array([variable.floor for variable in self.columns.variables], float)
        if self.saturating:
            values, loads = values.copy(), ~np.isnan(floors)
            values[loads] = np.sqrt((values[loads] - floors[loads, None]).clip(0))
        if self.first[-1] == len(values):
            return values
        return np.vstack([self._contrasts(row, own) for row, own in enumerate(values)])

    def _contrasts(self, row: int, values: np.ndarray) -> np.ndarray:
        """Give a variable of several states uncorrelated regressors, which do not depend on the states' names."""
        if (n_states := self.columns.n_states[row]) <= 2:
            return values[None]
        states = by_first_appearance(self.columns.values[row])[1:, None]
        known = self.columns.values[row] == states
        whitening = LeastSquares(known - known.mean(axis=1, keepdims=True)).whitening
        contrasts = np.zeros((n_states - 1, len(values)))
        contrasts[: len(whitening)] = whitening @ (values == states)
        return contrasts

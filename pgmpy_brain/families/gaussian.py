"""The linear-Gaussian score: a regression under Zellner's g-prior with g = n.

With q covariate terms, k regressors and a partial R squared, the log Bayes factor against no regressors is

    (n - 1 - q - k) / 2 * log(1 + n)  -  (n - 1 - q) / 2 * log(1 + n * (1 - R squared)).
"""

import copy
import math

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.families.base import Scorer
from pgmpy_brain.families.design import Adjustment, design, residuals, standardize

_COLLINEAR = 1e-9  # A regressor with less of its variance left than this explains nothing new.


class GaussianScorer(Scorer):
    """Scores every family from one Gram matrix."""

    name = "gaussian"

    def __init__(self, columns: Columns, held: np.ndarray, curved: np.ndarray) -> None:
        rows, self._first = design(columns, curved)
        self._basis = Adjustment(columns, held).basis(columns.values)
        self._rows = self._unit_residuals(rows)
        self._gram = self._rows @ self._rows.T

    def _unit_residuals(self, rows: np.ndarray) -> np.ndarray:
        rows = residuals(standardize(rows), self._basis)
        squares = (rows**2).sum(axis=1, keepdims=True)
        return rows / np.where(squares > _COLLINEAR * rows.shape[1], np.sqrt(squares), np.inf)

    def replacing(self, child: int, values: np.ndarray) -> GaussianScorer:
        """Give a scorer of this child alone, with other values."""
        other, row = copy.copy(self), self._first[child]
        unit = self._unit_residuals(values[None])[0]
        other._gram = self._gram.copy()
        other._gram[row] = other._gram[:, row] = self._rows @ unit
        return other

    def cost(self, size: int) -> float:  # noqa: D102
        return 20.0 if self._first[-1] < len(self._first) else 20.0 + 2 * len(self._gram)

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:  # noqa: D102
        n_terms, n = self._basis.shape
        return _score_sets(self._gram, self._first, n, n - n_terms, child, candidates, sets)


@kernel
def _score_sets(
    gram: np.ndarray, first: np.ndarray, n: int, freedom: int, child: int, candidates: np.ndarray, sets: np.ndarray
) -> np.ndarray:
    """Grow a Cholesky factor one regressor at a time, keeping the part that a set shares with the one before."""
    size, p, y = sets.shape[1], len(gram), first[child]
    widest = 1
    for variable in range(len(first) - 1):
        widest = max(widest, first[variable + 1] - first[variable])
    factor = np.empty((size * widest + 1, p))
    # After i regressors: what is left of each row's variance, and of its covariance with the child.
    variance, covariance = np.empty(factor.shape), np.empty(factor.shape)
    for j in range(p):
        variance[0, j], covariance[0, j] = gram[j, j], gram[y, j]
    variance[0, y] = 1.0
    used = np.zeros(size + 1, np.int64)
    per_regressor = math.log1p(n) / 2
    scores = np.zeros(len(sets))
    for row in range(len(sets)):
        kept = 0
        while row and kept < size - 1 and sets[row, kept] == sets[row - 1, kept]:
            kept += 1
        unexplained = 1.0
        for place in range(kept, size):
            i, parent = used[place], candidates[sets[row, place]]
            for x in range(first[parent], first[parent + 1]):
                inverse = 1 / variance[i, x] if variance[i, x] > _COLLINEAR else 0.0
                unexplained = variance[i, y] - covariance[i, x] ** 2 * inverse
                if place < size - 1 or x < first[parent + 1] - 1:  # The last regressor needs no row of the factor.
                    for j in range(p):
                        factor[i, j] = gram[x, j]
                    for earlier in range(i):
                        for j in range(p):
                            factor[i, j] -= factor[earlier, x] * factor[earlier, j]
                    scale = math.sqrt(inverse)
                    for j in range(p):
                        factor[i, j] *= scale
                        variance[i + 1, j] = variance[i, j] - factor[i, j] ** 2
                        covariance[i + 1, j] = covariance[i, j] - factor[i, j] * covariance[i, x] * scale
                i += 1
            used[place + 1] = i
        scores[row] = (freedom - used[size]) * per_regressor - freedom / 2 * math.log(1 + n * max(unexplained, 0.0))
    return scores

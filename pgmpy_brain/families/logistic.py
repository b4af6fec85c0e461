"""The score of a yes/no child: Laplace's approximation to the marginal likelihood of a logistic regression.

Regressors are standardized, and every coefficient has a normal prior with mean 0 and standard deviation 3.
"""

import math

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.families.base import Scorer
from pgmpy_brain.families.design import Adjustment, design, standardize

_PRIOR_PRECISION = 1 / 3**2


class LogisticScorer(Scorer):
    """Fits one regression a family, with the covariates in it."""

    name = "logistic"

    def __init__(self, columns: Columns, held: np.ndarray, curved: np.ndarray) -> None:
        rows, self._first = design(columns, curved)
        self._rows, self._values = standardize(rows), columns.values
        self._basis = Adjustment(columns, held).basis(columns.values)

    def cost(self, size: int) -> float:  # noqa: D102
        return self._basis.shape[1] * (20 + (len(self._basis) + size) ** 2 / 2)

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:  # noqa: D102
        return _score_sets(self._rows, self._first, self._basis, self._values[child], candidates, sets)


@kernel
def _score_sets(
    rows: np.ndarray, first: np.ndarray, basis: np.ndarray, y: np.ndarray, candidates: np.ndarray, sets: np.ndarray
) -> np.ndarray:
    scores = np.empty(len(sets))
    x = np.empty((len(basis) + len(rows), len(y)))
    start = np.zeros(len(x))
    for k in range(len(basis)):
        for subject in range(len(y)):
            x[k, subject] = basis[k, subject]
    for row in range(len(sets)):
        k = shared = len(basis)
        for place in range(sets.shape[1]):
            shared, parent = k, candidates[sets[row, place]]
            for regressor in range(first[parent], first[parent + 1]):
                for subject in range(len(y)):
                    x[k, subject] = rows[regressor, subject]
                k += 1
        # All but the last parent are fitted once, and are the starting point for each set that shares them.
        same = row > 0
        for place in range(sets.shape[1] - 1):
            same = same and sets[row, place] == sets[row - 1, place]
        if not same:
            start[:] = 0.0
            fit_logistic(x[:shared], y, start[:shared])
        scores[row] = fit_logistic(x[:k], y, start[:k].copy())[0]
    return scores


@kernel(fastmath={"reassoc", "contract"})
def fit_logistic(x: np.ndarray, y: np.ndarray, beta: np.ndarray) -> tuple[float, np.ndarray]:
    """Move ``beta`` to the posterior mode by Newton's method.

    Give the log marginal likelihood, and the lower Cholesky factor of the posterior precision.
    """
    k, n = x.shape
    eta, weight, error = np.empty(n), np.empty(n), np.empty(n)
    factor, step = np.zeros((k, k)), np.zeros(k)
    best, gain = -np.inf, 0.0
    for _ in range(200):
        log_posterior = 0.0
        eta[:] = 0.0
        for a in range(k):
            log_posterior -= _PRIOR_PRECISION * beta[a] ** 2 / 2
            for i in range(n):
                eta[i] += beta[a] * x[a, i]
        product = 1.0  # One logarithm serves many subjects.
        for i in range(n):
            odds = math.exp(-abs(eta[i]))
            larger = 1 / (1 + odds)
            weight[i] = odds * larger**2
            error[i] = y[i] - (larger if eta[i] > 0 else 1 - larger)
            log_posterior += y[i] * eta[i] - max(eta[i], 0.0)
            product *= larger
            if i % 512 == 511 or i == n - 1:
                log_posterior += math.log(product)
                product = 1.0
        if log_posterior < best - 1e-9:  # The step overshot: take back half of it.
            for a in range(k):
                step[a] /= 2
                beta[a] -= step[a]
            continue
        best, gain = log_posterior, 0.0

        for a in range(k):
            gradient = -_PRIOR_PRECISION * beta[a]
            for i in range(n):
                gradient += x[a, i] * error[i]
            for b in range(a + 1):
                entry = _PRIOR_PRECISION if a == b else 0.0
                for i in range(n):
                    entry += x[a, i] * x[b, i] * weight[i]
                for c in range(b):
                    entry -= factor[a, c] * factor[b, c]
                factor[a, b] = math.sqrt(entry) if a == b else entry / factor[b, b]
            for b in range(a):
                gradient -= factor[a, b] * step[b]
            step[a] = gradient / factor[a, a]
            gain += step[a] ** 2 / 2
        for a in range(k - 1, -1, -1):
            for b in range(a + 1, k):
                step[a] -= factor[b, a] * step[b]
            step[a] /= factor[a, a]
            beta[a] += step[a]
        if gain < 1e-6:
            break
    score = best + gain + k / 2 * math.log(_PRIOR_PRECISION)
    for a in range(k):
        score -= math.log(factor[a, a])
    return score, factor

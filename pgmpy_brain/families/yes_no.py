"""Yes or no: Laplace's approximation to the marginal likelihood of a logistic regression.

Regressors are standardized, and every coefficient has a normal prior with mean 0 and standard deviation 3.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit, log_expit, ndtri

from pgmpy_brain.compiled import kernel
from pgmpy_brain.data.variables import Variable
from pgmpy_brain.families.base import TAIL, Effect, Family, Prediction, Scorer, secant_weights, yes_no_prediction
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.laplace import LaplaceFit, LaplaceScorer

_PRIOR_PRECISION = 1 / 3**2
_FITTING_NANOSECONDS = 1.5e8


class YesNo(Family):
    """An outcome of two states, whose effects are in the log odds of the second."""

    name = "logistic"
    description = "Laplace's approximation to the marginal likelihood of a logistic regression"
    screens_roughly = True  # A region whose few patients are all impaired has a one-sided likelihood.

    def refusal(self, variable: Variable) -> str | None:
        if variable.states and len(variable.states) <= 2:
            return None
        has = f"has {len(variable.states)} states" if variable.states else "is continuous"
        return f"The logistic score needs a yes/no variable, but {variable.name!r} {has}."

    def scorer(self, design: Design) -> Scorer:
        n_terms, n = design.basis.shape
        return _LogisticScorer(design, LogisticFit, int(_FITTING_NANOSECONDS / n / (60 + 2 * (n_terms + 3) ** 2)))

    def fit(self, design: Design, child: int, regions: Sequence[int]) -> LogisticFit:
        return LogisticFit(design, child, regions)

    def effect(self, design: Design, child: int, regions: Sequence[int]) -> Effect:
        fit, unit = LogisticFit(design, child, regions), design.columns.values[regions[-1]].std()
        error = 1 / fit.factor[-1, -1] / unit
        return Effect(fit.beta[-1] / unit, ndtri(1 - TAIL) * error, error)


class LogisticFit(LaplaceFit):
    """A logistic regression."""

    def __init__(self, design: Design, child: int, regions: Sequence[int]) -> None:
        super().__init__(design, child, regions)
        x = design.matrix(regions)
        self.beta = np.zeros(len(x))
        self.log_evidence, self.factor = fit_logistic(x, self.y, self.beta)
        self._log_odds = self.beta @ x
        self._chance = expit(self._log_odds).clip(1e-12, 1 - 1e-12)

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        x = np.vstack([self.design.basis, self.design.rows])
        information = (x * self.working()[1]) @ x.T + _PRIOR_PRECISION * np.eye(len(x))
        return x @ (self.y - self._chance) - _PRIOR_PRECISION * self.everywhere(), information

    def charge(self, n_regressors: Any, determinants: np.ndarray) -> Any:
        return (np.log(determinants) - n_regressors * math.log(_PRIOR_PRECISION)) / 2

    def residuals(self, rng: np.random.Generator) -> np.ndarray:
        return ndtri(rng.uniform(self.y * (1 - self._chance), 1 - (1 - self.y) * self._chance))

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        weights = self._chance * (1 - self._chance)
        return self._log_odds + (self.y - self._chance) / weights, weights

    def working_for_search(self) -> tuple[np.ndarray, np.ndarray]:
        here, errors = self._log_odds, self.y - self._chance
        without, side = LogisticFit(self.design, self.child, [])._log_odds, 2 * self.y - 1
        changes = log_expit(side * without) - log_expit(side * here)
        weights = secant_weights(self.working()[1], errors, without - here, changes)
        return here + errors / weights, weights

    def _moments(self, new: Design) -> tuple[np.ndarray, np.ndarray]:
        x = new.matrix(self.regions)
        chance, doubt = expit(self.beta @ x), (solve_triangular(self.factor, x, lower=True) ** 2).sum(axis=0)
        return chance, (chance * (1 - chance)) ** 2 * doubt

    @classmethod
    def averaged(cls, fits: Sequence[Any], weights: np.ndarray, new: Sequence[Design]) -> Prediction:
        chances, variances = np.stack([fit._moments(own) for fit, own in zip(fits, new, strict=True)], axis=1)
        return yes_no_prediction(chances, variances, weights)


class _LogisticScorer(LaplaceScorer):
    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        design = self.design
        return _score_sets(design.rows, design.first, design.basis, design.columns.values[child], candidates, sets)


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

"""Ranks: a latent normal value for each subject, of which the score shows only the order (Hoff 2007).

That is a probit regression with a threshold between each two neighbouring values of the score, so ties are free, and
no ceiling, tail or choice of units bends it. The thresholds are profiled out, which for all but a few subjects is the
rank likelihood, and needs no sampling. Under Zellner's g-prior with g = n, a set of k regressors scores

    the log posterior at its mode  -  k / 2 * log(1 + n).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from pgmpy_brain.compiled import kernel
from pgmpy_brain.data.least_squares import normal_scores
from pgmpy_brain.data.variables import Variable
from pgmpy_brain.families.base import TAIL, Prediction, Scorer, secant_weights
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.laplace import LaplaceFit, LaplaceScorer
from pgmpy_brain.families.numbers import Numbers

_COVARIATE_PRECISION = 0.01  # Nearly flat, yet a site in which everyone is at the ceiling has a finite coefficient.
_FITTING_NANOSECONDS, _FEWEST_FITS = 3e7, 24
_GROSS = 2  # times the range of the middle 95% of the scores, beyond either end of it
_N_BINS = 48  # Predictions weigh at most this many ranges of the score.


class Ranks(Numbers):
    """Numbers or ordered states. Effects are by least squares, so that they are in the score's own units."""

    name = "ranks"
    description = (
        "the rank likelihood (Hoff 2007) of a latent normal regression under a g-prior with g = n (Zellner 1986), its "
        "thresholds profiled out"
    )

    def refusal(self, variable: Variable) -> str | None:
        return None if variable.ordered else super().refusal(variable)

    def scorer(self, design: Design) -> Scorer:
        n_terms, n = design.basis.shape
        n_fits = _FITTING_NANOSECONDS / (2e5 + n * (500 + 2 * (n_terms + 3) ** 2))
        return LaplaceScorer(design, RankFit, max(int(n_fits), _FEWEST_FITS))

    def fit(self, design: Design, child: int, regions: Sequence[int]) -> RankFit:
        return RankFit(design, child, regions)

    def tested_values(self, values: np.ndarray) -> np.ndarray:
        return normal_scores(values)

    def for_effects(self, values: np.ndarray) -> np.ndarray:
        # One gross outlier, which leaves the ranks as they are, could otherwise turn an effect round.
        low, high = np.quantile(values, [TAIL, 1 - TAIL], method="closest_observation")
        return values.clip(low - _GROSS * (high - low), high + _GROSS * (high - low)) if high > low else values


class _Terms(NamedTuple):
    """The likelihood's derivatives. The thresholds' information is tridiagonal, and is held as its Cholesky factor."""

    log_likelihood: float
    errors: np.ndarray  # each subject's expected latent residual
    weights: np.ndarray  # each subject's information on their latent mean
    pulls: np.ndarray  # the information that each subject shares with their upper and their lower threshold
    factor: np.ndarray  # its diagonal, and the entries to the left of that
    slopes: np.ndarray  # the thresholds' gradient, under the inverse of the factor


class RankFit(LaplaceFit):
    """A cumulative probit regression."""

    def __init__(self, design: Design, child: int, regions: Sequence[int]) -> None:
        super().__init__(design, child, regions)
        _, self._levels, self._counts = np.unique(self.y, return_inverse=True, return_counts=True)
        x, index, n = design.matrix(regions), design.index(regions), len(self.y)
        self._power = 1 - len(design.basis) / n  # The covariates use up degrees of freedom, as in least squares.
        prior = self._prior(index)
        self.beta, self._thresholds = np.zeros(len(x)), ndtri(self._counts.cumsum()[:-1] / n)
        best, step, shift = -np.inf, self.beta, self._thresholds
        for _ in range(200):
            terms = _Terms(*_likelihood(self.beta @ x, self._levels, self._thresholds))
            log_posterior = terms.log_likelihood - self.beta @ prior @ self.beta / 2
            if not log_posterior > best - 1e-9:  # The step overshot, or crossed two thresholds: take back half of it.
                step, shift = step / 2, shift / 2
                self.beta, self._thresholds = self.beta - step, self._thresholds - shift
                continue
            best, self._terms = log_posterior, terms
            gradient, self._information, shared = self._derivatives(x, self.beta, prior)
            step = np.linalg.solve(self._information, gradient)
            if (gain := (gradient @ step + terms.slopes @ terms.slopes) / 2) < 1e-4:
                break
            shift = _backwards(terms.factor, terms.slopes - shared @ step)
            self.beta, self._thresholds = self.beta + step, self._thresholds + shift
        self._means = self.beta @ x
        self.log_evidence = self._power * (best + gain) - len(index) / 2 * math.log1p(n)

    def _prior(self, index: np.ndarray) -> np.ndarray:
        q, n = self.design.basis.shape
        prior = np.diag([_COVARIATE_PRECISION] * q + [1e-10] * len(index))
        prior[q:, q:] += self.design.gram[index][:, index] / n
        return prior

    def _derivatives(self, x: np.ndarray, beta: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give the gradient and information of ``beta`` with the thresholds profiled out, and what they share."""
        terms = self._terms
        shared = _shared(np.ascontiguousarray(x.T), self._levels, terms.pulls, terms.factor)
        information = (x * terms.weights) @ x.T - shared.T @ shared + prior
        return x @ terms.errors - terms.slopes @ shared - prior @ beta, information, shared

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        x, prior = np.vstack([self.design.basis, self.design.rows]), self._prior(np.arange(len(self.design.rows)))
        gradient, information, _ = self._derivatives(x, self.everywhere(), prior)
        return self._power * gradient, self._power * information

    def charge(self, n_regressors: Any, determinants: np.ndarray) -> Any:
        return n_regressors / 2 * math.log1p(len(self.y))

    def residuals(self, rng: np.random.Generator) -> np.ndarray:
        edges = np.concatenate([[-np.inf], self._thresholds, [np.inf]])
        low, high = (ndtr(edges[self._levels + end] - self._means) for end in (0, 1))
        return ndtri(rng.uniform(low, high).clip(1e-15, 1 - 1e-15))

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        weights = self._terms.weights.clip(1e-9)
        return self._means + self._terms.errors / weights, weights

    def working_for_search(self) -> tuple[np.ndarray, np.ndarray]:
        errors, weights, null = self._terms.errors, self.working()[1], RankFit(self.design, self.child, [])
        for end, side in ((0, -1), (-1, 1)):
            if self._counts[end] > 1:  # a floor or a ceiling
                tied = self._levels == range(len(self._counts))[end]
                here, without = (fit._means[tied] - fit._thresholds[end] for fit in (self, null))
                changes = log_ndtr(side * without) - log_ndtr(side * here)
                weights[tied] = secant_weights(weights[tied], errors[tied], without - here, changes)
        return self._means + errors / weights, weights

    def _below(self, new: Design, cuts: np.ndarray) -> np.ndarray:
        """Give subjects x cuts of the probability of lying below that threshold."""
        x = new.matrix(self.regions)[1:]  # The thresholds stand for the constant.
        doubt = (x * np.linalg.solve(self._information[1:, 1:], x)).sum(axis=0)
        return ndtr(
            (self._thresholds[cuts] - (self.beta[0] + self.beta[1:] @ x)[:, None]) / np.sqrt(1 + doubt[:, None])
        )

    @classmethod
    def averaged(cls, fits: Sequence[Any], weights: np.ndarray, new: Sequence[Design]) -> Prediction:
        first = fits[0]
        ordered, ends = np.sort(first.y), first._counts.cumsum()[:-1]
        n_states, cuts = first.design.columns.n_states[first.child], np.arange(len(ends))
        if len(cuts) > _N_BINS and not n_states:  # Evenly spaced in normal scores, so that the tails stay fine.
            scores = ndtri(ends / len(ordered))
            cuts = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _N_BINS)).clip(max=cuts[-1]))
        below = sum(weight * fit._below(own, cuts) for fit, weight, own in zip(fits, weights, new, strict=True))
        below = np.pad(below, [(0, 0), (1, 1)], constant_values=[(0, 0), (0, 1)])
        edges = np.concatenate([[0], ends[cuts], [len(ordered)]])
        chances, means = np.diff(below), np.add.reduceat(ordered, edges[:-1]) / np.diff(edges)
        interval = np.array([_interval(own, edges, ordered) for own in below]).reshape(-1, 2).T
        if not n_states:
            expected = (chances @ means).clip(ordered[0], ordered[-1])
            return Prediction(
                expected, np.array([np.minimum(interval[0], expected), np.maximum(interval[1], expected)])
            )
        probabilities = chances @ (means[:, None] == np.arange(n_states))
        return Prediction(probabilities.argmax(axis=1).astype(float), interval, probabilities)


def _interval(below: np.ndarray, edges: np.ndarray, ordered: np.ndarray) -> tuple[float, float]:
    """Give two of the scores that hold 95% between them. A tail that ties leave unused goes to the other side."""

    def quantile(level: float) -> float:
        return ordered[min(int(np.interp(level, below, edges)), len(ordered) - 1)]

    above = 1 - np.interp(ordered.searchsorted(quantile(1 - TAIL), "right"), edges, below)
    low = quantile(2 * TAIL - above)
    return low, quantile(1 - 2 * TAIL + np.interp(ordered.searchsorted(low), edges, below))


@kernel
def _likelihood(means: np.ndarray, levels: np.ndarray, thresholds: np.ndarray) -> tuple[Any, ...]:
    """Give the fields of `_Terms`. The log likelihood is NaN if the thresholds are out of order."""
    n, n_thresholds = len(means), len(thresholds)
    errors, weights, pulls = np.empty(n), np.empty(n), np.empty((2, n))
    factor, slopes, total = np.zeros((2, n_thresholds + 1)), np.zeros(n_thresholds + 1), 0.0
    for i in range(n):
        level = levels[i]
        upper = thresholds[level] - means[i] if level < n_thresholds else 40.0
        lower = thresholds[level - 1] - means[i] if level else -40.0
        side = (1.0 if upper + lower > 0 else -1.0) / math.sqrt(2)  # Far in a tail, only one way keeps its digits.
        chance = math.copysign(0.5, side) * (math.erfc(side * lower) - math.erfc(side * upper))
        total += math.log(chance)
        scale = 1 / (chance * math.sqrt(2 * math.pi))
        a, b = math.exp(-upper * upper / 2) * scale, math.exp(-lower * lower / 2) * scale
        errors[i], weights[i] = b - a, upper * a - lower * b + (a - b) ** 2
        pulls[0, i], pulls[1, i] = -a * (upper + a - b), -b * (b - a - lower)
        # The spare last entry takes what the open ends add.
        factor[0, level] += a * (upper + a)
        factor[0, level - 1] += b * (b - lower)
        factor[1, level] -= a * b
        slopes[level] += a
        slopes[level - 1] -= b
    for j in range(n_thresholds):
        factor[1, j] = factor[1, j] / factor[0, j - 1] if j else 0.0
        factor[0, j] = math.sqrt(factor[0, j] - factor[1, j] ** 2 + 1e-12)
        slopes[j] = (slopes[j] - factor[1, j] * slopes[j - 1]) / factor[0, j]
    return total, errors, weights, pulls, factor, slopes[:n_thresholds]


@kernel
def _shared(x: np.ndarray, levels: np.ndarray, pulls: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Give thresholds x regressors of their joint information, under the inverse of the factor."""
    shared = np.zeros((factor.shape[1], x.shape[1]))
    for i in range(len(x)):
        for k in range(x.shape[1]):
            shared[levels[i], k] += pulls[0, i] * x[i, k]
            shared[levels[i] - 1, k] += pulls[1, i] * x[i, k]
    for j in range(len(shared) - 1):
        for k in range(x.shape[1]):
            shared[j, k] = (shared[j, k] - factor[1, j] * shared[j - 1, k]) / factor[0, j]
    return shared[:-1]


@kernel
def _backwards(factor: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Solve with the transpose of the factor."""
    solved = np.zeros(len(values) + 1)
    for j in range(len(values) - 1, -1, -1):
        solved[j] = (values[j] - factor[1, j + 1] * solved[j + 1]) / factor[0, j]
    return solved[:-1]

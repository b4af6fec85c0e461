"""Numbers as they are: a linear regression under Zellner's g-prior with g = n.

With q covariate terms, k regressors and a partial R squared, the log Bayes factor against no regressors is

    (n - 1 - q - k) / 2 * log(1 + n)  -  (n - 1 - q) / 2 * log(1 + n * (1 - R squared)).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.data.variables import Variable
from pgmpy_brain.exceptions import listing
from pgmpy_brain.families.base import TAIL, Effect, Family, Fit, Prediction, Scorer
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.gram import explain
from pgmpy_brain.families.yes_no import YesNo


class Numbers(Family):
    """A normal outcome that is linear in the regions. One of two states has the effects and predictions of `YesNo`."""

    name = "gaussian"
    description = "the marginal likelihood of a linear regression under a g-prior with g = n (Zellner 1986)"

    def refusal(self, variable: Variable) -> str | None:
        if len(states := variable.states or ()) <= 2:
            return None
        return (
            f"{variable.name!r} has {len(states)} states ({listing(states, 4)}), and no score joins those to "
            "continuous variables. If they are a function's grades, declare their order (an ordered categorical, or "
            "--order). Else code it as a number or as yes/no, make it a covariate, or cut the others into states. "
            "If it is a region, blankets work with region_graph=False (--no-region-graph)."
        )

    def scorer(self, design: Design) -> Scorer:
        return GaussianScorer(design)

    def fit(self, design: Design, child: int, regions: Sequence[int]) -> Fit:
        return (YesNo().fit if design.columns.n_states[child] == 2 else LinearFit)(design, child, regions)

    def effect(self, design: Design, child: int, regions: Sequence[int]) -> Effect:
        if design.columns.n_states[child] == 2:
            return YesNo().effect(design, child, regions)
        y = self.for_effects(design.columns.measurements(design.columns.names[child]))
        fit = LeastSquares(design.adjusted[design.index(regions)])
        adjusted, freedom = design.covariates.residuals(y), len(y) - len(design.basis) - fit.rank
        influence = fit.whitening[:, -1] @ fit.directions / design.columns.values[regions[-1]].std()
        residuals, leverage = fit.residuals(adjusted), fit.leverage + (design.basis**2).sum(axis=0) / len(y)
        # HC3 errors, because a skewed score's variance is far from constant.
        robust = np.linalg.norm(influence * residuals / np.maximum(1 - leverage, 1e-9))
        usual = np.linalg.norm(influence) * np.linalg.norm(residuals) / math.sqrt(max(freedom, 1))
        if design.columns.variables[regions[-1]].thin:  # The residuals of so few subjects say little of their variance.
            robust = max(robust, usual)
        # In an exact fit the residuals are rounding, which must not pass for precision.
        margin = stdtrit(freedom, 1 - TAIL) * max(robust, 1e-9 * y.std() * np.abs(influence).sum())
        return Effect(influence @ adjusted, margin, float(usual))

    def for_effects(self, values: np.ndarray) -> np.ndarray:
        """Give the form of a child's values that its effects are estimated from."""
        return values


def log_bayes_factor(r_squared: np.ndarray, n_regressors: Any, design: Design) -> np.ndarray:
    """Give the formula above."""
    n_terms, n = design.basis.shape
    unexplained = np.log(np.maximum(1 + n - n * r_squared, 1))
    return (n - n_terms - n_regressors) / 2 * math.log1p(n) - (n - n_terms) / 2 * unexplained


class GaussianScorer(Scorer):
    """Scores every family from one Gram matrix."""

    def __init__(self, design: Design) -> None:
        self._design, self._gram = design, design.gram

    def cost(self, size: int) -> float:
        return 20.0 if self._design.first[-1] < len(self._design.first) else 20.0 + 2 * len(self._gram)

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        n_regressors = self._design.n_regressors(candidates, sets)
        return log_bayes_factor(self._r_squared(child, candidates, sets), n_regressors, self._design)

    def _r_squared(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        design, row = self._design, self._design.first[child]
        target = self._gram[row] / (math.sqrt(self._gram[row, row]) or 1)
        return explain(self._gram, target, design.first, candidates, sets)[0]


class LinearFit(Fit):
    """Least squares."""

    def __init__(self, design: Design, child: int, regions: Sequence[int]) -> None:
        super().__init__(design, child, regions)
        self._fit = LeastSquares(design.matrix(regions))
        self._left, self._freedom = self._fit.residuals(self.y), max(len(self.y) - self._fit.rank, 1)
        self._variance = self._left @ self._left / self._freedom

    def residuals(self, rng: np.random.Generator) -> np.ndarray:
        return self._left / np.sqrt((self._variance * (1 - self._fit.leverage)).clip(1e-18 * self.y.var()))

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        return self.y, np.full(len(self.y), 1 / max(self._variance, 1e-6 * self.y.var()))

    def _moments(self, new: Design) -> tuple[np.ndarray, np.ndarray]:
        x = new.matrix(self.regions)
        return self._fit.coefficients(self.y) @ x, self._variance * (1 + ((self._fit.whitening @ x) ** 2).sum(axis=0))

    @classmethod
    def averaged(cls, fits: Sequence[Any], weights: np.ndarray, new: Sequence[Design]) -> Prediction:
        means, variances = np.stack([fit._moments(own) for fit, own in zip(fits, new, strict=True)], axis=1)
        mean, ends = weights @ means, (fits[0].y.min(), fits[0].y.max())
        margin = stdtrit(fits[0]._freedom, 1 - TAIL) * np.sqrt(weights @ (variances + (means - mean) ** 2))
        return Prediction(mean.clip(*ends), np.clip([mean - margin, mean + margin], *ends))

"""Any pgmpy structure score. Its penalized likelihoods are computed here; others are asked one family at a time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import xlogy

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.base import Effect, Family, Fit, Scorer
from pgmpy_brain.families.design import COLLINEAR, Design
from pgmpy_brain.families.numbers import GaussianScorer
from pgmpy_brain.families.states import DirichletScorer

# By the name of pgmpy's class, what a parameter costs with n subjects.
_OF_STATES: dict[str, Callable[[int], float]] = {
    "BIC": lambda n: math.log(n) / 2,
    "AIC": lambda n: 1.0,
    "LogLikelihood": lambda n: 0.0,
}
PENALTIES = _OF_STATES | {f"{name}Gauss": penalty for name, penalty in _OF_STATES.items()}


class External(Family):
    """Wraps a ``BaseStructureScore``. Effects, predictions and the test are those of the ``usual`` family."""

    refittable = False

    def __init__(self, score: Any, usual: Family) -> None:
        self.name = type(score).__name__
        self.description, self.counted = f"the score {self.name}", usual.counted
        self._score, self._usual = score, usual

    def scorer(self, design: Design) -> Scorer:
        columns, pgmpys = design.columns, type(self._score).__module__.startswith("pgmpy.structure_score")
        if pgmpys and self.name in PENALTIES and not len(design.held):
            penalty = PENALTIES[self.name](columns.n_subjects)
            if self.name not in _OF_STATES and (columns.n_states <= 2).all():
                return _PenalizedRegression(design, penalty)
            if self.name in _OF_STATES and self._has_states_of(columns):
                return _PenalizedCounts(design, penalty)
        return _ExternalScorer(self._score, design)

    def _has_states_of(self, columns: Columns) -> bool:
        return [len(self._score.state_names.get(name, ())) for name in columns.names] == columns.n_states.tolist()

    def fit(self, design: Design, child: int, regions: Sequence[int]) -> Fit:
        return self._usual.fit(design, child, regions)

    def effect(self, design: Design, child: int, regions: Sequence[int]) -> Effect:
        return self._usual.effect(design, child, regions)


class _PenalizedCounts(DirichletScorer):
    def __init__(self, design: Design, per_parameter: float) -> None:
        super().__init__(design.columns, design.held)
        counts = np.arange(design.columns.n_subjects + 1)
        grid = math.ulp(4 * len(counts) * math.log(len(counts)))  # so coarse that sums are exact in any order
        self._per_parameter, self._per_count = per_parameter, np.rint(xlogy(counts, counts) / grid) * grid

    def _tabulated(self, n_states: int, pseudo_count: float) -> tuple[np.ndarray, np.ndarray]:
        return self._per_count, -self._per_count

    def pooled(self, child: int) -> int:
        return 1

    def penalty(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        return self._per_parameter * self._n_counts(child, candidates, sets) * (1 - 1 / self.n_states[child])

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        return super().score_sets(child, candidates, sets) - self.penalty(child, candidates, sets)


class _PenalizedRegression(GaussianScorer):
    def __init__(self, design: Design, per_parameter: float) -> None:
        super().__init__(design)
        self._per_parameter = per_parameter

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        columns = self._design.columns
        r_squared = self._r_squared(child, candidates, sets)
        variance = (columns.measurements(columns.names[child]).var() or 1) * (1 - r_squared).clip(COLLINEAR)
        return -columns.n_subjects / 2 * np.log(2 * np.pi * np.e * variance) - self._per_parameter * (sets.shape[1] + 2)


class _ExternalScorer(Scorer):
    def __init__(self, score: Any, design: Design) -> None:
        self._score, self._names = score, design.columns.names
        self._held = tuple(self._names[row] for row in design.held)

    def cost(self, size: int) -> float:
        return 3e5  # Less than pgmpy's scores take: whoever brings a score of their own is prepared to wait.

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        name = self._names[child]
        families = (self._held + tuple(self._names[row] for row in parents) for parents in candidates[sets])
        scores = np.array([self._score.local_score(name, parents) for parents in families], float)
        if not np.isfinite(scores).all():
            raise InputError(
                f"{type(self._score).__name__} gave {name!r} a score of NaN or infinity. Use another scoring_method, "
                "and rule edges out with expert_knowledge."
            )
        return scores + sets.shape[1] * self._score.structure_prior_ratio("+")

    def score_in_chunks(self, child: int, candidates: np.ndarray, sets: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Stay on one thread: the score is Python, and may not be safe to share."""
        return self.score_sets(child, candidates, sets)

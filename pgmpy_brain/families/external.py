"""Any pgmpy structure score, asked one family at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.base import Effect, Family, Fit, Scorer
from pgmpy_brain.families.design import Design


class External(Family):
    """Wraps a ``BaseStructureScore``. Effects, predictions and the test are those of the ``usual`` family."""

    refittable = False

    def __init__(self, score: Any, usual: Family) -> None:
        self.name = type(score).__name__
        self.description, self.counted = f"the score {self.name}", usual.counted
        self._score, self._usual = score, usual

    def scorer(self, design: Design) -> Scorer:
        return _ExternalScorer(self._score, design)

    def fit(self, design: Design, child: int, regions: Sequence[int]) -> Fit:
        return self._usual.fit(design, child, regions)

    def effect(self, design: Design, child: int, regions: Sequence[int]) -> Effect:
        return self._usual.effect(design, child, regions)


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

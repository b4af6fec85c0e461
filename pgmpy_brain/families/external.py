"""Any pgmpy structure score, asked one family at a time."""

from typing import Any

import numpy as np

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.base import Scorer


class ExternalScorer(Scorer):
    """Wraps a ``BaseStructureScore``."""

    def __init__(self, score: Any, columns: Columns, held: np.ndarray) -> None:
        self.name, self._score, self._names = type(score).__name__, score, columns.names
        self._held = tuple(columns.names[row] for row in held)

    def cost(self, size: int) -> float:  # noqa: D102
        return 3e5  # Less than pgmpy's scores take: whoever brings a score of their own is prepared to wait.

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:  # noqa: D102
        name = self._names[child]
        families = (self._held + tuple(self._names[row] for row in parents) for parents in candidates[sets])
        scores = np.array([self._score.local_score(name, parents) for parents in families], float)
        if not np.isfinite(scores).all():
            raise InputError(
                f"{self.name} gave {name!r} a score of NaN or infinity. Use another scoring_method, and rule edges out "
                "with expert_knowledge."
            )
        return scores + sets.shape[1] * self._score.structure_prior_ratio("+")

    def score_in_chunks(self, child: int, candidates: np.ndarray, sets: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Stay on one thread: the score is Python, and may not be safe to share."""
        return self.score_sets(child, candidates, sets)

"""One function variable with its data, score and prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmpy_brain.structure.encoding import Columns
from pgmpy_brain.structure.parent_sets import n_sets
from pgmpy_brain.structure.priors import ParentPrior
from pgmpy_brain.structure.scores.base import Scorer
from pgmpy_brain.structure.scores.choice import make_scorer

MAX_ENUMERATED = 12_000_000
_MAX_NANOSECONDS = 6e9


@dataclass(frozen=True)
class Leaf:
    """Everything that a function's parents depend on. Variables are rows of ``columns``."""

    columns: Columns
    child: int
    covariates: np.ndarray
    method: Any
    choice: ParentPrior
    min_subjects: int = 0

    @cached_property
    def prior(self) -> ParentPrior:
        """The choice of parents, less the regions in which too few subjects differ from the rest."""
        if not self.min_subjects:
            return self.choice
        ordered = np.sort(self.columns.values[self.choice.candidates], axis=1)
        run = self.columns.n_subjects - self.min_subjects  # A value shared by more than this leaves too few others.
        return self.choice.among((ordered[:, run:] != ordered[:, : self.min_subjects]).all(axis=1))

    @cached_property
    def held(self) -> np.ndarray:
        """The parents that every set has."""
        return np.concatenate([self.covariates, self.choice.required])

    @cached_property
    def scorer(self) -> Scorer:
        """The score on these subjects."""
        return make_scorer(self.method, self.columns, self.held, self.prior.candidates)

    def take(self, subjects: np.ndarray) -> "Leaf":
        """Give the same problem on these subjects, who may repeat."""
        return replace(self, columns=self.columns.take(subjects))

    def log_weights(self, sets: np.ndarray, n_jobs: int | None = 1, scorer: Scorer | None = None) -> np.ndarray:
        """Give the log of score times prior for sets of one size."""
        scores = (scorer or self.scorer).score_in_chunks(self.child, self.prior.candidates, sets, n_jobs)
        scores += self.prior.log_weights(sets)
        return scores

    def can_enumerate(self, room: int) -> bool:
        """Say whether all sets of up to ``room`` parents can be scored within seconds."""
        return n_sets(len(self.prior.candidates), room) <= min(
            MAX_ENUMERATED, _MAX_NANOSECONDS / self.scorer.cost(room)
        )

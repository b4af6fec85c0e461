"""What the enumeration and the sampler need of a score."""

from abc import ABC, abstractmethod

import numpy as np

from pgmpy_brain.parallel import in_threads

_CHUNK_NANOSECONDS = 2e7  # Short enough for Ctrl-C, and fixed, so that results do not depend on n_jobs.


class Scorer(ABC):
    """Scores a child given many parent sets at once, always beside the ``held`` variables it was built with."""

    name: str

    @abstractmethod
    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Give the log score of each row of ``sets``, whose members are positions in ``candidates``."""

    @abstractmethod
    def cost(self, size: int) -> float:
        """Estimate the nanoseconds that a set of this size takes. Budgets use it, so they never read a clock."""

    def subjects_per_count(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Say how well the subjects fill each set's table. A score without tables never lacks them."""
        return np.full(len(sets), np.inf)

    def gain_from_emptiness(self, child: int) -> float:
        """Bound what a set can gain over its subsets only because its table is nearly empty."""
        return 0.0

    def score_in_chunks(self, child: int, candidates: np.ndarray, sets: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Share ``score_sets`` among threads."""
        step = int(_CHUNK_NANOSECONDS / self.cost(sets.shape[1])) + 1
        if len(sets) <= step:
            return self.score_sets(child, candidates, sets)
        chunks = [sets[start : start + step] for start in range(0, len(sets), step)]
        return np.concatenate(list(in_threads(lambda chunk: self.score_sets(child, candidates, chunk), chunks, n_jobs)))

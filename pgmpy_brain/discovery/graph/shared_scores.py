"""A score of counts that counts each set of variables once, for all the families that it makes."""

import math
from threading import Lock
from typing import Any

import numpy as np

from pgmpy_brain.discovery.graph.joint_counts import look_up, sum_over_cells
from pgmpy_brain.discovery.parent_sets import all_sets, binomials
from pgmpy_brain.families.base import Scorer
from pgmpy_brain.families.states import DirichletScorer
from pgmpy_brain.parallel import in_threads

_MOST_SUMS = 20_000_000  # of one size; it also bounds the table of terms
_WORTH_SHARING = 3e7  # nanoseconds, over all the nodes
_CHEAP = 60.0  # nanoseconds. A family that is counted this quickly gains nothing.
_CHUNK = 2000  # prefixes


class SharedScores(Scorer):
    """Gives what ``scorer`` gives, and sooner where most sets of a size are asked of every node."""

    def __init__(self, scorer: DirichletScorer, n_jobs: int | None) -> None:
        self._scorer, self._n_jobs, self._lock = scorer, n_jobs, Lock()
        self._sums: dict[tuple[int, int], np.ndarray | None] = {}

    def cost(self, size: int) -> float:
        """Give the scorer's own cost, so that the same sets are considered."""
        return self._scorer.cost(size)

    def subjects_per_count(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Ask the scorer."""
        return self._scorer.subjects_per_count(child, candidates, sets)

    def gain_from_emptiness(self, child: int) -> float:
        """Ask the scorer."""
        return self._scorer.gain_from_emptiness(child)

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Ask the scorer."""
        return self._scorer.score_sets(child, candidates, sets)

    def score_in_chunks(self, child: int, candidates: np.ndarray, sets: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Look the scores up, if that repays counting every set of their size."""
        scorer, d, size = self._scorer, len(self._scorer.n_states), sets.shape[1]
        few = math.comb(d, size + 1) <= min(_MOST_SUMS, 2 * d * len(sets))
        if few and size > 1 and self.cost(size) > max(_CHEAP, _WORTH_SHARING / d / len(sets)):
            families, parents = self._summed(size + 1, 1), self._summed(size, scorer.pooled(child))
            if families is not None and parents is not None:
                sums = look_up(families, parents, binomials(d), child, candidates, sets)
                return sums - scorer.penalty(child, candidates, sets)
        return super().score_in_chunks(child, candidates, sets, n_jobs)

    def _summed(self, size: int, pooled: int) -> np.ndarray | None:
        with self._lock:
            if (size, pooled) not in self._sums:
                self._sums[size, pooled] = self._sum(size, pooled)
            return self._sums[size, pooled]

    def _sum(self, size: int, pooled: int) -> np.ndarray | None:
        scorer, d = self._scorer, len(self._scorer.n_states)
        n_cells: Any = math.prod(scorer.n_states.astype(float)[members] for members in all_sets(d, size).T)
        distinct = np.unique(n_cells)
        if len(distinct) * 64 * scorer.bits.shape[1] > _MOST_SUMS:
            return None
        terms = np.array([scorer.cell_terms(count, pooled) for count in distinct])
        kinds, bits, prefixes = distinct.searchsorted(n_cells), scorer.bits.T.copy(), all_sets(d, size - 1)
        ends = np.append(0, prefixes[:, -1].cumsum())

        def chunk(low: int) -> np.ndarray:
            high = min(low + _CHUNK, len(prefixes))
            return sum_over_cells(bits, scorer.first_state, prefixes[low:high], kinds[ends[low] : ends[high]], terms)

        return np.concatenate(list(in_threads(chunk, range(0, len(prefixes), _CHUNK), self._n_jobs)))

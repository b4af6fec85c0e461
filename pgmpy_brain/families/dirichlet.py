"""K2 and BDeu: the marginal likelihood of a discrete child under a Dirichlet prior."""

import copy
import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.families.base import Scorer
from pgmpy_brain.families.counting import pack, score_by_bits, score_by_rows

_MAX_BIT_COUNTS = 256  # Past this many counts a family, one pass over the subjects is quicker.


@lru_cache(maxsize=64)
def _terms(n_subjects: int, n_states: int, pseudo_count: float) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate the log-gamma terms, on a grid so coarse that their sums are exact in any order."""
    counts = np.arange(n_subjects + 1)
    per_count = gammaln(counts + pseudo_count) - gammaln(pseudo_count)
    per_cell = gammaln(n_states * pseudo_count) - gammaln(counts + n_states * pseudo_count)
    largest_sum = n_subjects * (math.log(n_subjects + n_states * pseudo_count) + abs(math.log(pseudo_count)) + 1)
    grid = math.ulp(2 * largest_sum)
    return np.rint(per_count / grid) * grid, np.rint(per_cell / grid) * grid


class DirichletScorer(Scorer):
    """K2, which gives each count a pseudo-count of 1, or BDeu, which shares out an equivalent sample size."""

    def __init__(self, columns: Columns, held: np.ndarray, equivalent_sample_size: float | None = None) -> None:
        self.name = "k2" if equivalent_sample_size is None else "bdeu"
        self._held, self._sample_size = held, equivalent_sample_size
        self._n_states = columns.n_states
        self._descending = sorted(self._n_states.tolist(), reverse=True)
        self._first_state = np.concatenate([[0], self._n_states.cumsum()])
        self._codes = np.ascontiguousarray(columns.values, np.uint8)
        self._bits = pack(self._codes, self._first_state)

    def replacing(self, child: int, values: np.ndarray) -> DirichletScorer:
        """Give the scorer of the same data with other values of the child."""
        other = copy.copy(self)
        other._codes, other._bits = self._codes.copy(), self._bits.copy()
        other._codes[child] = values
        bounds = self._first_state[child : child + 2]
        other._bits[bounds[0] : bounds[1]] = pack(other._codes[child : child + 1], bounds - bounds[0])
        return other

    def cost(self, size: int) -> float:  # noqa: D102
        n, n_counts = self._codes.shape[1], math.prod(self._descending[: len(self._held) + size + 1])
        return 10 + (n_counts * (1.5 + n / 800) if n_counts <= _MAX_BIT_COUNTS else 3 * n)

    def subjects_per_count(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:  # noqa: D102
        return self._codes.shape[1] / self._n_counts(child, candidates, sets)

    def gain_from_emptiness(self, child: int) -> float:  # noqa: D102
        # A cell of one subject pays nothing for its parameters, which cost a full one about half of this.
        return self._n_states[child] * math.log(self._codes.shape[1])

    def _n_counts(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        n_states = self._n_states.astype(float)
        shared, own = n_states[self._held].prod() * n_states[child], n_states[candidates]
        return math.prod((own[members] for members in sets.T), start=np.full(len(sets), shared))

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:  # noqa: D102
        if self._sample_size is None:
            return self._score(child, candidates, sets, 1.0)
        n_counts, scores = self._n_counts(child, candidates, sets), np.empty(len(sets))
        for count in set(n_counts.tolist()):
            alike = n_counts == count
            scores[alike] = self._score(child, candidates, sets[alike], self._sample_size / count)
        return scores

    def _score(self, child: int, candidates: np.ndarray, sets: np.ndarray, pseudo_count: float) -> np.ndarray:
        size = len(self._held) + sets.shape[1]
        family = (child, self._held, candidates, sets)
        terms = _terms(self._codes.shape[1], int(self._n_states[child]), pseudo_count)
        if size and math.prod(self._descending[: size + 1]) <= _MAX_BIT_COUNTS:
            # One spare cell: a cell is written before it is known to be empty.
            max_cells = math.prod(self._descending[: size - 1]) + 1
            return score_by_bits(self._bits, self._first_state, max_cells, *family, *terms)
        return score_by_rows(self._codes, self._first_state, self._descending[0], *family, *terms)

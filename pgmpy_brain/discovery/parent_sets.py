"""Parent sets as rows of candidate numbers.

A row descends, and rows are in colexicographic order. Neighbouring rows then share all but their last member, so
a score can reuse its work, and a set's rank is its row number.
"""

import math
from functools import lru_cache

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.exceptions import InputError

MAX_PARENTS = 8
USUAL_PARENTS = 3
MAX_CANDIDATES = 5000


def check_max_indegree(max_indegree: int | None) -> None:
    """Refuse a cap that is not a whole number within the limit."""
    if max_indegree is None:
        return
    if not isinstance(max_indegree, int | np.integer) or not 0 <= max_indegree <= MAX_PARENTS:
        raise InputError(f"max_indegree must be None or a whole number from 0 to {MAX_PARENTS}, not {max_indegree!r}.")


def n_sets(n_candidates: int, max_size: int) -> int:
    """Count the sets of up to ``max_size`` candidates."""
    return sum(math.comb(n_candidates, size) for size in range(max_size + 1))


def all_sets(n_candidates: int, size: int) -> np.ndarray:
    """List every set of ``size`` candidates. The result is shared: do not write to it."""
    count = math.comb(n_candidates, size)
    return (_remembered if count <= 600_000 else _list_sets)(count, size)


@kernel
def _list_sets(count: int, size: int) -> np.ndarray:
    sets = np.empty((count, size), np.int16)
    for row in range(count):
        moved = size - 1 if row else -1
        while moved > 0 and sets[row - 1, moved] + 1 == sets[row - 1, moved - 1]:
            moved -= 1
        for place in range(size):
            sets[row, place] = size - 1 - place if place > moved else sets[row - 1, place] + (place == moved)
    return sets


_remembered = lru_cache(maxsize=32)(_list_sets)


@lru_cache(maxsize=4)
def binomials(n_candidates: int) -> np.ndarray:
    """Tabulate C(candidate, k) modulo 2**63, to rank sets. A wrapped rank can only miss a subset, which is safe."""
    rows = [[math.comb(candidate, k) % 2**63 for k in range(MAX_PARENTS + 2)] for candidate in range(n_candidates + 1)]
    return np.array(rows, np.int64)


def extensions(sets: np.ndarray, n_candidates: int) -> np.ndarray:
    """List, once each and in order, the sets that add one candidate to any of ``sets``."""
    added = np.tile(np.arange(n_candidates, dtype=np.int16), len(sets))
    grown = np.sort(np.column_stack([sets.repeat(n_candidates, axis=0), added]), axis=1)
    grown = grown[(grown[:, 1:] != grown[:, :-1]).all(axis=1)]
    grown = grown[np.lexsort(grown.T)]
    first = np.ones(len(grown), bool)
    first[1:] = (grown[1:] != grown[:-1]).any(axis=1)
    return np.ascontiguousarray(grown[first, ::-1])

"""The best graph. A sample almost never is it, so the chains' best graphs are improved block by block."""

import numpy as np

from pgmpy_brain.parallel import in_threads
from pgmpy_brain.structure.sampler.tables import Tables
from pgmpy_brain.structure.sampler.walk import Walk

_SHAKE_SIZES, _CLIMB_SIZES = np.array([2, 3, 4]), np.array([4, 5, 6, 7, 8])
_ROUNDS = 3


def best_graph(
    tables: Tables, starts: list[np.ndarray], neighbours: np.ndarray, rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """From each start, alternate giving blocks their best parents with a spell of sampling, and keep the best."""
    d = len(neighbours)

    def log_posterior(graph: np.ndarray) -> float:
        return tables.log_weight[graph].sum()

    def climb(walk: Walk) -> np.ndarray:
        peaks = []
        for _ in range(_ROUNDS):
            height = -np.inf
            while log_posterior(walk.graph.rows) > height + 1e-9:
                height = log_posterior(walk.graph.rows)
                walk.run(neighbours, np.minimum(_CLIMB_SIZES, d), 1, 2 * d, True)
            peaks.append(walk.graph.rows.copy())
            walk.run(neighbours, np.minimum(_SHAKE_SIZES, d), 1, 2 * d, False)
        return max(peaks, key=log_posterior)

    walks = [Walk(tables, start, stream) for start, stream in zip(starts, rng.spawn(len(starts)), strict=True)]
    return max(in_threads(climb, walks, n_jobs), key=log_posterior)

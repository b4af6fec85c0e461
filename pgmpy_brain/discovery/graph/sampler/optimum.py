"""The best graph. A sample almost never is it, so the chains' best graphs are improved block by block."""

import numpy as np

from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.tables import build_tables
from pgmpy_brain.discovery.graph.sampler.walk import Walk, plan_blocks
from pgmpy_brain.parallel import in_threads

_SHAKE_SIZES, _CLIMB_SIZES = (2, 3, 4), (5, 6, 7, 8)
_ROUNDS = 3


def best_graph(
    undominated: list[Families],
    starts: list[np.ndarray],
    affinity: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> np.ndarray:
    """From each start, alternate giving blocks their best parents with a spell of sampling. Give the best edges."""
    d, tables = len(affinity), build_tables(undominated)
    shakes, climbs = plan_blocks(_SHAKE_SIZES, affinity), plan_blocks(_CLIMB_SIZES, affinity)

    def climb(walk: Walk) -> tuple[float, np.ndarray]:
        peaks = []
        for _ in range(_ROUNDS):
            height = -np.inf
            while (reached := tables.log_weight[walk.graph.rows].sum()) > height + 1e-9:
                height = reached
                walk.run(climbs, 1, 2 * d, greedy=True)
            peaks.append((height, walk.edges()))
            walk.run(shakes, 1, 2 * d)
        return max(peaks, key=lambda peak: peak[0])

    streams = rng.spawn(len(starts))
    walks = [Walk(tables, tables.best_within(edges), stream) for edges, stream in zip(starts, streams, strict=True)]
    return max(in_threads(climb, walks, n_jobs), key=lambda peak: peak[0])[1]

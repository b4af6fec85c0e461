"""Slow cooling, which leads chains out of poor modes when the posterior is very sharp."""

import numpy as np

from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.tables import build_tables
from pgmpy_brain.discovery.graph.sampler.walk import Walk, plan_blocks
from pgmpy_brain.parallel import in_threads

_POWERS = np.geomspace(0.03, 1, 16)[:-1]
_SIZES = (3, 4, 5, 6)


def anneal(
    families: list[Families],
    starts: list[np.ndarray],
    affinity: np.ndarray,
    nanoseconds: float,
    streams: list[np.random.Generator],
    n_jobs: int | None,
) -> list[np.ndarray]:
    """Walk from each start, a matrix of edges, under rising powers of the posterior, and give where each ends."""
    blocks = plan_blocks(_SIZES, affinity)

    def cool(walk: Walk) -> np.ndarray:
        while walk.nanoseconds < nanoseconds / len(_POWERS):
            walk.run(blocks, 1, 200)
        return walk.edges()

    for power in _POWERS:
        tables = build_tables([node.tempered(power) for node in families])
        walks = [Walk(tables, tables.best_within(edges), rng) for edges, rng in zip(starts, streams, strict=True)]
        starts = list(in_threads(cool, walks, n_jobs))
    return starts

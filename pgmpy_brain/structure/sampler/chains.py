"""Several chains, run until they agree."""

from dataclasses import dataclass

import numpy as np

from pgmpy_brain.parallel import in_threads, progress
from pgmpy_brain.structure.sampler.diagnostics import standard_errors
from pgmpy_brain.structure.sampler.tables import Tables
from pgmpy_brain.structure.sampler.walk import Walk, neighbour_slots

N_CHAINS = 8
_KEPT = 2500  # graphs kept from each chain
_SIZES = np.array([2] * 4 + [3] * 8 + [4] * 12 + [5] * 6 + [6] * 4 + [8])


@dataclass(frozen=True)
class Run:
    """What the chains saw. Graphs are rows of the tables."""

    edges: np.ndarray
    errors: np.ndarray
    graphs: np.ndarray  # [chain, draw, node]
    neighbours: np.ndarray
    error_trace: np.ndarray


def run_chains(
    tables: Tables,
    starts: list[np.ndarray],
    affinity: np.ndarray,
    tolerance: float,
    max_moves: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    show_progress: bool,
) -> Run:
    """Run a chain from each start."""
    d = len(affinity)
    walks = [Walk(tables, start, stream) for start, stream in zip(starts, rng.spawn(len(starts)), strict=True)]
    sizes, neighbours, spacing = np.minimum(_SIZES, d), neighbour_slots(affinity), max(2, d // 4)
    n_graphs = max(min(10_000, max_moves // 2) // spacing, 1)

    def advance(walk: Walk) -> tuple[np.ndarray, np.ndarray]:
        graphs = walk.run(neighbours, sizes, n_graphs, spacing, False)
        return tables.edge_counts(graphs), graphs

    linked = sum(counts for counts, _ in in_threads(advance, walks, n_jobs))
    neighbours = neighbour_slots(linked + linked.T)
    counts, kept, trace, n_rounds = np.zeros((len(walks), d, d)), [], [], 0
    with progress(None, "Sampling graphs", show_progress, total=max_moves, unit="move") as bar:
        while True:
            results = list(in_threads(advance, walks, n_jobs))
            counts += [result[0] for result in results]
            kept.append(np.array([result[1] for result in results]))
            n_rounds += 1
            errors = standard_errors(counts / (n_rounds * n_graphs))
            trace.append(((n_rounds + 1) * n_graphs * spacing, errors.max()))
            bar.update(n_graphs * spacing)
            if errors.max() <= tolerance or trace[-1][0] >= max_moves:
                break
    graphs = np.concatenate(kept, axis=1)
    return Run(
        counts.mean(axis=0) / (n_rounds * n_graphs),
        errors,
        graphs[:, :: -(-graphs.shape[1] // _KEPT)],
        neighbours,
        np.array(trace),
    )

"""The sampled posterior, from every node's families."""

import numpy as np

from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.chains import Chains
from pgmpy_brain.discovery.graph.sampler.optimum import best_graph
from pgmpy_brain.discovery.graph.sampler.tables import build_tables
from pgmpy_brain.discovery.graph.summary import Summary

_N_CHAINS = 8
_TRACE_LENGTH = 250


def sample_graphs(
    families: list[Families],
    start: np.ndarray,
    required: np.ndarray,
    tolerance: float,
    max_moves: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    show_progress: bool,
) -> Summary:
    """Run chains until they agree, and climb from their best graphs. ``families`` is emptied, to free its memory."""
    d, affinity = len(families), np.exp(np.minimum([node.relevance for node in families], 0))
    undominated, tables = [node.undominated() for node in families], build_tables(families)
    families.clear()

    # Half of the chains ignore the start graph. If all shared one, they could agree only because they were stuck.
    chains = Chains(tables, [start, required] * (_N_CHAINS // 2), affinity, rng, n_jobs)
    run = chains.sample(undominated, tolerance, max_moves, show_progress)
    scores = tables.log_weight[run.graphs].sum(axis=2)
    peaks = [tables.edge_counts(chain[[trace.argmax()]]) > 0 for chain, trace in zip(run.graphs, scores, strict=True)]
    best = best_graph(undominated, [start, *peaks], run.edges, rng, n_jobs)
    draws = tables.parents[run.graphs.transpose(1, 0, 2).reshape(-1, d)]
    return Summary(
        run.edges, run.errors, best, draws, scores[:, :: -(-scores.shape[1] // _TRACE_LENGTH)], run.error_trace
    )

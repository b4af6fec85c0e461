"""The sampled posterior, from every node's families."""

import numpy as np

from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.chains import Chains
from pgmpy_brain.discovery.graph.sampler.optimum import best_graph
from pgmpy_brain.discovery.graph.sampler.tables import build_tables
from pgmpy_brain.discovery.graph.sampler.tally import N_CHAINS
from pgmpy_brain.discovery.graph.summary import Summary

_MOVES_PER_NODE = 50_000
_TRACE_LENGTH = 250


def sample_graphs(
    families: list[Families],
    start: np.ndarray,
    required: np.ndarray,
    tolerance: float | None,
    max_moves: int | None,
    rng: np.random.Generator,
    n_jobs: int | None,
    show_progress: bool,
) -> Summary:
    """Run chains until they agree, and climb from their best graphs. ``families`` is emptied, to free its memory."""
    d, affinity = len(families), np.exp(np.minimum([node.relevance for node in families], 0))
    undominated, tables = [node.undominated() for node in families], build_tables(families, n_jobs)
    families.clear()

    # Half of the chains ignore the start graph. If all shared one, they could agree only because they were stuck.
    chains = Chains(tables, [start, required] * (N_CHAINS // 2), affinity, rng, n_jobs)
    aim = min(0.0016 * d**0.5, 0.011) if tolerance is None else tolerance
    budget = _MOVES_PER_NODE * min(max(d, 80), 300) if max_moves is None else max_moves
    tally, tolerance = chains.sample(undominated, aim, tolerance is None, budget, show_progress)
    scores = tables.log_weight[tally.kept].sum(axis=2)
    peaks = [tables.edge_counts(chain[[trace.argmax()]]) > 0 for chain, trace in zip(tally.kept, scores, strict=True)]
    return Summary(
        *tally.estimates(),
        tolerance,
        best_graph(undominated, [start, *peaks], tally.probabilities()[0], rng, n_jobs),
        tables.parents[tally.in_turns()],
        scores[:, :: -(-scores.shape[1] // _TRACE_LENGTH)],
        np.array(chains.error_trace),
    )

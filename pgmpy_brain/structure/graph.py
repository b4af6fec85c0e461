"""The posterior over graphs of variables that may be both parents and children."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.exceptions import ConvergenceWarning, InputError, ScreeningWarning, warn
from pgmpy_brain.parallel import in_threads, progress
from pgmpy_brain.structure.encoding import Columns
from pgmpy_brain.structure.priors import GraphPrior, check_acyclic
from pgmpy_brain.structure.sampler.chains import N_CHAINS, Chains
from pgmpy_brain.structure.sampler.diagnostics import Diagnostics
from pgmpy_brain.structure.sampler.families import list_families
from pgmpy_brain.structure.sampler.optimum import best_graph
from pgmpy_brain.structure.sampler.tables import build_tables
from pgmpy_brain.structure.scores.choice import check_children, is_external, make_scorer

MAX_NODES = 1200
MOVES_PER_NODE = 50_000
Edge = tuple[Hashable, Hashable]


@dataclass(frozen=True, eq=False)
class GraphPosterior:
    """Edge probabilities (row = parent), the best graph, and graphs drawn from the posterior.

    ``draws[i, node]`` holds that node's parents in the i-th graph, as positions in ``edge_probabilities``, padded
    with -1. The chains' draws take turns, so any run of them is a fair sample.
    """

    edge_probabilities: pd.DataFrame
    best_edges: list[Edge]
    draws: np.ndarray
    scoring_method: str
    diagnostics: Diagnostics


def graph_posterior(
    columns: Columns,
    method: Any,
    prior: GraphPrior,
    max_indegree: int | None,
    seed: int,
    n_jobs: int | None,
    show_progress: bool = True,
    start_edges: Iterable[Edge] = (),
    tolerance: float | None = None,
    max_moves: int | None = None,
) -> GraphPosterior:
    """Sample graphs over all of ``columns``, which ``prior`` names in the same order."""
    names, d, rng = columns.names, len(columns.names), np.random.default_rng(seed)
    check_size(d)
    if method is None:
        method = "k2" if columns.n_states.all() else "gaussian"
    check_children(method, columns, names)
    start = prior.required.copy()
    for parent, child in start_edges:
        start[columns.position[parent], columns.position[child]] = True
    start &= prior.allowed
    check_acyclic([(names[a], names[b]) for a, b in np.argwhere(start)], "start_dag and the required edges")

    scorer = make_scorer(method, columns)
    listed = in_threads(
        lambda child: list_families(scorer, child, prior.of(child), max_indegree, d),
        range(d),
        1 if is_external(method) else n_jobs,
    )
    families = list(progress(listed, "Scoring parent sets", show_progress, total=d))
    screened = any(node.screened for node in families)
    affinity = np.exp(np.minimum([node.relevance for node in families], 0))
    undominated, tables = [node.undominated() for node in families], build_tables(families)
    del families

    tolerance = float(np.clip(0.0019 * d**0.5, 0.005, 0.0125)) if tolerance is None else tolerance
    max_moves = MOVES_PER_NODE * min(max(d, 30), 150) if max_moves is None else max_moves
    # Half of the chains ignore the start graph. If all shared one, they could agree only because they were stuck.
    chains = Chains(tables, [start, prior.required] * (N_CHAINS // 2), affinity, rng, n_jobs)
    run = chains.sample(undominated, tolerance, max_moves, show_progress)
    scores = tables.log_weight[run.graphs].sum(axis=2)
    peaks = [tables.edge_counts(chain[[trace.argmax()]]) > 0 for chain, trace in zip(run.graphs, scores, strict=True)]
    best = best_graph(undominated, [start, *peaks], run.edges, rng, n_jobs)

    error, worst = float(run.errors.max()), np.unravel_index(run.errors.argmax(), run.errors.shape)
    diagnostics = Diagnostics(
        converged=error <= tolerance,
        standard_error=error,
        worst_edge=(names[worst[0]], names[worst[1]]) if error else None,
        tolerance=tolerance,
        n_chains=N_CHAINS,
        n_moves=int(run.error_trace[-1, 0]),
        screened=screened,
        score_trace=scores[:, :: -(-scores.shape[1] // 250)],
        error_trace=run.error_trace,
    )
    _warn_of(diagnostics, d)
    draws = tables.parents[run.graphs.transpose(1, 0, 2).reshape(-1, d)]
    return GraphPosterior(
        pd.DataFrame(run.edges, list(names), list(names)),
        [(names[parent], names[child]) for parent, child in np.argwhere(best)],
        np.where(draws == d, np.int16(-1), draws),
        scorer.name,
        diagnostics,
    )


def check_size(n_nodes: int) -> None:
    """Refuse a graph past the limit."""
    if n_nodes > MAX_NODES:
        raise InputError(
            f"A graph of {n_nodes} regions is past the limit of {MAX_NODES}. Blankets do not need it: set "
            "region_graph=False (--no-region-graph)."
        )


def _warn_of(diagnostics: Diagnostics, n_nodes: int) -> None:
    if diagnostics.screened:
        warn(
            f"{n_nodes} variables have too many parent sets to consider them all, so the edges between them rest on "
            "the most promising ones. Edges into functions are not affected.",
            ScreeningWarning,
        )
    if diagnostics.worst_edge and not diagnostics.converged:
        parent, child = diagnostics.worst_edge
        warn(
            f"The chains disagree after {diagnostics.n_moves:,} moves each: the probability of {parent!r} -> {child!r} "
            f"has a standard error of {diagnostics.standard_error:.3f}. Do not rely on the edges between regions, or "
            "raise max_moves. Edges into functions are not affected.",
            ConvergenceWarning,
        )


def as_dag(nodes: Iterable[Hashable], edges: Iterable[Edge]) -> DAG:
    """Build a pgmpy DAG that keeps isolated nodes."""
    dag = DAG()
    dag.add_nodes_from(nodes)
    dag.add_edges_from(edges)
    return dag

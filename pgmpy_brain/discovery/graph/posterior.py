"""From columns and a prior to the posterior over graphs."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.graph.diagnostics import Diagnostics
from pgmpy_brain.discovery.graph.exact import posterior as exact
from pgmpy_brain.discovery.graph.families import list_families
from pgmpy_brain.discovery.graph.sampler.posterior import sample_graphs
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS
from pgmpy_brain.discovery.priors import GraphPrior, check_acyclic
from pgmpy_brain.exceptions import ConvergenceWarning, InputError, ScreeningWarning, warn
from pgmpy_brain.families.choice import choose_family
from pgmpy_brain.families.design import Design
from pgmpy_brain.parallel import in_threads, progress

MAX_NODES = 1200
MOVES_PER_NODE = 50_000
Edge = tuple[Hashable, Hashable]


@dataclass(frozen=True, eq=False)
class GraphPosterior:
    """Edge probabilities (row = parent), the best graph, and graphs drawn from the posterior.

    ``draws[i, node]`` holds that node's parents in the i-th graph, as positions in ``edge_probabilities``, padded
    with -1. They are independent if the posterior is exact; else the chains take turns, so any run of them is a
    fair sample.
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
    """Weigh the graphs over all of ``columns``, which ``prior`` names in the same order."""
    names, d, rng = columns.names, len(columns.names), np.random.default_rng(seed)
    check_size(d)
    for name, value in {"tolerance": tolerance, "max_moves": max_moves}.items():
        if value is not None and not (isinstance(value, Real) and 0 <= value < np.inf):
            raise InputError(f"{name} must be None or a number, 0 or more, not {value!r}.")
    # Ranks have no joint distribution, so measurements are taken as they are.
    family = choose_family(method or (None if columns.n_states.all() else "gaussian"), columns, range(d))
    start = prior.required.copy()
    for parent, child in start_edges:
        start[columns.position[parent], columns.position[child]] = True
    start &= prior.allowed
    check_acyclic([(names[a], names[b]) for a, b in np.argwhere(start)], "start_dag and the required edges")

    scorer = family.scorer(Design(columns))
    listed = in_threads(
        lambda child: list_families(scorer, child, prior.of(child), max_indegree, d),
        range(d),
        n_jobs if family.refittable else 1,
    )
    families = list(progress(listed, "Scoring parent sets", show_progress, total=d))
    screened = any(node.screened for node in families)
    cap = MAX_PARENTS if max_indegree is None else max_indegree
    complete_up_to = min(cap, *(node.complete_up_to for node in families))
    tolerance = min(0.0016 * d**0.5, 0.011) if tolerance is None else tolerance
    if d <= exact.MAX_NODES:
        found = exact.sum_over_graphs(families, rng, n_jobs)
    else:
        max_moves = MOVES_PER_NODE * min(max(d, 50), 300) if max_moves is None else max_moves
        found = sample_graphs(families, start, prior.required, tolerance, max_moves, rng, n_jobs, show_progress)

    error, worst = float(found.errors.max()), divmod(found.errors.argmax(), d)
    diagnostics = Diagnostics(
        converged=error <= tolerance,
        standard_error=error,
        worst_edge=(names[worst[0]], names[worst[1]]) if error else None,
        tolerance=tolerance,
        n_chains=len(found.score_trace),
        n_moves=int(found.error_trace[:, 0].max(initial=0)),
        screened=screened,
        score_trace=found.score_trace,
        error_trace=found.error_trace,
        complete_up_to=complete_up_to,
    )
    _warn_of(diagnostics, d)
    return GraphPosterior(
        pd.DataFrame(found.edges, list(names), list(names)),
        [(names[parent], names[child]) for parent, child in np.argwhere(found.best)],
        np.where(found.draws == d, np.int16(-1), found.draws),
        family.name,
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

"""From columns and a prior to the posterior over graphs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.data.missing import without_gaps
from pgmpy_brain.data.variables import Columns, Role
from pgmpy_brain.discovery.graph import gaps
from pgmpy_brain.discovery.graph.diagnostics import Diagnostics, diagnose
from pgmpy_brain.discovery.graph.exact import posterior as exact
from pgmpy_brain.discovery.graph.families import Families, list_families
from pgmpy_brain.discovery.graph.sampler.posterior import sample_graphs
from pgmpy_brain.discovery.graph.sampler.tally import N_CHAINS
from pgmpy_brain.discovery.graph.shared_scores import SharedScores
from pgmpy_brain.discovery.leaf.preparation import check_seed
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS, check_max_indegree
from pgmpy_brain.discovery.priors import GraphPrior, check_acyclic
from pgmpy_brain.exceptions import ConvergenceWarning, InputError, ScreeningWarning, check_known, warn
from pgmpy_brain.families.base import Family
from pgmpy_brain.families.choice import choose_family
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.states import DirichletScorer
from pgmpy_brain.parallel import in_threads, progress

MAX_NODES = 1200
Edge = tuple[Hashable, Hashable]
_FEW_GAPS = 0.005  # Up to this share of the cells, one draw of them changes little.
_MOVES_WITH_GAPS, _FEWEST_STEPS = 5_000_000, 16
_SETS_PER_MOVE, _MOVES_PER_NODE = 8, 1000  # the work of one draw of the cells


@dataclass(frozen=True)
class GraphSettings:
    """The checked parameters of a search."""

    max_indegree: int | None
    seed: int
    n_jobs: int | None
    show_progress: bool = True
    tolerance: float | None = None
    max_moves: int | None = None

    def __post_init__(self) -> None:
        check_max_indegree(self.max_indegree)
        check_seed(self.seed)
        for name, value in {"tolerance": self.tolerance, "max_moves": self.max_moves}.items():
            if value is not None and not (isinstance(value, Real) and 0 <= value < np.inf):
                raise InputError(f"{name} must be None or a number, 0 or more, not {value!r}.")


@dataclass(frozen=True, eq=False)
class GraphPosterior:
    """Edge probabilities (row = parent; NaN if undetermined), the best graph, and graphs drawn from the posterior.

    ``draws[i, node]`` holds that node's parents in the i-th graph, as positions in ``edge_probabilities``, padded
    with -1. They are independent if the posterior is exact; else the chains take turns, so any run of them is a
    fair sample. Every node also has the ``covariates`` as parents.
    """

    edge_probabilities: pd.DataFrame
    best_edges: list[Edge]
    draws: np.ndarray
    scoring_method: str
    diagnostics: Diagnostics
    covariates: tuple[Hashable, ...] = ()

    @property
    def link_probabilities(self) -> pd.DataFrame:
        """The probability of an edge in either direction, which may be known where the direction is not."""
        names, edges = self.edge_probabilities.index, self.edge_probabilities.to_numpy(copy=True)
        for kind, parent, child, estimate, *_ in self.diagnostics.undetermined.itertuples(index=False):
            edges[names.get_loc(parent), names.get_loc(child)] = (
                np.inf if kind == "link" else estimate
            )  # Links are last.
        links = edges + edges.T
        return pd.DataFrame(np.where(links == np.inf, np.nan, links.clip(0, 1)), names, names)


def graph_posterior(
    columns: Columns, method: Any, prior: GraphPrior, settings: GraphSettings, start_edges: Iterable[Edge] = ()
) -> GraphPosterior:
    """Weigh the graphs over the first columns, which ``prior`` names, given the covariates that follow them."""
    d, rng, n_jobs = len(prior.names), np.random.default_rng(settings.seed), settings.n_jobs
    names, cap = list(columns.names[:d]), settings.max_indegree
    check_size(d)
    # Ranks have no joint distribution, so measurements are taken as they are.
    method = (None if columns.n_states.all() else "gaussian") if method is None else method
    family = choose_family(method, columns, range(d) if isinstance(method, str) else ())
    start = prior.required.copy()
    for parent, child in start_edges:
        start[columns.position[parent], columns.position[child]] = True
    start &= prior.allowed
    check_acyclic([(names[a], names[b]) for a, b in np.argwhere(start)], "start_dag and the required edges")

    listed = partial(_list_all, family=family, prior=prior, cap=cap)
    missing, filled = np.isnan(columns.values), without_gaps(columns, rng)
    families, found = listed(filled, n_jobs=n_jobs, show=settings.show_progress), None
    screened = any(node.screened for node in families)
    complete_up_to = min(MAX_PARENTS if cap is None else cap, *(node.complete_up_to for node in families))
    if missing.mean() > _FEW_GAPS:
        chains = [gaps.FillingChain(filled, missing, family, listed, start, own) for own in rng.spawn(N_CHAINS)]
        cost = sum(node.n_scored for node in families) // _SETS_PER_MOVE + _MOVES_PER_NODE * d
        n_steps = int(_MOVES_WITH_GAPS if settings.max_moves is None else settings.max_moves) // cost
        if n_steps >= _FEWEST_STEPS:
            tolerance = gaps.TOLERANCE if settings.tolerance is None else settings.tolerance
            found = gaps.sample_with_gaps(chains, tolerance, n_steps, cost, n_jobs, settings.show_progress)
        else:
            warn(
                f"{missing.mean():.1%} of the cells are missing. They were drawn only once, so the probabilities are "
                f"too sure. To average over them, lower max_indegree or give max_moves={2 * _FEWEST_STEPS * cost:_}."
            )
            for _ in range(gaps.N_WARM_UP):
                chains[0].step()
            families = listed(chains[0].filled, n_jobs=n_jobs)
    if found is None and d <= exact.MAX_NODES:
        found = exact.sum_over_graphs(families, rng, n_jobs)
    elif found is None:
        limits = settings.tolerance, settings.max_moves
        found = sample_graphs(families, start, prior.required, *limits, rng, n_jobs, settings.show_progress)

    diagnostics = diagnose(found, names, screened, complete_up_to)
    _warn_of(diagnostics, d)
    return GraphPosterior(
        pd.DataFrame(found.probabilities[0], names, names).mask(found.errors[0] > diagnostics.undetermined_above),
        [(names[parent], names[child]) for parent, child in np.argwhere(found.best)],
        np.where(found.draws == d, np.int16(-1), found.draws),
        family.name,
        diagnostics,
        columns.names[d:],
    )


def _list_all(
    columns: Columns, family: Family, prior: GraphPrior, cap: int | None, n_jobs: int | None = 1, show: bool = False
) -> list[Families]:
    d, held = len(prior.names), columns.rows_of(Role.COVARIATE)
    scorer = family.scorer(Design(columns, held))
    if isinstance(scorer, DirichletScorer) and not len(held):
        scorer = SharedScores(scorer, n_jobs)
    listed = in_threads(
        lambda child: list_families(scorer, child, prior.of(child), cap, d),
        range(d),
        n_jobs if family.refittable else 1,
    )
    return list(progress(listed, "Scoring parent sets", show, total=d))


def start_edges(start_dag: DAG | None, known: Iterable[Hashable]) -> list[Edge]:
    """Check a user's start graph, and give its edges."""
    if start_dag is None:
        return []
    if not hasattr(start_dag, "edges"):
        raise InputError("start_dag must be a graph. Make one of a list of edges with pgmpy.base.DAG(edges).")
    check_known(start_dag.nodes, known, "variable")
    return list(start_dag.edges)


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
        (parent, child), n_edges = diagnostics.worst_edge, (diagnostics.undetermined["kind"] == "edge").sum()
        warn(
            f"The chains disagree after {diagnostics.n_moves:,} moves each: the probability of {parent!r} -> {child!r} "
            f"has a standard error of {diagnostics.standard_error:.3f}. {n_edges:,} edges are undetermined: they have "
            "no probability, and diagnostics_.undetermined (undetermined_edges.tsv) gives their ranges. Raise "
            "max_moves to settle them. Edges into functions are not affected.",
            ConvergenceWarning,
        )


def as_dag(nodes: Iterable[Hashable], edges: Iterable[Edge]) -> DAG:
    """Build a pgmpy DAG that keeps isolated nodes."""
    dag = DAG()
    dag.add_nodes_from(nodes)
    dag.add_edges_from(edges)
    return dag


def commonest_dags(
    draws: list[np.ndarray], names: Sequence[Hashable], nodes: Sequence[Hashable], most: int | None
) -> pd.DataFrame:
    """Count the distinct graphs, given each node's drawn parents as positions in ``names``, padded with -1."""
    children = np.concatenate([np.full(parents.shape[1], child) for child, parents in enumerate(draws)])
    graphs, counts = np.unique(np.hstack([np.sort(parents) for parents in draws]), axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    edges = ([(names[a], names[b]) for a, b in zip(row, children, strict=True) if a >= 0] for row in graphs[order])
    dags = pd.Series([as_dag(nodes, own) for own in edges], dtype=object)
    return pd.DataFrame({"dag": dags, "frequency": counts[order] / counts.sum()})

"""A model's whole graph: the edges between its regions, joined to each function's parents."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.data.covariates import with_codes
from pgmpy_brain.data.missing import without_gaps
from pgmpy_brain.data.ordering import in_canonical_order, with_canonical_states
from pgmpy_brain.data.variables import Columns, Declaration, Role
from pgmpy_brain.discovery.graph.posterior import GraphPosterior, GraphSettings, as_dag, graph_posterior
from pgmpy_brain.discovery.leaf.preparation import Settings, Study
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.discovery.priors import GraphPrior
from pgmpy_brain.families.choice import REGRESSIONS, encode_for


def region_graph(
    study: Study, posteriors: Iterable[BlanketPosterior], settings: Settings, max_moves: int | None
) -> GraphPosterior | None:
    """Weigh the edges between the regions that some function could test, given the covariates."""
    untestable = set.intersection(*(set(found.untestable) for found in posteriors))
    if not (testable := [name for name in study.regions if name not in untestable]):
        return None
    # A regression score is a choice about the functions. Regions keep the score that their own types call for.
    method = None if settings.scoring_method in [*REGRESSIONS] else settings.scoring_method
    declared = Declaration(dict.fromkeys(study.covariates, Role.COVARIATE))
    columns = encode_for(method, study.table[[*testable, *study.covariates]], declared)
    if method is None and columns.n_states[: len(testable)].max() > 2:
        columns = _with_quartiles(columns)
    columns = with_canonical_states(in_canonical_order(columns)[0])
    # Drawn, since conditional means would make the regions look more dependent than they are.
    columns = without_gaps(columns, np.random.default_rng(settings.seed))
    columns = with_codes(columns, [columns.values[: len(testable)]])
    names, cap = columns.names[: len(testable)], settings.max_indegree
    prior = GraphPrior(names, (), settings.prior, settings.expert_knowledge, cap, study.known)
    limits = GraphSettings(cap, settings.seed, settings.n_jobs, max_moves=max_moves)
    return graph_posterior(columns, method, prior, limits)


def _with_quartiles(columns: Columns) -> Columns:
    """Cut numeric covariates into states, since no score joins numbers to a region of several states."""
    variables, values = list(columns.variables), columns.values.copy()
    for row in np.intersect1d(columns.rows_of(Role.COVARIATE), np.flatnonzero(columns.n_states == 0)):
        cuts = np.unique(np.quantile(values[row], [0.25, 0.5, 0.75], method="lower"))
        states, values[row] = np.unique(cuts.searchsorted(values[row]), return_inverse=True)
        variables[row] = replace(variables[row], states=tuple(states.tolist()))
    return Columns(tuple(variables), values)


def edge_probabilities(
    names: list[Hashable], posteriors: Mapping[Hashable, BlanketPosterior], graph: GraphPosterior | None
) -> pd.DataFrame:
    """Give every edge's probability, with row = parent, and NaN for one that was not examined or is undetermined."""
    table, regions = pd.DataFrame(0.0, names, names), list(next(iter(posteriors.values())).effects.index)
    table.loc[regions, regions] = np.where(np.eye(len(regions)), 0.0, np.nan)
    if graph:
        table.loc[graph.edge_probabilities.index, graph.edge_probabilities.columns] = graph.edge_probabilities
        table.loc[list(graph.covariates), graph.edge_probabilities.columns] = 1.0
        for edge in combinations(graph.covariates, 2):
            table.loc[edge] = 1.0
    for function, found in posteriors.items():
        table.loc[regions, function] = found.inclusion
        table.loc[list(found.covariates), function] = 1.0
    return table


def reported_dag(
    names: list[Hashable], posteriors: Mapping[Hashable, BlanketPosterior], graph: GraphPosterior | None
) -> DAG:
    """Give the best graph of regions, with each function's blanket. Covariates are parents of both.

    They are all joined to each other, so that a query averages over them as they occur together.
    """
    edges = [*graph.best_edges, *product(graph.covariates, graph.edge_probabilities)] if graph else []
    edges += combinations(graph.covariates, 2) if graph else ()
    for function, found in posteriors.items():
        edges += [(parent, function) for parent in (*sorted(found.blanket, key=str), *found.covariates)]
    return as_dag(names, edges)

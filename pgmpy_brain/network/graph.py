"""A model's whole graph: the edges between its regions, joined to each function's parents."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.data.missing import without_gaps
from pgmpy_brain.data.ordering import in_canonical_order, with_canonical_states
from pgmpy_brain.discovery.graph.posterior import GraphPosterior, as_dag, graph_posterior
from pgmpy_brain.discovery.leaf.preparation import Settings, Study
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.discovery.priors import GraphPrior
from pgmpy_brain.families.choice import REGRESSIONS, encode_for


def region_graph(
    study: Study, posteriors: Iterable[BlanketPosterior], settings: Settings, max_moves: int | None
) -> GraphPosterior | None:
    """Weigh the edges between the regions that some function could test."""
    untestable = set.intersection(*(set(found.untestable) for found in posteriors))
    if not (testable := [name for name in study.regions if name not in untestable]):
        return None
    # A regression score is a choice about the functions. Regions keep the score that their own types call for.
    method = None if settings.scoring_method in [*REGRESSIONS] else settings.scoring_method
    columns = with_canonical_states(in_canonical_order(encode_for(method, study.table[testable]))[0])
    # Drawn, since conditional means would make the regions look more dependent than they are.
    columns = without_gaps(columns, np.random.default_rng(settings.seed))
    cap = settings.max_indegree
    prior = GraphPrior(columns.names, (), settings.prior, settings.expert_knowledge, cap, study.known)
    return graph_posterior(columns, method, prior, cap, settings.seed, settings.n_jobs, max_moves=max_moves)


def edge_probabilities(
    names: list[Hashable], posteriors: Mapping[Hashable, BlanketPosterior], graph: GraphPosterior | None
) -> pd.DataFrame:
    """Give every edge's probability, with row = parent, and NaN for one that was not examined."""
    table, regions = pd.DataFrame(0.0, names, names), list(next(iter(posteriors.values())).effects.index)
    table.loc[regions, regions] = np.where(np.eye(len(regions)), 0.0, np.nan)
    if graph:
        table.loc[graph.edge_probabilities.index, graph.edge_probabilities.columns] = graph.edge_probabilities
    for function, found in posteriors.items():
        table.loc[regions, function] = found.inclusion
        table.loc[list(found.covariates), function] = 1.0
    return table


def reported_dag(
    names: list[Hashable], posteriors: Mapping[Hashable, BlanketPosterior], graph: GraphPosterior | None
) -> DAG:
    """Give the best graph of regions, with each function's blanket and covariates as its parents."""
    edges = list(graph.best_edges) if graph else []
    for function, found in posteriors.items():
        edges += [(parent, function) for parent in (*sorted(found.blanket, key=str), *found.covariates)]
    return as_dag(names, edges)

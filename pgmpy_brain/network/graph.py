"""A model's whole graph: the edges between its regions, joined to each function's parents."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.data.variables import canonical
from pgmpy_brain.discovery.graph.posterior import GraphPosterior, as_dag, graph_posterior
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.discovery.priors import GraphPrior
from pgmpy_brain.families.choice import encode_for

if TYPE_CHECKING:
    from pgmpy_brain.model import BrainBehaviorModel


def region_graph(
    model: BrainBehaviorModel, regions: pd.DataFrame, posteriors: Iterable[BlanketPosterior], known: list[Hashable]
) -> GraphPosterior | None:
    """Weigh the edges between the regions that some function could test. Priors may name any ``known`` column."""
    untestable = set.intersection(*(set(found.untestable) for found in posteriors))
    if not (testable := canonical([name for name in regions if name not in untestable])):
        return None
    # A regression score is a choice about the functions. Regions keep the score that their own types call for.
    method = None if model.scoring_method in ("gaussian", "logistic") else model.scoring_method
    columns = encode_for(method, regions[testable])
    prior = GraphPrior(columns.names, (), model.prior, model.expert_knowledge, model.max_indegree, known)
    return graph_posterior(
        columns, method, prior, model.max_indegree, model.seed, model.n_jobs, max_moves=model.max_moves
    )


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
        edges += [(parent, function) for parent in (*canonical(found.blanket), *found.covariates)]
    return as_dag(names, edges)

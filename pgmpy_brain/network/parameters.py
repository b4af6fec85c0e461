"""Fit the parameters of a graph into a pgmpy network."""

import math
from collections.abc import Hashable

import networkx as nx
import numpy as np
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.families.states import conditional, family_counts


class NoNetworkError(InputError, AttributeError):
    """pgmpy has no class of network for these variables."""


def fit_network(
    graph: nx.DiGraph, columns: Columns, pseudo_count: float
) -> DiscreteBayesianNetwork | LinearGaussianBayesianNetwork:
    """Give a discrete network if every variable has states, or a linear-Gaussian one if none has."""
    discrete = [name for name, n_states in zip(columns.names, columns.n_states, strict=True) if n_states > 1]
    continuous = [name for name, n_states in zip(columns.names, columns.n_states, strict=True) if not n_states]
    if discrete and continuous:
        raise NoNetworkError(
            f"pgmpy has no network that mixes discrete variables ({listing(discrete, 3)}) with continuous ones "
            f"({listing(continuous, 3)}). Blankets, effects, causal_graph_ and predict all work without it. For a "
            "network and queries, cut the continuous columns into states."
        )
    network = LinearGaussianBayesianNetwork() if continuous else DiscreteBayesianNetwork()
    network.add_nodes_from(graph.nodes)
    network.add_edges_from(graph.edges)
    families = [(node, list(graph.predecessors(node))) for node in graph.nodes]
    if continuous:
        network.add_cpds(*(_linear_cpd(columns, *family) for family in families))
    else:
        network.add_cpds(*(_tabular_cpd(columns, *family, pseudo_count) for family in families))
    return network


def _tabular_cpd(columns: Columns, child: Hashable, parents: list[Hashable], pseudo_count: float) -> TabularCPD:
    table = conditional(family_counts(columns, [columns.position[name] for name in (child, *parents)]), pseudo_count)
    states = {name: list(columns.states[columns.position[name]] or ()) for name in (child, *parents)}
    return TabularCPD(child, len(table), table.reshape(len(table), -1), parents, list(table.shape[1:]), states)


def _linear_cpd(columns: Columns, child: Hashable, parents: list[Hashable]) -> LinearGaussianCPD:
    own = columns.select([child, *parents]).complete()
    y, *x = (own.measurements(name) for name in own.names)
    fit = LeastSquares(np.array([np.ones(len(y)), *x]))
    deviation = np.linalg.norm(fit.residuals(y)) / math.sqrt(max(len(y) - fit.rank, 1))
    # A constant region gets a small variance, since pgmpy rounds the joint covariance and then inverts it.
    return LinearGaussianCPD(
        child, fit.coefficients(y).tolist(), float(deviation) if len(set(y)) > 1 else 1e-3, parents
    )

"""Fit the parameters of a graph into a pgmpy network."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.exceptions import InputError, listing

PSEUDO_COUNTS = {"posterior_mean": 1.0, "mle": 0.0}
MAX_TABLE = 10_000_000


class NoNetworkError(InputError, AttributeError):
    """pgmpy has no class of network for these variables."""


def fit_network(
    graph: nx.DiGraph, columns: Columns, parameters: str
) -> DiscreteBayesianNetwork | LinearGaussianBayesianNetwork:
    """Give a discrete network if every variable has states, or a linear-Gaussian one if none has."""
    discrete = [name for name, states in zip(columns.names, columns.states, strict=True) if _are_labels(states)]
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
        network.add_cpds(*(_tabular_cpd(columns, *family, PSEUDO_COUNTS[parameters]) for family in families))
    return network


def _are_labels(states: tuple[Any, ...] | None) -> bool:
    """Tell states from a measurement that happens to have two values, as the load of a region hit once does."""
    return states is not None and len(states) > 1 and not any(isinstance(s, float) and s % 1 for s in states)


def family_counts(columns: Columns, child: Hashable, parents: Sequence[Hashable]) -> np.ndarray:
    """Count subjects, with one axis for the child and then one for each parent."""
    rows = [columns.position[name] for name in (child, *parents)]
    shape = columns.n_states[rows].tolist()
    if math.prod(shape) > MAX_TABLE:
        raise InputError(
            f"The probability table of {child!r} would have {math.prod(shape):,} cells; the limit is {MAX_TABLE:,}. "
            "Use fewer states, covariates or parents."
        )
    cells = np.ravel_multi_index(columns.values[rows].astype(int), shape)
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)


def conditional(counts: np.ndarray, pseudo_count: float) -> np.ndarray:
    """Normalize along the first axis. Where no subject was seen, maximum likelihood is undefined: give even odds."""
    weights = counts + np.where(counts.sum(axis=0) > 0, pseudo_count, 1.0)
    return weights / weights.sum(axis=0)


def _tabular_cpd(columns: Columns, child: Hashable, parents: list[Hashable], pseudo_count: float) -> TabularCPD:
    table = conditional(family_counts(columns, child, parents), pseudo_count)
    states = {name: list(columns.states[columns.position[name]] or ()) for name in (child, *parents)}
    return TabularCPD(child, len(table), table.reshape(len(table), -1), parents, list(table.shape[1:]), states)


def _linear_cpd(columns: Columns, child: Hashable, parents: list[Hashable]) -> LinearGaussianCPD:
    y, *x = (columns.measurements(name) for name in (child, *parents))
    design = np.column_stack([np.ones(len(y)), *x])
    scale = np.maximum(np.abs(design).max(axis=0), np.finfo(float).tiny)  # Volumes in mm3 sit beside fractions.
    beta, _, rank, _ = np.linalg.lstsq(design / scale, y)
    deviation = math.sqrt(((y - design / scale @ beta) ** 2).sum() / max(len(y) - rank, 1))
    # A constant region gets a small variance, since pgmpy rounds the joint covariance and then inverts it.
    return LinearGaussianCPD(child, (beta / scale).tolist(), deviation if np.ptp(y) else 1e-3, parents)

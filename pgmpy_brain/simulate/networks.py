"""The ground-truth networks of the brain-behavior paper, rebuilt from its description."""

import itertools
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

from pgmpy_brain.checks import overlap
from pgmpy_brain.exceptions import InputError, check_known

FUNCTIONS = ("Fa", "Fb")
# The number of regions, the edges between them, and the parents of each function.
_SMALL: dict[str, tuple[int, list[tuple[int, int]], list[list[int]]]] = {
    "a": (2, [], [[1], [2]]),
    "b": (6, [(1, 2), (1, 3), (2, 4), (3, 4), (4, 5), (4, 6)], [[5], [6]]),
    "c": (5, [(1, 3), (2, 4), (3, 5), (4, 5)], [[5, 1], [5, 2]]),
}
_SMALL_WORLD_PARENTS = {"d": 2, "e": 3, "null": 0}


@dataclass(frozen=True)
class Study:
    """Simulated subjects with their truth.

    Attributes
    ----------
    table : pandas.DataFrame
        Regions R1, R2, ... and functions Fa and Fb. 1 is damaged or abnormal.
    blankets : dict
        The true parents of each function.
    network : pgmpy.models.DiscreteBayesianNetwork
        The network that the subjects were drawn from.

    Examples
    --------
    >>> study("a").blankets
    {'Fa': {'R1'}, 'Fb': {'R2'}}
    """

    table: pd.DataFrame
    blankets: dict[str, set[str]]
    network: DiscreteBayesianNetwork


def network(name: str, n_regions: int = 48, seed: int = 0) -> DiscreteBayesianNetwork:
    """Build a ground-truth network.

    A root region is damaged with probability 0.4, any other with 0.2 + 0.6 x the share of its parents that are.
    A function with k damaged parents is abnormal with probability 1 - 0.9 x 0.25 ** k; one with no parents is a coin.

    Parameters
    ----------
    name : {"a", "b", "c", "d", "e", "null"}
        "a" is a double dissociation, "b" adds a chain of regions, and in "c" the functions share a region. The others
        are small worlds in which each function has 2, 3 or no parents.
    n_regions : int, default 48
        The size of a small world.
    seed : int, default 0
        Picks the small world and the functions' parents.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork

    Examples
    --------
    >>> network("c").get_parents("Fa")
    ['R5', 'R1']
    """
    check_known([name], [*_SMALL, *_SMALL_WORLD_PARENTS], "network")
    if name in _SMALL:
        n_regions, edges, parents = _SMALL[name]
    elif n_regions < 6:
        raise InputError("A small world needs at least 6 regions.")
    else:
        rng = np.random.default_rng([seed, 0])
        ring = nx.watts_strogatz_graph(n_regions, 4, 0.1, seed=int(rng.integers(2**32)))
        edges = sorted((min(edge) + 1, max(edge) + 1) for edge in ring.edges)
        parents = (rng.choice(n_regions, (2, _SMALL_WORLD_PARENTS[name]), replace=False) + 1).tolist()
    families = {f"R{child}": [f"R{a}" for a, b in edges if b == child] for child in range(1, n_regions + 1)}
    families |= {function: [f"R{a}" for a in own] for function, own in zip(FUNCTIONS, parents, strict=True)}

    model = DiscreteBayesianNetwork()
    model.add_nodes_from(families)
    model.add_edges_from((parent, child) for child, own in families.items() for parent in own)
    for child, own in families.items():
        damaged = np.array([sum(states) for states in itertools.product((0, 1), repeat=len(own))])
        if child in FUNCTIONS:
            risk = 1 - 0.9 * 0.25**damaged if own else np.array([0.5])
        else:
            risk = 0.2 + 0.6 * damaged / len(own) if own else np.array([0.4])
        model.add_cpds(TabularCPD(child, 2, [1 - risk, risk], own, [2] * len(own)))
    return model


def study(name: str, n_subjects: int = 100, n_regions: int = 48, seed: int = 0) -> Study:
    """Draw subjects from a ground-truth network.

    Parameters
    ----------
    name : {"a", "b", "c", "d", "e", "null"}
        "a" is a double dissociation, "b" adds a chain of regions, and in "c" the functions share a region. The others
        are small worlds in which each function has 2, 3 or no parents.
    n_subjects : int, default 100
        The number of rows.
    n_regions : int, default 48
        The size of a small world.
    seed : int, default 0
        Picks the small world, the functions' parents and the subjects.

    Returns
    -------
    Study

    Examples
    --------
    >>> study("d").table.shape
    (100, 50)
    """
    model, rng = network(name, n_regions, seed), np.random.default_rng([seed, 1])
    # pgmpy's own sampler reseeds numpy's global generator, which is the caller's.
    drawn: dict[str, np.ndarray] = {}
    for cpd in model.cpds:
        risk = cpd.values[(1, *(drawn[parent] for parent in cpd.variables[1:]))]
        drawn[cpd.variable] = (rng.random(n_subjects) < risk).astype(int)
    return Study(pd.DataFrame(drawn), {function: set(model.get_parents(function)) for function in FUNCTIONS}, model)


def dice(found: Mapping[Hashable, Set[Hashable]], truth: Mapping[Hashable, Set[Hashable]]) -> float:
    """Average over the functions the Dice overlap of found and true blankets: equation 6 of the paper.

    Parameters
    ----------
    found, truth : dict
        A set of regions for each function. Two empty blankets agree fully.

    Returns
    -------
    float

    Examples
    --------
    >>> dice({"Fa": {"R1"}, "Fb": {"R2", "R3"}}, {"Fa": {"R1"}, "Fb": {"R2", "R4"}})
    0.75
    """
    check_known(truth, found, "blanket for")
    overlaps = [overlap.dice(set(found[function]), set(truth[function])) for function in truth]
    return float(np.nan_to_num(overlaps, nan=1.0).mean())

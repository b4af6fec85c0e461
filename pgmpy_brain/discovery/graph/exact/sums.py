"""Sums over all graphs, by inclusion and exclusion of their sources.

Given some *placed* nodes, a *completion* gives parents to all the others without a cycle among them. Its *sources* are
those whose parents are all placed. Every completion has one, so the weight of all completions is the alternating sum,
over each set of nodes, of the weight of those in which the whole set are sources. That takes 3^d steps for d nodes.
No term outweighs the sum, so cancellation costs few digits.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper, kernel

_NEGLIGIBLE = 1e-12
_DECAY = np.append(np.exp(-np.arange(127.0)), 0.0)


class Completions(NamedTuple):
    """For each mask of placed nodes, the weight ``scale * exp(power)``, which no single float could hold."""

    scale: np.ndarray
    power: np.ndarray


class Terms(NamedTuple):
    """Working memory: an entry for each set of unplaced nodes, numbered by the bits of those nodes alone."""

    weight: np.ndarray
    power: np.ndarray
    joined: np.ndarray  # the set together with the placed nodes, as an ordinary mask

    @classmethod
    def for_nodes(cls, n_nodes: int) -> Terms:
        """Allocate it."""
        return cls(np.empty(1 << n_nodes), np.empty(1 << n_nodes, np.int64), np.empty(1 << n_nodes, np.int64))


@helper
def weigh_sources(within: np.ndarray, completions: Completions, placed: int, unit: float, terms: Terms) -> int:
    """Weigh the completions in which each set are all sources, negated for an even set, and count the sets.

    Weights are given as multiples of ``unit * exp(completions.power[placed])``.
    """
    weight, power, joined = terms
    weight[0], power[0], joined[0], n_sets = -1 / unit, completions.power[placed], placed, 1
    for node in range(within.shape[1]):
        if not placed >> node & 1:
            own_power = math.floor(within[placed, node])
            own_scale = -math.exp(within[placed, node] - own_power)
            for fewer in range(n_sets):
                more = np.uint64(fewer + n_sets)
                weight[more] = weight[fewer] * own_scale
                power[more] = power[fewer] - own_power
                joined[more] = joined[fewer] | 1 << node
            n_sets *= 2
    for sources in range(n_sets):
        mask = np.uint64(joined[sources])
        shortfall = min(power[sources] - completions.power[mask], len(_DECAY) - 1)
        weight[sources] *= completions.scale[mask] * _DECAY[np.uint64(shortfall)]
    return n_sets


@kernel(fastmath={"reassoc"})
def sum_completions(within: np.ndarray, terms: Terms) -> Completions:
    """Weigh the completions of every mask. Those of the empty one are all graphs."""
    n_masks, d = within.shape
    completions = Completions(np.zeros(n_masks), np.zeros(n_masks, np.int64))
    completions.scale[-1] = 1
    for placed in range(n_masks - 2, -1, -1):
        power = -(2**62)
        for node in range(d):
            if not placed >> node & 1:
                power = max(power, math.floor(within[placed, node]) + completions.power[placed | 1 << node])
        completions.power[placed], total = power, 0.0
        for sources in range(weigh_sources(within, completions, placed, 1.0, terms)):
            total += terms.weight[sources]
        completions.scale[placed] = total
    return completions


@kernel(fastmath={"reassoc"})
def edge_probabilities(within: np.ndarray, completions: Completions, terms: Terms) -> np.ndarray:
    """Give each edge's probability, with row = parent.

    A mask holds exactly the nodes that do not descend from a child if it is closed under parents, and the child is its
    only source. The child's parents are then any of its sets within the mask.
    """
    n_masks, d = within.shape
    closed, edges, weight = np.zeros(n_masks), np.zeros((d, d)), terms.weight
    closed[0] = 1
    for placed in range(n_masks - 1):
        chance = closed[placed]
        if chance < _NEGLIGIBLE:
            continue
        n_sets = weigh_sources(within, completions, placed, completions.scale[placed] / chance, terms)
        for sources in range(1, n_sets):
            closed[np.uint64(terms.joined[sources])] += weight[sources]
        for child in range(d - 1, -1, -1):
            if placed >> child & 1:
                continue
            n_sets, only_source = n_sets // 2, 0.0
            for others in range(n_sets):
                with_child = weight[np.uint64(others + n_sets)]
                only_source += with_child
                weight[others] += with_child
            for parent in range(d if only_source > _NEGLIGIBLE else 0):
                if placed >> parent & 1:
                    edges[parent, child] += only_source * share_using(within, placed, 1 << parent, child)
    return edges


@helper
def share_using(within: np.ndarray, placed: int, some: int, child: int) -> float:
    """Give the share of a child's sets within ``placed`` that hold any of ``some``."""
    return 1 - math.exp(within[placed ^ some, child] - within[placed, child])

"""Which edges between regions the data orient.

Graphs with the same skeleton and colliders describe the same distributions, so no data can choose among them. K2
scores them differently all the same, and an edge may thus be far more probable one way for no reason in the data.
An edge counts as oriented in a sampled graph only if it points the same way in every equivalent graph.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Set
from graphlib import TopologicalSorter

import numpy as np

from pgmpy_brain.discovery.graph.posterior import Edge, GraphPosterior

SURE = 0.95
_N_GRAPHS = 200


def oriented_edges(graph: GraphPosterior) -> set[Edge]:
    """Give the edges that are compelled one way in nearly all the sampled graphs that link their ends."""
    if not graph.diagnostics.converged:
        return set()
    names, linked, compelled = graph.edge_probabilities.index, Counter[frozenset[int]](), Counter[tuple[int, int]]()
    # The chains' draws take turns, so a regular stride could fall on one chain alone.
    for draw in graph.draws[np.random.default_rng(0).permutation(len(graph.draws))[:_N_GRAPHS]].tolist():
        parents = {child: set(row) - {-1} for child, row in enumerate(draw)}
        linked.update(frozenset((parent, child)) for child, row in parents.items() for parent in row)
        compelled.update((parent, child) for child, row in compelled_parents(parents).items() for parent in row)
    return {(names[a], names[b]) for (a, b), count in compelled.items() if count >= SURE * linked[frozenset((a, b))]}


def compelled_parents(parents: Mapping[int, Set[int]]) -> dict[int, Set[int]]:
    """Give each node's parents that every equivalent graph shares, by Chickering's labelling.

    pgmpy's ``DAG.to_pdag`` gives the same, but is too slow for hundreds of large graphs.
    """
    place: dict[Hashable, int] = {}
    compelled: dict[int, Set[int]] = {}
    for child in TopologicalSorter(parents).static_order():
        place[child], compelled[child] = len(place), parents[child]
        if parents[child]:
            last = max(parents[child], key=place.__getitem__)
            if compelled[last] <= parents[child] and parents[child] - {last} <= parents[last]:
                compelled[child] = compelled[last]
    return compelled

"""The exact weight of a layering, and the step that trades a chain's layering for the ladder's coldest."""

import math

import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.discovery.graph.sampler.logspace import NEVER
from pgmpy_brain.discovery.graph.sampler.state import Graph
from pgmpy_brain.discovery.graph.sampler.tables import Tables

# Sets this many nats below the best so far are left out. A graph that uses one is never traded, so this adds no bias.
_OUTWEIGHED = 8.0


@helper
def _last_layer(parents: np.ndarray, row: int, layers: np.ndarray) -> int:
    last = -1
    for place in range(parents.shape[1]):
        last = max(last, layers[np.uint16(parents[np.uint64(row), place])])
    return last


@helper
def find_layers(graph: Graph, layers: np.ndarray) -> None:
    """Give each node of a graph its layer. The entry for padding stays -1."""
    for node in graph.order:
        layers[node] = _last_layer(graph.parents, node, layers) + 1


@helper
def take_graph(tables: Tables, graph: Graph, rows: np.ndarray, layers: np.ndarray) -> None:
    """Make these rows, which have these layers, the chain's graph."""
    n_placed = layer = 0
    while n_placed < len(rows):
        for node in range(len(rows)):
            if layers[node] == layer:
                graph.order[n_placed], graph.rows[node] = node, rows[node]
                n_placed += 1
                for place in range(graph.parents.shape[1]):
                    graph.parents[node, place] = tables.parents[rows[node], place]
        layer += 1


@kernel
def weigh_exactly(tables: Tables, layers: np.ndarray, rows: np.ndarray, shares: np.ndarray, work: np.ndarray) -> float:
    """Give the log weight of the graphs that have these layers, and draw one of them into ``rows``.

    Give `NEVER` if ``rows`` comes with a graph that the sum leaves out. If ``shares`` has a row for each node, fill it
    with the probability of each parent instead, and let a node have no parent in the layer just before its own.
    """
    whole, n_read = 0.0, 0
    for node in range(len(rows)):
        layer, top, total, next_draw, present = layers[node], NEVER, 0.0, 0.0, rows[node]
        for group in range(tables.first_group[node], tables.first_group[node + 1]):
            if tables.group_log_weight[group] < top - _OUTWEIGHED:
                break
            n_read += 1
            if _last_layer(tables.cores, group, layers) >= layer:
                continue
            for row in range(tables.first_row[group], tables.first_row[group + 1]):
                n_read += 1
                own = tables.log_weight[np.uint64(row)]
                if own < top - _OUTWEIGHED:
                    continue
                last = _last_layer(tables.parents, row, layers)
                if last >= layer or (last < layer - 1 and not len(shares)):
                    continue
                n_read += 3
                if own > top:
                    factor, top = math.exp(top - own), own
                    total, next_draw = total * factor, next_draw * factor
                    for parent in range(len(layers) * (len(shares) > 0)):
                        shares[node, parent] *= factor
                weight = math.exp(own - top)
                total += weight
                present = -1 if row == present else present
                if total > next_draw:  # Reservoir sampling, with one random number for each change.
                    rows[node], next_draw = row, total / (1 - np.random.random())
                for place in range(tables.parents.shape[1] * (len(shares) > 0)):
                    shares[node, tables.parents[row, place]] += weight
        for parent in range(len(layers) * (len(shares) > 0)):
            shares[node, parent] /= max(total, 1.0)
        whole += top + math.log(total) if total and present < 0 else NEVER
    work[0] += 8 * n_read
    return whole

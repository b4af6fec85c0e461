"""One chain: its state, its choice of blocks, and the compiled loop."""

import networkx as nx
import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.structure.sampler.block_move import Graph, Scratch, redraw_block
from pgmpy_brain.structure.sampler.tables import Tables

_SLOTS = 64


def neighbour_slots(affinity: np.ndarray) -> np.ndarray:
    """Give each node 64 slots filled with other nodes in proportion to their affinity, to grow blocks from."""
    shares = (affinity + 1e-9).cumsum(axis=1)
    marks = (np.arange(_SLOTS) + 0.5) / _SLOTS
    return np.array([np.searchsorted(row, marks * row[-1]) for row in shares])


class Walk:
    """A chain that starts from the graph ``rows`` and has its own stream of random numbers."""

    def __init__(self, tables: Tables, rows: np.ndarray, rng: np.random.Generator) -> None:
        self._tables, self._rng, self._scratch = tables, rng, Scratch.for_nodes(len(rows))
        parents = tables.parents[rows]
        children = nx.from_dict_of_lists(dict(enumerate(parents.tolist())), nx.DiGraph)
        order = [node for node in nx.topological_sort(children) if node < len(rows)][::-1]
        self.graph = Graph(rows.copy(), parents, np.array(order))

    def run(self, neighbours: np.ndarray, sizes: np.ndarray, n_graphs: int, spacing: int, greedy: bool) -> np.ndarray:
        """Make moves with blocks drawn from ``sizes``, and give the graph after every ``spacing`` of them."""
        graphs, seed = np.empty((n_graphs, len(self.graph.rows)), np.int32), int(self._rng.integers(2**32))
        _run(self._tables, self.graph, self._scratch, neighbours, sizes, spacing, greedy, seed, graphs)
        return graphs


@kernel
def _run(
    tables: Tables,
    graph: Graph,
    scratch: Scratch,
    neighbours: np.ndarray,
    sizes: np.ndarray,
    spacing: int,
    greedy: bool,
    seed: int,
    graphs: np.ndarray,
) -> None:
    np.random.seed(seed)
    for sample in range(len(graphs)):
        for _ in range(spacing):
            size = _grow_block(scratch.block, neighbours, sizes[_below(len(sizes))])
            redraw_block(tables, graph, scratch, size, greedy)
        for node in range(len(graph.rows)):
            graphs[sample, node] = graph.rows[node]


@helper
def _below(limit: int) -> int:
    return int(np.random.random() * limit)


@helper
def _grow_block(block: np.ndarray, neighbours: np.ndarray, size: int) -> int:
    """Pick nodes that tend to be linked. The choice must not look at the current graph."""
    block[0] = _below(len(neighbours))
    found = misses = 0
    while found + 1 < size:
        pick = _below((found + 1) * _SLOTS)
        node = neighbours[block[pick // _SLOTS], pick % _SLOTS] if misses < 4 * size else _below(len(neighbours))
        new = True
        for member in range(found + 1):
            new &= block[member] != node
        if new:
            found += 1
            block[found] = node
        else:
            misses += 1
    return found + 1

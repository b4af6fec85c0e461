"""One chain: its state, its choice of blocks, and the compiled loop."""

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.discovery.graph.sampler.block_move import redraw_block
from pgmpy_brain.discovery.graph.sampler.state import Graph, Scratch
from pgmpy_brain.discovery.graph.sampler.tables import Tables

_SLOTS = 64


class Blocks(NamedTuple):
    """How blocks are chosen. Each array is a lottery: an entry is picked from it at random."""

    sizes: np.ndarray
    firsts: np.ndarray  # the node that a block grows from
    neighbours: np.ndarray  # [node]: the nodes that it brings in


def lottery(weights: np.ndarray, n_tickets: int) -> np.ndarray:
    """Share tickets among positions in proportion to their weights."""
    shares = (weights + 1e-9).cumsum()
    return np.searchsorted(shares, (np.arange(n_tickets) + 0.5) / n_tickets * shares[-1])


def plan_blocks(sizes: Sequence[int], affinity: np.ndarray) -> Blocks:
    """Give each size about the same share of the time, and grow blocks along the nodes' affinities."""
    usable = np.minimum(sizes, len(affinity))
    neighbours = np.array([lottery(row, _SLOTS) for row in affinity + affinity.T])
    return Blocks(usable[lottery(1 / (300 + (usable << usable)), 4096)], np.arange(len(affinity)), neighbours)


class Walk:
    """A chain that starts from the graph ``rows`` and has its own stream of random numbers."""

    def __init__(self, tables: Tables, rows: np.ndarray, rng: np.random.Generator) -> None:
        self._tables, self.rng = tables, rng
        self._scratch = Scratch.for_tables(tables)
        self.work = self._scratch.work  # A ladder adds its own work to it.
        parents = tables.parents[rows]
        children = nx.from_dict_of_lists(dict(enumerate(parents.tolist())), nx.DiGraph)
        order = [node for node in nx.topological_sort(children) if node < len(rows)][::-1]
        self.graph = Graph(rows.copy(), parents, np.array(order))

    @property
    def nanoseconds(self) -> int:
        """An estimate of the time spent so far. It is counted and not measured, so a seed repeats it."""
        return int(self._scratch.work[0])

    def edges(self) -> np.ndarray:
        """Give the current graph as a matrix, with row = parent."""
        return self._tables.edge_counts(self.graph.rows[None].astype(np.int32)) > 0

    def run(self, blocks: Blocks, n_graphs: int, spacing: int, greedy: bool = False) -> np.ndarray:
        """Give the graph after every ``spacing`` moves."""
        graphs, seed = np.empty((n_graphs, len(self.graph.rows)), np.int32), int(self.rng.integers(2**32))
        _run(self._tables, self.graph, self._scratch, blocks, spacing, greedy, seed, graphs)
        return graphs


@kernel
def _run(
    tables: Tables,
    graph: Graph,
    scratch: Scratch,
    blocks: Blocks,
    spacing: int,
    greedy: bool,
    seed: int,
    graphs: np.ndarray,
) -> None:
    np.random.seed(seed)
    for sample in range(len(graphs)):
        for _ in range(spacing):
            redraw_block(tables, graph, scratch, _grow_block(scratch.block, blocks), greedy)
        for node in range(len(graph.rows)):
            graphs[sample, node] = graph.rows[node]


@helper
def _below(limit: int) -> int:
    return int(np.random.random() * limit)


@helper
def _grow_block(block: np.ndarray, blocks: Blocks) -> int:
    """Pick nodes that tend to be linked. The choice must not look at the current graph."""
    size, neighbours = blocks.sizes[_below(len(blocks.sizes))], blocks.neighbours
    block[0] = blocks.firsts[_below(len(blocks.firsts))]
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

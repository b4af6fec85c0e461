"""The families of all nodes, laid out so that one can be drawn without reading them all.

Most parent sets are a better set, their *core*, with some idle parents added. Sets are grouped by their cores, and a
node has far fewer cores than sets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.parallel import in_threads

SHORT_ROW = 4  # the least width of ``parents``


class Tables(NamedTuple):
    """A graph is one row of ``parents`` for each node. Rows are padded with the number of nodes."""

    parents: np.ndarray
    log_weight: np.ndarray
    cumulative: np.ndarray  # the probability of a row and those before it, within its group
    first_group: np.ndarray  # A node's groups lie together, the heaviest first.
    first_row: np.ndarray  # of each group, which is its core
    cores: np.ndarray  # a copy of those rows, which stays in the processor's cache
    group_log_weight: np.ndarray

    def best_within(self, edges: np.ndarray) -> np.ndarray:
        """Give the best graph that uses only these edges (row = parent), which must include the required ones."""
        allowed, rows = np.vstack([edges, np.ones(len(edges), bool)]), []
        for node in range(len(edges)):
            groups = slice(*self.first_group[node : node + 2])
            fitting = self.first_row[groups][allowed[:, node][self.cores[groups]].all(axis=1)]
            rows.append(fitting[self.log_weight[fitting].argmax()])
        return np.array(rows)

    def edge_counts(self, graphs: np.ndarray) -> np.ndarray:
        """Count each edge (row = parent) in some graphs."""
        return _count_edges(self.parents, graphs)[:-1]


def build_tables(nodes: Sequence[Families], n_jobs: int | None = 1) -> Tables:
    """Lay out every node's families."""
    d, starts = len(nodes), np.cumsum([0, *(sum(map(len, node.sets)) for node in nodes)])
    parents = np.full((starts[-1], max(SHORT_ROW, *(node.sets[-1].shape[1] for node in nodes))), d, np.int16)
    log_weight, cumulative = np.empty(starts[-1]), np.empty(starts[-1], np.float32)

    def lay_out(child: int) -> tuple[np.ndarray, np.ndarray]:
        node = nodes[child]
        weights, gains, groups = map(np.concatenate, (node.log_weights, node.gains, node.cores))
        core_weights = weights[gains > 0]
        shares = np.exp(weights - core_weights[groups])
        totals, counts = np.bincount(groups, shares), np.bincount(groups)
        group_weights = core_weights + np.log(totals)
        order = np.argsort(-group_weights, kind="stable")
        first_rows = starts[child] + counts[order].cumsum() - counts[order]
        next_row, running, done = first_rows[np.argsort(order)], np.zeros(len(order)), 0
        shares /= totals[groups]
        for sets in node.sets:
            level = slice(done, done := done + len(sets))
            _place(
                sets, weights[level], groups[level], shares[level], running, next_row, parents, log_weight, cumulative
            )
        return first_rows, group_weights[order]

    first_rows, group_weights = zip(*in_threads(lay_out, range(d), n_jobs), strict=True)
    first_group, first_row = np.cumsum([0, *map(len, first_rows)]), np.concatenate([*first_rows, starts[-1:]])
    cores = parents[first_row[:-1]]
    return Tables(parents, log_weight, cumulative, first_group, first_row, cores, np.concatenate(group_weights))


@kernel
def _place(
    sets: np.ndarray,
    log_weights: np.ndarray,
    groups: np.ndarray,
    shares: np.ndarray,
    running: np.ndarray,
    next_row: np.ndarray,
    parents: np.ndarray,
    log_weight: np.ndarray,
    cumulative: np.ndarray,
) -> None:
    for source, group in enumerate(groups):
        row = next_row[group]
        next_row[group] += 1
        running[group] += shares[source]
        log_weight[row], cumulative[row] = log_weights[source], running[group]
        for place in range(sets.shape[1]):
            parents[row, place] = sets[source, place]


@kernel
def _count_edges(parents: np.ndarray, graphs: np.ndarray) -> np.ndarray:
    counts = np.zeros((graphs.shape[1] + 1, graphs.shape[1]), np.int32)
    for graph in graphs:
        for node, row in enumerate(graph):
            for place in range(parents.shape[1]):
                counts[parents[row, place], node] += 1
    return counts

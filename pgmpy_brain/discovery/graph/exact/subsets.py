"""Each node's parent sets as bit masks, with their weights gathered over every subset of the nodes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.discovery.graph.families import Families

NEVER = -1e15  # The log of no weight. It is finite, and sums of a few still fit an integer.


class Subsets(NamedTuple):
    """A graph is one row for each node. A node's rows lie together, the heaviest first."""

    first_row: np.ndarray
    masks: np.ndarray
    log_weight: np.ndarray
    parents: np.ndarray  # padded with the number of nodes
    within: np.ndarray  # [mask, node]: the log weight of all its sets that lie within the mask


def lay_out(nodes: Sequence[Families]) -> Subsets:
    """Lay out every node's families."""
    d, width = len(nodes), max(1, *(node.sets[-1].shape[1] for node in nodes))
    levels = [sets for node in nodes for sets in node.sets]
    parents = np.vstack(
        [np.hstack([sets, np.full((len(sets), width - sets.shape[1]), d, np.int16)]) for sets in levels]
    )
    log_weight = np.concatenate([weights for node in nodes for weights in node.log_weights])
    counts = [sum(map(len, node.sets)) for node in nodes]
    order = np.lexsort([-log_weight, np.arange(d).repeat(counts)])
    masks = np.append(1 << np.arange(d), 0)[parents[order]].sum(axis=1)
    rows = np.cumsum([0, *counts]), masks, log_weight[order]
    return Subsets(*rows, parents[order], _gathered(np.logaddexp, *rows))


def _gathered(combine: np.ufunc, first_row: np.ndarray, masks: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
    d = len(first_row) - 1
    table = np.full((1 << d, d), NEVER)
    table[masks, np.arange(d).repeat(np.diff(first_row))] = log_weight
    for bit in range(d):
        without, holding = table.reshape(-1, 2, d << bit).swapaxes(0, 1)
        combine(holding, without, out=holding)
    return table


def best_rows(subsets: Subsets) -> np.ndarray:
    """Give the heaviest graph."""
    return _best_rows(subsets, _gathered(np.maximum, subsets.first_row, subsets.masks, subsets.log_weight))


@kernel
def _best_rows(subsets: Subsets, best_within: np.ndarray) -> np.ndarray:
    n_masks, d = best_within.shape
    rest, following = np.zeros(n_masks), np.zeros(n_masks, np.int64)
    for placed in range(n_masks - 2, -1, -1):
        rest[placed] = -np.inf
        for node in range(d):
            if not placed >> node & 1 and best_within[placed, node] + rest[placed | 1 << node] > rest[placed]:
                rest[placed], following[placed] = best_within[placed, node] + rest[placed | 1 << node], node
    rows, placed = np.empty(d, np.int64), 0
    for _ in range(d):
        node = following[placed]
        rows[node] = subsets.first_row[node]
        while subsets.masks[rows[node]] & ~placed:
            rows[node] += 1
        placed |= 1 << node
    return rows

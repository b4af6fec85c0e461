"""The families of all nodes, laid out so that one can be drawn in constant time.

Each node has a few *keys*, its most relevant parents. Its sets are grouped in *buckets* by the keys that they hold.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.logspace import NEVER, sum_over_subsets

_USUAL_KEYS, _MOST_KEYS = 13, 16
SHORT_ROW = 4  # the least width of ``parents``
_MAX_SUMS = 2**22


class Tables(NamedTuple):
    """A graph is one row of ``parents`` for each node. Rows and ``keys`` are padded with the number of nodes."""

    parents: np.ndarray
    log_weight: np.ndarray
    cumulative: np.ndarray  # the probability of a row and those before it, within its bucket
    keys: np.ndarray
    within: np.ndarray  # [node, mask]: the log weight of all sets that hold no key outside the mask
    first_word: np.ndarray  # A node's buckets lie together, the heaviest first, filled up to whole words of 64.
    bucket_keys: np.ndarray
    bucket_log_weight: np.ndarray
    first_row: np.ndarray  # of each bucket
    holding: np.ndarray  # [word, key]: a bit for each bucket that holds the key

    def best_within(self, edges: np.ndarray) -> np.ndarray:
        """Give the best graph that uses only these edges (row = parent), which must include the required ones."""
        return _best_within(self, np.vstack([edges, np.ones(len(edges), bool)]))

    def edge_counts(self, graphs: np.ndarray) -> np.ndarray:
        """Count each edge (row = parent) in some graphs."""
        return _count_edges(self.parents, graphs)[:-1]


def build_tables(nodes: Sequence[Families], n_keys: int | None = None) -> Tables:
    """Lay out every node's families."""
    d = len(nodes)
    if n_keys is None:  # More keys cost memory, and pay only where nodes have many likely parents, as real lesions do.
        crowded = np.median([(node.relevance > 0).sum() for node in nodes]) > _USUAL_KEYS
        n_keys = _MOST_KEYS if crowded and d << _MOST_KEYS <= _MAX_SUMS else _USUAL_KEYS
    n_keys = min(n_keys, d - 1)
    n_rows = sum(len(sets) for node in nodes for sets in node.sets)
    parents = np.full((n_rows, max(SHORT_ROW, *(node.sets[-1].shape[1] for node in nodes))), d, np.int16)
    log_weight, cumulative = np.empty(n_rows), np.empty(n_rows, np.float32)
    keys, within = np.full((d, n_keys), d, np.int64), np.empty((d, 1 << n_keys))
    bucket_keys, bucket_log_weight, first_row, start = [], [], [], 0

    for child, node in enumerate(nodes):
        relevant = np.argsort(-node.relevance, kind="stable")[:n_keys]
        relevant = relevant[node.relevance[relevant] > -np.inf]
        keys[child, : len(relevant)] = relevant
        key_bit = np.zeros(d, np.int64)
        key_bit[relevant] = 1 << np.arange(len(relevant))
        # Heaviest set of each bucket first, as the scale of its sum; then the sums; then each set into its place.
        peak, total, count = np.full(1 << n_keys, NEVER), np.zeros(1 << n_keys), np.zeros(1 << n_keys, np.int64)
        masks = [_find_buckets(*level, key_bit, peak, count) for level in zip(node.sets, node.log_weights, strict=True)]
        shares = [np.exp(weights - peak[mask]) for weights, mask in zip(node.log_weights, masks, strict=True)]
        for mask, share in zip(masks, shares, strict=True):
            total += np.bincount(mask, share, len(total))
        used = np.flatnonzero(count)
        peak[used] += np.log(total[used])
        used = used[np.argsort(-peak[used], kind="stable")]
        next_row = np.zeros_like(count)
        next_row[used] = start + count[used].cumsum() - count[used]
        filling = np.ones(-len(used) % 64, np.int64)  # empty buckets
        bucket_keys.append(np.append(used, filling * ((1 << n_keys) - 1)))
        bucket_log_weight.append(np.append(peak[used], filling * NEVER))
        first_row.append(np.append(next_row[used], filling * (start + count.sum())))
        running = np.zeros_like(total)
        for level in zip(node.sets, node.log_weights, masks, shares, strict=True):
            _place(*level, total, running, next_row, parents, log_weight, cumulative)
        within[child] = _summed(peak, n_keys)
        start += int(count.sum())

    first_word = np.cumsum([0, *map(len, bucket_keys)]) // 64
    buckets = np.concatenate(bucket_keys), np.concatenate(bucket_log_weight), np.concatenate([*first_row, [n_rows]])
    return Tables(parents, log_weight, cumulative, keys, within, first_word, *buckets, _holding(buckets[0]))


@helper
def buckets_within(tables: Tables, word: int, allowed: int) -> int:
    """Give a bit for each of a word's buckets that holds only allowed keys."""
    barred = 0
    for key in range(_MOST_KEYS):
        barred |= tables.holding[np.uint64(word), key] & (allowed >> key & 1) - 1
    return ~barred


@kernel
def _holding(bucket_keys: np.ndarray) -> np.ndarray:
    holding = np.zeros((len(bucket_keys) // 64, _MOST_KEYS), np.int64)
    for bucket, keys in enumerate(bucket_keys):
        for key in range(_MOST_KEYS):
            holding[bucket // 64, key] |= (keys >> key & 1) << bucket % 64
    return holding


@kernel
def _find_buckets(
    sets: np.ndarray, log_weights: np.ndarray, key_bit: np.ndarray, peak: np.ndarray, count: np.ndarray
) -> np.ndarray:
    masks = np.zeros(len(sets), np.int64)
    for row in range(len(sets)):
        for place in range(sets.shape[1]):
            masks[row] |= key_bit[sets[row, place]]
        peak[masks[row]] = max(peak[masks[row]], log_weights[row])
        count[masks[row]] += 1
    return masks


@kernel
def _place(
    sets: np.ndarray,
    log_weights: np.ndarray,
    masks: np.ndarray,
    shares: np.ndarray,
    total: np.ndarray,
    running: np.ndarray,
    next_row: np.ndarray,
    parents: np.ndarray,
    log_weight: np.ndarray,
    cumulative: np.ndarray,
) -> None:
    for source, mask in enumerate(masks):
        row = next_row[mask]
        next_row[mask] += 1
        running[mask] += shares[source]
        log_weight[row], cumulative[row] = log_weights[source], running[mask] / total[mask]
        for place in range(sets.shape[1]):
            parents[row, place] = sets[source, place]


@kernel
def _summed(log_weights: np.ndarray, n_bits: int) -> np.ndarray:
    sum_over_subsets(log_weights, n_bits, n_bits < 0)
    return log_weights


@kernel
def _count_edges(parents: np.ndarray, graphs: np.ndarray) -> np.ndarray:
    counts = np.zeros((graphs.shape[1] + 1, graphs.shape[1]), np.int32)
    for graph in graphs:
        for node, row in enumerate(graph):
            for place in range(parents.shape[1]):
                counts[parents[row, place], node] += 1
    return counts


@kernel
def _best_within(tables: Tables, allowed: np.ndarray) -> np.ndarray:
    graph = np.zeros(allowed.shape[1], np.int64)
    for node in range(len(graph)):
        best = -np.inf
        for bucket in range(64 * tables.first_word[node], 64 * tables.first_word[node + 1]):
            fits = tables.bucket_log_weight[bucket] >= best
            for key in range(tables.keys.shape[1]):
                fits &= allowed[tables.keys[node, key], node] or tables.bucket_keys[bucket] >> key & 1 == 0
            for row in range(tables.first_row[bucket], tables.first_row[bucket + 1] if fits else 0):
                better = tables.log_weight[row] > best
                for place in range(tables.parents.shape[1] if better else 0):
                    better &= allowed[tables.parents[row, place], node]
                if better:
                    best, graph[node] = tables.log_weight[row], row
    return graph

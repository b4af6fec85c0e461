"""The ladder's approximation of a node's weight, given the nodes before it.

A table sums its sets over every subset of its *keys*, its most needed parents. That alone would hide every mode that
rests on some other parent, from all chains alike. So the node also gains what its best set with other parents, an
*exception*, adds to that sum.
"""

from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper, kernel, lowest_bit
from pgmpy_brain.discovery.graph.sampler.tables import Tables
from pgmpy_brain.parallel import in_threads

UNIT = 256  # Log weights are whole numbers, this many to a nat.
_LOWEST = -1e6  # nats
_IGNORED = 2.0  # nats of an exception's gain. So little hides no mode, and would only cost time.
_WORDS = 8  # Exceptions are read in blocks of this many words, with a bit for each.
_OTHER_PARENTS = 0.01  # the share of a node's weight that stands for parents in the last layer that are not keys
_LOG_SHARES = (UNIT * np.log1p(-(1 - _OTHER_PARENTS) * np.exp(-np.arange(4 * UNIT) / UNIT))).astype(np.int16)


class Keyed(NamedTuple):
    """A mask has a bit for each of a node's keys."""

    keys: np.ndarray  # [node], padded with the node itself
    bit: np.ndarray  # [child, parent]: the parent's bit, or 0
    bit_in: np.ndarray  # [parent, child]: the same
    first: np.ndarray  # [node]: where its part of ``within`` starts
    within: np.ndarray  # [first + mask]: the log weight of the node's sets that lie within the mask
    first_block: np.ndarray  # [node]: where its exceptions start. They lie the heaviest first.
    exception_weight: np.ndarray  # [block, exception]
    holding: np.ndarray  # [block, parent, word]: a bit for each exception that holds the parent


def build_keyed(tables: Tables, keys: list[np.ndarray], n_jobs: int | None) -> Keyed:
    """Sum each node's sets over every subset of its keys."""
    d, first = len(keys), np.cumsum([0, *(1 << len(own) for own in keys)])
    padded = np.arange(d, dtype=np.uint32).repeat(max(1, *map(len, keys))).reshape(d, -1)
    bit, within = np.zeros((d, d), np.uint32), np.empty(first[-1], np.int32)

    def fill(node: int) -> tuple[np.ndarray, np.ndarray]:
        own, rows = keys[node], slice(*tables.first_row[tables.first_group[node : node + 2]])
        padded[node, : len(own)], bit[node, own] = own, 1 << np.arange(len(own))
        sums, weights = np.full(1 << len(own), _LOWEST, np.float32), tables.log_weight[rows]
        bits = np.append(np.where(bit[node], bit[node].astype(np.int64), -1), 0)
        _sum_within(tables.parents[rows], weights - weights.max(), bits, sums)
        np.multiply(sums, UNIT, out=within[first[node] : first[node + 1]], casting="unsafe")
        cores = tables.first_row[slice(*tables.first_group[node : node + 2])]
        core_weights, masks = (
            tables.log_weight[cores] - weights.max() - _IGNORED,
            bits.clip(0)[tables.parents[cores]].sum(axis=1),
        )
        useful = core_weights > sums[masks] + 1
        return _in_blocks(tables.parents[cores[useful]], core_weights[useful], d)

    weights, holding = zip(*in_threads(fill, range(d), n_jobs), strict=True)
    exceptions = np.cumsum([0, *map(len, weights)]), np.concatenate(weights), np.concatenate(holding)
    return Keyed(padded, bit, bit.T.copy(), first.astype(np.uint64), within, *exceptions)


def _in_blocks(parents: np.ndarray, log_weights: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    order, size = np.argsort(-log_weights, kind="stable"), 64 * _WORDS
    weights = np.append(log_weights[order].clip(_LOWEST), np.full(-len(order) % size, _LOWEST))
    holds = np.zeros((n_nodes + 1, len(weights)), bool)
    holds[parents[order].T, np.arange(len(order))] = True
    words = (
        np.packbits(holds[:-1], axis=1, bitorder="little").view("<i8").reshape(n_nodes, len(weights) // size, _WORDS)
    )
    return (UNIT * weights).astype(np.int32).reshape(-1, size), words.swapaxes(0, 1).copy()


@kernel(fastmath=True)
def _sum_within(parents: np.ndarray, log_weights: np.ndarray, bits: np.ndarray, sums: np.ndarray) -> None:
    """Sum over subsets, with a polynomial for log(1 + exp(-x)), so that the loop is vectorized."""
    for row in range(len(parents)):
        mask = 0
        for place in range(parents.shape[1]):
            mask |= bits[parents[row, place]]
        if mask >= 0:
            sums[mask] = max(sums[mask], log_weights[row])
    step = 1
    while step < len(sums):
        for low in range(0, len(sums), 2 * step):
            for mask in range(np.uint64(low), np.uint64(low + step)):
                a, b = sums[mask], sums[mask + np.uint64(step)]
                near = max(np.float32(1) - abs(a - b) * np.float32(0.17), np.float32(0))
                sums[mask + np.uint64(step)] = max(a, b) + np.float32(0.693) * (near * near) * (near * near)
        step *= 2


@helper
def keys_before(keyed: Keyed, layers: np.ndarray, node: int, layer: int) -> int:
    """Give the mask of a node's keys that lie before a layer, which is at most its own."""
    mask = 0
    for place in range(keyed.keys.shape[1]):
        mask |= (layers[keyed.keys[np.uint64(node), place]] < layer) << place
    return mask


@helper
def exception_gain(keyed: Keyed, layers: np.ndarray, node: int, mask: int, later: np.ndarray) -> int:
    """Give what the best exception among the nodes before this one adds to the weight of its keys in ``mask``."""
    floor, n_later = keyed.within[keyed.first[node] + np.uint32(mask)], np.uint32(0)
    for other in range(len(keyed.keys)):
        later[n_later] = other
        n_later += np.uint32(layers[other] >= layers[node])
    for block in range(keyed.first_block[node], keyed.first_block[node + 1]):
        if keyed.exception_weight[block, 0] <= floor:
            break
        holding = keyed.holding[block]
        a = b = c = d = e = f = g = h = 0  # in registers
        for place in range(n_later):
            row = holding[later[place]]
            a, b, c, d = a | row[0], b | row[1], c | row[2], d | row[3]
            e, f, g, h = e | row[4], f | row[5], g | row[6], h | row[7]
        if ~(a & b & c & d & e & f & g & h):
            for word, barred in enumerate((a, b, c, d, e, f, g, h)):
                if ~barred:
                    return max(keyed.exception_weight[block, 64 * word + lowest_bit(~barred)] - floor, 0)
    return 0


@helper
def log_share(gain: int) -> int:
    """Give the log share of a node's weight that has a parent in the last layer, if that layer adds ``gain``."""
    return _LOG_SHARES[np.uint64(min(max(gain, 0), len(_LOG_SHARES) - 1))]

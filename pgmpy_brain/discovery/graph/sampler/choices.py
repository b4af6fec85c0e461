"""One member's parent sets: their weight for each set of earlier members, and a draw among them.

The *quick* way looks only at the member's keys, so a set that it draws may have another parent that breaks the order.
The *thorough* way reads the member's table.
"""

import math

import numpy as np

from pgmpy_brain.compiled import helper, lowest_bit
from pgmpy_brain.discovery.graph.sampler.logspace import NEVER, log_add, share, sum_over_subsets
from pgmpy_brain.discovery.graph.sampler.state import Scratch, joint_signature
from pgmpy_brain.discovery.graph.sampler.tables import Tables, buckets_within

_OUTWEIGHED = 16.0  # A bucket that is this many nats below sets that need no more than it does is passed over.


@helper
def _keys_within(tables: Tables, signature: np.ndarray, node: int, earlier: int) -> int:
    allowed = 0
    for key in range(tables.keys.shape[1]):
        allowed |= (signature[np.uint64(tables.keys[node, key])] & ~earlier == 0) << key
    return allowed


@helper
def weigh_quickly(tables: Tables, scratch: Scratch, size: int, member: int) -> None:
    """Fill the member's row of ``scratch.weight``, as if only its keys could break the order."""
    node, masks, everyone = scratch.block[member], scratch.masks, (1 << size) - 1
    masks[0] = (1 << tables.keys.shape[1]) - 1  # masks[later]: the keys left when those members come later
    for other in range(size):
        left = _keys_within(tables, scratch.signature, node, ~(1 << other))
        for later in range(1 << other):
            masks[later + (1 << other)] = masks[later] & left
    for earlier in range(everyone + 1):
        scratch.weight[member, earlier] = tables.within[node, np.uint64(masks[everyone ^ earlier] & masks[1 << member])]


@helper
def weigh_thoroughly(tables: Tables, scratch: Scratch, size: int, member: int, greedy: bool) -> None:
    """Fill the member's row of ``scratch.weight``; if ``greedy``, with maxima in place of sums."""
    node, weight, began = scratch.block[member], scratch.weight[member], scratch.work[0]
    for earlier in range(1 << size):
        weight[earlier] = NEVER
    allowed = _keys_within(tables, scratch.signature, node, ~(1 << member))
    for word in range(tables.first_word[node], tables.first_word[node + 1]):
        scratch.work[0] += 10
        if tables.bucket_log_weight[word << 6] + _OUTWEIGHED < weight[0]:
            break
        buckets = buckets_within(tables, word, allowed)
        while buckets:
            bucket = word << 6 | lowest_bit(buckets)
            buckets &= buckets - 1
            keys, needs = tables.bucket_keys[bucket], 0
            while keys:
                needs |= scratch.signature[tables.keys[node, lowest_bit(keys)]]
                keys &= keys - 1
            scratch.work[0] += 15
            if tables.bucket_log_weight[bucket] + _OUTWEIGHED < weight[needs]:
                continue
            for row in range(tables.first_row[bucket], tables.first_row[bucket + 1]):
                scratch.work[0] += 10
                needs, own = joint_signature(tables.parents, row, scratch.signature), tables.log_weight[row]
                weight[needs] = max(weight[needs], own) if greedy else log_add(weight[needs], own)
    sum_over_subsets(weight, size, greedy)
    scratch.thorough_work[node] = scratch.work[0] - began


@helper
def draw_set(tables: Tables, scratch: Scratch, member: int, earlier: int, thorough: bool, greedy: bool) -> int:
    """Draw a row in the way that the member was weighed. Give -1 if rounding left none."""
    node, whole, u = scratch.block[member], scratch.weight[member, earlier], np.random.random()
    allowed = _keys_within(tables, scratch.signature, node, earlier)
    for word in range(tables.first_word[node], tables.first_word[node + 1]):
        buckets = buckets_within(tables, word, allowed)
        scratch.work[0] += 10
        while buckets:
            bucket = word << 6 | lowest_bit(buckets)
            buckets &= buckets - 1
            scratch.work[0] += 20
            low, high = tables.first_row[bucket], tables.first_row[bucket + 1] - 1
            if thorough:
                for row in range(low, high + 1):
                    scratch.work[0] += 8
                    if joint_signature(tables.parents, row, scratch.signature) & ~earlier == 0:
                        u -= share(tables.log_weight[row], whole, greedy)
                        if u < 0:
                            return row
                continue
            chance = math.exp(tables.bucket_log_weight[bucket] - whole)
            if u < chance:
                return _row_at(tables.cumulative, low, high, u / chance)
            u -= chance
    return -1


@helper
def _row_at(cumulative: np.ndarray, low: int, high: int, u: float) -> int:
    if u < cumulative[low]:  # The keys alone are a bucket's first set, and often most of it.
        return low
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cumulative[middle] <= u else (low, middle)
    return low

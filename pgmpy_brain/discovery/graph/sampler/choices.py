"""One member's groups of parent sets: their weight for each set of earlier members, and a draw among them."""

import math

import numpy as np

from pgmpy_brain.compiled import count_bits, helper
from pgmpy_brain.discovery.graph.sampler.logspace import NEVER, log_add, sum_over_subsets
from pgmpy_brain.discovery.graph.sampler.state import MAX_BLOCK, Scratch, joint_signature
from pgmpy_brain.discovery.graph.sampler.tables import Tables

_OUTWEIGHED = 14.0  # A group that is this many nats below groups that need no more than it does is passed over.
_MEMBERS = (1 << MAX_BLOCK) - 1


@helper
def weigh_groups(tables: Tables, scratch: Scratch, size: int, member: int, greedy: bool) -> None:
    """Fill the member's rows of ``scratch.options`` and ``scratch.weight``; if ``greedy``, with maxima for sums."""
    node, weight, options = scratch.block[member], scratch.weight[member], scratch.options[member]
    for earlier in range(1 << size):
        weight[earlier] = NEVER
    n_options, n_read, used = 0, 0, 0
    for group in range(tables.first_group[node], tables.first_group[node + 1]):
        own = tables.group_log_weight[np.uint64(group)]
        if own + _OUTWEIGHED < weight[0]:
            break
        n_read += 1
        needs = joint_signature(tables.cores, group, scratch.signature)
        if (needs >> member & 1 == 0) & (own + _OUTWEIGHED >= weight[np.uint64(needs)]):
            before = weight[np.uint64(needs)]
            weight[np.uint64(needs)] = max(before, own) if greedy else log_add(before, own)
            options[np.uint64(n_options)] = group << MAX_BLOCK | needs
            n_options, used = n_options + 1, used | needs
    sum_over_subsets(weight, size, used, greedy)
    scratch.n_options[member] = n_options
    scratch.work[0] += 4 * n_read + 8 * n_options + (1 << size) + (2 * count_bits(used) << count_bits(used))


@helper
def draw_set(tables: Tables, scratch: Scratch, member: int, earlier: int, greedy: bool) -> int:
    """Draw a row whose core needs only earlier members. Give -1 if rounding left none."""
    whole, u = scratch.weight[member, earlier], np.random.random()
    for place in range(scratch.n_options[member]):
        option = scratch.options[member, place]
        if option & _MEMBERS & ~earlier == 0:
            group = np.uint64(option >> MAX_BLOCK)
            chance = 1.0 if greedy else math.exp(tables.group_log_weight[group] - whole)
            scratch.work[0] += 10
            if u < chance:
                scratch.work[0] += place
                low, high = tables.first_row[group], tables.first_row[group + np.uint64(1)] - 1
                return _row_at(tables.cumulative, low, high, u / chance)
            u -= chance
    return -1


@helper
def _row_at(cumulative: np.ndarray, low: int, high: int, u: float) -> int:
    if u < cumulative[low]:  # The core is a group's first set, and often most of it.
        return low
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cumulative[middle] <= u else (low, middle)
    return low

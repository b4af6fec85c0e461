"""The sampler's move: redraw the parent sets of a block of nodes at once.

Cut the edges into the block. Every node then has a *signature*: the block's members that it descends from, itself
included. New parent sets make no cycle exactly when the members can be put in an order in which each one's parents
have only earlier members in their signatures. The move sums over all such orders by dynamic programming, and draws
an order and then each parent set. That proposes a graph in proportion to its posterior times the number of orders
that fit it, so a Metropolis step with the ratio of those numbers leaves the true posterior invariant.

A block of one is the Gibbs step on a parent set. A block of two can reverse an edge, and larger ones turn whole paths.

The quick way to weigh a member's choices looks only at its keys, and draws again if another parent breaks the order.
If that keeps failing, the move reads the member's whole table. Which way is taken does not depend on the parent sets
being replaced, so the mixture is exact too.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper
from pgmpy_brain.structure.sampler.logspace import NEGLIGIBLE, NEVER, log_add, sum_over_subsets
from pgmpy_brain.structure.sampler.tables import Tables

MAX_BLOCK = 14
_TRIES = 32
_MAX_PREFIXES = 1100


class Graph(NamedTuple):
    """A chain's state."""

    rows: np.ndarray  # each node's row of the tables
    parents: np.ndarray  # a copy of those rows, which stays in the processor's cache
    order: np.ndarray  # topological


class Scratch(NamedTuple):
    """A chain's working memory."""

    block: np.ndarray
    signature: np.ndarray
    weight: np.ndarray  # [member, mask]: the log weight of its sets whose signatures lie within the mask
    total: np.ndarray  # [mask]: the log weight of all orders and parent sets of those members
    masks: np.ndarray
    proposal: np.ndarray
    needs: np.ndarray  # [member]: the members that must come before it
    queue: np.ndarray
    ways: np.ndarray  # all zero between uses
    work: np.ndarray  # a running estimate of the nanoseconds spent, so that budgets need no clock

    @classmethod
    def for_nodes(cls, n_nodes: int) -> "Scratch":
        """Allocate it, with the first nodes as the block."""
        size = min(MAX_BLOCK, n_nodes)
        masks, ways = np.zeros((2, 1 << size), np.int64)
        proposal, needs = np.zeros((2, size), np.int64)
        signature, queue = np.zeros((2, max(n_nodes + 1, _MAX_PREFIXES + size)), np.int64)
        weight, total, work = np.zeros((size, 1 << size)), np.zeros(1 << size), np.zeros(1, np.int64)
        return cls(np.arange(size), signature[: n_nodes + 1], weight, total, masks, proposal, needs, queue, ways, work)


@helper
def redraw_block(tables: Tables, graph: Graph, scratch: Scratch, size: int, greedy: bool, weighed: bool) -> None:
    """Redraw the parents of the first ``size`` nodes of ``scratch.block``; if ``greedy``, give them the best ones.

    A block that holds every node always has the same sums. ``weighed`` says that ``scratch`` has them already.
    """
    _sign(graph, scratch, size)
    for member in range(size):
        scratch.needs[member] = _signature(graph.parents, scratch.block[member], scratch.signature)
    n_orders = 1 if greedy else _count_orders(scratch, size)
    scratch.work[0] += 10 * len(graph.order)

    for thorough in range(greedy, 2 - weighed):
        n_steps = 1
        if not weighed:
            for member in range(size):
                if thorough:
                    _weigh_by_table(tables, scratch, size, member, greedy)
                else:
                    _weigh_by_keys(tables, scratch, size, member)
            _sum_orders(scratch, size, greedy)
            scratch.work[0] += (4 * size << size) + 30 * size
            if not thorough:  # A large block's sums cost far more than a draw, so they serve several Metropolis steps.
                n_steps += (1 << size) // (8 * size)
        n_drawn, moved = 0, False
        for _ in range(n_steps + _TRIES if n_orders else 0):
            scratch.work[0] += 60 * size
            if _propose(tables, scratch, size, thorough > 0, greedy):
                n_drawn += 1
                n_new = 1 if greedy else _count_orders(scratch, size)
                if 0 < n_new * (1 - np.random.random()) <= n_orders:
                    n_orders, moved = n_new, True
                    for member in range(size):
                        graph.rows[scratch.block[member]] = scratch.proposal[member]
                if n_drawn == n_steps:
                    break
        if moved:
            _adopt(tables, graph, scratch, size)
        if n_drawn or not n_orders:
            return


@helper
def _signature(parents: np.ndarray, row: int, signature: np.ndarray) -> int:
    joined = 0
    for place in range(parents.shape[1]):
        joined |= signature[np.uint16(parents[row, place])]
    return joined


@helper
def _sign(graph: Graph, scratch: Scratch, size: int) -> None:
    signature = scratch.signature
    for node in range(len(signature)):
        signature[node] = 0
    for member in range(size):
        signature[scratch.block[member]] = 1 << member
    for node in graph.order:
        if not signature[node]:
            signature[node] = _signature(graph.parents, node, signature)


@helper
def _keys_within(tables: Tables, signature: np.ndarray, node: int, earlier: int) -> int:
    allowed = 0
    for key in range(tables.keys.shape[1]):
        allowed |= (signature[np.uint64(tables.keys[node, key])] & ~earlier == 0) << key
    return allowed


@helper
def _weigh_by_keys(tables: Tables, scratch: Scratch, size: int, member: int) -> None:
    node, masks, everyone = scratch.block[member], scratch.masks, (1 << size) - 1
    masks[0] = (1 << tables.keys.shape[1]) - 1  # masks[later]: the keys left when those members come later
    for other in range(size):
        left = _keys_within(tables, scratch.signature, node, ~(1 << other))
        for later in range(1 << other):
            masks[later + (1 << other)] = masks[later] & left
    for earlier in range(everyone + 1):
        scratch.weight[member, earlier] = tables.within[node, np.uint64(masks[everyone ^ earlier] & masks[1 << member])]


@helper
def _weigh_by_table(tables: Tables, scratch: Scratch, size: int, member: int, greedy: bool) -> None:
    node, weight = scratch.block[member], scratch.weight[member]
    for earlier in range(1 << size):
        weight[earlier] = NEVER
    allowed = _keys_within(tables, scratch.signature, node, ~(1 << member))
    for bucket in range(tables.first_bucket[node], tables.first_bucket[node + 1]):
        if tables.bucket_log_weight[bucket] < weight[0] - NEGLIGIBLE:
            break
        if tables.bucket_keys[bucket] & ~allowed == 0:
            scratch.work[0] += (2 + tables.parents.shape[1] // 2) * (
                tables.first_row[bucket + 1] - tables.first_row[bucket]
            )
            for row in range(tables.first_row[bucket], tables.first_row[bucket + 1]):
                needs, own = _signature(tables.parents, row, scratch.signature), tables.log_weight[row]
                weight[needs] = max(weight[needs], own) if greedy else log_add(weight[needs], own)
    sum_over_subsets(weight, size, greedy)


@helper
def _sum_orders(scratch: Scratch, size: int, greedy: bool) -> None:
    total = scratch.total
    total[0] = 0.0
    for mask in range(1, 1 << size):
        total[mask] = NEVER
    for earlier in range((1 << size) - 1):
        rest = ((1 << size) - 1) ^ earlier
        while rest:
            last = _lowest_bit(rest)
            rest &= rest - 1
            term, joined = total[earlier] + scratch.weight[last, earlier], np.uint64(earlier | 1 << last)
            total[joined] = max(total[joined], term) if greedy else log_add(total[joined], term)


_LOWEST_BIT = np.array([(mask & -mask).bit_length() - 1 for mask in range(1 << MAX_BLOCK)], np.int8)


@helper
def _lowest_bit(mask: int) -> int:
    return _LOWEST_BIT[np.uint64(mask)]


@helper
def _count_orders(scratch: Scratch, size: int) -> int:
    """Count the orders of the block that meet ``scratch.needs``, by their prefixes.

    Give 0 if there are too many prefixes. The move neither enters nor leaves such a graph, which keeps it reversible.
    """
    ways, queue, everyone = scratch.ways, scratch.queue, (1 << size) - 1
    ways[0], queue[0], n_found, n_done = 1, 0, 1, 0
    while n_done < n_found < _MAX_PREFIXES:
        earlier, ready = queue[n_done], 0
        n_done += 1
        for member in range(size):
            ready |= (scratch.needs[member] & ~earlier == 0) << member
        ready &= ~earlier
        while ready:
            joined = earlier | ready & -ready
            ready &= ready - 1
            queue[n_found] = joined
            n_found += ways[np.uint64(joined)] == 0
            ways[np.uint64(joined)] += ways[np.uint64(earlier)]
    n_orders = ways[everyone] if n_done == n_found else 0
    for place in range(n_found):
        ways[np.uint64(queue[place])] = 0
    scratch.work[0] += 15 * n_done
    return n_orders


@helper
def _share(log_part: float, log_whole: float, greedy: bool) -> float:
    """Give the chance of picking a part: its share of a sum, or for a maximum whether it attains it."""
    return 1.0 * (log_part >= log_whole) if greedy else math.exp(log_part - log_whole)


@helper
def _propose(tables: Tables, scratch: Scratch, size: int, thorough: bool, greedy: bool) -> bool:
    """Draw an order from its end, and each member's parents. Say whether they all fit."""
    remaining = (1 << size) - 1
    while remaining:
        u, rest, last = np.random.random(), remaining, 0
        while rest and u >= 0:
            last = _lowest_bit(rest)
            rest &= rest - 1
            earlier = remaining ^ 1 << last
            if rest:
                u -= _share(scratch.total[earlier] + scratch.weight[last, earlier], scratch.total[remaining], greedy)
        remaining ^= 1 << last
        row = _draw_set(tables, scratch, last, remaining, thorough, greedy)
        if row < 0:
            return False
        scratch.proposal[last] = row
        scratch.needs[last] = _signature(tables.parents, row, scratch.signature)
        if scratch.needs[last] & ~remaining:
            return False
    return True


@helper
def _draw_set(tables: Tables, scratch: Scratch, member: int, earlier: int, thorough: bool, greedy: bool) -> int:
    node, whole, u = scratch.block[member], scratch.weight[member, earlier], np.random.random()
    allowed = _keys_within(tables, scratch.signature, node, earlier)
    for bucket in range(tables.first_bucket[node], tables.first_bucket[node + 1]):
        if tables.bucket_keys[bucket] & ~allowed:
            continue
        low, high = tables.first_row[bucket], tables.first_row[bucket + 1] - 1
        if thorough:
            for row in range(low, high + 1):
                if _signature(tables.parents, row, scratch.signature) & ~earlier == 0:
                    u -= _share(tables.log_weight[row], whole, greedy)
                    if u < 0:
                        return row
            continue
        share = math.exp(tables.bucket_log_weight[bucket] - whole)
        if u < share:
            u /= share
            if u < tables.cumulative[low]:  # The keys alone are a bucket's first set, and often most of it.
                return low
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if tables.cumulative[middle] <= u else (low, middle)
            return low
        u -= share
    return -1


@helper
def _adopt(tables: Tables, graph: Graph, scratch: Scratch, size: int) -> None:
    """Copy in the block's new parents, and repair the topological order."""
    for member in range(size):
        node = scratch.block[member]
        for place in range(graph.parents.shape[1]):
            graph.parents[node, place] = tables.parents[graph.rows[node], place]
        scratch.needs[member] = _signature(graph.parents, node, scratch.signature)
    # Members are released one by one, each followed by the nodes that were waiting only for it, in their old order.
    waiting, n_waiting, n_placed, released = scratch.queue, len(graph.order), 0, 0
    for place in range(n_waiting):
        waiting[place] = graph.order[place]
    order = graph.order
    while True:
        n_left = 0
        for place in range(n_waiting):
            node = waiting[place]
            ready = scratch.signature[np.uint64(node)] & ~released == 0
            order[np.uint64(n_placed)] = waiting[np.uint64(n_left)] = node
            n_placed += ready
            n_left += not ready
        if not n_left:
            return
        n_waiting, member = n_left, 0
        while released >> member & 1 or scratch.needs[member] & ~released:
            member += 1
        released |= 1 << member

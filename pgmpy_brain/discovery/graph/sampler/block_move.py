"""The sampler's move: redraw the parent sets of a block of nodes at once.

New parent sets make no cycle exactly when the members can be put in an order in which each one's parents have only
earlier members in their signatures. The move sums over all such orders by dynamic programming, and draws an order and
then each parent set. That proposes a graph in proportion to its posterior times the number of orders that fit it, so a
Metropolis step with the ratio of those numbers leaves the true posterior invariant.

A block of one is the Gibbs step on a parent set. A block of two can reverse an edge, and larger ones turn whole paths.

Members are first weighed quickly, and a proposal in which one breaks the order is drawn again. A member that has
wasted about what it takes to weigh it thoroughly is weighed so. Either way a proposal that fits has the same
distribution.
"""

import numpy as np

from pgmpy_brain.compiled import helper, lowest_bit
from pgmpy_brain.discovery.graph.sampler.choices import draw_set, weigh_quickly, weigh_thoroughly
from pgmpy_brain.discovery.graph.sampler.logspace import NEVER, log_add, share
from pgmpy_brain.discovery.graph.sampler.state import Graph, Scratch, adopt, joint_signature, sign
from pgmpy_brain.discovery.graph.sampler.tables import Tables


@helper
def redraw_block(tables: Tables, graph: Graph, scratch: Scratch, size: int, greedy: bool) -> None:
    """Redraw the parents of the first ``size`` nodes of ``scratch.block``; if ``greedy``, give them the best ones."""
    sign(graph, scratch, size)
    n_orders = 1 if greedy else _count_orders(scratch, size)
    # A large block's sums cost far more than a draw, so they serve several Metropolis steps.
    n_steps, moved = 1 if greedy else 1 + (1 << size) // (8 * size), False
    unweighed = (1 << size) - 1
    thorough = unweighed * greedy
    for member in range(size):
        scratch.wasted[member] = 0

    while n_steps:
        if unweighed:
            _weigh(tables, scratch, size, unweighed, thorough, greedy)
            unweighed = 0
        began = scratch.work[0]
        misfit = _propose(tables, scratch, size, thorough, greedy)
        if misfit >= 0:
            if thorough >> misfit & 1:  # Rounding left it no set.
                break
            scratch.wasted[misfit] += scratch.work[0] - began
            if scratch.wasted[misfit] > scratch.thorough_work[scratch.block[misfit]] // 2 + (8 * size << size):
                unweighed, thorough = 1 << misfit, thorough | 1 << misfit
            continue
        n_steps -= 1
        n_new = 1 if greedy else _count_orders(scratch, size)
        if n_new * (1 - np.random.random()) <= n_orders:
            n_orders, moved = n_new, True
            for member in range(size):
                graph.rows[scratch.block[member]] = scratch.proposal[member]
    if moved:
        adopt(tables, graph, scratch, size)


@helper
def _weigh(tables: Tables, scratch: Scratch, size: int, members: int, thorough: int, greedy: bool) -> None:
    for member in range(size):
        if (members & thorough) >> member & 1:
            weigh_thoroughly(tables, scratch, size, member, greedy)
        elif members >> member & 1:
            weigh_quickly(tables, scratch, size, member)
    _sum_orders(scratch, size, greedy)
    scratch.work[0] += (4 * size << size) + 30 * size


@helper
def _sum_orders(scratch: Scratch, size: int, greedy: bool) -> None:
    total = scratch.total
    total[0] = 0.0
    for mask in range(1, 1 << size):
        total[mask] = NEVER
    for earlier in range((1 << size) - 1):
        rest = ((1 << size) - 1) ^ earlier
        while rest:
            last = lowest_bit(rest)
            rest &= rest - 1
            term, joined = total[earlier] + scratch.weight[last, earlier], np.uint64(earlier | 1 << last)
            total[joined] = max(total[joined], term) if greedy else log_add(total[joined], term)


@helper
def _count_orders(scratch: Scratch, size: int) -> int:
    """Count the orders of the block that meet ``scratch.needs``, by their prefixes."""
    ways, queue, everyone = scratch.ways, scratch.queue, (1 << size) - 1
    ways[0], queue[0], n_found, n_done = 1, 0, 1, 0
    while n_done < n_found:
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
    n_orders = ways[everyone]
    for place in range(n_found):
        ways[np.uint64(queue[place])] = 0
    scratch.work[0] += 15 * n_done
    return n_orders


@helper
def _propose(tables: Tables, scratch: Scratch, size: int, thorough: int, greedy: bool) -> int:
    """Draw an order from its end, and each member's parents. Give the first member whose parents misfit, or -1."""
    remaining = (1 << size) - 1
    while remaining:
        u, rest, last = np.random.random(), remaining, 0
        while rest and u >= 0:
            last = lowest_bit(rest)
            rest &= rest - 1
            earlier = remaining ^ 1 << last
            if rest:
                u -= share(scratch.total[earlier] + scratch.weight[last, earlier], scratch.total[remaining], greedy)
        remaining ^= 1 << last
        scratch.work[0] += 60
        row = draw_set(tables, scratch, last, remaining, thorough >> last & 1 > 0, greedy)
        if row < 0:
            return last
        scratch.proposal[last] = row
        scratch.needs[last] = joint_signature(tables.parents, row, scratch.signature)
        if scratch.needs[last] & ~remaining:
            return last
    return -1

"""The sampler's move: redraw the parent sets of a block of nodes at once.

New parent sets make no cycle exactly when the members can be put in an order in which each one's parents have only
earlier members in their signatures. The move sums over all such orders by dynamic programming, and draws an order and
then each parent set. That proposes a graph in proportion to its posterior times the number of orders that fit it, so a
Metropolis step with the ratio of those numbers leaves the true posterior invariant.

A block of one is the Gibbs step on a parent set. A block of two can reverse an edge, and larger ones turn whole paths.

Only a parent set's core is weighed, so a proposal may have another parent that breaks the order. It is then drawn
again, which leaves the distribution of those that fit as it should be.
"""

import numpy as np

from pgmpy_brain.compiled import helper, lowest_bit
from pgmpy_brain.discovery.graph.sampler.choices import draw_set, weigh_groups
from pgmpy_brain.discovery.graph.sampler.logspace import NEVER, log_add, share
from pgmpy_brain.discovery.graph.sampler.state import Graph, Scratch, adopt, joint_signature, sign
from pgmpy_brain.discovery.graph.sampler.tables import Tables

_MOST_TRIES = 30  # for each step. How many fit does not depend on the block's present parents, so a limit adds no bias.


@helper
def redraw_block(tables: Tables, graph: Graph, scratch: Scratch, size: int, greedy: bool) -> None:
    """Redraw the parents of the first ``size`` nodes of ``scratch.block``; if ``greedy``, give them the best ones."""
    sign(graph, scratch, size)
    n_orders = 1 if greedy else _count_orders(scratch, size)
    # A large block's sums cost far more than a draw, so they serve several Metropolis steps.
    n_steps, moved = 1 if greedy else 1 + (1 << size) // (8 * size), False
    for member in range(size):
        weigh_groups(tables, scratch, size, member, greedy)
    _sum_orders(scratch, size, greedy)
    for _ in range(_MOST_TRIES * n_steps):
        if not _propose(tables, scratch, size, greedy):
            continue
        n_new = 1 if greedy else _count_orders(scratch, size)
        if n_new * (1 - np.random.random()) <= n_orders:
            n_orders, moved = n_new, True
            for member in range(size):
                graph.rows[scratch.block[member]] = scratch.proposal[member]
        n_steps -= 1
        if not n_steps:
            break
    if moved:
        adopt(tables, graph, scratch, size)


@helper
def _sum_orders(scratch: Scratch, size: int, greedy: bool) -> None:
    total = scratch.total
    scratch.work[0] += (4 * size << size) + 30 * size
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
def _propose(tables: Tables, scratch: Scratch, size: int, greedy: bool) -> bool:
    """Draw an order from its end, and each member's parents. Say whether they all fit the order."""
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
        row = draw_set(tables, scratch, last, remaining, greedy)
        if row < 0:
            return False
        scratch.proposal[last] = row
        scratch.needs[last] = joint_signature(tables.parents, row, scratch.signature)
        if scratch.needs[last] & ~remaining:
            return False
    return True

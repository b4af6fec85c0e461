"""A chain's graph and working memory, and what a block makes of them.

Cut the edges into a block of nodes. Every node then has a *signature*: the block's members that it descends from,
itself included, as a mask.
"""

from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper
from pgmpy_brain.discovery.graph.sampler.tables import SHORT_ROW, Tables

MAX_BLOCK = 8


class Graph(NamedTuple):
    """A chain's state."""

    rows: np.ndarray  # each node's row of the tables
    parents: np.ndarray  # a copy of those rows, which stays in the processor's cache
    order: np.ndarray  # topological


class Scratch(NamedTuple):
    """A chain's working memory."""

    block: np.ndarray
    signature: np.ndarray
    weight: np.ndarray  # [member, mask]: the log weight of its groups whose cores' signatures lie within the mask
    total: np.ndarray  # [mask]: the log weight of all orders and parent sets of those members
    options: np.ndarray  # [member]: the groups that count, each with its core's signature in the lowest bits
    n_options: np.ndarray
    proposal: np.ndarray
    needs: np.ndarray  # [member]: the members that must come before it
    queue: np.ndarray
    ways: np.ndarray  # all zero between uses
    work: np.ndarray  # a running estimate of the nanoseconds spent, so that budgets need no clock

    @classmethod
    def for_tables(cls, tables: Tables) -> Scratch:
        """Allocate it."""
        n_nodes, n_masks = len(tables.first_group) - 1, 1 << MAX_BLOCK
        options = np.zeros((MAX_BLOCK, np.diff(tables.first_group).max() + 1), np.int64)
        block, proposal, needs, n_options = np.zeros((4, MAX_BLOCK), np.int64)
        signature, queue = np.zeros(n_nodes + 1, np.int64), np.zeros(max(n_nodes, n_masks) + 1, np.int64)
        ways = np.zeros(n_masks, np.int64)
        weight, total, work = np.zeros((MAX_BLOCK, n_masks)), np.zeros(n_masks), np.zeros(1, np.int64)
        return cls(block, signature, weight, total, options, n_options, proposal, needs, queue, ways, work)


@helper
def joint_signature(parents: np.ndarray, row: int, signature: np.ndarray) -> int:
    """Join the signatures of a row of parents."""
    joined, at = 0, np.uint64(row)
    for place in range(SHORT_ROW):
        joined |= signature[np.uint16(parents[at, place])]
    if parents[at, SHORT_ROW - 1] < len(signature) - 1:  # Most rows are padding from here on.
        for place in range(SHORT_ROW, parents.shape[1]):
            joined |= signature[np.uint16(parents[at, place])]
    return joined


@helper
def sign(graph: Graph, scratch: Scratch, size: int) -> None:
    """Find every node's signature, and what each member's present parents need."""
    signature = scratch.signature
    for node in range(len(signature)):
        signature[node] = 0
    for member in range(size):
        signature[scratch.block[member]] = 1 << member
    first = 0
    while not signature[np.uint64(graph.order[first])]:
        first += 1
    for place in range(first + 1, len(graph.order)):
        node = graph.order[np.uint64(place)]
        inherited = joint_signature(graph.parents, node, signature)
        signature[np.uint64(node)] = signature[np.uint64(node)] or inherited
    for member in range(size):
        scratch.needs[member] = joint_signature(graph.parents, scratch.block[member], signature)
    scratch.work[0] += 10 * len(graph.order)


@helper
def adopt(tables: Tables, graph: Graph, scratch: Scratch, size: int) -> None:
    """Copy in the block's new parents, and repair the topological order."""
    for member in range(size):
        node = scratch.block[member]
        for place in range(graph.parents.shape[1]):
            graph.parents[node, place] = tables.parents[graph.rows[node], place]
        scratch.needs[member] = joint_signature(graph.parents, node, scratch.signature)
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

"""The ladder's move: take a node out of a layering, and put it back in any layer or gap by Gibbs sampling.

The draw looks at keys alone, and a Metropolis step allows for the exceptions.

A layering is four rows: each node's layer; the mask of its keys in earlier layers; the mask of those that are earlier
still than the layer just before its own; and its gain from exceptions.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper
from pgmpy_brain.discovery.graph.sampler.ladder.keys import UNIT, Keyed, exception_gain, keys_before, log_share

_DECAY = np.append(np.exp(-np.arange(16 * UNIT) / UNIT), 0).astype(np.float32)
# A layer's log weight when the moved node lies in the gap before it, in the layer before, earlier, or not before it.
_IN_GAP, _JUST_BEFORE, _EARLIER, _NOT_BEFORE, _KEYS = range(5)
N_ROWS = 4


class Scratch(NamedTuple):
    """A ladder's working memory."""

    sums: np.ndarray  # [layer, kind]
    odds: np.ndarray  # [slot]
    former: np.ndarray  # the layering before a move
    later: np.ndarray

    @classmethod
    def for_nodes(cls, d: int) -> Scratch:
        """Allocate it."""
        sums, former = np.zeros((d + 2, _KEYS + 1), np.int64), np.zeros((N_ROWS, d + 1), np.int32)
        return cls(sums, np.zeros(2 * d + 2), former, np.zeros(d + 1, np.uint32))


@helper
def mark(keyed: Keyed, layering: np.ndarray, scratch: Scratch) -> None:
    """Fill a layering's other rows from its layers."""
    for node in range(len(keyed.keys)):
        for back in range(2):
            layering[1 + back, node] = keys_before(keyed, layering[0], node, layering[0, node] - back)
        layering[3, node] = exception_gain(keyed, layering[0], node, layering[1, node], scratch.later)


@helper
def log_weight(keyed: Keyed, layering: np.ndarray) -> float:
    """Give the approximate log weight of a layering, in nats."""
    total = 0
    for node in range(len(keyed.keys)):
        own = keyed.within[keyed.first[node] + np.uint32(layering[1, node])]
        older = keyed.within[keyed.first[node] + np.uint32(layering[2, node])]
        total += own + log_share(own - older) * (layering[0, node] > 0) + layering[3, node]
    return total / UNIT


@helper
def move_node(keyed: Keyed, layering: np.ndarray, node: int, power: float, scratch: Scratch) -> float:
    """Move a node under a power of the weight. Give how far the draw went, where a blind one averages 1."""
    was, now, gain, moved = scratch.former[0], layering[0], 0, False
    copy(layering, scratch.former)
    n_layers = _take_out(keyed, layering, node)
    _sum_layers(keyed, layering, node, n_layers, scratch.sums)
    slot = _draw_slot(keyed, node, n_layers, power, scratch.sums, scratch.odds)
    _put_back(keyed, layering, node, slot >> 1, slot & 1 == 0)
    for other in range(len(keyed.keys)):
        moved |= (was[other] < was[node]) != (now[other] < now[node])
    for other in range(len(keyed.keys)):
        if ((was[node] < was[other]) != (now[node] < now[other])) | (moved & (other == node)):
            layering[3, other] = exception_gain(keyed, now, other, layering[1, other], scratch.later)
            gain += layering[3, other] - scratch.former[3, other]
    distance = 3 * abs(now[node] - was[node]) / (n_layers + 1)
    if gain < 0 and np.random.random() >= math.exp(power * gain / UNIT):
        copy(scratch.former, layering)
    return distance


@helper
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a layering."""
    for place in range(source.size):
        target.flat[place] = source.flat[place]


@helper
def _take_out(keyed: Keyed, layering: np.ndarray, node: int) -> int:
    """Park the node past the last layer, close the gap that it may leave, and count the layers that remain."""
    d, layers, bits = len(keyed.keys), layering[0], keyed.bit_in[node]
    was, n_beside, last = layers[node], 0, 0
    for other in range(d):
        n_beside += layers[other] == was
        last = max(last, layers[other])
        layering[1, other] &= ~bits[other]
        layering[2, other] &= ~bits[other]
    layers[node] = last + 2
    if n_beside > 1:
        return last + 1
    for other in range(d):
        layers[other] -= layers[other] > was
    for other in range(d):
        if layers[other] == was:
            layering[2, other] = keys_before(keyed, layers, other, was - 1)
    return last


@helper
def _sum_layers(keyed: Keyed, layering: np.ndarray, node: int, n_layers: int, sums: np.ndarray) -> None:
    within, bits, own_bits = keyed.within, keyed.bit_in[node], keyed.bit[node]
    for layer in range(n_layers + 2):
        for kind in range(_KEYS + 1):
            sums[layer, kind] = 0
    for other in range(len(keyed.keys)):
        at, bit, first = np.uint32(layering[0, other]), bits[other], keyed.first[other]
        before, older = first + np.uint32(layering[1, other]), first + np.uint32(layering[2, other])
        without, added = within[before], within[before + bit]
        sums[at, _IN_GAP] += added + log_share(added - without)
        sums[at, _JUST_BEFORE] += added + log_share(added - within[older])
        sums[at, _EARLIER] += added + log_share(added - within[older + bit])
        sums[at, _NOT_BEFORE] += without + log_share(without - within[older]) * (at > 0)
        sums[at, _KEYS] |= own_bits[other]


@helper
def _draw_slot(keyed: Keyed, node: int, n_layers: int, power: float, sums: np.ndarray, odds: np.ndarray) -> int:
    """Draw slot 2i, which is the gap before layer i, or slot 2i + 1, which is that layer."""
    passed, mask, older, top = 0, 0, 0, -(2**62)
    for layer in range(n_layers + 1):
        own = keyed.within[keyed.first[node] + np.uint64(mask)]
        own, older = own + log_share(own - older) * (layer > 0), own
        mask |= sums[layer, _KEYS]
        in_gap = passed + own + sums[layer, _IN_GAP] - sums[layer, _EARLIER]
        passed += sums[layer, _NOT_BEFORE] - sums[layer, _EARLIER]
        in_layer = passed + own + sums[layer + 1, _JUST_BEFORE] - sums[layer + 1, _EARLIER]
        odds[2 * layer], odds[2 * layer + 1] = in_gap, in_layer
        top = max(top, in_gap, in_layer if layer < n_layers else top)
    total = 0.0
    for slot in range(2 * n_layers + 1):
        total += _DECAY[np.uint32(min(power * (top - odds[slot]) + 0.5, len(_DECAY) - 1.0))]
        odds[slot] = total
    u, drawn = np.random.random() * total, 0
    for slot in range(2 * n_layers):
        drawn += odds[slot] <= u
    return drawn


@helper
def _put_back(keyed: Keyed, layering: np.ndarray, node: int, layer: int, alone: bool) -> None:
    layers, bits = layering[0], keyed.bit_in[node]
    for other in range(len(keyed.keys)):
        at, before = layers[other], layering[1, other]
        older = before if alone & (at == layer) else layering[2, other]
        at += alone & (at >= layer)
        layers[other] = at
        layering[1, other] = before | bits[other] * (at > layer)
        layering[2, other] = older | bits[other] * (at > layer + 1)
    layers[node] = layer
    for back in range(2):
        layering[1 + back, node] = keys_before(keyed, layers, node, layer - back)

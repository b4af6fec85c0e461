"""Independent draws of graphs, layer by layer.

The first layer is the nodes without parents. Each later one is the sources of what is left, and each of those has a
parent in the layer just before.
"""

import math

import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.discovery.graph.exact.subsets import Subsets
from pgmpy_brain.discovery.graph.exact.sums import Completions, Terms, share_using, weigh_sources


def draw_rows(subsets: Subsets, completions: Completions, n_graphs: int, rng: np.random.Generator) -> np.ndarray:
    """Draw graphs from the posterior."""
    d = subsets.within.shape[1]
    terms = Terms.for_nodes(d)
    rows, (placed, last) = np.empty((n_graphs, d), np.int64), np.zeros((2, n_graphs), np.int64)
    while len(unfinished := np.flatnonzero(placed < (1 << d) - 1)):
        alike_together = unfinished[np.argsort((placed << d | last)[unfinished], kind="stable")]
        _add_layer(subsets, completions, terms, alike_together, placed, last, rows, rng.integers(2**32))
    return rows


@kernel
def _add_layer(
    subsets: Subsets,
    completions: Completions,
    terms: Terms,
    graphs: np.ndarray,
    placed: np.ndarray,
    last: np.ndarray,
    rows: np.ndarray,
    seed: int,
) -> None:
    np.random.seed(seed)
    within, cumulative = subsets.within, np.empty(len(terms.weight))
    earlier, before, n_sets = -1, -1, 0
    for graph in graphs:
        if placed[graph] != earlier:
            earlier, before = placed[graph], -1
            n_sets = weigh_sources(within, completions, earlier, completions.scale[earlier], terms)
            _exclude_other_sources(terms.weight, n_sets)
        if last[graph] != before:
            before = last[graph]
            _accumulate_layers(within, earlier, before, terms.weight, cumulative)
        chosen = np.searchsorted(cumulative[:n_sets], (1 - np.random.random()) * cumulative[n_sets - 1])
        placed[graph], last[graph] = terms.joined[chosen], terms.joined[chosen] ^ earlier
        for node in range(rows.shape[1]):
            if last[graph] >> node & 1:
                rows[graph, node] = _draw_set(subsets, node, earlier, before)


@helper
def _exclude_other_sources(weight: np.ndarray, n_sets: int) -> None:
    """Turn the weight of "these are sources" into that of "these and no others", still negated for an even set."""
    bit = 1
    while bit < n_sets:
        for low in range(0, n_sets, 2 * bit):
            for sources in range(low, low + bit):
                weight[np.uint64(sources)] += weight[np.uint64(sources + bit)]
        bit *= 2


@helper
def _accumulate_layers(within: np.ndarray, earlier: int, before: int, weight: np.ndarray, out: np.ndarray) -> None:
    """Give the running total of the weights of the layers that can follow ``before``."""
    out[0], n_sets = -1.0, 1
    for node in range(within.shape[1]):
        if not earlier >> node & 1:
            follows = share_using(within, earlier, before, node) if before else 1.0
            for fewer in range(n_sets):
                out[np.uint64(fewer + n_sets)] = -follows * out[fewer]
            n_sets *= 2
    out[0] = total = 0.0
    for layer in range(1, n_sets):
        total += max(out[layer] * weight[layer], 0.0)
        out[layer] = total


@helper
def _draw_set(subsets: Subsets, node: int, earlier: int, before: int) -> int:
    u = np.random.random() * (share_using(subsets.within, earlier, before, node) if before else 1.0)
    drawn = -1
    for row in range(subsets.first_row[node], subsets.first_row[node + 1]):
        if subsets.masks[row] & ~earlier == 0 and (subsets.masks[row] & before or not before):
            drawn = row
            u -= math.exp(subsets.log_weight[row] - subsets.within[earlier, node])
            if u < 0:
                break
    return drawn

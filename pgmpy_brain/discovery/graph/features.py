"""Features of graphs other than their edges, averaged over the drawn graphs."""

import numpy as np
import pandas as pd

from pgmpy_brain.discovery.graph.posterior import GraphPosterior

_MOST_CELLS = 200_000_000  # drawn graphs x pairs of nodes


def ancestor_probabilities(graph: GraphPosterior) -> pd.DataFrame:
    """Give the probability of a directed path from each row to each column."""
    names, d = graph.edge_probabilities.index, graph.draws.shape[1]
    draws = graph.draws[: max(_MOST_CELLS // d**2, 400)]
    # A row of bits for each node of each graph: itself and its ancestors. The last row, for padding, stays empty.
    itself = np.packbits(np.eye(d + 1, d, dtype=bool), axis=1)
    reached, graphs, n_bits = np.tile(itself, (len(draws), 1, 1)), np.arange(len(draws))[:, None], 0
    while n_bits < (n_bits := np.bitwise_count(reached).sum()):
        for parents in draws.transpose(2, 0, 1):
            reached[:, :d] |= reached[graphs, parents]
    ancestors = np.unpackbits((reached ^ itself)[:, :d], axis=2, count=d)
    return pd.DataFrame(_averaged(ancestors, graph).T, names, names)


def blanket_probabilities(graph: GraphPosterior, node: int) -> pd.Series:
    """Give the probability that each other node is a parent of this one, a child, or another parent of a child."""
    names, draws = graph.edge_probabilities.index, graph.draws
    members = np.zeros((len(draws), len(names) + 1), bool)
    graphs, children = np.nonzero((draws == node).any(axis=2) | (np.arange(len(names)) == node))
    members[graphs, children] = members[graphs[:, None], draws[graphs, children]] = True
    return pd.Series(_averaged(members[:, :-1], graph), names).drop(index=[names[node]])


def _averaged(features: np.ndarray, graph: GraphPosterior) -> np.ndarray:
    """Average over graphs, with NaN where chains that did not converge disagree."""
    mean, chains = features.mean(axis=0), graph.diagnostics
    if chains.converged:
        return mean
    by_chain = [features[chain :: chains.n_chains].mean(axis=0) for chain in range(chains.n_chains)]
    return np.where(np.std(by_chain, axis=0, ddof=1) / chains.n_chains**0.5 > chains.undetermined_above, np.nan, mean)

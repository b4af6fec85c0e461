"""What the exact sum and the sampler both give."""

from typing import NamedTuple

import numpy as np

ROUGH_TOLERANCE = 0.03  # A probability whose standard error is above this, and above the tolerance, is undetermined.


class Summary(NamedTuple):
    """A posterior over numbered nodes. The first four hold a matrix of edges, with row = parent, and one of links."""

    probabilities: np.ndarray
    errors: np.ndarray  # their standard errors
    lowest: np.ndarray  # in any chain
    highest: np.ndarray
    tolerance: float  # that the errors were held to
    best: np.ndarray  # the edges of the best graph found
    draws: np.ndarray  # [graph, node]: parents, padded with the number of nodes
    score_trace: np.ndarray  # a row for each chain, if any
    error_trace: np.ndarray  # rows of (moves, largest standard error)


def with_links(edges: np.ndarray) -> np.ndarray:
    """Put beside each matrix of edges that of links, which are edges in either direction."""
    return np.stack([edges, edges + edges.mT], axis=-3)

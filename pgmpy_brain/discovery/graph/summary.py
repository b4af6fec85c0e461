"""What the exact sum and the sampler both give."""

from typing import NamedTuple

import numpy as np


class Summary(NamedTuple):
    """A posterior over numbered nodes. Matrices have row = parent."""

    edges: np.ndarray  # probabilities
    errors: np.ndarray  # their standard errors
    best: np.ndarray  # the edges of the best graph found
    draws: np.ndarray  # [graph, node]: parents, padded with the number of nodes
    score_trace: np.ndarray  # a row for each chain, if any
    error_trace: np.ndarray  # rows of (moves, largest standard error)

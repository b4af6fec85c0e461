"""Whether the chains agree."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How far the edge probabilities between regions can be trusted.

    Attributes
    ----------
    converged : bool
        Whether `standard_error` came within `tolerance`.
    standard_error : float
        The largest Monte Carlo standard error of an edge probability, from the spread of the independent chains.
    worst_edge : tuple or None
        The edge that has it.
    tolerance : float
        The standard error that was asked for.
    n_chains, n_moves : int
        The number of chains, and the moves that each made.
    screened : bool
        True if there were too many parent sets to consider them all.
    score_trace : numpy.ndarray
        The log posterior, up to a constant, of graphs spaced along each chain (a row) after its warm-up.
    error_trace : numpy.ndarray
        Rows of (moves, standard error), one for each time that agreement was checked.

    Examples
    --------
    >>> from pgmpy_brain import GibbsSearch, simulate
    >>> search = GibbsSearch(simulate.study("b").table)
    >>> _ = search.estimate()
    >>> search.diagnostics_.converged
    True
    """

    converged: bool
    standard_error: float
    worst_edge: tuple | None
    tolerance: float
    n_chains: int
    n_moves: int
    screened: bool
    score_trace: np.ndarray
    error_trace: np.ndarray

    def __repr__(self) -> str:
        return (
            f"{self.n_chains} chains {'agree' if self.converged else 'DISAGREE'} after {self.n_moves:,} moves each: "
            f"the largest standard error of an edge is {self.standard_error:.3f}"
            + ("; parent sets were screened" if self.screened else "")
        )


def standard_errors(between_chains: np.ndarray, within_rounds: np.ndarray) -> np.ndarray:
    """Combine two estimates of the variance of a mean over chains.

    The spread of the chains' totals sees slow mixing, but rests on few numbers: stopping whenever it dips would stop
    too soon. The sum of their spreads in each round is steady, but blind to anything slower than a round.
    """
    blend = np.maximum(within_rounds, (within_rounds + 3 * between_chains) / 4)
    return np.sqrt(np.where(between_chains > 4 * within_rounds, between_chains, blend))

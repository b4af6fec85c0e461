"""How a posterior over graphs was found, and whether its chains agree."""

from dataclasses import dataclass

import numpy as np

from pgmpy_brain.discovery.parent_sets import USUAL_PARENTS


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How far the edge probabilities between regions can be trusted.

    Attributes
    ----------
    exact : bool
        True if the graph was small enough to sum over every DAG of the parent sets that were considered. There are
        then no chains, and no Monte Carlo error.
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
    complete_up_to : int
        Every set of up to this many parents was considered. Of any larger ones allowed, only the promising were.
    score_trace : numpy.ndarray
        The log posterior, up to a constant, of graphs spaced along each chain (a row) after its warm-up.
    error_trace : numpy.ndarray
        Rows of (moves, standard error), one for each time that agreement was checked.

    Examples
    --------
    >>> from pgmpy_brain import GibbsSearch, simulate
    >>> search = GibbsSearch(simulate.study("d", n_regions=20).table)
    >>> _ = search.estimate()
    >>> search.diagnostics_.exact, search.diagnostics_.converged
    (False, True)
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
    complete_up_to: int = USUAL_PARENTS

    @property
    def exact(self) -> bool:
        """Whether the edge probabilities are sums, and not estimates."""
        return not self.n_chains

    def __repr__(self) -> str:
        sampled = (
            f"{self.n_chains} chains {'agree' if self.converged else 'DISAGREE'} after {self.n_moves:,} moves each: "
            f"the largest standard error of an edge is {self.standard_error:.3f}"
        )
        found = f"exact; all parent sets of up to {self.complete_up_to} were considered" if self.exact else sampled
        return found + ("; parent sets were screened" if self.screened else "")

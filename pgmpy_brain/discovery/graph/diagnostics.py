"""How a posterior over graphs was found, and whether its chains agree."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pgmpy_brain.discovery.graph.summary import ROUGH_TOLERANCE, Summary
from pgmpy_brain.discovery.parent_sets import USUAL_PARENTS

_UNDETERMINED = ["kind", "parent", "child", "estimate", "low", "high"]


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How far the edge probabilities can be trusted.

    Attributes
    ----------
    exact : bool
        True if the graph was small enough to sum over every DAG of the parent sets that were considered. There are
        then no chains, and no Monte Carlo error.
    converged : bool
        Whether `standard_error` came within `tolerance`.
    standard_error : float
        The largest Monte Carlo standard error of an edge or a link, from the spread of the independent chains.
    worst_edge : tuple or None
        The edge with the largest.
    tolerance : float
        The standard error that was asked for, or that the default settled on.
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
    undetermined : pandas.DataFrame
        A row for each edge, and each link (an edge in either direction), whose standard error is above both the
        tolerance and 0.03: its ``kind``, ``parent`` and ``child``, the chains' mean ``estimate``, and the ``low`` and
        ``high`` ends of their range. Such an edge is NaN among the probabilities. It is empty if the chains agree.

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
    undetermined: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_UNDETERMINED))

    @property
    def undetermined_above(self) -> float:
        """The standard error past which a probability is not reported."""
        return max(self.tolerance, ROUGH_TOLERANCE)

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


def diagnose(found: Summary, names: Sequence[Hashable], screened: bool, complete_up_to: int) -> Diagnostics:
    """Describe a posterior over these nodes."""
    error, (parent, child) = float(found.errors.max()), divmod(found.errors[0].argmax(), len(names))
    unsure = found.errors > max(found.tolerance, ROUGH_TOLERANCE)
    unsure[1] = np.triu(unsure[1])
    estimates = np.stack([found.probabilities, found.lowest, found.highest], axis=-1)
    rows = [(("edge", "link")[kind], names[a], names[b], *estimates[kind, a, b]) for kind, a, b in np.argwhere(unsure)]
    return Diagnostics(
        converged=error <= found.tolerance,
        standard_error=error,
        worst_edge=(names[parent], names[child]) if error else None,
        tolerance=found.tolerance,
        n_chains=len(found.score_trace),
        n_moves=int(found.error_trace[:, 0].max(initial=0)),
        screened=screened,
        score_trace=found.score_trace,
        error_trace=found.error_trace,
        complete_up_to=complete_up_to,
        undetermined=pd.DataFrame(rows, columns=_UNDETERMINED),
    )

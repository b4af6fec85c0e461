"""What is reported of one function's blanket."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.discovery.leaf import effects
from pgmpy_brain.exceptions import listing


@dataclass(frozen=True, repr=False, eq=False)
class BlanketPosterior:
    """What `blanket_posterior` found for one function.

    Attributes
    ----------
    function : hashable
        The function's column.
    blanket : set
        The regions to report: those whose inclusion reaches `bar`, if `p_value` is at most `alpha`.
    effects : pandas.DataFrame
        One row a region: ``inclusion``, ``log_bayes_factor`` (of inclusion), ``verdict``, and the ``effect`` with
        its 95% interval for the stated ``contrast``, adjusted for the covariates and the rest of the most probable
        set that holds the region. It is a difference in the function, or in the log odds of its second state.
        ``better_with_damage`` marks an interval that lies wholly on the side of a better outcome.
    top_sets : pandas.DataFrame
        The 20 most probable parent sets (``regions``) with their ``probability``.
    groups : pandas.DataFrame
        ``regions`` that nearly always vary together, with the ``probability`` that at least one is a parent.
    tied : list of tuple
        Regions whose columns are identical.
    draws : numpy.ndarray
        4,000 parent sets drawn from the posterior, as positions in `inclusion`, padded with -1.
    p_value, alpha : float
        The permutation test that any region matters, and its level. Shuffling stops once the decision is clear, so
        far from `alpha` the p-value is coarse, and a very small one is an upper bound.
    bar : float
        The inclusion that a region needs.
    scoring_method : str
        The score that was used.
    exact : bool
        True if every parent set was scored, False if they were sampled.
    max_indegree : int
        The cap on regions in a set.
    cap_binds : bool
        Whether the best set would take one more region.
    covariates, states : tuple
        The covariates, and the function's states (None if it is continuous).
    higher_is_better : bool or None
        Which way ``better_with_damage`` reads the function.
    n_subjects, n_left_out : int
        How many subjects were used, and how many had a missing value.

    Examples
    --------
    >>> from pgmpy_brain import blanket_posterior, simulate
    >>> blanket_posterior(simulate.study("a", seed=1).table, "Fa", regions=["R1", "R2"]).top_sets["regions"][0]
    ('R1',)
    """

    function: Hashable
    blanket: set[Hashable]
    effects: pd.DataFrame
    top_sets: pd.DataFrame
    groups: pd.DataFrame
    tied: list[tuple[Hashable, ...]]
    draws: np.ndarray
    p_value: float
    alpha: float
    bar: float
    scoring_method: str
    exact: bool
    max_indegree: int
    cap_binds: bool
    covariates: tuple[Hashable, ...]
    states: tuple[Any, ...] | None
    higher_is_better: bool | None
    n_subjects: int
    n_left_out: int

    @property
    def inclusion(self) -> pd.Series:
        """The probability that each region is in the blanket; NaN for an untestable one."""
        return self.effects["inclusion"].rename(self.function)

    @property
    def untestable(self) -> list[Hashable]:
        """The regions in which too few subjects differ from the rest, or that the covariates fix."""
        return list(self.effects.index[self.effects["verdict"] == effects.UNTESTABLE])

    def __repr__(self) -> str:
        ranked = self.inclusion[self.inclusion.index.isin(self.blanket)].sort_values(ascending=False, kind="stable")
        found = ", ".join(f"{region} ({inclusion:.2f})" for region, inclusion in ranked.items())
        how = f"{self.scoring_method}, {'exact' if self.exact else 'sampled'}, up to {self.max_indegree} regions"
        lines = [f"{self.function}: {found or 'no region found'}"]
        lines.append(f"  any region: p = {self.p_value:.2g}; {self.n_subjects} subjects; {how}")
        if self.covariates:
            lines.append(f"  adjusted for {listing(self.covariates)}")
        for regions, probability in self.groups.itertuples(index=False):
            lines.append(f"  vary together: {listing(regions)}; at least one matters: {probability:.2f}")
        lines += [f"  tied: {listing(regions)}" for regions in self.tied]
        if better := [region for region in ranked.index if self.effects.loc[region, "better_with_damage"]]:
            lines.append(f"  damage goes with a better outcome: {listing(better)}")
        if self.untestable:
            lines.append(f"  untestable: {listing(self.untestable)}")
        if self.cap_binds:
            lines.append("  the cap on regions binds")
        return "\n".join(lines)

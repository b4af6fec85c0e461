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
        The regions to report: those whose inclusion reaches `bar`, if the test `passed`.
    effects : pandas.DataFrame
        One row a region: ``inclusion``, ``log_bayes_factor`` (of inclusion), and the ``verdict``, with its ``reason``
        where the Bayes factor does not settle it. The ``effect`` has a 95% interval for the stated ``contrast``, and
        is adjusted for the covariates and the rest of the most probable set that holds the region. It is a difference
        in the function, or in the log odds of its second state. ``detectable_effect`` is the size, in the same units,
        that this cohort would have reported four times in five. ``better_with_damage`` marks an interval that lies
        wholly on the side of a better outcome, where the function's direction was declared.
    top_sets : pandas.DataFrame
        The 20 most probable parent sets (``regions``) with their ``probability``.
    groups : pandas.DataFrame
        ``regions`` that nearly always vary together, with the ``probability`` that at least one is a parent.
    tied : list of tuple
        Regions whose columns are identical.
    draws : numpy.ndarray
        4,000 parent sets drawn from the posterior, as positions in `inclusion`, padded with -1.
    p_value, alpha : float
        The permutation test that any region matters, and its level.
    p_corrected : float or None
        In a run of three or more functions, the family-wise p-value, whose level is twice `alpha`.
    p_is_bound, p_corrected_is_bound : bool
        True if that p-value is only an upper bound, because no shuffle did as well as the data.
    overall : hashable or None
        The overall damage that competed with the regions: a column, or "the mean of the regions".
    overall_probability : float or None
        The probability that it matters beside whichever regions do.
    size_unknown : bool
        True if the regions look like lesion loads and no lesion volume competed with them.
    bar : float
        The inclusion that a region needs.
    scoring_method : str
        The score that was used.
    exact : bool
        True if every parent set was scored, False if they were sampled.
    standard_error : float
        The largest Monte Carlo error of an inclusion probability; 0 if `exact`.
    max_indegree : int
        The cap on regions in a set.
    cap_binds : bool
        Whether the best set would take one more region.
    covariates, states : tuple
        The covariates, and the function's states (None if it is continuous).
    codes : tuple
        The numeric covariates that were taken as labels, such as those of sites.
    higher_is_better : bool or None
        Which way the function points, if that was declared or its states are named so.
    n_subjects, n_left_out, n_filled : int
        How many subjects were used; how many lacked the function or a covariate; and how many missing values of
        regions were integrated out.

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
    n_filled: int
    codes: tuple[Hashable, ...]
    standard_error: float
    p_is_bound: bool
    p_corrected: float | None
    p_corrected_is_bound: bool
    overall: Hashable
    overall_probability: float | None
    size_unknown: bool

    @property
    def passed(self) -> bool:
        """Whether the test found that some region matters."""
        return self.p_value <= self.alpha and (self.p_corrected or 0) <= 2 * self.alpha

    @property
    def test(self) -> str:
        """The p-value, and any corrected one, as a paper would give them."""
        own = _in_words(self.p_value, self.p_is_bound)
        if self.p_corrected is None:
            return own
        return f"{own} (corrected for all functions, {_in_words(self.p_corrected, self.p_corrected_is_bound)})"

    @property
    def inclusion(self) -> pd.Series:
        """The probability that each region is in the blanket; NaN for one that does not vary."""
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
        lines.append(f"  any region: {self.test}; {self.n_subjects} subjects; {how}")
        if self.covariates:
            lines.append(f"  adjusted for {listing(self.covariates)}")
        if self.codes:
            lines.append(f"  taken as categories: {listing(self.codes)}")
        if self.overall_probability is not None:
            lines.append(f"  overall damage ({self.overall}) matters: {self.overall_probability:.2f}")
            if self.overall_probability >= 0.9:
                lines[-1] += "; diffuse, with a focal part" if self.passed else "; the association is diffuse"
        if self.size_unknown and self.blanket:
            lines.append("  lesion size was not ruled out, unless it is a covariate: name its column with overall=")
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


def _in_words(p: float, is_bound: bool) -> str:
    return "p < 0.001" if p < 0.001 else f"p {'<' if is_bound else '='} {p:.2g}"

"""The Markov blanket of a function variable, with everything that says how sure it is."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import ConvergenceWarning, InputError, ParentCapWarning, check_known, listing, warn
from pgmpy_brain.structure.encoding import canonical
from pgmpy_brain.structure.leaf import effects, sampling
from pgmpy_brain.structure.leaf.distribution import SetDistribution
from pgmpy_brain.structure.leaf.posterior import cap_binds, first_room, set_posterior, widened
from pgmpy_brain.structure.leaf.problem import Leaf
from pgmpy_brain.structure.leaf.selection import Group, inclusion_bar, select, ties
from pgmpy_brain.structure.leaf.significance import p_value
from pgmpy_brain.structure.parent_sets import MAX_CANDIDATES, MAX_PARENTS, check_max_indegree
from pgmpy_brain.structure.priors import DEFAULT_PRIOR, GraphPrior, Prior
from pgmpy_brain.structure.scores.choice import by_type, check_children, encode_for, is_counted
from pgmpy_brain.tables.columns import as_names, complete_rows

DEFAULT_ALPHA = 0.025
_N_TOP_SETS, _N_DRAWS = 20, 4000
Names = Hashable | Iterable[Hashable]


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
        ``regions`` that are nearly always damaged together, with the ``probability`` that at least one is a parent.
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
    >>> from pgmpy_brain import simulate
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
            lines.append(f"  damaged together: {listing(regions)}; at least one matters: {probability:.2f}")
        lines += [f"  tied: {listing(regions)}" for regions in self.tied]
        if better := [region for region in ranked.index if self.effects.loc[region, "better_with_damage"]]:
            lines.append(f"  damage goes with a better outcome: {listing(better)}")
        if self.untestable:
            lines.append(f"  untestable: {listing(self.untestable)}")
        if self.cap_binds:
            lines.append("  the cap on regions binds")
        return "\n".join(lines)


def blanket_posterior(
    data: pd.DataFrame,
    function: Hashable,
    regions: Names | None = None,
    covariates: Names = (),
    scoring_method: Any = None,
    max_indegree: int | None = None,
    prior: Prior = DEFAULT_PRIOR,
    seed: int = 0,
    *,
    expert_knowledge: Any = None,
    alpha: float = DEFAULT_ALPHA,
    rule: str = "calibrated",
    min_subjects: int | None = None,
    damage: str | None = "high",
    higher_is_better: bool | None = None,
    n_jobs: int | None = None,
) -> BlanketPosterior:
    """Find the regions that a function depends on, by weighing every set of them.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject. A column is discrete if it is text, boolean or categorical, or has two distinct values.
        Subjects who lack one of the columns involved are left out.
    function : hashable
        The column of the behaviour.
    regions : list, optional
        The candidate columns; by default all the others.
    covariates : list, optional
        Columns that are always parents and never reported, such as age or lesion volume.
    scoring_method : {"k2", "bdeu", "gaussian", "logistic"} or BaseStructureScore, optional
        By default K2 if all columns are discrete, else Gaussian or logistic as the function is continuous or yes/no.
    max_indegree : int, optional
        The most regions in a set, up to 8. By default 3, and more for as long as the data ask for more.
    prior : {"sparse", "fair", "uniform"}, DataFrame or dict, default "sparse"
        A set of k out of m regions weighs 1 under "uniform" and 1 / C(m, k) under "fair". "sparse" is "fair" except
        for a function scored by counts, where it is (m + 10) ** (-k / 2). Or give the probabilities of independent
        edges, with row = parent or keyed by (parent, child).
    seed : int, default 0
        For the permutation test and any sampling.
    expert_knowledge : pgmpy.causal_discovery.ExpertKnowledge, optional
        Edges into the function that are required or ruled out.
    alpha : float, default 0.025
        The level of the test. The default keeps the two functions of a dissociation study under 5% together.
    rule : {"calibrated", "best"}, default "calibrated"
        "best" reports the most probable set whatever the test says, as the paper does. It finds regions in noise.
    min_subjects : int, optional
        A region is untestable unless this many subjects differ from its commonest value. By default 5, or a tenth
        of the subjects if that is fewer.
    damage : {"high", "low", None}, default "high"
        Whether a region's higher values are damage (lesion loads) or its lower ones (volumes). None if neither is.
    higher_is_better : bool, optional
        Which way the function points. By default, the way that goes with more damage overall is the worse one.
    n_jobs : int, optional
        Threads; by default all cores. The result does not depend on it.

    Returns
    -------
    BlanketPosterior

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> table = simulate.study("c", n_subjects=300).table.drop(columns="Fb")
    >>> posterior = blanket_posterior(table, "Fa")
    >>> sorted(posterior.blanket)
    ['R1', 'R5']
    >>> posterior.effects.loc["R5", "verdict"]
    'evidence for'
    """
    check_known([rule], ["calibrated", "best"], "rule")
    check_known([damage], ["high", "low", None], "damage")
    if not 1e-4 <= alpha < 1:
        raise InputError(f"alpha must be at least 0.0001 and below 1, not {alpha!r}.")
    if not isinstance(function, Hashable):
        raise InputError(f"function is one column's name, not {function!r}. For several, use BrainBehaviorModel.")
    check_seed(seed)
    roles = region_names(data, [function], regions, covariates), as_names(covariates)
    leaf = prepare_leaf(data, function, *roles, scoring_method, max_indegree, prior, expert_knowledge, min_subjects)
    for parent, child in expert_knowledge.required_edges if expert_knowledge else ():
        if child == function and parent not in leaf.columns.names:
            warn(f"The required edge {parent!r} -> {child!r} is ignored, as {parent!r} is no region or covariate.")

    posterior = set_posterior(leaf, first_room(leaf, max_indegree), seed, n_jobs)
    p = p_value(leaf, posterior, alpha, seed)
    reported = p <= alpha or rule == "best"
    if reported and max_indegree is None:
        posterior = widened(leaf, posterior, seed, n_jobs)
    binds = warn_of_limits(leaf, posterior, reported)
    chosen, groups = choose_blanket(leaf, posterior, rule) if reported else (set(), [])

    def named(members: Iterable[int], *held: int) -> tuple[Hashable, ...]:
        return tuple(leaf.columns.names[row] for row in sorted([*leaf.prior.candidates[list(members)], *held]))

    required, tied = leaf.prior.required.tolist(), ties(leaf)
    table, higher_is_better = effects.effects_table(leaf, posterior, chosen, tied, roles[0], damage, higher_is_better)
    top_sets = [(named(members, *required), probability) for members, probability in posterior.top(_N_TOP_SETS)]
    places = np.append(table.index.get_indexer([leaf.columns.names[row] for row in leaf.prior.candidates]), -1)
    draws = places[posterior.draw(_N_DRAWS, np.random.default_rng(seed))]
    always = np.tile(table.index.get_indexer(list(named([], *required))), (_N_DRAWS, 1))
    return BlanketPosterior(
        function=function,
        blanket=set(named(chosen, *required)),
        effects=table,
        top_sets=pd.DataFrame(top_sets, columns=["regions", "probability"]),
        groups=pd.DataFrame([(named(g.members), g.probability) for g in groups], columns=["regions", "probability"]),
        tied=[named(members) for members in tied],
        draws=np.hstack([always, draws]).astype(np.int16),
        p_value=float(p),
        alpha=alpha,
        bar=inclusion_bar(posterior.inclusion),
        scoring_method=leaf.scorer.name,
        exact=posterior.exact,
        max_indegree=posterior.room + len(required),
        cap_binds=binds,
        covariates=tuple(roles[1]),
        states=leaf.columns.states[leaf.child],
        higher_is_better=higher_is_better,
        n_subjects=leaf.columns.n_subjects,
        n_left_out=len(data) - leaf.columns.n_subjects,
    )


def check_seed(seed: Any) -> None:
    """Refuse a seed that numpy would not take."""
    try:
        np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


def region_names(data: pd.DataFrame, functions: Names, regions: Names | None, covariates: Names) -> list[Hashable]:
    """List the regions, and check that no column has two roles."""
    others = [*as_names(functions), *as_names(covariates)]
    names = (
        [name for name in getattr(data, "columns", ()) if name not in others] if regions is None else as_names(regions)
    )
    everything = pd.Index([*others, *names])
    if regions is not None or len(set(others)) < len(others):
        for name in everything[everything.duplicated()]:
            raise InputError(f"{name!r} has two roles. Make it a function, a region or a covariate.")
    if len(names) > MAX_CANDIDATES:
        raise InputError(f"There are {len(names)} regions; the limit is {MAX_CANDIDATES}. Use a coarser atlas, or DRP.")
    return names


def prepare_leaf(
    data: pd.DataFrame,
    function: Hashable,
    regions: list[Hashable],
    covariates: list[Hashable],
    scoring_method: Any,
    max_indegree: int | None,
    prior: Prior,
    expert_knowledge: Any,
    min_subjects: int | None,
) -> Leaf:
    """Check and encode one function's problem. Subjects keep their order."""
    check_max_indegree(max_indegree)
    names = [function, *canonical(regions)]
    columns = encode_for(scoring_method, complete_rows(data, [*names, *canonical(covariates)]))
    if not regions:
        raise InputError(f"There are no regions that {function!r} could depend on. Add their columns to the table.")
    if np.ptp(columns.values[0]) == 0:
        raise InputError(f"{function!r} is the same in all {columns.n_subjects} subjects. Check its column or cut-off.")
    method = by_type(columns, [function]) if scoring_method is None else scoring_method
    check_children(method, columns, [function])
    whole = GraphPrior(names, [function], prior, expert_knowledge, max_indegree, list(data.columns))
    choice = whole.of(0, is_counted(method, columns))
    if min_subjects is None:
        min_subjects = min(5, columns.n_subjects // 10)
    min_subjects = min(max(min_subjects, 1), columns.n_subjects)
    leaf = Leaf(columns, 0, np.arange(len(names), len(columns.names)), method, choice, min_subjects)
    if leaf.fixed_by(leaf.covariates, np.array([leaf.child]))[0]:
        raise InputError(
            f"The covariates ({listing(covariates)}) account for {function!r} exactly in these {columns.n_subjects} "
            "subjects, and leave nothing for a region to explain. Use fewer covariates."
        )
    return leaf


def choose_blanket(leaf: Leaf, posterior: SetDistribution, rule: str) -> tuple[set[int], list[Group]]:
    """Apply the rule, without the test. Members are positions in ``leaf.prior.candidates``."""
    chosen, groups = select(leaf, posterior)
    return set(posterior.best.tolist()) if rule == "best" else chosen, groups


def warn_of_limits(leaf: Leaf, posterior: SetDistribution, reported: bool = True) -> bool:
    """Warn if sampling did not settle, or if the cap binds on a result that is reported. Give the latter."""
    function = leaf.columns.names[leaf.child]
    if posterior.standard_error > sampling.TOLERANCE:
        warn(
            f"The chains over the parents of {function!r} disagree: an inclusion probability has a standard error of "
            f"{posterior.standard_error:.3f}. Lower max_indegree or use fewer regions, so that it is exact.",
            ConvergenceWarning,
        )
    binds = reported and cap_binds(leaf, posterior)
    if binds:
        cap = posterior.room + len(leaf.prior.required)
        remedy = (
            "Raise max_indegree." if cap < MAX_PARENTS else "Its damage is diffuse: add total damage as a covariate."
        )
        warn(f"The cap of {cap} parents binds: {function!r} would take more. {remedy}", ParentCapWarning)
    return binds

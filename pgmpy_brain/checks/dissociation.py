"""Whether two functions depend on separate regions, or on shared ones."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.checks import rivals
from pgmpy_brain.checks.anova import anova
from pgmpy_brain.checks.correlated import SharedNoise
from pgmpy_brain.checks.thresholds import measures_of
from pgmpy_brain.data.columns import checked_columns
from pgmpy_brain.data.variables import encode
from pgmpy_brain.discovery.leaf.effects import ASSUMED, UNTESTABLE
from pgmpy_brain.discovery.leaf.prediction import drawn_sets
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError, check_known, listing

CLASSICAL_ALPHA = 0.05
_MOST_PAIRED = 300  # of each function's sets, where their noise is shared
_SURE, _LIKELY = 0.95, 0.75
_ANOVA_COLUMNS = ["region", "function", "predicted", "F", "df_between", "df_within", "p_value", "n_subjects"]


@dataclass(frozen=True, repr=False, eq=False)
class Dissociation:
    """What `BrainBehaviorModel.dissociation` found.

    Attributes
    ----------
    functions : tuple
        The first function and the second.
    probabilities : pandas.Series
        That both have regions and share none (``disjoint``), that they share one (``shared``), and that one has no
        region or theirs are too alike to tell apart (``undetermined``). A function that failed the test has none.
    correlation : float
        That of the two functions' residuals. Where it is clearly not 0, probabilities and Bayes factors allow for it.
    without_regions : tuple
        The functions that failed the test.
    regions : pandas.DataFrame
        The probability that each ``region`` serves ``both`` (the conjunction), the ``first_only`` or the
        ``second_only``. NaN where it is untestable, or a function failed the test.
    hypothesis : tuple or None
        The region of each function in the double dissociation. None if none was given and the blankets suggest none.
    chosen_from_data : bool
        True if the hypothesis came from the blankets. Its ANOVAs and Bayes factors then flatter it.
    anova : pandas.DataFrame
        The four tests, each of a ``region`` and a ``function``, and whether the hypothesis ``predicted`` an effect.
    rivals : pandas.DataFrame
        The strongest first: each ``rival``'s regions for the ``first`` and the ``second`` function, and the
        ``log_bayes_factor`` of the hypothesis against it. A negative one favours the rival.

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("c", n_subjects=500).table)
    >>> model.dissociation("Fa", "Fb").probabilities.idxmax()
    'shared'
    """

    functions: tuple[Hashable, Hashable]
    probabilities: pd.Series
    correlation: float
    without_regions: tuple[Hashable, ...]
    regions: pd.DataFrame
    hypothesis: tuple[Hashable, ...] | None
    chosen_from_data: bool
    anova: pd.DataFrame
    rivals: pd.DataFrame

    @property
    def classical(self) -> bool | None:
        """Whether just the two predicted ANOVAs are significant at 0.05. None if the four could not be run."""
        if self.anova.empty or self.anova["p_value"].isna().any():
            return None
        return bool(((self.anova["p_value"] < CLASSICAL_ALPHA) == self.anova["predicted"]).all())

    @property
    def conclusion(self) -> str:
        """The Bayesian answer, in a sentence."""
        pair, (disjoint, shared, undetermined) = "{} and {}".format(*self.functions), self.probabilities
        if undetermined == 1 and self.without_regions:
            names = " or ".join(map(str, self.without_regions))
            return f"No region was found for {names}, which is no evidence that {pair} dissociate."
        if max(disjoint, shared) < _LIKELY:
            sides = f"depend on separate regions (probability {disjoint:.2f}) or share one ({shared:.2f})"
            rest = " Otherwise one has no region, or their regions are too alike to tell apart."
            return f"The data leave open whether {pair} {sides}.{rest if undetermined >= 1 - _SURE else ''}"
        claim, probability = (
            ("depend on separate regions", disjoint) if disjoint > shared else ("share a region", shared)
        )
        size = f"{probability:.2f}" if probability < 0.995 else "above 0.99"
        return f"{pair} {'' if probability >= _SURE else 'probably '}{claim} (probability {size})."

    def __repr__(self) -> str:
        lines = [self.conclusion]
        if self.hypothesis:
            edges = ", ".join(f"{a} -> {b}" for a, b in zip(self.hypothesis, self.functions, strict=True))
            lines.append(
                f"Double dissociation {edges}" + (", chosen from these data:" if self.chosen_from_data else ":")
            )
            verdict = {True: "met", False: "not met", None: "cannot be computed"}[self.classical]
            kind, first, second, log_factor = self.rivals.iloc[0]
            sets = "; ".join(", ".join(map(str, regions)) or "none" for regions in (first, second))
            lines.append(f"  four ANOVAs: {verdict}")
            lines.append(f"  log Bayes factor against its best rival, {kind} ({sets}): {log_factor:.2f}")
        return "\n".join(lines)


def dissociation(
    model: BlanketEstimator,
    first: Hashable,
    second: Hashable,
    regions: Sequence[Hashable] | None = None,
    *,
    measures: pd.DataFrame | None = None,
) -> Dissociation:
    """Weigh dissociation against conjunction, beside the classical double dissociation of four ANOVAs.

    Parameters
    ----------
    first, second : hashable
        Two of the model's functions.
    regions : pair, optional
        Your hypothesis: the region of the first function, and that of the second. By default, the likeliest region
        of each blanket that is not in the other.
    measures : pandas.DataFrame, optional
        The loads or volumes that the regions were cut from, for the ANOVAs. By default they use the model's table.

    Returns
    -------
    Dissociation

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a", n_subjects=500).table)
    >>> model.dissociation("Fa", "Fb", regions=("R1", "R2"))
    Fa and Fb ...depend on separate regions (probability ...).
    Double dissociation R1 -> Fa, R2 -> Fb:
      four ANOVAs: met
      log Bayes factor against its best rival, a shared region (...): ...
    """
    functions = (first, second)
    check_is_fitted(model)
    check_known(functions, model.posteriors_, "function")
    if first == second:
        raise InputError(f"A dissociation needs two functions, but {first!r} is given twice.")
    posteriors = [model.posteriors_[function] for function in functions]
    claim = _suggested(*posteriors) if regions is None else _checked(regions, posteriors)
    leaves = [model.leaf(function) for function in functions]
    drawn = list(map(drawn_sets, leaves, posteriors, strict=True))
    noise = SharedNoise(leaves, drawn)
    tests, ranked = pd.DataFrame(columns=_ANOVA_COLUMNS), pd.DataFrame(columns=rivals.COLUMNS)
    if claim:
        tests = _four_anovas(model, functions, claim, measures)
        best_sets = [posterior.top_sets["regions"].iloc[0] for posterior in posteriors]
        ranked = rivals.rank_rivals(leaves, claim, best_sets, noise)
    # Functions are leaves, so unless they share their noise, their parent sets are independent given the data.
    joint = noise.matters and all(found.passed for found in posteriors)
    sets = [sorted(own, key=lambda rows: -own[rows])[: _MOST_PAIRED if joint else None] for own in drawn]
    counts = [np.array([own[rows] for rows in kept], float) for own, kept in zip(drawn, sets, strict=True)]
    weights = np.outer(counts[0], counts[1])
    flags = list(map(_flags, leaves, posteriors, sets, strict=True))
    a, b = (found.inclusion for found in posteriors)
    both = a * b
    if joint:
        weights = softmax(np.log(weights) + noise.log_corrections(*sets))
        a, b = 0 * a + weights.sum(axis=1) @ flags[0], 0 * b + weights.sum(axis=0) @ flags[1]
        both = 0 * both + ((weights.T @ flags[0]) * flags[1]).sum(axis=0)
    shares = pd.DataFrame({"both": both, "first_only": a - both, "second_only": b - both}).clip(0, 1)
    return Dissociation(
        functions=functions,
        probabilities=_probabilities(posteriors, flags, weights / weights.sum()),
        correlation=noise.correlation,
        without_regions=tuple(found.function for found in posteriors if not found.passed),
        regions=shares.where(_counts(posteriors[0]) & _counts(posteriors[1]), axis=0).reset_index(),
        hypothesis=claim,
        chosen_from_data=bool(claim) and regions is None,
        anova=tests,
        rivals=ranked,
    )


def _counts(found: BlanketPosterior) -> pd.Series:
    """Mark the regions that count. In noise the draws scatter over unrelated ones, which looks like dissociation."""
    verdicts = found.effects["verdict"]
    return (verdicts == ASSUMED) | ((verdicts != UNTESTABLE) & found.passed)


def _flags(leaf: Leaf, found: BlanketPosterior, sets: Sequence[tuple[int, ...]]) -> np.ndarray:
    """Give sets x regions of 0 and 1."""
    flags = np.zeros((len(sets), len(leaf.columns.names)), np.float32)
    for flag, rows in zip(flags, sets, strict=True):
        flag[[*rows, *leaf.prior.required]] = 1
    return flags[:, [leaf.columns.position[name] for name in found.effects.index]]


def _probabilities(
    posteriors: Sequence[BlanketPosterior], flags: Sequence[np.ndarray], weights: np.ndarray
) -> pd.Series:
    """Sum the weights of the pairs of the two functions' parent sets."""
    a, b = (own * _counts(found).to_numpy() for own, found in zip(flags, posteriors, strict=True))
    near = flags[0] @ _alike(*posteriors) @ flags[1].T > 0  # An untestable region in common leaves it open too.
    disjoint, shared = np.outer(a.any(axis=1), b.any(axis=1)) & ~near, a @ b.T > 0
    pairs = {"disjoint": disjoint, "shared": shared, "undetermined": ~disjoint & ~shared}
    totals = pd.Series({outcome: weights[mask].sum() for outcome, mask in pairs.items()}, name="probability")
    return totals.rename_axis("outcome") / totals.sum()


def _alike(*posteriors: BlanketPosterior) -> np.ndarray:
    """Flag the pairs of regions that stand in for one another.

    Two functions of one region each draw any of its stand-ins, and seldom the same, which is no dissociation.
    """
    regions = posteriors[0].effects.index
    alike = np.eye(len(regions), dtype=np.float32)
    for found in posteriors:
        for members in (*found.tied, *found.groups["regions"]):
            places = regions.get_indexer(list(members))
            alike[np.ix_(places, places)] = 1
    return alike


def _suggested(first: BlanketPosterior, second: BlanketPosterior) -> tuple[Hashable, ...] | None:
    own = [(a, sorted(a.blanket - b.blanket, key=str)) for a, b in [(first, second), (second, first)]]
    if not all(regions and found.passed for found, regions in own):
        return None
    return tuple(max(regions, key=found.inclusion.round(9).get) for found, regions in own)


def _checked(regions: Sequence[Hashable], posteriors: Sequence[BlanketPosterior]) -> tuple[Hashable, ...]:
    claim = tuple(regions) if isinstance(regions, list | tuple) else ()
    if len(claim) != 2 or claim[0] == claim[1] or not all(isinstance(region, Hashable) for region in claim):
        raise InputError("regions must be two different regions in order: the first function's, then the second's.")
    check_known(claim, posteriors[0].effects.index, "region")
    if untestable := [region for region in claim if any(region in found.untestable for found in posteriors)]:
        raise InputError(f"{listing(untestable)} is untestable: too few subjects differ there. Choose another region.")
    return claim


def _four_anovas(
    model: BlanketEstimator, functions: Sequence[Hashable], claim: Sequence[Hashable], measures: pd.DataFrame | None
) -> pd.DataFrame:
    covariates = model.posteriors_[functions[0]].covariates
    source = model.table_ if measures is None else measures_of(model, measures)
    check_known(claim, source.columns, "column of measures named")
    table = pd.concat([source[list(claim)], model.table_[[*functions, *covariates]]], axis=1)
    codes = {name: "category" for function in functions for name in model.posteriors_[function].codes}
    columns = encode(checked_columns(table).astype(codes))
    rows = [
        (region, function, own == other, *anova(used, region, function, covariates), used.n_subjects)
        for own, region in enumerate(claim)
        for other, function in enumerate(functions)
        for used in [columns.select([region, function, *covariates]).complete()]
    ]
    return pd.DataFrame(rows, columns=_ANOVA_COLUMNS)

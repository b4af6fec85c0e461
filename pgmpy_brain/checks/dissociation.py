"""Whether two functions depend on separate regions, or on shared ones."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.checks import rivals
from pgmpy_brain.checks.anova import anova
from pgmpy_brain.checks.thresholds import measures_of
from pgmpy_brain.data.columns import complete_rows
from pgmpy_brain.data.variables import canonical, encode
from pgmpy_brain.discovery.leaf.effects import ASSUMED
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError, check_known, listing

CLASSICAL_ALPHA = 0.05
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
    tests, ranked = pd.DataFrame(columns=_ANOVA_COLUMNS), pd.DataFrame(columns=rivals.COLUMNS)
    if claim:
        tests = _four_anovas(model, functions, claim, measures)
        best_sets = [posterior.top_sets["regions"].iloc[0] for posterior in posteriors]
        ranked = rivals.rank_rivals([model.leaf(function) for function in functions], claim, best_sets)

    # Functions are leaves, so given the data their parent sets are independent, and probabilities multiply.
    a, b = (found.inclusion.where(_passed(found) | (found.effects["verdict"] == ASSUMED)) for found in posteriors)
    return Dissociation(
        functions=functions,
        probabilities=_probabilities(*posteriors),
        without_regions=tuple(found.function for found in posteriors if not _passed(found)),
        regions=pd.DataFrame({"both": a * b, "first_only": a * (1 - b), "second_only": (1 - a) * b}).reset_index(),
        hypothesis=claim,
        chosen_from_data=bool(claim) and regions is None,
        anova=tests,
        rivals=ranked,
    )


def _passed(posterior: BlanketPosterior) -> bool:
    return posterior.p_value <= posterior.alpha


def _drawn_sets(posterior: BlanketPosterior) -> tuple[np.ndarray, np.ndarray]:
    """Give the distinct draws as rows of flags over the regions, and how often each was drawn."""
    sets, counts = np.unique(posterior.draws, axis=0, return_counts=True)
    flags = np.zeros((len(sets), len(posterior.effects) + 1), np.float32)  # The padding lands in the last column.
    np.put_along_axis(flags, sets.astype(int), 1, axis=1)
    # In noise the prior scatters the draws over unrelated regions, which would look like dissociation.
    return flags[:, :-1] * (_passed(posterior) | (posterior.effects["verdict"] == ASSUMED).to_numpy()), counts


def _probabilities(first: BlanketPosterior, second: BlanketPosterior) -> pd.Series:
    """Pair every draw of one function's parents with every draw of the other's."""
    (a, a_counts), (b, b_counts) = _drawn_sets(first), _drawn_sets(second)
    n_pairs = a_counts.sum() * b_counts.sum()
    both = a_counts[a.any(axis=1)].sum() * b_counts[b.any(axis=1)].sum()
    shared, near = (np.einsum("i,ij,j->", a_counts, own @ b.T > 0, b_counts) for own in (a, a @ _alike(first, second)))
    counts = {"disjoint": both - near, "shared": shared, "undetermined": n_pairs - both + near - shared}
    return pd.Series(counts, name="probability").rename_axis("outcome") / n_pairs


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
    own = [(a, canonical(a.blanket - b.blanket)) for a, b in [(first, second), (second, first)]]
    if not all(regions and _passed(found) for found, regions in own):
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
    columns = encode(complete_rows(table))
    rows = [
        (region, function, own == other, *anova(columns, region, function, covariates), columns.n_subjects)
        for own, region in enumerate(claim)
        for other, function in enumerate(functions)
    ]
    return pd.DataFrame(rows, columns=_ANOVA_COLUMNS)

"""Each region's inclusion Bayes factor, verdict and effect."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from pgmpy_brain.data.variables import Variable
from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.posterior import is_crowded
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.families.design import Design

FOR, SUGGESTIVE, INCONCLUSIVE, AGAINST = "evidence for", "suggestive", "inconclusive", "evidence against"
CROWDED_OUT, UNTESTABLE, ASSUMED = "kept out by the cap", "untestable", "set by prior knowledge"
POWER, PER_UNIT = 0.8, "per unit"
_SUBSTANTIAL = math.log(3)
_SIZES = ["effect", "effect_low", "effect_high", "effect_per_sd", "detectable_effect", "detectable_per_sd"]


def effects_table(
    leaf: Leaf,
    posterior: SetDistribution,
    regions: list[Hashable],
    chosen: set[int],
    tied: list[list[int]],
    form: list[int],
    alpha: float,
    passed: bool,
) -> pd.DataFrame:
    """Give a row for each of ``regions``. Effects are adjusted for the ``form`` of overall damage, if one is given."""
    blank = {"inclusion": 0.0, "log_bayes_factor": np.nan, "verdict": ASSUMED, "reason": ""}
    blank |= dict.fromkeys(_SIZES, np.nan) | {"contrast": "", "better_with_damage": False}
    rows = {leaf.columns.position[name]: dict(blank) for name in regions}
    for row in leaf.prior.required:
        rows[row]["inclusion"] = 1.0
    fixed = "the same in every subject" + (", or fixed by the covariates" if len(leaf.design.held) else "")
    for row in leaf.choice.candidates:
        rows[row] |= {"inclusion": np.nan, "verdict": UNTESTABLE, "reason": fixed}
    crowded, twins = is_crowded(leaf, posterior) or not posterior.cap, set[int]().union(*tied)
    factors = _log_bayes_factors(leaf, posterior)
    for place, (row, inclusion, factor) in enumerate(
        zip(leaf.prior.candidates, posterior.inclusion, factors, strict=True)
    ):
        doubts = {
            "the test that any region matters did not pass": not passed,
            "it cannot be told from an identical region": place in twins,
            "other explanations are as probable": inclusion <= 0.5 or place not in chosen,
        }
        verdict, reason = _verdict(factor, next(filter(doubts.get, doubts), ""), place in chosen, crowded)
        if place in leaf.thin:
            verdict, reason = UNTESTABLE, "too few subjects differ from the rest"
        rows[row] |= {"inclusion": inclusion, "log_bayes_factor": factor, "verdict": verdict, "reason": reason}
    companions = [*posterior.companions(), *[posterior.best.tolist()] * len(leaf.prior.required)]
    for row, others in zip([*leaf.prior.candidates, *leaf.prior.required], companions, strict=True):
        rows[row] |= region_effect(leaf, row, leaf.prior.candidates[others].tolist(), form, alpha)
    return pd.DataFrame(list(rows.values()), pd.Index(regions, name="region"))


def _log_bayes_factors(leaf: Leaf, posterior: SetDistribution) -> np.ndarray:
    """Give each candidate's posterior odds of being a parent over its prior odds."""
    # A sample cannot resolve a probability beyond its own size.
    inclusion = posterior.inclusion if posterior.exact else posterior.inclusion.clip(1e-6, 1 - 1e-4)
    log_odds = logit(inclusion)
    for sure in np.flatnonzero(inclusion > 1 - 1e-6):  # 1 - inclusion has lost its digits.
        log_odds[sure] = -posterior.log_probability([int(sure)], hit=False)
    with np.errstate(invalid="ignore"):
        return log_odds - logit(leaf.prior.masses(posterior.cap)[1])


def _verdict(log_bayes_factor: float, doubt: str, chosen: bool, crowded: bool) -> tuple[str, str]:
    """Go by the Bayes factor, and give the reason where something else holds the verdict back."""
    if log_bayes_factor >= _SUBSTANTIAL:
        return (SUGGESTIVE, doubt) if doubt else (FOR, "")
    if not log_bayes_factor <= -_SUBSTANTIAL:
        return INCONCLUSIVE, ""
    if chosen:
        return SUGGESTIVE, "it is one of a group that the data cannot tell apart"
    return (CROWDED_OUT, "other regions fill every place in a set") if crowded else (AGAINST, "")


def region_effect(leaf: Leaf, row: int, others: list[int], form: list[int], alpha: float) -> dict[str, object]:
    """Regress the function on a region, beside the covariates and the rest of the best set that holds it.

    The blanket would not do: it may join rival explanations, and each would adjust the other away.
    """
    region, design = leaf.columns.variables[row], leaf.design
    if len(region.states or ()) > 2 or not np.ptp(leaf.columns.values[row]):
        return {}
    if row in design.held:
        design = Design(leaf.columns, design.held[design.held != row])
    size, margin, error = leaf.family.effect(design, leaf.child, [*form, *others, row])
    if math.isnan(size):
        return {}
    size, deviation = size * ((region.worse or 1) if region.states else 1), leaf.columns.values[row].std()
    gain = -leaf.columns.variables[leaf.child].worse * (abs(region.worse) if region.states else region.worse)
    if len(leaf.overall) and not form:  # A region must also beat overall damage, which follows it in part.
        own, rival = design.adjusted[design.first[[row, leaf.overall[0]]]]
        error /= math.sqrt(max(1 - (own @ rival) ** 2 / ((own @ own) * (rival @ rival) or 1), 1e-6))
    detectable = error * (_z_to_be_reported(leaf, len(others), alpha) + ndtri(POWER))
    sizes = size, size - margin, size + margin, size * deviation, detectable, detectable * deviation
    marks = {"contrast": _contrast(region), "better_with_damage": bool(gain * size > margin)}
    return dict(zip(_SIZES, sizes, strict=True)) | marks


def _z_to_be_reported(leaf: Leaf, n_others: int, alpha: float) -> float:
    """Give the z at which a region becomes more probable than not and, if it is the only one, passes the test."""
    m = max(len(leaf.prior.candidates), 1)
    even_odds = math.log1p(leaf.columns.n_subjects) - 2 * leaf.prior.log_step(min(n_others + 1, m))
    return max(math.sqrt(max(even_odds, 0)), 0 if n_others else -ndtri(alpha / 2 / m))


def _contrast(region: Variable) -> str:
    return "{1} against {0}".format(*region.states[:: region.worse or 1]) if region.states else PER_UNIT

"""Each region's inclusion Bayes factor, effect and verdict."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from pgmpy_brain.discovery.leaf.direction import damage_sign, is_higher_better
from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.posterior import is_crowded
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.regression import Regression
from pgmpy_brain.families.design import Adjustment, standardize

FOR, AGAINST, INCONCLUSIVE, UNTESTABLE, ASSUMED = (
    "evidence for",
    "evidence against",
    "inconclusive",
    "untestable",
    "set by prior knowledge",
)
_SUBSTANTIAL = math.log(3)


def effects_table(
    leaf: Leaf,
    posterior: SetDistribution,
    chosen: set[int],
    tied: list[list[int]],
    regions: list[Hashable],
    damage: str | None,
    higher_is_better: bool | None,
) -> tuple[pd.DataFrame, bool | None]:
    """Give a row for each of ``regions``, and whether a higher value of the function was taken to be better."""

    def names(rows: np.ndarray) -> list[Hashable]:
        return [leaf.columns.names[row] for row in rows]

    table = pd.DataFrame(
        {"inclusion": 0.0, "log_bayes_factor": np.nan, "verdict": ASSUMED},
        pd.Index(regions, name="region"),
    )
    table.loc[names(leaf.prior.required), "inclusion"] = 1.0
    table.loc[names(leaf.choice.candidates), ["inclusion", "verdict"]] = np.nan, UNTESTABLE
    tested, log_factors = names(leaf.prior.candidates), _log_bayes_factors(leaf, posterior)
    table.loc[tested, "inclusion"], table.loc[tested, "log_bayes_factor"] = posterior.inclusion, log_factors
    crowded = is_crowded(leaf, posterior) or not posterior.room
    table.loc[tested, "verdict"] = _verdicts(posterior.inclusion, log_factors, chosen, tied, crowded)
    sizes, higher_is_better = _effect_sizes(leaf, posterior, damage, higher_is_better)
    table = table.join(sizes)
    marks = {"contrast": table["contrast"].fillna(""), "better_with_damage": table["better_with_damage"].eq(True)}
    return table.assign(**marks), higher_is_better


def _log_bayes_factors(leaf: Leaf, posterior: SetDistribution) -> np.ndarray:
    """Give each candidate's posterior odds of being a parent over its prior odds."""
    # A sample cannot resolve a probability beyond its own size.
    inclusion = posterior.inclusion if posterior.exact else posterior.inclusion.clip(1e-6, 1 - 1e-4)
    log_odds = logit(inclusion)
    for sure in np.flatnonzero(inclusion > 1 - 1e-6):  # 1 - inclusion has lost its digits.
        log_odds[sure] = -posterior.log_probability([int(sure)], hit=False)
    with np.errstate(invalid="ignore"):
        return log_odds - logit(leaf.prior.masses(posterior.room)[1])


def _verdicts(
    inclusion: np.ndarray, log_bayes_factors: np.ndarray, chosen: set[int], tied: list[list[int]], crowded: bool
) -> list[str]:
    """Judge each candidate. No evidence singles out a tied region, nor tells against one that the cap crowded out."""
    candidates = np.arange(len(inclusion))
    singled_out = np.isin(candidates, list(chosen.difference(*tied)))
    supported = singled_out & (inclusion > 0.5) & (log_bayes_factors >= _SUBSTANTIAL)
    refuted = ~np.isin(candidates, list(chosen)) & (log_bayes_factors <= -_SUBSTANTIAL) & (not crowded)
    return np.select([supported, refuted], [FOR, AGAINST], INCONCLUSIVE).tolist()


def _effect_sizes(
    leaf: Leaf, posterior: SetDistribution, damage: str | None, higher_is_better: bool | None
) -> tuple[pd.DataFrame, bool | None]:
    """Regress the function on each region, beside the covariates and the rest of the best set that holds it.

    The blanket would not do: it may join rival explanations, and each would adjust the other away. Also give whether
    a higher value of the function is better: as told, as its state names say, or else against overall damage.
    """
    companions = [*posterior.companions(), *[posterior.best.tolist()] * len(leaf.prior.required)]
    columns, regions = leaf.columns, [*leaf.prior.candidates.tolist(), *leaf.prior.required.tolist()]
    table = pd.DataFrame(
        np.nan, [columns.names[row] for row in regions], ["effect", "effect_low", "effect_high", "effect_per_sd"]
    )
    if columns.n_states[leaf.child] > 2 or not regions:
        return table.assign(contrast="", better_with_damage=False), None

    adjustment, numbers = Adjustment(columns, leaf.covariates), np.full(table.shape, np.nan)
    harm = np.array([damage_sign(columns.states[row], damage) for row in regions])
    for place, row in enumerate(regions):
        if columns.n_states[row] <= 2:
            others = [
                other for other in (*leaf.prior.candidates[companions[place]], *leaf.prior.required) if other != row
            ]
            effect, margin = Regression(columns, leaf.child, [*others, row], adjustment).last_effect()
            effect *= (harm[place] or 1) if columns.n_states[row] else 1
            numbers[place] = effect, effect - margin, effect + margin, effect * columns.values[row].std()
    table[:] = numbers
    table["contrast"] = [_contrast(columns.states[row], sign) for row, sign in zip(regions, harm, strict=True)]

    if higher_is_better is None:
        overall = harm @ standardize(columns.values[regions])
        higher_is_better = is_higher_better(columns.states[leaf.child], columns.values[leaf.child], overall)
    gain = np.where(columns.n_states[regions] == 0, harm, abs(harm)) * (1 if higher_is_better else -1)
    table["better_with_damage"] = (gain * table["effect_low"] > 0) & (gain * table["effect_high"] > 0)
    return table, higher_is_better


def _contrast(states: tuple[Any, ...] | None, sign: int) -> str:
    if states is None:
        return "per unit"
    return "{1} against {0}".format(*states[:: sign or 1]) if len(states) == 2 else ""

"""A region's association with a function, alone and given the other regions, over the damage that was observed."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pgmpy_brain.data.variables import Declaration, encode
from pgmpy_brain.discovery.leaf.effects import PER_UNIT, region_effect
from pgmpy_brain.estimator import BlanketEstimator

EFFECT = ["effect", "effect_low", "effect_high"]


def effects_of_damage(model: BlanketEstimator, function: Hashable, regions: Sequence[Hashable]) -> pd.DataFrame:
    """Give each region's effect, given the others, from the least to the most damage that a subject had.

    ``span`` is that change in the region's own unit. Unless the region is ``directed``, nothing says which end is
    damage, and the effect is from its first state or lowest value to the other end.
    """
    effects, table = model.posteriors_[function].effects.loc[list(regions)], model.table_
    columns = encode(table.loc[table[function].notna(), list(regions)], Declaration(damage=model.damage))
    rows = []
    for variable, values, contrast in zip(columns.variables, columns.values, effects["contrast"], strict=True):
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        span, lesioned = 1.0, np.nan
        if contrast == PER_UNIT:
            span = (high - low) * (variable.worse or 1)
            if variable.worse > 0 and low == 0:
                lesioned = ((values > 0) & (values >= model.min_load)).sum()
        elif variable.worse and contrast:
            lesioned = (values == (high if variable.worse > 0 else low)).sum()
        rows.append((lesioned, span, bool(variable.worse)))
    found = pd.DataFrame(rows, effects.index, ["n_damaged", "span", "directed"])
    return found.join(_scaled(effects[EFFECT], found["span"]))


def associations(model: BlanketEstimator, function: Hashable, regions: Sequence[Hashable]) -> pd.DataFrame:
    """Add to `effects_of_damage` the effect of each region ``alone``, which is adjusted only for the covariates."""
    found, leaf = effects_of_damage(model, function, regions), model.leaf(function)
    alone = [region_effect(leaf, leaf.columns.position[name], [], [], model.alpha) for name in regions]
    scaled = _scaled(pd.DataFrame(alone, found.index).reindex(columns=EFFECT), found["span"])
    return found.join(scaled.set_axis(["alone", "alone_low", "alone_high"], axis=1))


def _scaled(effects: pd.DataFrame, span: pd.Series) -> pd.DataFrame:
    low, size, high = np.sort(effects.to_numpy(float) * span.to_numpy(float)[:, None], axis=1).T
    return pd.DataFrame(dict(zip(EFFECT, (size, low, high), strict=True)), effects.index)

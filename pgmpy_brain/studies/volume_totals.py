"""The sums of regions that stand for diffuse atrophy.

A score may follow the thinning of the whole cortex, or the loss of volume. The model's own mean, of all standardized
regions, is not quite either, and regions would be named to make up the difference.
"""

from collections import defaultdict
from collections.abc import Hashable

import pandas as pd
from scipy.optimize import nnls

from pgmpy_brain.data.overall import FEWEST_REGIONS_FOR_A_MEAN, Totals
from pgmpy_brain.imaging.anatomy import THICKNESS, WHOLE_HEAD, read_header
from pgmpy_brain.studies.volume_steps import Groups

_LARGEST_SHARE = 0.2  # of a total. A larger region would be hard to tell from it.
_SUBJECTS_A_WEIGHT = 3


def diffuse_totals(regions: pd.DataFrame, groups: Groups, read: pd.DataFrame) -> Totals:
    """Give a sum for each kind of measure. ``read`` has all the columns, with any mean thickness of the program's."""
    kinds = defaultdict(list)
    for name, (first, *_) in groups.items():
        if not read_header(first).reason and regions[name].std() > 0:
            kinds[read_header(first).measure].append(name)
    totals: dict[str, dict[Hashable, float]] = {}
    for kind, names in kinds.items():
        if len(names) < FEWEST_REGIONS_FOR_A_MEAN:
            continue
        own = regions[names]
        if kind == THICKNESS:
            totals["the mean thickness"] = dict.fromkeys(names, 1 / len(names))
            if weights := _area_weights(own, read):
                totals["the mean thickness, weighted by area"] = weights
        elif own.min(axis=None) >= 0 and own.mean().max() <= _LARGEST_SHARE * own.mean().sum():
            totals[f"the total {kind}"] = dict.fromkeys(names, 1.0)
        elif len(names) < len(groups):
            totals[f"the mean of the standardized {kind}s"] = (1 / own.std() / len(names)).to_dict()
    return totals


def _area_weights(thicknesses: pd.DataFrame, read: pd.DataFrame) -> dict[Hashable, float]:
    """Recover the weights in FreeSurfer's mean thickness, so that it needs no column of its own in new subjects."""
    headers = {name: read_header(name) for name in read.select_dtypes("number")}
    means = [name for name, header in headers.items() if (header.measure, header.reason) == (THICKNESS, WHOLE_HEAD)]
    mean = read.loc[thicknesses.index, means].replace(0, float("nan")).mean(axis=1, skipna=False)
    whole = thicknesses.notna().all(axis=1) & mean.notna()
    if whole.sum() < _SUBJECTS_A_WEIGHT * thicknesses.shape[1]:
        return {}
    weights, _ = nnls(thicknesses[whole] - thicknesses[whole].mean(), mean[whole] - mean[whole].mean())
    return dict(zip(thicknesses.columns, weights.tolist(), strict=True))

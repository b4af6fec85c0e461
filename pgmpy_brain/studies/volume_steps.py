"""From volumes as they were read to the model's regions, alike for a study's subjects and for new ones."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import numbers
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging import anatomy
from pgmpy_brain.imaging.sides import sum_groups
from pgmpy_brain.imaging.volumes import correct_for_icv, icv_slopes


def summed(measures: pd.DataFrame, groups: Mapping[Hashable, list[Hashable]]) -> pd.DataFrame:
    """Add up each region's one or two columns, and speak up about codes for a missing value."""
    names = [name for group in groups.values() for name in group]
    check_known(names, measures.columns)
    volumes = measures[names].apply(numbers).astype(float)
    if len(negative := volumes.columns[(volumes < 0).any() & (volumes > 0).mean().gt(0.8)]):
        subject = volumes[negative[0]].idxmin()
        raise InputError(f"Subject {subject} has a negative {negative[0]!r}. Empty the cell of a missing value.")
    # FreeSurfer's tables hold 0 for a structure that it failed to label, which would pass for the worst atrophy.
    zero = (volumes == 0) & (volumes > 0).mean().gt(0.8)
    if zero.any(axis=None):
        warn(
            f"{listing(zero.columns[zero.any()], 3)} is exactly 0 in {listing(zero.index[zero.any(axis=1)], 3)}, which "
            "counts as severe atrophy. If the measurement failed, empty that cell or leave the subject out."
        )
    return sum_groups(volumes, groups)


def learn_correction(volumes: pd.DataFrame, icv: pd.Series | None, method: str) -> tuple[dict[str, Any] | None, str]:
    """Give what `corrected` needs to take out head size, and a sentence that says how."""
    scaling = [name for name in volumes.columns if not anatomy.is_thickness(name)]
    if icv is None or not scaling:
        return None, "The measures were not scaled by intracranial volume."
    correct_for_icv(volumes[scaling], icv, method)  # for its refusals
    size = numbers(icv).astype(float)
    slopes = icv_slopes(volumes[scaling], size).tolist() if method == "residual" else None
    how = "divided by" if method == "ratio" else "adjusted by regression on"
    note = f"Volumes{'' if len(scaling) == volumes.shape[1] else ', but not thicknesses,'} were {how} {icv.name}."
    return {"column": icv.name, "regions": scaling, "mean": size.mean(), "slopes": slopes}, note


def corrected(volumes: pd.DataFrame, table: pd.DataFrame, correction: Mapping[str, Any] | None) -> pd.DataFrame:
    """Take out the head size that ``table`` holds."""
    if correction is None:
        return volumes
    check_known([correction["column"]], table.columns)
    size, scaled = numbers(table[correction["column"]]).astype(float), volumes[correction["regions"]]
    if len(odd := size[~(size / correction["mean"]).fillna(1).between(0.1, 10)]):
        raise InputError(
            f"The intracranial volume of {listing(odd.index)} is {odd.iloc[0]:g}, where the study's mean is "
            f"{correction['mean']:g}. Use the study's unit."
        )
    volumes = volumes.copy()
    if correction["slopes"] is None:
        volumes[scaled.columns] = scaled.div(size, axis=0)
    else:
        volumes[scaled.columns] = scaled - np.outer(size - correction["mean"], correction["slopes"])
    return volumes

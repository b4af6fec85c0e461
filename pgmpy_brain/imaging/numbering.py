"""Telling numbered lesions from the graded edge of an interpolated mask, which the values alone cannot."""

from typing import Literal

import numpy as np
from scipy import ndimage


def coding(values: np.ndarray) -> Literal["numbered", "interpolated"] | None:
    """Say what a mask's several positive values stand for, by how they lie. None if it could be either.

    Numbers form plateaus that end abruptly. Interpolated values form slopes, which fall towards the lesion's edge.
    """
    box = ndimage.find_objects((values > 0).view(np.uint8))[0]
    values = np.pad(np.fmax(values[box], 0).astype(np.float32), 1)
    lesioned, top = values > 0, values.max()
    sloping, edge = np.zeros((2, *values.shape), bool)
    for axis in range(3):
        before, after = np.roll(values, 1, axis), np.roll(values, -1, axis)
        lower = np.minimum(before, after)
        sloping |= (lower < values) & (values < np.maximum(before, after))
        edge |= lower == 0
    # Each lesion's edge is compared with its own inside.
    parts, n_parts = ndimage.label(lesioned)
    own = parts[lesioned & ~edge]
    inside = np.bincount(own, values[lesioned & ~edge], n_parts + 1) / np.bincount(own, None, n_parts + 1).clip(1)
    rim = edge & (inside > 0)[parts]
    fall = np.mean(values[rim] / inside[parts[rim]]) if rim.any() else None
    if sloping[lesioned & (values < top)].mean() < 0.5:
        return "numbered" if fall is None or fall > 0.5 else None
    # A shift along one axis grades only part of the edge, but nobody numbers a hundred lesions that way.
    if top >= 100:
        return "interpolated" if fall is None or fall < 0.98 else None
    return "interpolated" if fall is not None and fall < 0.5 else None

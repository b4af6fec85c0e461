"""The masks' fields of view, by which a cohort is checked to be in one space where no atlas can show it."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes

from pgmpy_brain.exceptions import InputError, collected_warnings, warn
from pgmpy_brain.imaging.images import Source, corners, describe, open_image

_WIDEST = 400  # mm, which holds any head


class Views(NamedTuple):
    """Boxes in the world, each as its lowest and its highest corner in mm."""

    whole: np.ndarray  # holds every mask
    usual: np.ndarray  # of the commonest grid
    voxel_size: float  # of that grid


def field_of_view(image: Any) -> np.ndarray:
    """Give the lowest and the highest corner, in mm."""
    faces = apply_affine(image.affine, np.where(corners((2, 2, 2)), image.shape[:3], 0) - 0.5)
    return np.array([faces.min(axis=0), faces.max(axis=0)])


def check_origin(image: Any) -> None:
    """Refuse a loaded mask whose place in the world is a guess."""
    if image.extra.get("no_origin"):
        raise InputError(
            f"The header of {describe(image)} has no origin, so a map or a tract would be off by centimetres. "
            "Give the masks their template's affine, or analyse them only with an atlas of the same size."
        )


def check_place(name: str, view: np.ndarray, usual: np.ndarray) -> None:
    """Refuse a field of view that lies mostly elsewhere. One that is cropped, or padded, is in the same space."""
    shared = np.maximum(np.minimum(view[1], usual[1]) - np.maximum(view[0], usual[0]), 0).prod()
    if (share := shared / min(np.ptp(view, axis=0).prod(), np.ptp(usual, axis=0).prod())) < 0.5:
        raise InputError(
            f"{name} shares only {share:.0%} of its field of view with the study's other masks, so they are not in "
            "one space. Register it to their template, or mend the origin in its header."
        )


def cohort_views(sources: Mapping[Hashable, Source]) -> Views:
    """Read the masks' headers, and refuse any that lies apart from the rest."""
    with collected_warnings():  # They come when the masks are read.
        grids = [(field_of_view(image), voxel_sizes(image.affine).min()) for image in map(open_image, sources.values())]
    views = np.array([view for view, _ in grids])
    counts = Counter(tuple(np.append(size, view).round(3)) for view, size in grids)
    commonest = min(counts, key=lambda key: (-counts[key], key))
    usual = np.reshape(commonest[1:], (2, 3))
    if 2 * counts[commonest] > len(grids):
        for source, view in zip(sources.values(), views, strict=True):
            check_place(describe(source), view, usual)
    elif len(counts) > max(len(grids) // 2, 2):
        warn(f"The masks are on {len(counts)} grids, as scans in native space are. Check that they are in one space.")
    whole = np.array([views[:, 0].min(axis=0), views[:, 1].max(axis=0)])
    if (width := np.ptp(whole, axis=0).max()) > _WIDEST:
        raise InputError(f"The masks span {width:,.0f} mm, which is more than a head. Register them to one template.")
    return Views(whole, usual, commonest[0])

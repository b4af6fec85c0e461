"""An atlas on the grids of a cohort's images, so that the images themselves are never interpolated."""

from dataclasses import dataclass

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import (
    MAX_VOXELS,
    corners,
    describe,
    empty_grid,
    resample,
    same_grid,
    voxel_volume,
    voxels,
    with_origin,
)
from pgmpy_brain.imaging.layers import Layer

GRIDS_KEPT = 4


@dataclass(frozen=True)
class Placed:
    """An atlas on one grid. Voxels are counted flat, in the order of a NIfTI file."""

    grid: nib.Nifti1Image
    layers: list[tuple[Layer, np.ndarray]]  # each with its row for every voxel
    inside: np.ndarray  # whether each voxel is in any region
    sizes: np.ndarray  # in voxels, with the part outside the field of view; NaN for a region that has none

    def totals(self, chosen: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Give each region's weighted sum of ``values``, by default 1, over the chosen voxels."""
        return np.sum([layer.totals(rows[chosen], values) for layer, rows in self.layers], axis=0)


class Placer:
    """Put an atlas on each image's grid, and remember the last few."""

    def __init__(self, atlas: Atlas) -> None:
        self._names, self._layers = np.array(list(atlas.names.values()), object), atlas.layers
        self._volumes = [layer.sizes().sum() * voxel_volume(layer.rows) for layer in self._layers]
        self._recent: tuple[Placed, ...] = ()  # Replaced whole, so that threads need no lock.

    def __call__(self, image: nib.Nifti1Image) -> Placed:
        """Give the atlas on this image's grid."""
        image = with_origin(image, [layer.rows for layer in self._layers])
        for placed in self._recent:
            if same_grid(image, placed.grid):
                return placed
        placed = self._place(image)
        self._recent = (placed, *self._recent[: GRIDS_KEPT - 1])
        return placed

    def _place(self, image: nib.Nifti1Image) -> Placed:
        layers, seen, sizes, shares = [], np.zeros(len(self._names)), np.zeros(len(self._names)), []
        for layer, volume in zip(self._layers, self._volumes, strict=True):
            rows = voxels(resample(layer.rows, image)).ravel("F")
            own = layer.totals(rows[rows > 0])
            shares.append(own.sum() * voxel_volume(image) / volume)
            whole = _extended(image, layer.rows, shares[-1])
            layers.append((layer, rows))
            seen += own
            sizes += own if whole is None else layer.sizes(whole)
        if (share := min(shares)) < 0.5:
            warn(f"{describe(image)} covers only {share:.0%} of the atlas. Check that it is cropped, not misplaced.")
        elif len(cut := self._names[seen < 0.95 * sizes]):
            warn(f"Regions reach outside the images' field of view: {listing(cut)}.")
        if len(vanished := self._names[sizes == 0]):
            warn(f"Regions vanish on the images' coarser grid, and are given as missing: {listing(vanished)}.")
        inside = np.any([rows > 0 for _, rows in layers], axis=0)
        return Placed(empty_grid(image.shape, image.affine), layers, inside, np.where(sizes > 0, sizes, np.nan))


def _extended(image: nib.Nifti1Image, atlas: nib.Nifti1Image, share: float) -> nib.Nifti1Image | None:
    """Give the image's grid over the atlas's field of view, if that reaches further. Refuse an image that is astray."""
    edges = np.where(corners((2, 2, 2)), atlas.shape, 0) - 0.5
    box = apply_affine(np.linalg.inv(image.affine) @ atlas.affine, edges)
    low, high = np.ceil(box.min(axis=0) - 0.1), np.floor(box.max(axis=0) + 0.1)
    last = np.array(image.shape) - 1
    cropped = (low <= 0).all() and (high >= last).all()
    if (share < 0.5 and not cropped) or np.prod(high - low + 1) > MAX_VOXELS:
        raise InputError(
            f"{describe(image)} covers only {share:.0%} of the atlas, so the two are not in one space. "
            "Register it to the atlas's template, or mend the origin in its header."
        )
    if (low >= 0).all() and (high <= last).all():
        return None
    return empty_grid(tuple((high - low + 1).astype(int)), image.affine @ from_matvec(np.eye(3), low))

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
)

GRIDS_KEPT = 4


@dataclass(frozen=True)
class Placed:
    """An atlas on one grid. Regions are numbered from 1, in the order of the atlas's names."""

    grid: nib.Nifti1Image
    regions: np.ndarray  # of each voxel, flat, in the order of a NIfTI file
    sizes: np.ndarray  # in voxels, with the part outside the field of view; NaN for a region that has none


class Placer:
    """Put an atlas on each image's grid, and remember the last few."""

    def __init__(self, atlas: Atlas) -> None:
        self._names, self._atlas = np.array(list(atlas.names.values()), object), atlas.positions
        self._sizes = self._count(self._atlas)
        self._recent: tuple[Placed, ...] = ()  # Replaced whole, so that threads need no lock.

    def __call__(self, image: nib.Nifti1Image) -> Placed:
        """Give the atlas on this image's grid."""
        for placed in self._recent:
            if same_grid(image, placed.grid):
                return placed
        placed = self._place(image)
        self._recent = (placed, *self._recent[: GRIDS_KEPT - 1])
        return placed

    def _count(self, regions: nib.Nifti1Image) -> np.ndarray:
        flat = voxels(regions).ravel("K")
        return np.bincount(flat[flat > 0], minlength=len(self._names) + 1)[1:]

    def _place(self, image: nib.Nifti1Image) -> Placed:
        regions = resample(self._atlas, image)
        sizes = seen = self._count(regions)
        # The atlas's own field of view, in the image's voxels.
        edges = np.where(corners((2, 2, 2)), self._atlas.shape, 0) - 0.5
        box = apply_affine(np.linalg.inv(image.affine) @ self._atlas.affine, edges)
        low, high = np.ceil(box.min(axis=0) - 0.1), np.floor(box.max(axis=0) + 0.1)
        last = np.array(image.shape) - 1
        share = seen.sum() * voxel_volume(image) / (self._sizes.sum() * voxel_volume(self._atlas))
        cropped = (low <= 0).all() and (high >= last).all()
        if (share < 0.5 and not cropped) or np.prod(high - low + 1) > MAX_VOXELS:
            raise InputError(
                f"{describe(image)} covers only {share:.0%} of the atlas, so the two are not in one space. "
                "Register it to the atlas's template, or mend the origin in its header."
            )
        if (low < 0).any() or (high > last).any():
            whole = empty_grid(tuple((high - low + 1).astype(int)), image.affine @ from_matvec(np.eye(3), low))
            sizes = self._count(resample(self._atlas, whole))
        if share < 0.5:
            warn(f"{describe(image)} covers only {share:.0%} of the atlas. Check that it is cropped, not misplaced.")
        elif len(cut := self._names[seen < 0.95 * sizes]):
            warn(f"Regions reach outside the images' field of view: {listing(cut)}.")
        if len(vanished := self._names[sizes == 0]):
            warn(f"Regions vanish on the images' coarser grid, and are given as missing: {listing(vanished)}.")
        grid = empty_grid(image.shape, image.affine)
        return Placed(grid, voxels(regions).ravel("F"), np.where(sizes > 0, sizes, np.nan))

"""A registration as plain arrays, and images carried through it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

from pgmpy_brain.imaging.images import as_image, voxel_volume, voxels
from pgmpy_brain.imaging.registration.fields import pushed

type PointMap = Callable[[np.ndarray], np.ndarray]
_SLAB = 2**19  # voxels moved at a time, which bounds memory
_PIECES = 4  # of tissue to the side of a template voxel. Fewer would leave ripples where the warp stretches.


@dataclass(frozen=True)
class Transform:
    """The template's point x is the scan's point ``matrix @ (x + warp(x))``. All points are in RAS millimetres."""

    matrix: np.ndarray
    warp: np.ndarray  # 3 x the grid
    inverse_warp: np.ndarray
    grid: np.ndarray  # the affine of the warps, whose voxels are cubes

    def native_points(self, points: np.ndarray) -> np.ndarray:
        """Give the places in the scan of points in the template, one to a row."""
        return apply_affine(self.matrix, self._displaced(points, self.warp))

    def template_points(self, points: np.ndarray) -> np.ndarray:
        """Give the places in the template of points in the scan."""
        return self._displaced(apply_affine(np.linalg.inv(self.matrix), points), self.inverse_warp)

    def density(self, tissue: nib.Nifti1Image, like: nib.Nifti1Image) -> nib.Nifti1Image:
        """Carry each voxel's tissue forward to the grid of ``like``, as native volume per unit of the template's.

        Unlike the product of a resampled map and a Jacobian, this loses nothing where the warp is rough.
        """
        masses = voxels(tissue).astype(np.float32) * np.float32(voxel_volume(tissue) / voxel_volume(like))
        targets, to_grid = np.empty((3, *masses.shape), np.float32), np.linalg.inv(like.affine)
        for rows, points in _slabs(tissue):
            targets[:, rows] = apply_affine(to_grid, self.template_points(points)).T.reshape(targets[:, rows].shape)
        cuts = np.ceil(_PIECES * voxel_sizes(tissue.affine) / voxel_sizes(like.affine).min() - 0.01).astype(np.int64)
        pushed(masses, targets, cuts, totals := np.zeros(like.shape, np.float32))
        return as_image(totals, like.affine)

    def _displaced(self, points: np.ndarray, field: np.ndarray) -> np.ndarray:
        indices = apply_affine(np.linalg.inv(self.grid), points)
        inside = ((indices >= 0) & (indices <= np.array(field.shape[1:]) - 1)).all(axis=1)
        at, moved = np.ascontiguousarray(indices[inside].T), points.copy()
        moved[inside] += np.transpose([ndimage.map_coordinates(component, at, order=1) for component in field])
        return moved


def values_at(image: nib.Nifti1Image, points: np.ndarray, linear: bool = True) -> np.ndarray:
    """Give a loaded image's values at points, one to a row, and 0 beyond it."""
    indices = apply_affine(np.linalg.inv(image.affine), points).T
    kind = np.float32 if linear else None
    return ndimage.map_coordinates(voxels(image), indices, kind, order=int(linear), mode="grid-constant")


def carry(image: nib.Nifti1Image, like: nib.Nifti1Image, source_of: PointMap, linear: bool = False) -> nib.Nifti1Image:
    """Fill the grid of ``like`` from a loaded image, each point from ``source_of(point)``, and with 0 beyond it."""
    moved = np.zeros(like.shape, np.float32 if linear else voxels(image).dtype)
    for rows, points in _slabs(like):
        moved[rows] = values_at(image, source_of(points), linear).reshape(moved[rows].shape)
    return as_image(moved, like.affine)


def _slabs(grid: nib.Nifti1Image) -> Iterator[tuple[slice, np.ndarray]]:
    """Give a few slices of a grid at a time, with the places of their voxels."""
    step = max(1, _SLAB // (grid.shape[1] * grid.shape[2]))
    for start in range(0, grid.shape[0], step):
        indices = np.indices((min(step, grid.shape[0] - start), *grid.shape[1:])).reshape(3, -1).T
        yield slice(start, start + step), apply_affine(grid.affine, indices + np.array([start, 0, 0]))

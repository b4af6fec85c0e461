"""A registration as plain arrays, and images carried through it."""

from collections.abc import Callable
from dataclasses import dataclass

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.registration.fields import jacobian

type PointMap = Callable[[np.ndarray], np.ndarray]
_SLAB = 2**19  # voxels moved at a time, which bounds memory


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

    def expansion(self) -> nib.Nifti1Image:
        """Give the Jacobian determinant: the native volume that a unit of the template's stands for."""
        local = jacobian(self.warp / np.float32(self.grid[0, 0]))
        return as_image((local * np.linalg.det(self.matrix)).astype(np.float32), self.grid)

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
    step = max(1, _SLAB // moved[0].size)
    for start in range(0, len(moved), step):
        slab = moved[start : start + step]
        points = apply_affine(like.affine, np.indices(slab.shape).reshape(3, -1).T + np.array([start, 0, 0]))
        slab[:] = values_at(image, source_of(points), linear).reshape(slab.shape)
    return as_image(moved, like.affine)

"""Regions as weights on voxels, which is how label images, 4D atlases and their mixtures are all measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import sparse

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import (
    MAX_VOXELS,
    Frame,
    as_image,
    corners,
    describe,
    empty_grid,
    load_image,
    n_volumes,
    resample,
    voxel_volume,
    voxels,
)

MAX_WEIGHTS = 2**27


@dataclass(frozen=True, eq=False)
class Layer:
    """The regions of one file, on its own grid. Only ``rows`` is ever resampled, so overlaps cost no more images."""

    rows: nib.Nifti1Image  # Each voxel's row of the weights. Row 0 is empty, and stands for no region.
    weights: sparse.csr_array  # Rows x regions, from 0 to 1.

    def totals(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Give each region's weighted sum of ``values``, by default 1, over the voxels that have these rows."""
        if len(rows) >= (n_rows := self.weights.shape[0]):
            return np.bincount(rows, values, n_rows).astype(float) @ self.weights
        return (np.ones(len(rows)) if values is None else values.astype(float)) @ self.weights[rows]

    def sizes(self, like: nib.Nifti1Image | None = None) -> np.ndarray:
        """Give each region's weighted count of voxels, on its own grid or on another."""
        rows = voxels(self.rows if like is None else resample(self.rows, like)).ravel("K")
        return self.totals(rows[rows > 0])

    def mapped(self, targets: Sequence[int] | np.ndarray, n_regions: int) -> Layer:
        """Move each region to its target column. Regions with one target are united."""
        moves = (np.ones(len(targets), np.float32), (np.arange(len(targets)), targets))
        weights = self.weights @ sparse.csr_array(moves, shape=(len(targets), n_regions))
        return replace(self, weights=weights.minimum(1))


def label_layer(positions: nib.Nifti1Image, n_regions: int) -> Layer:
    """Give the layer of an image that numbers its regions from 1."""
    return Layer(positions, sparse.eye_array(n_regions + 1, n_regions, k=-1, dtype=np.float32, format="csr"))


def volume_layer(series: Any) -> Layer:
    """Read a 4D image that has a mask or a probability map for each region, one volume at a time."""
    name, places, found = describe(series), [], []
    for position in range(n_volumes(series)):
        image = load_image(Frame(series, position))
        values, step = voxels(image).ravel("F"), image.extra["step"]
        places.append(np.flatnonzero(values > step / 2).astype(np.int32))
        found.append(values[places[-1]].astype(np.float32))
        # Interpolation leaves slightly negative values.
        if np.isinf(top := found[-1].max(initial=0)) or np.fmin.reduce(values) < -max(0.2 * top, step):
            raise InputError(f"{describe(image)} holds negative or infinite values. Give masks or probabilities.")
        if sum(map(len, places)) > MAX_WEIGHTS:
            raise InputError(f"{name} is past the limit of {MAX_WEIGHTS:,} weights. Set the smallest to 0.")
    data = np.concatenate(found)
    if all((own == np.round(own[:1])).all() for own in found):  # Masks, whatever number marks each.
        data[:] = 1
    else:
        data /= next((full for full in (1, 100, 255) if data.max() <= 1.2 * full), data.max())
    return weights_layer(places, data.clip(max=1), image, name)


def weights_layer(places: list[np.ndarray], data: np.ndarray, image: nib.Nifti1Image, name: str) -> Layer:
    """Give the layer whose regions have these flat voxels of an image's grid, and in the same order these weights."""
    rows, place = np.zeros(np.prod(image.shape), np.int32), np.concatenate(places)
    rows[place] = 1
    n_rows = np.count_nonzero(rows)
    rows[rows > 0] = np.arange(1, n_rows + 1)
    starts = np.cumsum([0, *map(len, places)], dtype=np.int32)
    weights = sparse.csc_array((data, rows[place], starts), shape=(n_rows + 1, len(places)))
    numbered = as_image(rows.reshape(image.shape, order="F"), image.affine, name)
    numbered.extra["no_origin"] = image.extra.get("no_origin", False)
    return Layer(numbered, weights.tocsr())


def common_grid(layers: Sequence[Layer]) -> nib.Nifti1Image:
    """Give the finest of the layers' grids, extended to hold the regions of the others."""
    finest = min((layer.rows for layer in layers), key=voxel_volume)
    points = [corners(finest.shape)]
    for layer in layers:
        used = np.argwhere(voxels(layer.rows))
        box = np.where(corners((2, 2, 2)), used.max(axis=0), used.min(axis=0))
        points.append(apply_affine(np.linalg.inv(finest.affine) @ layer.rows.affine, box).round())
    low, high = np.min(points, axis=(0, 1)), np.max(points, axis=(0, 1))
    if np.prod(high - low + 1.0) > MAX_VOXELS:
        raise InputError("The atlases lie too far apart to be in one space. Give atlases of one template.")
    return empty_grid(tuple((high - low + 1).astype(int)), finest.affine @ from_matvec(np.eye(3), low))


def uppermost(layers: Sequence[Layer], order: np.ndarray, like: nib.Nifti1Image) -> np.ndarray:
    """Give, for each voxel, the place from 1 in ``order`` of the last region there, and 0 where there is none.

    A probabilistic region is where it has at least half of its highest probability.
    """
    top = np.zeros(like.shape, np.uint16, "F")
    for layer in layers:
        ranks, peaks = np.zeros(layer.weights.shape[1], np.uint16), layer.weights.max(axis=0).toarray()
        ranks[order] = np.arange(1, len(order) + 1)
        ranked = layer.weights.copy()
        ranked.data = ranks[ranked.indices] * (ranked.data >= peaks[ranked.indices] / 2)
        np.maximum(top, ranked.max(axis=1).toarray()[voxels(resample(layer.rows, like))], out=top)
    return top

"""Lesion masks on one coarse grid, as the lesioned share of each voxel."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from scipy import sparse

from pgmpy_brain.imaging.images import Source, as_image, describe, empty_grid, resample, voxel_volume, voxels
from pgmpy_brain.imaging.masks import inversion, measure_masks
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.imaging.tracts.cutting import Cutting
from pgmpy_brain.imaging.views import Views, check_origin, check_place, cohort_views, field_of_view

RESOLUTION = 3.0  # mm
FULL = 216  # A wholly lesioned voxel. Masks of 0.5, 1, 1.5 and 2 mm give whole numbers.


_DENSITIES = (0.0, 0.02, 0.05)  # of a bundle's highest. Each that a voxel exceeds adds a third to its cover.


class Bundles(NamedTuple):
    """The voxels that some bundles cover, as runs from back to front."""

    runs: np.ndarray = np.empty((0, 4), np.int64)  # x, z, the first y and the one past the last
    starts: np.ndarray = np.zeros(1, np.int64)  # each bundle's first run, and then their number

    @staticmethod
    def of(tracts: Tracts, grid: nib.Nifti1Image) -> Bundles:
        """Trace the streamlines through a grid."""
        runs = []
        for counts in tracts.densities(grid):
            shells = counts.transpose(0, 2, 1) > counts.max() * np.reshape(_DENSITIES, (-1, 1, 1, 1))
            edges = np.argwhere(np.diff(shells, prepend=False, append=False))
            runs.append(np.column_stack([edges[::2, 1:], edges[1::2, 3]]))
        return Bundles(np.ascontiguousarray(np.vstack(runs)), np.cumsum([0, *map(len, runs)]))


@dataclass(frozen=True, eq=False, repr=False)
class CoarseMasks:
    """A cohort's masks: subjects x voxels of ``grid`` in C order, from 0 to `FULL`, and each whole lesion in mm3."""

    grid: nib.Nifti1Image
    subjects: pd.Index
    shares: sparse.csr_array
    volumes: np.ndarray
    cut: pd.DataFrame  # subjects x any bundles of their disconnection
    bundles: Bundles

    def take(self, rows: np.ndarray) -> Self:
        """Keep these subjects, in this order."""
        kept = self.subjects[rows], self.shares[rows], self.volumes[rows], self.cut.iloc[rows]
        return type(self)(self.grid, *kept, self.bundles)

    def overlap(self) -> np.ndarray:
        """Count the subjects in whom a third or more of each voxel is lesioned."""
        lesioned = self.shares.indices[self.shares.data >= FULL // 3]
        return np.bincount(lesioned, minlength=self.shares.shape[1]).astype(np.int32).reshape(self.grid.shape)

    def loads(self, weights: np.ndarray) -> np.ndarray:
        """Give subjects x sites of the lesioned share, from sites x voxels of weights."""
        return self.shares @ (weights / (FULL * weights.sum(axis=1, keepdims=True))).T


class Coarsening:
    """The measure that puts each mask on a coarse grid."""

    def __init__(self, grid: nib.Nifti1Image) -> None:
        self.work, self._grid, self._rows = partial(_one_mask, grid), grid, list[tuple[np.ndarray, np.ndarray]]()

    def add(self, value: tuple[np.ndarray, np.ndarray]) -> None:
        """Keep the next mask's voxels and their shares."""
        self._rows.append(value)

    def masks(self, volumes: pd.Series, cutting: Cutting | None) -> CoarseMasks:
        """Give the cohort, beside the volumes that `measure_masks` gave and any disconnection that it measured."""
        places, shares = zip(*self._rows, strict=True)
        parts = np.concatenate(shares), np.concatenate(places), np.cumsum([0, *map(len, places)], dtype=np.int32)
        table = sparse.csr_array(parts, (len(places), np.prod(self._grid.shape)))
        cut = cutting.table(volumes.index) if cutting else pd.DataFrame(index=volumes.index)
        bundles = Bundles.of(cutting.tracts, self._grid) if cutting else Bundles()
        return CoarseMasks(self._grid, volumes.index, table, volumes.to_numpy(), cut, bundles)


def read_masks(
    sources: Mapping[Hashable, Source], grid: nib.Nifti1Image | None, n_jobs: int | None, tracts: Tracts | None = None
) -> CoarseMasks:
    """Read each mask once, onto this grid or else one that holds them all."""
    views = cohort_views(sources)
    coarsening, cutting = (
        Coarsening(common_grid(views) if grid is None else grid),
        Cutting(tracts, views) if tracts else None,
    )
    return coarsening.masks(measure_masks(sources, [own for own in (coarsening, cutting) if own], n_jobs), cutting)


def common_grid(views: Views) -> nib.Nifti1Image:
    """Give a grid along the world's axes that holds every mask, and whose voxels' faces are the commonest grid's."""
    step = max(RESOLUTION, views.voxel_size)
    low = views.usual[0] + step * np.floor((views.whole[0] - views.usual[0]) / step + 0.01)
    shape = np.ceil((views.whole[1] - low) / step - 0.01).astype(int)
    return empty_grid(tuple(shape.tolist()), from_matvec(step * np.eye(3), low + step / 2))


def _one_mask(grid: nib.Nifti1Image, image: nib.Nifti1Image, lesioned: np.ndarray) -> tuple[Any, str]:
    check_origin(image)
    check_place(describe(image), field_of_view(image), field_of_view(grid))
    shares, doubt = coarsened(lesioned, image.affine, grid), inversion(image, lesioned)
    places = np.flatnonzero(shares > 0.5 / FULL).astype(np.int32)
    if shares.sum() * voxel_volume(grid) < 0.1 * np.count_nonzero(lesioned) * voxel_volume(image):
        doubt = doubt or "have over 90% of their lesion outside the map"
    return (places, np.rint(FULL * shares.ravel()[places]).astype(np.uint8)), doubt


def coarsened(marked: np.ndarray, affine: np.ndarray, grid: nib.Nifti1Image) -> np.ndarray:
    """Give the share of each of the grid's voxels that the marked voxels fill."""
    matrix, shares = np.linalg.inv(grid.affine) @ affine, np.zeros(grid.shape, np.float32)
    if np.count_nonzero(np.abs(matrix[:3, :3]) > 1e-4) > 3:  # An oblique mask is sampled on a fine parallel grid first.
        matrix = from_matvec(np.eye(3) / 3, np.full(3, -1 / 3))
        fine = empty_grid(tuple(3 * size for size in grid.shape), grid.affine @ matrix)
        marked = voxels(resample(as_image(marked, affine), fine)) > 0
    plane = marked.any(axis=2)
    if not plane.any():
        return shares
    x, y = (_span(plane.any(axis=other)) for other in (1, 0))
    box = x, y, _span(marked[x, y].any(axis=(0, 1)))
    values, onto = marked[box].astype(np.float32), np.abs(matrix[:3, :3]).argmax(axis=0)
    for axis, (side, target) in enumerate(zip(box, onto, strict=True)):
        centres = matrix[target, axis] * np.arange(side.start, side.stop) + matrix[target, 3]
        half = abs(matrix[target, axis]) / 2
        offsets = centres[:, None] - np.arange(grid.shape[target])
        overlaps = np.maximum(np.minimum(offsets + half, 0.5) - np.maximum(offsets - half, -0.5), 0)
        values = np.tensordot(values, overlaps.astype(np.float32), (0, 0))
    return np.ascontiguousarray(values.transpose(np.argsort(onto)))


def _span(filled: np.ndarray) -> slice:
    places = np.flatnonzero(filled)
    return slice(places[0], places[-1] + 1)

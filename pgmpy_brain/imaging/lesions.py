"""Lesion masks to loads, volumes and the cohort's overlap map."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import Images, measured_cohort
from pgmpy_brain.imaging.images import as_image, resample, same_grid, voxels
from pgmpy_brain.imaging.masks import INVERTED, measure_masks
from pgmpy_brain.imaging.placement import GRIDS_KEPT, Placer


@dataclass(frozen=True)
class Lesions:
    """What `measure_lesions` finds.

    Attributes
    ----------
    loads : pandas.DataFrame
        Subjects x regions: the share of each region that is lesioned.
    volumes : pandas.Series
        Each subject's whole lesion in mm3, inside the atlas's regions or not. It is named ``lesion_volume``.
    overlap : nibabel.Nifti1Image
        How many subjects have each voxel lesioned, on the atlas's grid.
    """

    loads: pd.DataFrame
    volumes: pd.Series
    overlap: nib.Nifti1Image


def lesion_loads(masks: Images, atlas: Any, n_jobs: int | None = None, show_progress: bool = True) -> pd.DataFrame:
    """Give the share of each region that is lesioned in each subject: equation 1 of the paper.

    Parameters
    ----------
    masks : list, dict, folder, pattern or 4D image
        Paths or nibabel images in the atlas's space, on any grid. They are read one at a time.
    atlas : Atlas
        Or anything that `Atlas.load` takes.
    n_jobs : int, optional
        Workers; by default all cores.
    show_progress : bool, default True
        Show a bar once the work has taken a second.

    Returns
    -------
    pandas.DataFrame
        Subjects x regions, from 0 to 1. A probabilistic region's voxels count by their probability. NaN for a region
        too small to have a voxel on a mask's grid. The index is a dict's keys, the names of the files, or positions.

    Examples
    --------
    >>> atlas = Atlas.load(as_image(np.array([[[1, 1, 2, 2]]]), np.eye(4)), {1: "front", 2: "back"})
    >>> lesion_loads({"sub-1": as_image(np.array([[[0, 1, 1, 1]]]), np.eye(4))}, atlas)
             front  back
    subject
    sub-1      0.5   1.0
    """
    loads = RegionLoads(atlas := Atlas.load(atlas), with_overlap=False)
    sources = measured_cohort(masks, atlas.image, atlas.space)
    return loads.table(measure_masks(sources, [loads], n_jobs, show_progress).index)


def measure_lesions(masks: Images, atlas: Any, n_jobs: int | None = None, show_progress: bool = True) -> Lesions:
    """Give the loads, the lesion volumes and the overlap map from one reading of the masks.

    Parameters
    ----------
    masks : list, dict, folder, pattern or 4D image
        Paths or nibabel images in the atlas's space, on any grid. They are read one at a time.
    atlas : Atlas
        Or anything that `Atlas.load` takes.
    n_jobs : int, optional
        Workers; by default all cores.
    show_progress : bool, default True
        Show a bar once the work has taken a second.

    Returns
    -------
    Lesions

    Examples
    --------
    >>> atlas = Atlas.load(as_image(np.array([[[1, 1, 2, 0]]]), np.eye(4)))
    >>> masks = [as_image(np.array([[mask]]), np.eye(4)) for mask in ([0, 1, 1, 1], [1, 1, 0, 0])]
    >>> found = measure_lesions(masks, atlas)
    >>> found.volumes.tolist(), found.overlap.get_fdata().ravel().tolist()
    ([3.0, 2.0], [1.0, 2.0, 1.0, 1.0])
    """
    loads = RegionLoads(atlas := Atlas.load(atlas))
    volumes = measure_masks(measured_cohort(masks, atlas.image, atlas.space), [loads], n_jobs, show_progress)
    return Lesions(loads.table(volumes.index), volumes, loads.overlap.image())


class RegionLoads:
    """The measure of each mask's load on an atlas's regions, and of the masks' overlap."""

    def __init__(self, atlas: Atlas, with_overlap: bool = True) -> None:
        self.work, self.overlap = partial(_one_mask, Placer(atlas), with_overlap), _Overlap(atlas.image)
        self._names, self._rows = list(atlas.names.values()), list[np.ndarray]()

    def add(self, value: tuple[np.ndarray, Any]) -> None:
        """Keep the next mask's loads, and count its voxels."""
        loads, lesion = value
        self._rows.append(loads)
        if lesion:
            self.overlap.add(*lesion)

    def table(self, subjects: pd.Index) -> pd.DataFrame:
        """Give subjects x regions."""
        return pd.DataFrame(np.array(self._rows, float), subjects, self._names)


class _Overlap:
    """Counts of lesioned voxels, kept on the masks' own grids and moved to the atlas's only at the end."""

    def __init__(self, like: nib.Nifti1Image) -> None:
        self._like, self._total = like, np.zeros(like.shape, np.int32)
        self._counts: list[nib.Nifti1Image] = []

    def add(self, grid: nib.Nifti1Image, lesioned: np.ndarray) -> None:
        counts = next((counts for counts in self._counts if same_grid(counts, grid)), None)
        if counts is None:
            if len(self._counts) == GRIDS_KEPT:
                self.image()
            self._counts.append(counts := as_image(np.zeros(grid.shape, np.int32, "F"), grid.affine))
        voxels(counts).ravel("F")[lesioned] += 1

    def image(self) -> nib.Nifti1Image:
        while self._counts:
            self._total += voxels(resample(self._counts.pop(), self._like))
        return as_image(self._total, self._like.affine)


def _one_mask(place: Placer, keep_voxels: bool, image: nib.Nifti1Image, mask: np.ndarray) -> tuple[Any, str]:
    placed, lesioned = place(image), np.flatnonzero(mask.ravel("F"))
    outside, n_voxels = lesioned.size - np.count_nonzero(placed.inside[lesioned]), placed.inside.size
    doubt = ""
    if outside > 0.25 * n_voxels and lesioned.size > 0.75 * n_voxels:
        doubt = INVERTED
    elif outside > 0.9 * lesioned.size:
        doubt = "have over 90% of their lesion outside the atlas's regions"
    loads = np.minimum(placed.totals(lesioned) / placed.sizes, 1)  # Sums of weights are rounded.
    return (loads, (placed.grid, lesioned) if keep_voxels else None), doubt

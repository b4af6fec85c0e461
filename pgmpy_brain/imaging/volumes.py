"""Regional volumes from tissue-density maps or label images, the joining of sides, and correction for head size."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import numbers
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging.anatomy import AREA, THICKNESS, VOLUME, pair_columns, read_header
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.atlas_files import MAX_REGIONS, label_values
from pgmpy_brain.imaging.cohorts import Images, each_image, measured_cohort, subject_index
from pgmpy_brain.imaging.images import describe, voxel_volume, voxels
from pgmpy_brain.imaging.labels import Labels, check_names, named, read_labels
from pgmpy_brain.imaging.outliers import impossible_heads
from pgmpy_brain.imaging.placement import Placer
from pgmpy_brain.imaging.sides import warn_unpaired

# The power of the head's volume that each measure grows with. Cortex is no thicker in a larger head.
HEAD_SIZE_POWERS = {VOLUME: 1.0, AREA: 2 / 3, THICKNESS: 0.0}


def regional_volumes(
    images: Images, atlas: Any = None, labels: Labels = None, n_jobs: int | None = None, show_progress: bool = True
) -> pd.DataFrame:
    """Give each region's volume in each subject, in mm3.

    Parameters
    ----------
    images : list, dict, folder, pattern or 4D image
        With an atlas, tissue-density maps in its space (RAVENS, or modulated VBM), where 1 is a voxel's worth of
        tissue. Without one, each subject's own label image, in any space.
    atlas : Atlas, optional
        Or anything that `Atlas.load` takes.
    labels : path or dict, optional
        The names of the values in the atlas, or else in the label images. A list for a list of atlases.
    n_jobs : int, optional
        Workers; by default all cores.
    show_progress : bool, default True
        Show a bar once the work has taken a second.

    Returns
    -------
    pandas.DataFrame
        Subjects x regions. In a density map, a voxel that is NaN or out of view counts as its region's mean, and never
        as lost tissue, and a probabilistic region's voxels count by their probability. A label that a subject lacks
        has a volume of 0.

    Examples
    --------
    >>> segmentation = nib.Nifti1Image(np.array([[[17, 17, 18, 0]]], np.uint8), np.diag([2, 2, 2, 1]))
    >>> regional_volumes({"sub-1": segmentation}, labels={17: "Hippocampus", 18: "Amygdala"})
             Hippocampus  Amygdala
    subject
    sub-1           16.0       8.0
    """
    if atlas is None:
        names, sources = read_labels(labels), measured_cohort(images, None, None)
        rows = list(each_image(_label_volumes, sources, n_jobs, "Reading labels", show_progress))
        volumes = pd.DataFrame(rows, subject_index(sources)).fillna(0.0).sort_index(axis=1)
        if labels is not None:
            check_names(list(volumes.columns), names, "the label images")
        return volumes.rename(columns=named(volumes.columns, names))
    atlas = Atlas.load(atlas, labels)
    sources = measured_cohort(images, atlas.image, atlas.space)
    work = partial(_tissue_volumes, Placer(atlas), [0, *atlas.names])
    tissue = np.array(list(each_image(work, sources, n_jobs, "Reading maps", show_progress)))
    return pd.DataFrame(tissue, subject_index(sources), list(atlas.names.values()))


def _label_volumes(image: nib.Nifti1Image) -> dict[int, float]:
    values = label_values(image).ravel("K")
    present, counts = np.unique(values[values > 0], return_counts=True)
    if not 0 < len(present) <= MAX_REGIONS:
        raise InputError(f"{describe(image)} has {len(present):,} labels. A label image needs 1 to {MAX_REGIONS:,}.")
    return dict(zip(present.tolist(), counts * voxel_volume(image), strict=True))


def _tissue_volumes(place: Placer, labels: list[int], image: nib.Nifti1Image) -> np.ndarray:
    placed, density = place(image), voxels(image).ravel("F")
    known = placed.inside & np.isfinite(density)
    density = density[known]
    sample = np.unique(density[:: 1 + len(density) // 10_000])
    if len(sample) > 3 and np.isin(sample, labels).all():
        warn(f"{describe(image)} looks like a label image, but was summed as densities. Leave out the atlas if so.")
    sums, counts = placed.totals(known, density), placed.totals(known)
    if sums.sum() <= 0:
        raise InputError(
            f"{describe(image)} holds no tissue inside the atlas. Give a density map in the atlas's space."
        )
    return sums * (placed.sizes / np.where(counts > 0, counts, np.nan)) * voxel_volume(image)


def bilateral_sums(volumes: pd.DataFrame) -> pd.DataFrame:
    """Add each left region's volume or area to its right one's. Two thicknesses are averaged.

    Parameters
    ----------
    volumes : pandas.DataFrame
        Subjects x regions. The side is a word of the name: ``Left``, ``lh`` or ``L``, and their opposites.

    Returns
    -------
    pandas.DataFrame
        A pair is named without its side, and is missing where either side is. Other columns are kept as they are,
        with a warning for those that have a side.

    Examples
    --------
    >>> bilateral_sums(pd.DataFrame({"Left-Amygdala": [1500], "Brain-Stem": [21000], "Right-Amygdala": [1400]}))
       Amygdala  Brain-Stem
    0      2900       21000
    """
    groups = pair_columns(volumes.columns)
    warn_unpaired(groups)
    return join_sides(volumes, groups)


def join_sides(measures: pd.DataFrame, groups: Mapping[Hashable, list[Hashable]]) -> pd.DataFrame:
    """Give each group of one or two columns as one."""
    joined = {}
    for name, (first, *others) in groups.items():
        total = measures[first] + measures[others[0]] if others else measures[first]
        joined[name] = total / 2 if others and read_header(first).measure == THICKNESS else total
    return pd.DataFrame(joined, measures.index)


def correct_for_icv(volumes: pd.DataFrame, icv: pd.Series, method: str = "ratio") -> pd.DataFrame:
    """Take head size out of regional volumes.

    Parameters
    ----------
    volumes : pandas.DataFrame
        Subjects x regions.
    icv : pandas.Series
        Intracranial volume, in any one unit, matched to the subjects by its index.
    method : {"ratio", "residual"}, default "ratio"
        "ratio" divides by it. "residual" subtracts each region's least-squares slope on it, about its mean, and so
        keeps the volumes' unit.

    Returns
    -------
    pandas.DataFrame
        Missing for a subject whose intracranial volume is.

    Examples
    --------
    >>> correct_for_icv(pd.DataFrame({"Amygdala": [3000, 3000]}), pd.Series([1.5e6, 1.2e6]))["Amygdala"].tolist()
    [0.002, 0.0025]
    """
    check_known([method], ["ratio", "residual"], "correction")
    if not isinstance(icv, pd.Series) or not volumes.index.isin(icv.index).any():
        raise InputError("The intracranial volumes share no subject with the regional ones. Index both by ID.")
    size = numbers(icv.reindex(volumes.index)).astype(float)
    if len(odd := size[impossible_heads(size)]):
        raise InputError(
            f"The intracranial volume of {listing(odd.index)} is {odd.iloc[0]:g}, where the median is "
            f"{size.median():g}. Use one unit, and empty the cell of a missing value."
        )
    if method == "ratio":
        return volumes.div(size, axis=0)
    return volumes - np.outer(size - size.mean(), icv_slopes(volumes, size))


def icv_slopes(volumes: pd.DataFrame, size: pd.Series) -> pd.Series:
    """Give each region's least-squares slope on intracranial volume."""
    return volumes.apply(lambda volume: volume.cov(size) / size[volume.notna()].var() if size.nunique() > 1 else 0)

"""Lesion masks whose regional states are known: section 3.1.1 of the brain-behavior paper."""

from collections.abc import Hashable

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.datasets import load_mni152_brain_mask
from scipy.cluster.vq import kmeans2

from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import as_image, voxels


def parcellation(n_regions: int, resolution: int = 4) -> Atlas:
    """Cut the brain of nilearn's bundled MNI template into compact regions R1, R2, ... of no anatomical meaning.

    Parameters
    ----------
    n_regions : int
        From 1 to 1,000.
    resolution : int, default 4
        The side of a voxel, from 1 to 8 mm.

    Returns
    -------
    Atlas

    Examples
    --------
    >>> parcellation(3, resolution=8)
    Atlas of 3 regions: 'R1', 'R2', 'R3'
    """
    if n_regions not in range(1, 1001) or resolution not in range(1, 9):
        raise InputError("A parcellation takes 1 to 1,000 regions, and a whole number of mm from 1 to 8.")
    brain = load_mni152_brain_mask().slicer[::resolution, ::resolution, ::resolution]
    inside = voxels(brain) > 0
    points = np.argwhere(inside).astype(float)
    start = points[np.random.default_rng(0).choice(len(points), n_regions, replace=False)]
    labels = np.zeros(brain.shape, np.int16)
    labels[inside] = kmeans2(points, start, minit="matrix")[1] + 1
    return Atlas.load(as_image(labels, brain.affine), {value: f"R{value}" for value in range(1, n_regions + 1)})


def lesion_masks(
    states: pd.DataFrame, atlas: Atlas, signal: float = 0.7, noise: float = 0.1, seed: int = 0
) -> dict[Hashable, nib.Nifti1Image]:
    """Draw a mask for each subject, in which every voxel of the atlas's regions is lesioned independently.

    Parameters
    ----------
    states : pandas.DataFrame
        One row a subject, and a column for each of the atlas's regions: 1 if damaged, else 0. Others are ignored.
    atlas : Atlas
        Where the regions lie.
    signal, noise : float, default 0.7 and 0.1
        The probability that a voxel is lesioned in a damaged region, and in any other.
    seed : int, default 0
        The same seed, the same masks.

    Returns
    -------
    dict
        An image in memory for each label of the index.

    Examples
    --------
    >>> from pgmpy_brain.imaging import lesion_loads
    >>> atlas = parcellation(2, resolution=6)
    >>> masks = lesion_masks(pd.DataFrame({"R1": [1], "R2": [0]}), atlas)
    >>> lesion_loads(masks, atlas).round(1).to_numpy().tolist()
    [[0.7, 0.1]]
    """
    check_known(atlas.names.values(), states.columns)
    damaged = states[list(atlas.names.values())]
    if not damaged.isin([0, 1]).all(axis=None) or not (0 <= signal <= 1 and 0 <= noise <= 1):
        raise InputError("States must be 0 or 1, and signal and noise between 0 and 1.")
    regions, rng = voxels(atlas.positions).ravel("F"), np.random.default_rng([seed, 2])
    inside, masks = np.flatnonzero(regions), {}
    region_of = regions[inside].astype(np.intp) - 1
    for subject, risks in zip(states.index, np.where(damaged, signal, noise), strict=True):
        mask = np.zeros(regions.size, bool)
        mask[inside] = rng.random(len(inside), np.float32) < risks[region_of]
        masks[subject] = as_image(mask.reshape(atlas.image.shape, order="F"), atlas.image.affine)
    return masks

"""Lesions that cluster as strokes do, and a score that depends on one planted site."""

from dataclasses import dataclass

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from pgmpy_brain.exceptions import InputError, check_count
from pgmpy_brain.imaging.images import as_image
from pgmpy_brain.simulate.maps import brain_grid

_TERRITORY, _SPREAD = np.array([-36, -16, 16]), np.array([12, 22, 15])  # of the lesions' centres, in mm


@dataclass(frozen=True)
class StrokeStudy:
    """Simulated ``masks`` and ``scores`` by subject ID, and the ``site`` that the scores depend on, with its centre."""

    masks: dict[str, nib.Nifti1Image]
    scores: pd.Series
    site: nib.Nifti1Image
    centre: np.ndarray


def strokes(
    n_subjects: int = 200,
    explained: float = 0.5,
    *,
    centre: tuple[float, float, float] = (-42, 4, 18),
    radius: float = 14.0,
    resolution: int = 3,
    seed: int = 0,
) -> StrokeStudy:
    """Simulate ellipsoid lesions of many sizes around the left middle cerebral artery, and a deficit from one sphere.

    Parameters
    ----------
    n_subjects : int, default 200
        The number of patients.
    explained : float, default 0.5
        The share of the score's variance that the load on the sphere explains. Damage raises the score.
    centre : tuple, default (-42, 4, 18)
        Of the sphere, in MNI mm.
    radius : float, default 14
        Of the sphere, in mm.
    resolution : int, default 3
        The voxel size, in mm.
    seed : int, default 0
        The same seed gives the same masks and noise, wherever the sphere is.

    Returns
    -------
    StrokeStudy
        With ``masks``, ``scores``, the ``site`` as an image, and its ``centre``.

    Examples
    --------
    >>> study = strokes(30, resolution=8)
    >>> len(study.masks), study.scores.name
    (30, 'deficit')
    """
    check_count("n_subjects", n_subjects, 2, 100_000)
    inside, affine, _ = brain_grid(resolution)
    points, rng = apply_affine(affine, np.argwhere(inside)), np.random.default_rng(seed)
    in_site = np.linalg.norm(points - centre, axis=1) <= radius

    def image(marked: np.ndarray) -> nib.Nifti1Image:
        volume = np.zeros_like(inside)
        volume[inside] = marked
        return as_image(volume, affine)

    masks, loads = {}, np.empty(n_subjects)
    for number in range(n_subjects):
        radii = np.exp(rng.normal(np.log(22), 0.35) + rng.normal(0, 0.25, 3))
        offsets = (points - rng.normal(_TERRITORY, _SPREAD)) @ np.linalg.qr(rng.standard_normal((3, 3))).Q / radii
        lesioned = (np.einsum("ij,ij->i", offsets, offsets) <= 1) & (points[:, 0] < 0)
        masks[f"sub-{number + 1:03d}"], loads[number] = image(lesioned), np.count_nonzero(lesioned & in_site)
    if not 0 <= explained <= 1 or not np.ptp(loads):
        raise InputError("explained must be from 0 to 1, and the sphere in the left hemisphere, where the lesions are.")
    scores = np.sqrt(explained) * loads / loads.std() + np.sqrt(1 - explained) * rng.standard_normal(n_subjects)
    index = pd.Index(list(masks), name="participant_id")
    return StrokeStudy(masks, pd.Series(scores, index, name="deficit"), image(in_site), np.array(centre, float))

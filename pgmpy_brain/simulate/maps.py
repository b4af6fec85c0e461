"""Activation maps of smooth noise, with or without a planted effect."""

from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from pgmpy_brain.exceptions import InputError


@dataclass(frozen=True)
class MapStudy:
    """Simulated ``maps`` and ``groups`` by subject ID, the brain's ``mask``, and the ``sphere`` and its ``centre``."""

    maps: dict[str, nib.Nifti1Image]
    groups: pd.Series
    mask: nib.Nifti1Image
    sphere: nib.Nifti1Image
    centre: np.ndarray


def activation_maps(
    n_controls: int = 9,
    n_patients: int = 9,
    effect: float = 0.0,
    *,
    radius: float = 20.0,
    fwhm: float = 15.0,
    resolution: int = 2,
    seed: int = 0,
) -> MapStudy:
    """Simulate smooth Gaussian noise of unit variance in the MNI brain, raised in a sphere for the patients.

    Parameters
    ----------
    n_controls, n_patients : int, default 9
        The sizes of the groups "control" and "patient".
    effect : float, default 0
        What is added inside the sphere, in standard deviations of a voxel.
    radius : float, default 20
        In mm. The sphere lies at a random place, wholly inside the brain.
    fwhm : float, default 15
        The smoothness of the noise, in mm.
    resolution : int, default 2
        The voxel size, in mm.
    seed : int, default 0
        The same seed gives the same noise and place, whatever the effect.

    Returns
    -------
    MapStudy
        With ``maps``, which are 0 outside the brain, ``groups``, ``mask``, ``sphere`` and its ``centre`` in mm.

    Examples
    --------
    >>> study = activation_maps(3, 2, effect=2, resolution=8)
    >>> study.groups.tolist()
    ['control', 'control', 'control', 'patient', 'patient']
    """
    mask, affine, depth = brain_grid(resolution)
    places = np.argwhere(depth > radius)
    if not len(places) or fwhm <= 0:
        raise InputError(f"fwhm must be above 0, and radius below {depth.max():.0f} mm to fit in the brain.")
    random = np.random.default_rng(seed)
    centre = places[random.choice(len(places))]
    offsets = np.ogrid[tuple(slice(-place, size - place) for place, size in zip(centre, mask.shape, strict=True))]
    sphere = np.asarray(sum(np.square(resolution * offset) for offset in offsets)) <= radius**2

    x, y, z = (_smoother(size, fwhm / np.sqrt(8 * np.log(2)) / resolution) for size in mask.shape)
    groups = ["control"] * n_controls + ["patient"] * n_patients
    maps = {}
    for number, group in enumerate(groups, 1):
        white = random.standard_normal((z.shape[1], y.shape[1], x.shape[1]), np.float32)
        volume = np.tensordot(z, y @ (white @ x.T), 1).T  # In the memory order of a NIfTI file.
        if effect and group == "patient":
            volume[sphere] += effect
        volume *= mask
        maps[f"sub-{number:02d}"] = nib.Nifti1Image(volume, affine)
    brain, ball = (nib.Nifti1Image(volume.astype(np.uint8), affine) for volume in (mask, sphere))
    labels = pd.Series(groups, pd.Index(list(maps), name="participant_id"), name="group")
    return MapStudy(maps, labels, brain, ball, apply_affine(affine, centre))


@cache
def brain_grid(resolution: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the mask, its affine, and each voxel's distance from the outside."""
    from nilearn.datasets import load_mni152_brain_mask
    from scipy.ndimage import distance_transform_edt

    image = load_mni152_brain_mask(resolution)
    mask = np.asfortranarray(np.asarray(image.dataobj) > 0)
    return mask, image.affine, distance_transform_edt(mask, resolution)


def _smoother(size: int, sigma: float) -> np.ndarray:
    """Give the matrix that turns white noise into smooth noise along one axis.

    White noise at knots one sigma apart gives the same covariance as at every voxel, to 1 part in 1,000, far quicker.
    """
    spacing = max(sigma, 1.0)
    margin = np.ceil(3 * sigma / spacing) * spacing
    knots = np.arange(-margin, size + margin, spacing)
    weights = np.exp(-0.5 * np.square((np.arange(size)[:, None] - knots) / sigma))
    weights[weights < 1e-6] = 0  # Subnormal numbers would slow the products down.
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)

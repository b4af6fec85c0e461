"""The last, finest stage of a T1's warp, which regional volumes need.

A small structure that loses a quarter of its volume draws its border in by under a millimetre. SyN scales each step by
the largest in the image, so it is slow to follow such borders. Here every neighbourhood takes a step of its
own size, as in Thirion's demons, on intensities that are standardized locally, which maximizes their local correlation.
"""

from concurrent.futures import CancelledError
from threading import Event

import nibabel as nib
import numpy as np
from scipy import ndimage

from pgmpy_brain.imaging.images import voxels
from pgmpy_brain.imaging.registration.fields import inverted, jacobian, pulled
from pgmpy_brain.imaging.registration.transform import Transform

# Lengths are in voxels of the template's fine grid.
_WINDOW = 5  # in which intensities are standardized
_STEP_SMOOTHING = np.concatenate([np.geomspace(4.5, 1.5, 20), np.full(20, 1.5)])  # of each step, coarse to fine
_WARP_SMOOTHING = 0.4
_NOISE = 0.04  # of the mean intensity. Less contrast than this is not stretched to look like an edge.
_DAMPING = 0.02  # keeps a neighbourhood with no edge still
_LEAST_JACOBIAN = 0.3  # Below this the warp is relaxed, so that it does not fold.
_RIM = 2  # around the template's brain, so that its outline counts


def refine(
    transform: Transform, template: nib.Nifti1Image, scan: nib.Nifti1Image, usable: np.ndarray, stop: Event
) -> Transform:
    """Carry a registration on, on the grid of ``template``, until done or until ``stop`` is set.

    Both images are T1s that are 0 outside the brain. ``usable`` is where the scan counts.
    """
    size, target = template.affine[0, 0], voxels(template).astype(np.float32)
    brain = target > 0.1 * np.quantile(target, 0.99)
    counted = ndimage.binary_dilation(brain, iterations=_RIM)
    target, target_slopes = _standardized(target / target[brain].mean())

    on_old_grid = np.linalg.inv(transform.grid) @ template.affine
    field = pulled(np.ascontiguousarray(transform.warp), np.zeros((3, *brain.shape), np.float32), on_old_grid)
    field /= size
    images = np.pad(np.array([voxels(scan), usable], np.float32), [(0, 0), *[(1, 1)] * 3])  # Out of view is unusable.
    to_scan = np.linalg.inv(scan.affine) @ transform.matrix @ template.affine
    to_scan[:3, 3] += 1
    images[0] /= pulled(images, field, to_scan)[0, brain].mean()

    for smoothing in _STEP_SMOOTHING:
        if stop.is_set():
            raise CancelledError
        moved, weights = pulled(images, field, to_scan)
        moved, slopes = _standardized(moved)
        weights *= counted
        difference = target - moved
        slopes = (slopes + target_slopes) / 2
        # The difference in the divisor keeps a step under one voxel.
        stiffness = _smoothed(weights * ((slopes**2).sum(axis=0) + difference**2), smoothing) + _DAMPING
        step = 2 * _smoothed(weights * difference * slopes, smoothing) / stiffness
        field = _relaxed(_smoothed(step + pulled(field, step, np.eye(4)), _WARP_SMOOTHING))
    return Transform(transform.matrix, field * np.float32(size), inverted(field) * np.float32(size), template.affine)


def _standardized(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give intensities less their local mean, and their gradient, both in units of the local spread."""
    mean = ndimage.uniform_filter(values, _WINDOW)
    spread = np.sqrt((ndimage.uniform_filter(values**2, _WINDOW) - mean**2).clip(0) + _NOISE**2)
    return (values - mean) / spread, np.array(np.gradient(values)) / spread


def _relaxed(field: np.ndarray) -> np.ndarray:
    """Smooth a field where it squeezes space too hard."""
    strain = (1 - jacobian(field) / _LEAST_JACOBIAN).clip(0, 2)
    return field + (4 * _smoothed(strain, 1)).clip(max=1) * (_smoothed(field, 1) - field)


def _smoothed(values: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(values, sigma, truncate=2.5, axes=(-3, -2, -1))

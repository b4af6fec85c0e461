"""One scan's registration, brain mask and tissues.

The scan's space here is its voxel indices times its voxel sizes. ANTs never sees its header, so it cannot misread it.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.registration.alignment import Aligner
from pgmpy_brain.imaging.registration.grids import box, coarser, grown, regridded
from pgmpy_brain.imaging.registration.programs import Ants
from pgmpy_brain.imaging.registration.quality import LOWEST_SCORE
from pgmpy_brain.imaging.registration.refinement import refine
from pgmpy_brain.imaging.registration.tissues import is_t1, probabilities, without_bias

_AIR, _BONE = -500, 100  # Hounsfield units
_LESION_MARGIN = 2  # mm, for the edge that a drawing misses
_CSF_MARGIN = 1  # mm. The template's brain ends at the cortex, and a mask must not cut into that.
_BOX_MARGIN = 20  # mm kept around the brain once it is found
_PRECISION = 1 / 64  # mm


def run(ants: Ants, job: Mapping[str, Any]) -> dict[str, Any]:
    """Register and strip one scan. If it is a T1 and the job asks, segment it and refine its warp."""
    resolution, lesion = job["grid"][0, 0], as_image(job["lesion"], from_matvec(np.diag(job["spacing"])))
    values, is_ct = _prepared(job["scan"], job["lesion"])
    whole = coarser(as_image(_filled(values, job["lesion"], job["spacing"]), lesion.affine), resolution / 2)
    coarse = coarser(whole, resolution)
    usable = ~grown(regridded(lesion, coarse) > 0.1, max(_LESION_MARGIN, resolution), voxel_sizes(coarse.affine))
    template = as_image(job["template"], job["grid"])
    aligner = Aligner(ants, template, job["brain"], as_image(usable, coarse.affine), job["seed"])

    head = voxels(coarse) >= voxels(coarse).mean()
    affine = aligner.affine(coarse if is_ct else without_bias(ants, coarse, head & usable), head)

    rough_brain = aligner.brain_on(coarse, partial(apply_affine, np.linalg.inv(affine)))
    rough_brain = regridded(as_image(rough_brain, coarse.affine), whole) >= 0.5
    if not rough_brain.any():
        raise InputError("no brain was found in it")
    spacing = voxel_sizes(whole.affine)
    around = box(rough_brain, _BOX_MARGIN / spacing)
    scan = whole.slicer[around]
    healthy = regridded(lesion, scan) < 0.5
    if not is_ct:
        scan = without_bias(ants, scan, rough_brain[around] & healthy)
    coarse = coarser(scan, resolution)
    transform = aligner.warp(coarse, affine)

    brain = grown(aligner.brain_on(scan, transform.template_points), _CSF_MARGIN, spacing)
    result = {"score": aligner.score(coarse, transform), "box": scan.affine, "brain": brain}
    warps = np.array([transform.warp, transform.inverse_warp])
    if job["segment"] and not is_ct and is_t1(*aligner.pairs(coarse, transform.native_points)):
        result["tissues"] = np.round(255 * probabilities(ants, scan, brain & healthy)).astype(np.uint8)
        if result["score"] >= LOWEST_SCORE:
            stripped, fine = as_image(voxels(scan) * brain, scan.affine), as_image(job["fine"], job["fine_grid"])
            transform = refine(transform, fine, stripped, ~grown(~healthy, _LESION_MARGIN, spacing), ants.stop)
            # Rounded, the fine warps take a sixth of the room in the cache.
            warps = np.round(np.array([transform.warp, transform.inverse_warp]) / _PRECISION) * _PRECISION
            warps = warps.astype(np.float16)
    return result | {"matrix": transform.matrix, "warps": warps, "grid": transform.grid}


def _prepared(values: np.ndarray, lesion: np.ndarray) -> tuple[np.ndarray, bool]:
    """Bring intensities to 0..100, and say whether they were a CT's."""
    low, high = np.quantile(values[~lesion], [0.02, 0.999])
    is_ct = bool(low < _AIR)
    if is_ct:  # Bone goes dark, as it is in the template.
        values = np.where(values > _BONE, 0, values.clip(0))
    else:
        low = min(low, 0)
        values = 100 * (values.clip(low, high) - low) / (high - low)
    return values.astype(np.float32), is_ct


def _filled(values: np.ndarray, lesion: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Fill the lesion from its surroundings. Smoothing would spread any edge there past the mask, and shrink it."""
    if not lesion.any():
        return values
    near = box(lesion, np.ones(3))
    nearest = ndimage.distance_transform_edt(lesion[near], spacing, return_distances=False, return_indices=True)
    smooth = ndimage.gaussian_filter(values[near][tuple(nearest)], _LESION_MARGIN / spacing)
    filled = values.copy()
    filled[near] = np.where(lesion[near], smooth, values[near])
    return filled

"""One scan's pipeline, run as a program in a scratch folder: reads job.npz and writes result.npz.

The scan's space here is its voxel indices times its voxel sizes. ANTs never sees a header, so it cannot misread one.
"""

import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from pgmpy_brain.imaging.registration.alignment import Aligner, Image, read_matrix, read_warp
from pgmpy_brain.imaging.registration.tissues import is_t1, segment, without_bias

_AIR, _BONE = -500, 100  # Hounsfield units
_LESION_MARGIN = 2  # mm, for the edge that a drawing misses
_CSF_MARGIN = 1  # mm. The template's brain ends at the cortex, and a mask must not cut into that.
_BOX_MARGIN = 20  # mm kept around the brain once it is found


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    """Register, strip and, if it is a T1 and the job asks, segment one scan."""
    import ants

    resolution, spacing = float(job["grid"][0, 0]), tuple(job["spacing"])
    template = ants.from_numpy(job["template"], tuple(job["grid"][:3, 3]), (resolution,) * 3)
    values, is_ct = _prepared(job["scan"], job["lesion"])
    whole = _coarser(ants.from_numpy(_filled(values, job["lesion"], spacing), spacing=spacing), resolution / 2)
    coarse = _coarser(whole, resolution)
    lesion = ants.from_numpy(job["lesion"].astype(np.float32), spacing=spacing)
    usable = 1 - _grown(ants.resample_image_to_target(lesion, coarse) > 0.1, max(_LESION_MARGIN, resolution))
    template_brain = template.new_image_like(job["brain"].astype(np.float32))
    aligner = Aligner(template, template_brain, usable, int(job["seed"]))

    head = ants.get_mask(coarse, cleanup=0)
    affine = aligner.affine(coarse if is_ct else without_bias(coarse, head * usable), head)

    rough_brain = aligner.brain_on(whole, affine)
    scan, rough_brain = (_box(image, rough_brain) for image in (whole, rough_brain))
    healthy = (ants.resample_image_to_target(lesion, scan) < 0.5).clone("float")
    if not is_ct:
        scan = without_bias(scan, rough_brain * healthy)
    coarse = _coarser(scan, resolution)
    forward, inverse = aligner.warp(coarse, affine)

    brain = _grown(aligner.brain_on(scan, inverse), _CSF_MARGIN)
    result = {
        "matrix": read_matrix(forward[1]),
        "warp": read_warp(forward[0]),
        "inverse_warp": read_warp(inverse[1]),
        "score": aligner.score(coarse, forward),
        "box": from_matvec(np.diag(scan.spacing), scan.origin),
        "brain": brain.numpy() > 0,
    }
    if job["segment"] and not is_ct and is_t1(*aligner.pairs(coarse, forward)):
        result["tissues"] = np.round(255 * segment(scan, brain * healthy)).astype(np.uint8)
    return result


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


def _filled(values: np.ndarray, lesion: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """Fill the lesion from its surroundings. Smoothing would spread any edge there past the mask, and shrink it."""
    if not lesion.any():
        return values
    (box,) = ndimage.find_objects(ndimage.binary_dilation(lesion).view(np.uint8))
    nearest = ndimage.distance_transform_edt(lesion[box], spacing, return_distances=False, return_indices=True)
    smooth = ndimage.gaussian_filter(values[box][tuple(nearest)], _LESION_MARGIN / np.array(spacing))
    filled = values.copy()
    filled[box] = np.where(lesion[box], smooth, values[box])
    return filled


def _coarser(image: Image, size: float) -> Image:
    """Resample the axes whose voxels are finer than ``size``."""
    import ants

    finer = np.array(image.spacing) < 0.9 * size
    if not finer.any():
        return image
    smooth = image.new_image_like(ndimage.gaussian_filter(image.numpy(), finer * 0.3 * size / image.spacing))
    return ants.resample_image(smooth, tuple(np.where(finer, size, image.spacing)), interp_type=0)


def _grown(mask: Image, margin: float) -> Image:
    inside = mask.numpy() > 0
    if inside.any():
        inside = ndimage.distance_transform_edt(~inside, mask.spacing) <= 1.25 * margin  # Voxels of 1.2 mm count too.
    return mask.clone("float").new_image_like(inside.astype(np.float32))


def _box(image: Image, brain: Image) -> Image:
    import ants

    indices, margin = np.argwhere(brain.numpy()), np.ceil(_BOX_MARGIN / np.array(brain.spacing)).astype(int)
    low, high = np.maximum(indices.min(axis=0) - margin, 0), np.minimum(indices.max(axis=0) + margin + 1, brain.shape)
    return ants.crop_indices(image, low.tolist(), high.tolist())


if __name__ == "__main__":
    tempfile.tempdir = "."  # antspyx leaves its files behind, and misreads paths with commas or brackets.
    np.savez_compressed("result.npz", **run(dict(np.load("job.npz"))))

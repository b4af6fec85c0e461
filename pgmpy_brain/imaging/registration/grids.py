"""Resampling and morphology in the pipeline's space, where every grid's axes are parallel."""

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec, voxel_sizes
from scipy import ndimage

from pgmpy_brain.imaging.images import as_image, empty_grid, voxels


def regridded(image: nib.Nifti1Image, like: nib.Nifti1Image) -> np.ndarray:
    """Interpolate an image on another grid. Past its edge it keeps the edge's value."""
    matrix = np.linalg.inv(image.affine) @ like.affine
    return ndimage.affine_transform(
        voxels(image), matrix.diagonal()[:3], matrix[:3, 3], like.shape, np.float32, order=1, mode="nearest"
    )


def coarser(image: nib.Nifti1Image, size: float) -> nib.Nifti1Image:
    """Resample the axes whose voxels are finer than ``size``."""
    spacing = voxel_sizes(image.affine)
    finer = spacing < 0.9 * size
    if not finer.any():
        return image
    steps = np.where(finer, size / spacing, 1)
    grid = empty_grid(tuple(np.round(image.shape / steps).astype(int)), image.affine @ from_matvec(np.diag(steps)))
    smooth = ndimage.gaussian_filter(voxels(image), finer * 0.3 * steps)
    return as_image(regridded(as_image(smooth, image.affine), grid), grid.affine)


def box(mask: np.ndarray, margin: np.ndarray) -> tuple[slice, ...]:
    """Give the slices that hold a mask and so many voxels around it along each axis."""
    (tight,) = ndimage.find_objects(mask.view(np.uint8))
    spare = np.ceil(margin).astype(int)
    return tuple(slice(max(side.start - n, 0), side.stop + n) for side, n in zip(tight, spare, strict=True))


def grown(mask: np.ndarray, margin: float, spacing: np.ndarray) -> np.ndarray:
    """Dilate a mask by so many millimetres."""
    reach = 1.25 * margin  # Voxels of 1.2 mm count too.
    offsets = np.meshgrid(*[size * np.arange(-(reach // size), reach // size + 1) for size in spacing], indexing="ij")
    return ndimage.binary_dilation(mask, np.linalg.norm(offsets, axis=0) <= reach)

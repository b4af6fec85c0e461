"""The brain that scans are registered to."""

from dataclasses import dataclass
from functools import cached_property

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import (
    Source,
    as_image,
    describe,
    empty_grid,
    load_image,
    resample,
    voxel_volume,
    voxels,
)

_MARGIN = 12  # mm around the brain, in which the warp can fade out
_LITRES = (0.3, 2.6)  # from a newborn's brain to well past the MNI average, which is large


@dataclass(frozen=True)
class Template:
    """A skull-stripped T1, as given and on the coarser grid where registration works, whose axes are RAS."""

    name: str
    image: nib.Nifti1Image
    working: nib.Nifti1Image
    working_brain: np.ndarray

    @classmethod
    def load(cls, source: Source | None, resolution: float) -> Template:
        """Read a template, or with None the MNI template that comes with nilearn."""
        if not 1 <= resolution <= 4:
            raise InputError(f"resolution must be from 1 to 4 mm, not {resolution}.")
        if source is None:
            from nilearn.datasets import load_mni152_template

            name, image = "the MNI ICBM152 2009a symmetric template", load_image(load_mni152_template(resolution=1))
        else:
            name, image = "a custom template", load_image(source)
        values = np.nan_to_num(voxels(image).astype(np.float32))
        # Resampling leaves a template faint ripples outside its brain.
        brain = ndimage.binary_fill_holes(values > 0.1 * np.quantile(values, 0.99))
        litres = brain.sum() * voxel_volume(image) / 1e6
        if not _LITRES[0] < litres < _LITRES[1]:
            raise InputError(
                f"{describe(image)} fills {litres:.1f} litres, which is no brain. "
                "Give a T1 template that is 0 outside the brain."
            )
        points = apply_affine(image.affine, np.argwhere(brain))
        low, high = points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
        shape = np.ceil((high - low) / resolution).astype(int) + 1
        grid = empty_grid(tuple(shape), from_matvec(np.eye(3) * resolution, low))
        smooth = ndimage.gaussian_filter(values, 0.3 * resolution / voxel_sizes(image.affine))
        working = resample(as_image(smooth, image.affine), grid, linear=True)
        return cls(name, image, working, voxels(resample(as_image(brain, image.affine), grid, linear=True)) >= 0.5)

    @cached_property
    def fine(self) -> nib.Nifti1Image:
        """The template on a grid twice as fine as the working one, but of no less than 1 mm, for tissue volumes."""
        coarse = self.working.affine[0, 0]
        size = max(coarse / 2, 1)
        shape = np.ceil((np.array(self.working.shape) - 1) * coarse / size).astype(int) + 1
        grid = empty_grid(tuple(shape), from_matvec(np.eye(3) * size, self.working.affine[:3, 3]))
        sizes, values = voxel_sizes(self.image.affine), np.nan_to_num(voxels(self.image).astype(np.float32))
        smooth = ndimage.gaussian_filter(values, (sizes < 0.9 * size) * 0.3 * size / sizes)
        return resample(as_image(smooth, self.image.affine), grid, linear=True)

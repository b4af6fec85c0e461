"""Check a scan and its lesion, and put them in the form that the pipeline takes."""

from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import voxel_sizes

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import (
    Source,
    as_image,
    describe,
    lesion_mask,
    load_image,
    resample,
    voxel_volume,
    voxels,
)
from pgmpy_brain.imaging.registration.template import Template

_FIELD_OF_VIEW = (60, 600)  # mm
_THICKEST = 10  # mm


@dataclass(frozen=True)
class NativeScan:
    """A checked scan, and its lesion as 0 and 1 on the same grid."""

    image: nib.Nifti1Image
    lesion: nib.Nifti1Image

    @classmethod
    def load(cls, scan: Source, lesion: Source | None) -> NativeScan:
        """Read both, and refuse what cannot be a head or a lesion in it."""
        image = load_image(scan)
        sizes = voxel_sizes(image.affine)
        extent = sizes * image.shape
        if extent.min() < _FIELD_OF_VIEW[0] or extent.max() > _FIELD_OF_VIEW[1] or sizes.max() > _THICKEST:
            raise InputError(
                f"{describe(image)} spans {' x '.join(f'{side:.3g}' for side in extent)} mm in slices of "
                f"{sizes.max():.3g} mm. Give a scan of the head, {_FIELD_OF_VIEW[0]} to {_FIELD_OF_VIEW[1]} mm a side, "
                f"with slices of at most {_THICKEST} mm."
            )
        if len(np.unique(voxels(image)[::2, ::2, ::2])) < 16:
            raise InputError(f"{describe(image)} is blank or a mask. Give the T1, T2 or CT itself.")
        if lesion is None:
            return cls(image, as_image(np.zeros(image.shape, bool), image.affine))
        drawn = load_image(lesion)
        lesioned = lesion_mask(drawn)
        on_scan = resample(as_image(lesioned, drawn.affine), image)
        if voxels(on_scan).sum() * voxel_volume(image) < 0.5 * lesioned.sum() * voxel_volume(drawn):
            raise InputError(f"{describe(drawn)} lies outside {describe(image)}. Give the mask drawn on that scan.")
        if voxels(on_scan).mean() > 0.5:
            raise InputError(f"{describe(drawn)} covers most of the scan. Give a mask that is 0 outside the lesion.")
        return cls(image, on_scan)

    def job(self, template: Template, segment: bool, seed: int) -> dict[str, Any]:
        """Give the pipeline's input, which is the same in whatever orientation the scan is stored."""
        scan, lesion = (voxels(nib.as_closest_canonical(image)) for image in (self.image, self.lesion))
        return {
            "scan": np.nan_to_num(scan.astype(np.float32, order="C"), posinf=0, neginf=0),
            "lesion": lesion.astype(bool, order="C"),
            "spacing": self._axes()[1],
            "template": voxels(template.working),
            "brain": template.working_brain,
            "grid": template.working.affine,
            "segment": segment,
            **({"fine": voxels(template.fine), "fine_grid": template.fine.affine} if segment else {}),
            "seed": np.random.default_rng(seed).integers(1, 2**31),  # To ANTs, 0 means the clock.
        }

    def frame(self) -> np.ndarray:
        """Give the matrix from the pipeline's space to the scan's world, which restores any tilt and shear."""
        affine, spacing = self._axes()
        return affine / [*spacing, 1]

    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        affine = nib.as_closest_canonical(self.image).affine
        return affine, voxel_sizes(affine).round(4)

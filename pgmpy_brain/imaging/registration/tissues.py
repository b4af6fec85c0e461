"""Bias correction and three-tissue segmentation."""

import nibabel as nib
import numpy as np
from nibabel.affines import voxel_sizes

from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.registration.grids import box, regridded
from pgmpy_brain.imaging.registration.programs import Ants

TISSUES = ("csf", "gray", "white")  # from dark to bright on a T1
_BIAS_GRID = 6.5  # mm. The field is smooth, so it is fitted to a sample.


def without_bias(ants: Ants, scan: nib.Nifti1Image, mask: np.ndarray) -> nib.Nifti1Image:
    """Divide out the smooth field that N4 finds within a mask."""
    every = tuple(slice(None, None, max(1, round(_BIAS_GRID / size))) for size in voxel_sizes(scan.affine))
    sample = scan.slicer[every]
    ants.write(
        sample=sample, fitted=as_image(mask[every] & (voxels(sample) > 0), sample.affine)
    )  # N4 takes logarithms.
    ants.run(
        """N4BiasFieldCorrection -d 3 --verbose 1 --input-image sample.nii --mask-image fitted.nii --shrink-factor 1
        --convergence [25x25x25,1e-6] --bspline-fitting [1x1x1] --output [corrected.nii,bias.nii]"""
    )
    return as_image(voxels(scan) / regridded(as_image(ants.read("bias.nii"), sample.affine), scan), scan.affine)


def is_t1(scan: np.ndarray, template: np.ndarray) -> bool:
    """Say whether paired intensities show CSF, gray and white matter ever brighter, as the template does."""
    if not scan.size:
        return False
    bands = np.quantile(template, [[0, 0.04], [0.2, 0.45], [0.8, 1]])
    csf, gray, white = (np.median(scan[(low <= template) & (template <= high)]) for low, high in bands)
    return bool(csf < gray < white / 1.05)


def probabilities(ants: Ants, scan: nib.Nifti1Image, brain: np.ndarray) -> np.ndarray:
    """Give each tissue's probability, by Atropos. No spatial prior pulls an atrophic brain towards the template."""
    around = box(brain, np.ones(3))
    ants.write(head=scan.slicer[around], tissue=as_image(brain, scan.affine).slicer[around])
    ants.run(  # With --icm 0 all labels are updated at once, which takes a third less time.
        """Atropos -d 3 --verbose 1 --intensity-image head.nii --mask-image tissue.nii --initialization KMeans[3]
        --mrf [0.1,1x1x1] --icm 0 --convergence [2,0] --use-random-seed 0 --output [labels.nii,tissue%d.nii]"""
    )
    found = np.zeros((len(TISSUES), *scan.shape), np.float32)
    found[:, *around] = [ants.read(f"tissue{number + 1}.nii") for number in range(len(TISSUES))]
    return found

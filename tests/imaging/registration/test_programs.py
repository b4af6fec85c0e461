"""What passes between us and ANTs' programs."""

import shutil

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.registration.alignment import Aligner
from pgmpy_brain.imaging.registration.programs import Ants
from pgmpy_brain.imaging.registration.transform import carry

pytestmark = pytest.mark.skipif(not shutil.which("antsRegistration"), reason="needs ANTs on PATH")

GRID = from_matvec(4 * np.eye(3), [-50, -70, -30])
TEXTURE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(28, 32, 30)), 2).astype("f4")


def test_a_transform_moves_an_image_as_it_does_in_ants(tmp_path):
    ants, template, everywhere = Ants(tmp_path), as_image(TEXTURE, GRID), np.ones(TEXTURE.shape, bool)
    scan = carry(template, template, lambda points: points + 3 * np.sin(points[:, [1, 2, 0]] / 20), linear=True)
    start = from_matvec([[1.02, 0.03, 0], [0, 0.97, 0.02], [-0.01, 0, 1]], [1, -2, 0.5])
    transform = Aligner(ants, template, everywhere, as_image(everywhere, GRID), seed=1).warp(scan, start)
    np.testing.assert_allclose(transform.matrix, start, atol=1e-5)
    assert abs(transform.warp).max() > 2
    for chain, source_of in (
        ("-t fit1Warp.nii.gz -t fit0GenericAffine.mat", transform.native_points),
        ("-t [fit0GenericAffine.mat,1] -t fit1InverseWarp.nii.gz", transform.template_points),
    ):
        ants.run(f"antsApplyTransforms -d 3 -i template.nii -r template.nii -o moved.nii {chain}")
        difference = ants.read("moved.nii") - voxels(carry(template, template, source_of, linear=True))
        assert abs(difference[4:-4, 4:-4, 4:-4]).max() < 1e-3 * TEXTURE.std()


def test_a_real_program_says_why_it_failed(tmp_path):
    ants, template, everywhere = Ants(tmp_path), as_image(TEXTURE, GRID), np.ones(TEXTURE.shape, bool)
    aligner = Aligner(ants, template, everywhere, as_image(everywhere, GRID), seed=1)
    with pytest.raises(InputError, match=r"antsRegistration ended with code 1: .*samples map outside"):
        aligner.warp(template, from_matvec(np.eye(3), [900, 0, 0]))

"""What can be checked without running a registration."""

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging import normalize
from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.registration.fields import jacobian
from pgmpy_brain.imaging.registration.inputs import NativeScan
from pgmpy_brain.imaging.registration.quality import LOWEST_SCORE, Quality, edge_agreement
from pgmpy_brain.imaging.registration.template import Template
from pgmpy_brain.imaging.registration.transform import Transform

GRID = np.diag([4.0, 4, 4, 1])
SCAN, OTHER = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, 40, 40, 40)), (0, 2, 2, 2))


def test_without_ants_the_install_command_comes_before_any_image_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"micromamba install -c conda-forge ants$"):
        normalize("missing.nii.gz", template="missing.nii.gz")


def test_a_linear_warp_has_the_determinant_of_its_matrix():
    slope, matrix = np.array([[0.1, 0.2, 0], [0, -0.2, 0.1], [0.3, 0, 0]]), from_matvec(np.diag([1, 2, 0.7]), [1, 2, 3])
    warp, inverse = (
        np.einsum("ij,j...->i...", own, 4.0 * np.indices((16, 16, 16)))
        for own in (slope, np.linalg.inv(np.eye(3) + slope) - np.eye(3))
    )
    transform, points = Transform(matrix, warp, inverse, GRID), np.array([[5.0, 11, 17]])
    np.testing.assert_allclose(jacobian(warp / 4), np.linalg.det(np.eye(3) + slope), rtol=1e-5)
    thick_slices = as_image(np.ones((60, 30, 40)), np.diag([1.0, 5, 1, 1]))
    density = voxels(transform.density(thick_slices, as_image(warp[0], GRID)))[4:8, 4:8, 4:8]
    np.testing.assert_allclose(density, 1.4 * np.linalg.det(np.eye(3) + slope), rtol=0.02)
    np.testing.assert_allclose(transform.native_points(points), apply_affine(matrix, points + points @ slope.T))


def test_the_score_ignores_contrast_and_finds_one_bad_corner_unless_it_is_masked():
    everywhere, corner = np.ones(SCAN.shape, bool), np.zeros(SCAN.shape, bool)
    corner[:22, :22, :22] = True
    spoiled = np.where(corner, OTHER, SCAN)
    assert edge_agreement(np.exp(-SCAN), SCAN, everywhere, everywhere, 4) > 0.99
    assert edge_agreement(OTHER, SCAN, everywhere, everywhere, 4) < 0.1
    assert edge_agreement(spoiled, SCAN, everywhere, everywhere, 4) < LOWEST_SCORE
    assert edge_agreement(spoiled, SCAN, everywhere, ~corner, 4) > 0.8


@pytest.mark.parametrize("fault", [{"score": np.nan}, {"coverage": 0.5}, {"intracranial_volume": 2.6e6}])
def test_each_fault_fails_the_check(fault):
    good = {"score": 0.6, "coverage": 1, "lesion_in_brain": 1, "intracranial_volume": 1.5e6}
    assert Quality(**good).problem is None
    assert Quality(**good | fault).problem


@pytest.mark.parametrize(
    ("scan", "lesion", "message"),
    [
        (as_image(SCAN, np.diag([0.004, 0.004, 0.004, 1])), None, "spans"),
        (as_image(SCAN > 0, GRID), None, "blank or a mask"),
        (as_image(SCAN, GRID), as_image(SCAN > 0.1, from_matvec(4 * np.eye(3), [500, 0, 0])), "lies outside"),
        (as_image(SCAN, GRID), as_image(SCAN < 0.1, GRID), "covers most"),
    ],
)
def test_what_is_no_head_or_no_lesion_is_refused(scan, lesion, message):
    with pytest.raises(InputError, match=message):
        NativeScan.load(scan, lesion)


def test_a_template_with_a_background_is_refused():
    with pytest.raises(InputError, match="0 outside the brain"):
        Template.load(as_image(SCAN + 1, GRID), 2)

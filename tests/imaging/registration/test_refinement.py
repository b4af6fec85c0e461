"""The fine stage of the warp: its arithmetic, and atrophy planted in a real T1, within a small field of view."""

import shutil
from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nilearn.datasets import load_mni152_template
from scipy import ndimage

from benchmarks import ravens
from pgmpy_brain.imaging import normalize
from pgmpy_brain.imaging.images import as_image, load_image, resample, voxels
from pgmpy_brain.imaging.registration.fields import inverted, jacobian, pulled
from pgmpy_brain.imaging.registration.refinement import refine
from pgmpy_brain.imaging.registration.transform import Transform, carry

SHAPE = (30, 32, 34)
INDICES = np.indices(SHAPE, np.float32)
NOISE = np.random.default_rng(0).normal(size=(4, *SHAPE)).astype(np.float32)
TEXTURE = 1 + 3 * ndimage.gaussian_filter(NOISE[0], 1.5)
FIELD = 60 * ndimage.gaussian_filter(NOISE[1:], 4, mode="wrap", axes=(1, 2, 3))
INSIDE = (slice(6, -6),) * 3
STILL = Transform(np.eye(4), 0 * FIELD, 0 * FIELD, np.eye(4))


def test_interpolation_is_scipys():
    matrix = from_matvec([[1.1, 0.1, 0], [0, 0.9, 0.2], [0.1, 0, 1]], [-2, 1, 0.5])
    points = apply_affine(matrix, (INDICES + FIELD).reshape(3, -1).T).T
    expected = ndimage.map_coordinates(TEXTURE, points, order=1, mode="nearest").reshape(SHAPE)
    np.testing.assert_allclose(pulled(TEXTURE[None], FIELD, matrix)[0], expected, atol=1e-4)


def test_the_inverse_undoes_a_field_that_squeezes_and_stretches():
    assert 0 < jacobian(FIELD).min() < 0.5 and jacobian(FIELD).max() > 1.8
    inverse = inverted(FIELD)
    assert abs(inverse + pulled(FIELD, inverse, np.eye(4))).max() < 0.01


def test_carried_tissue_keeps_its_volume_and_is_dense_where_the_jacobian_says():
    transform, grid = Transform(np.eye(4), FIELD, inverted(FIELD), np.eye(4)), as_image(TEXTURE, np.eye(4))
    speckles = as_image(np.pad(NOISE[0][INSIDE] > 1, 6), np.eye(4))
    assert voxels(transform.density(speckles, grid)).sum() == pytest.approx(voxels(speckles).sum(), rel=1e-5)
    even = voxels(transform.density(as_image(np.ones(SHAPE), np.eye(4)), grid))
    assert abs(even / jacobian(FIELD) - 1)[INSIDE].mean() < 0.02


def test_a_known_warp_is_found_whatever_the_brightness_but_not_where_the_scan_is_unusable():
    template = as_image(pulled(TEXTURE[None], FIELD, np.eye(4))[0], np.eye(4))
    scan, usable = as_image(TEXTURE * np.linspace(60, 120, SHAPE[2]), np.eye(4)), np.ones(SHAPE, bool)
    found = refine(STILL, template, scan, usable, Event())
    assert abs(found.warp - FIELD)[:, *INSIDE].mean() < 0.25 * abs(FIELD)[:, *INSIDE].mean()
    assert jacobian(found.warp).min() > 0
    assert not refine(STILL, template, scan, ~usable, Event()).warp.any()
    (stop := Event()).set()
    with pytest.raises(CancelledError):
        refine(STILL, template, scan, usable, stop)


@pytest.mark.skipif(not shutil.which("antsRegistration"), reason="needs ANTs on PATH")
def test_a_shrunken_hippocampus_shows_its_loss_and_spares_its_neighbours(real_data):
    t1, brain, labels = (
        load_image(real_data / f"native/aomic_sub-0001_{name}.mgz") for name in ("orig", "brainmask", "aparc+aseg")
    )
    # Both scans start from the healthy one's warp, so the fine stage has all of the change to find.
    start = normalize(t1, segment=False, resolution=4).transform
    template = load_image(load_mni152_template(resolution=1)).slicer[50:96, 84:142, 28:86]
    atlas = ravens.cerebra(real_data)
    regions, value = voxels(resample(atlas.image, template)), {name: label for label, name in atlas.names.items()}
    csf, gray = (np.median(voxels(t1)[voxels(labels) == one]) for one in (ravens.VENTRICLE, ravens.HIPPOCAMPUS))
    shrunk, deform = ravens.shrunk(t1, voxels(labels), voxels(brain) > 0, [ravens.HIPPOCAMPUS])

    def tissue(scan):
        return as_image((voxels(scan) > (csf + gray) / 2).astype("f4"), scan.affine)

    def volumes(scan, transform):
        return np.bincount(regions.ravel(), voxels(transform.density(tissue(scan), template)).ravel())

    def refined(scan):
        stripped = as_image(voxels(scan) * (voxels(brain) > 0), scan.affine)
        return refine(start, template, stripped, np.ones(scan.shape, bool), Event())

    healthy, hippocampus = refined(t1), value["Left Hippocampus"]
    own = voxels(tissue(t1)) * voxels(
        carry(as_image(regions == hippocampus, template.affine), t1, healthy.template_points)
    )
    planted = (own - deform(own)).sum()
    before = volumes(t1, healthy)
    loss = before - volumes(shrunk, refined(shrunk))
    assert 0.8 <= loss[hippocampus] / planted <= 1.2
    assert (volumes(t1, start) - volumes(shrunk, start))[hippocampus] / planted < 0.6
    for name in ("Parahippocampal", "Amygdala", "Entorhinal", "Fusiform"):
        assert abs(loss[value[f"Left {name}"]]) <= 0.05 * before[value[f"Left {name}"]]

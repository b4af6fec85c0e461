import itertools
import math

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import integrate, stats
from scipy.spatial.transform import Rotation

from pgmpy_brain.imaging.images import as_image
from pgmpy_brain.imaging.lesion_map.coarse import FULL, read_masks
from pgmpy_brain.imaging.lesion_map.sampler import MAX_SHAPES, Births, Prior, Regression, log_evidence, walk
from pgmpy_brain.imaging.lesion_map.shapes import (
    QUATERNION,
    RADII,
    SHELLS,
    WIDTH,
    Cohort,
    lesioned_shares,
    summed_cover,
)
from pgmpy_brain.imaging.lesion_map.sites import label_sites

SIDES, AFFINE = (14, 12, 10), from_matvec(3 * np.eye(3), [-19.5, -15, -12])


@pytest.fixture(scope="module")
def volumes():
    return np.random.default_rng(0).random((24, *SIDES)) < 0.5


@pytest.fixture(scope="module")
def masks(volumes):
    return read_masks({number: as_image(volume, AFFINE) for number, volume in enumerate(volumes)}, None, 1)


def cover_by_brute_force(shape):
    places = np.indices(SIDES).transpose(1, 2, 3, 0)
    turn = Rotation.from_quat(shape[QUATERNION : QUATERNION + 4], scalar_first=True).as_matrix()
    distance = np.linalg.norm(3 * (places - shape[:3]) @ turn / np.exp(shape[RADII:QUATERNION]), axis=3)
    same_side = (apply_affine(AFFINE, places)[..., 0] < 0) == (apply_affine(AFFINE, shape[:3])[0] < 0)
    return np.mean([distance <= shell for shell in SHELLS], axis=0) * same_side


def test_loads_and_cover_are_those_of_ellipsoids_that_stop_at_the_midline(volumes, masks):
    rng, shapes = np.random.default_rng(1), np.zeros((30, WIDTH))
    shapes[:, :RADII], shapes[:, RADII:QUATERNION] = rng.random((30, 3)) * 9, np.log(rng.uniform(4, 25, (30, 3)))
    shapes[:, QUATERNION : QUATERNION + 4] = Rotation.random(30, rng).as_quat()
    covers = np.array([cover_by_brute_force(shape) for shape in shapes])
    expected = np.einsum("sxyz,kxyz->sk", volumes, covers) / covers.sum(axis=(1, 2, 3))
    np.testing.assert_allclose(lesioned_shares(shapes, masks), expected, atol=1e-6)
    by_sets = summed_cover(shapes, np.arange(30) // 3, np.ones(30), Cohort(masks, 5).space)
    np.testing.assert_allclose(by_sets, covers.reshape(10, 3, *SIDES).max(axis=1).sum(axis=0), atol=1e-9)


def test_fine_masks_become_block_means_however_they_are_stored():
    fine = np.random.default_rng(0).random((12, 9, 6)) < 0.3
    image = as_image(fine, from_matvec(np.eye(3), [-5.5, 0, 0]))
    turned = image.as_reoriented(np.array([[1, -1], [2, 1], [0, -1]]))
    read = read_masks({"a": image, "b": image, "turned": turned, "cropped": image.slicer[3:, :, :3]}, None, 1)
    shares = read.shares.toarray().reshape(4, 4, 3, 2) / FULL
    expected = fine.reshape(4, 3, 3, 3, 2, 3).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(shares[[0, 2]], [expected, expected], atol=1e-6)
    np.testing.assert_allclose(shares[3, 1:, :, 0], expected[1:, :, 0], atol=1e-6)
    assert read.volumes.tolist() == [fine.sum()] * 3 + [fine[3:, :, :3].sum()]


@pytest.mark.parametrize("sign", [0.0, 1.0, -1.0])
def test_the_evidence_for_one_shape_is_the_integral_over_its_effect(sign):
    product, squares, prior = 1.7, 30.0, Prior(sign=sign)
    density = stats.halfnorm(scale=math.sqrt(prior.effect * squares)).pdf
    up, down = (
        integrate.quad(lambda b, way=way: math.exp(way * b * product - b * b / 2) * density(b), 0, 40)[0]
        for way in (1, -1)
    )
    found = log_evidence(np.array([[1, product], [product, squares]]), np.arange(1), 1, prior, np.empty((3, 3)))
    assert found == pytest.approx(math.log(up * (1 + sign) / 2 + down * (1 - sign) / 2))


@pytest.mark.parametrize("corrected", [True, False])
def test_without_data_the_chain_samples_the_prior_whatever_it_proposes(masks, corrected):
    cohort, prior, rng = Cohort(masks, 5), Prior(size=math.log(7.0), size_sd=0.2, long_sd=0.3), np.random.default_rng(0)
    places = np.ascontiguousarray(np.argwhere(cohort.known))
    chances, log_ratio = np.where(places[:, 1] < 6, 4.0, 1.0), np.full(SIDES, -np.inf)
    log_ratio[cohort.known] = np.log(chances.mean() / chances) * corrected
    births = Births(places, chances.cumsum() / chances.sum(), log_ratio, cohort.bundles)
    regression = Regression(rng.normal(size=24), np.ones(24), np.zeros((0, 24)), np.zeros((0, 24)))
    draws, states = np.zeros((4000, MAX_SHAPES, WIDTH)), np.zeros((4000, 2), np.int64)
    start = np.zeros((MAX_SHAPES, WIDTH)), np.array([0, -1])
    walk(*start, cohort.space, cohort.lines, regression, births, prior, np.zeros(200_000), draws, states, rng)
    shapes = draws[np.arange(MAX_SHAPES) < states[:, :1]]
    expected = prior.one_more ** np.arange(MAX_SHAPES + 1)
    assert np.bincount(states[:, 0])[:3] / 4000 == pytest.approx(expected[:3] / expected.sum(), abs=0.04)
    assert shapes[:, RADII:QUATERNION].mean() == pytest.approx(prior.size, abs=0.03)
    assert (abs((shapes[:, 1] < 5.5).mean() - 0.5) < 0.05) == corrected


def test_the_sites_have_the_best_expected_dice_of_any_set_of_voxels():
    for probability in np.random.default_rng(0).random((10, 8)) ** 2:
        sets = np.array(list(itertools.product([False, True], repeat=8)))
        best = sets[(sets @ probability / (sets.sum(axis=1) + probability.sum())).argmax()]
        assert ((label_sites(probability.reshape(2, 2, 2), 0) > 0).ravel() == best).all()
    assert label_sites(np.array([0.7, 0.7, 0.9]).reshape(3, 1, 1), 2).ravel().tolist() == [2, 2, 1]

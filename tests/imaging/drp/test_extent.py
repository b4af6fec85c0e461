import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from pgmpy_brain.imaging import DRP, Atlas
from pgmpy_brain.imaging.drp import cells

SHAPE, AFFINE = (28, 24, 20), from_matvec(3 * np.eye(3), [-42, -30, -20])
MM = apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
FIRST, SECOND = np.array([-21, 0, 7]), np.array([18, 9, 10])


def ball(centre):
    return np.linalg.norm(MM - centre, axis=-1) <= 15


def study(values, effect, seed=0):
    """Smooth noise of unit variance, plus each subject's value times the blurred effect."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((len(values), *SHAPE)), (0, 1, 1, 1))
    return noise / noise.std() + np.multiply.outer(values, ndimage.gaussian_filter(effect * 1.0, 0.8))


def fit(volumes, *variables, **options):
    return DRP(n_permutations=99, **options).fit([nib.Nifti1Image(volume, AFFINE) for volume in volumes], *variables)


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def test_the_extent_stays_fine_where_the_cuboids_are_coarse():
    groups = np.arange(120) % 2
    drp = fit(study(groups, 2 * ball(FIRST)), groups)
    assert dice(drp.extent_image_.get_fdata() > 0, ball(FIRST)) > 0.9
    assert dice(drp.label_image_.get_fdata() > 0, ball(FIRST)) < 0.5
    (site,) = drp.extent_.to_dict("records")
    assert np.linalg.norm([site["x"], site["y"], site["z"]] - FIRST) < 2
    assert np.linalg.norm([site["peak_x"], site["peak_y"], site["peak_z"]] - FIRST) < 15
    assert site["volume"] == 27 * site["n_voxels"] == 27 * np.count_nonzero(drp.extent_image_.dataobj)
    assert 1.4 < site["effect"] < 2
    assert site["cuboid"] in drp.regions_.index
    assert "site_1: peak at" in drp.summary()


@pytest.mark.parametrize("weaker", [1, -1])
def test_each_site_is_cut_at_half_of_its_own_height(weaker):
    groups = np.arange(160) % 2
    atlas = Atlas.load(nib.Nifti1Image(1 + (MM[..., 0] > 0).astype(np.uint8), AFFINE), {1: "left", 2: "right"})
    drp = fit(study(groups, 3 * ball(FIRST) + weaker * ball(SECOND)), groups, atlas=atlas)
    labels = drp.extent_image_.get_fdata()
    assert drp.extent_["anatomy"].tolist()[:2] == ["left", "right"]
    assert np.sign(drp.extent_["effect"]).tolist()[:2] == [1, weaker]
    assert min(dice(labels == 1, ball(FIRST)), dice(labels == 2, ball(SECOND))) > 0.85
    assert not (labels > 2)[ndimage.binary_dilation(ball(FIRST) | ball(SECOND), iterations=2)].any()


def test_what_a_covariate_explains_is_no_part_of_the_extent():
    rng = np.random.default_rng(1)
    score = rng.standard_normal(100)
    age = score + rng.standard_normal(100)
    volumes = study(score, ball(FIRST)) + np.multiply.outer(age, ball(SECOND))
    assert dice(fit(volumes, score, age).extent_image_.get_fdata() > 0, ball(FIRST)) > 0.85
    assert fit(volumes, score).extent_image_.get_fdata()[ball(SECOND)].mean() > 0.8


def test_a_third_group_missing_voxels_and_a_large_offset():
    groups = np.arange(120) % 3
    volumes = 1e4 + study(groups == 2, 2 * ball(SECOND))
    volumes[np.random.default_rng(0).random(volumes.shape) < 0.05] = np.nan
    assert dice(fit(volumes, groups).extent_image_.get_fdata() > 0, ball(SECOND)) > 0.85


def test_without_a_cuboid_there_is_no_extent():
    groups = np.arange(30) % 2
    drp = fit(study(groups, 0 * ball(FIRST)), groups)
    assert drp.regions_.empty
    assert drp.extent_.empty
    assert not drp.extent_image_.get_fdata().any()


def test_files_give_the_extent_of_arrays_whether_kept_or_read_again(tmp_path, monkeypatch):
    groups = np.arange(20) % 2
    volumes = study(groups, 3 * ball(FIRST)).astype(np.float32)
    expected, paths = fit(volumes, groups).extent_, [tmp_path / f"{number}.nii" for number in range(20)]
    for volume, path in zip(volumes, paths, strict=True):
        nib.Nifti1Image(volume, AFFINE).to_filename(path)
    drp = DRP(n_permutations=99)
    kept = drp.read(paths)
    monkeypatch.setattr(cells, "_MOST_SPOOLED_VOXELS", 0)
    pd.testing.assert_frame_equal(drp.fit(paths, groups).extent_, expected)
    for path in paths:
        path.unlink()
    pd.testing.assert_frame_equal(drp.fit(kept, groups).extent_, expected)
    assert len(expected) == 1

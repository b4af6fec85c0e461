import pickle
import tracemalloc

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import DRP, Atlas, cohorts, images
from pgmpy_brain.simulate.maps import activation_maps

AFFINE = np.diag([2.0, 2, 2, 1])
GROUPS = np.repeat([0, 1], 9)


def as_maps(volumes):
    return [nib.Nifti1Image(volume, AFFINE) for volume in volumes]


def noise(shape=(8, 8, 8), n=18, seed=0):
    return np.random.default_rng(seed).standard_normal((n, *shape))


@pytest.fixture(scope="module")
def study():
    return activation_maps(effect=3, resolution=6, seed=1)


@pytest.fixture(scope="module")
def fitted(study):
    return DRP().fit(study.maps, study.groups)


def recursion(volumes, mask, box, depth, tested):
    """Figure 1 of the paper, as it is written."""
    inside = np.zeros_like(mask)
    inside[tuple(slice(*side) for side in box)] = True
    inside &= mask
    if not inside.any():
        return []
    tested.add(inside.tobytes())
    means = volumes[:, inside].mean(axis=1)
    if stats.ttest_ind(means[9:], means[:9]).pvalue < 0.1:
        return [np.flatnonzero(inside).tolist()]
    halves = [[(low, (low + high) // 2), ((low + high) // 2, high)] for low, high in box]
    boxes = [(x, y, z) for x in halves[0] for y in halves[1] for z in halves[2]] if depth else []
    return [leaf for child in boxes for leaf in recursion(volumes, mask, child, depth - 1, tested)]


@given(st.tuples(*[st.integers(1, 7)] * 3), st.integers(0, 3), st.integers(0, 1000))
def test_the_tree_is_the_papers_recursion(shape, depth, seed):
    volumes, mask = noise(shape, seed=seed), np.random.default_rng(seed).random(shape) < 0.3
    mask.flat[seed % mask.size] = True
    drp = DRP(depth, alpha=0.1, correction=None, mask=images.as_image(mask, AFFINE), n_jobs=1)
    labels, tested = drp.fit(as_maps(volumes), GROUPS).label_image_.get_fdata(), set()
    box = [(places.min(), places.max() + 1) for places in np.nonzero(mask)]
    expected = recursion(volumes, mask, box, depth, tested)
    assert sorted(np.flatnonzero(labels == label).tolist() for label in drp.regions_["label"]) == sorted(expected)
    assert (drp.n_tests_, drp.n_voxels_) == (len(tested), mask.sum())
    for row in drp.regions_.itertuples():
        places = apply_affine(AFFINE, np.argwhere(labels == row.label))
        np.testing.assert_allclose([row.x, row.y, row.z], places.mean(axis=0))
        assert (places > [row.x_min, row.y_min, row.z_min]).all() and (places < [row.x_max, row.y_max, row.z_max]).all()


def test_a_planted_cuboid_is_described_and_named():
    volumes = noise()
    volumes[9:, 4:, :4, :4] -= 2
    volumes[9:, :4, 4:, 4:] += 2  # so that the whole brain does not differ
    regions = np.zeros((8, 8, 8), np.int16)
    regions[5:] = 7
    atlas = Atlas.load(nib.Nifti1Image(regions, AFFINE), {7: "right"})
    found = DRP(atlas=atlas).fit(as_maps(volumes), GROUPS).regions_.sort_values("effect")
    bounds = found.iloc[0][["x_min", "x_max", "y_min", "y_max", "z_min", "z_max"]]
    assert bounds.tolist() == [7, 15, -1, 7, -1, 7]
    assert found.iloc[0][["depth", "n_voxels", "anatomy", "anatomy_share"]].tolist() == [1, 64, "right", 0.75]
    assert found["effect"].tolist() == pytest.approx([-2, 2], abs=0.2)
    assert pd.isna(found["anatomy"].iloc[1])


def test_the_peak_is_where_a_large_cuboids_effect_comes_from():
    volumes = noise()
    volumes[9:, 6, 1, 3] += 200
    volumes[:, 0, 0, 0] *= 30
    (row,) = DRP().fit(as_maps(volumes), GROUPS).regions_.itertuples()
    assert (row.depth, row.peak_x, row.peak_y, row.peak_z) == (0, 12, 2, 6)


@pytest.mark.parametrize("test", ["t", "ranksum", "pearson", "chi2", "fisher"])
def test_every_criterion_finds_a_strong_effect_in_nine_against_nine(study, test):
    labels = DRP(test=test, n_permutations=200).fit(study.maps, study.groups).label_image_.get_fdata()
    assert labels[study.sphere.get_fdata() > 0].any()


def test_noise_gives_a_clear_nothing_and_the_papers_rule_does_not():
    study = activation_maps(resolution=6)
    drp = DRP().fit(study.maps, study.groups)
    assert drp.regions_.empty and "p_corrected" in drp.regions_ and not drp.label_image_.get_fdata().any()
    assert drp.transform(study.maps).shape == (18, 0)
    assert drp.summary().startswith("No region")
    assert len(DRP(correction=None).fit(study.maps, study.groups).regions_) > 30


def test_a_least_correlation_takes_the_place_of_alpha():
    found = DRP(test="pearson", correction=None, min_correlation=0.3).fit(as_maps(noise()), GROUPS).regions_
    assert found["statistic"].abs().min() > 0.3 and found["p"].max() > 0.05


def test_orientation_order_and_threads_change_nothing(study, fitted):
    random, maps = np.random.default_rng(0), {}
    for subject in random.permutation(list(study.maps)):
        turn = np.column_stack([random.permutation(3), random.choice([-1, 1], 3)])
        maps[str(subject)] = study.maps[subject].as_reoriented(turn)
    again = DRP(n_jobs=1).fit(maps, study.groups.sample(frac=1, random_state=0))
    assert len(fitted.regions_) > 1
    pd.testing.assert_frame_equal(again.regions_, fitted.regions_)
    np.testing.assert_array_equal(nib.as_closest_canonical(again.label_image_).dataobj, fitted.label_image_.dataobj)
    pd.testing.assert_frame_equal(fitted.transform(maps).sort_index(), fitted.transform(study.maps))


def test_files_are_joined_by_id_and_read_once(study, fitted, tmp_path, monkeypatch):
    for subject, image in study.maps.items():
        image.to_filename(tmp_path / f"w{subject}_con.nii.gz")
    reads, load = [], cohorts.load_image
    monkeypatch.setattr(cohorts, "load_image", lambda source: reads.append(source) or load(source))
    pd.testing.assert_frame_equal(DRP().fit(tmp_path, study.groups[::-1]).regions_, fitted.regions_)
    DRP().cross_validate(tmp_path, study.groups.to_dict(), n_repeats=1)
    assert len(reads) == 2 * 18


def test_row_numbers_are_never_taken_for_ids(study, fitted):
    sliced = pd.Series(study.groups.to_numpy(), np.arange(18)[::-1] + 3)
    with pytest.raises(InputError, match="subject IDs or row numbers"):
        DRP().fit(study.maps, sliced)
    pd.testing.assert_frame_equal(DRP().fit(study.maps, sliced.to_numpy()).regions_, fitted.regions_)
    by_number = dict(zip(sliced.index, study.maps.values(), strict=True))
    pd.testing.assert_frame_equal(DRP().fit(by_number, sliced.sort_index()).regions_, fitted.regions_)


def test_a_4d_image_is_a_cohort(study, fitted, tmp_path):
    nib.concat_images(list(study.maps.values())).to_filename(tmp_path / "all.nii")
    pd.testing.assert_frame_equal(DRP().fit(tmp_path / "all.nii", list(study.groups)).regions_, fitted.regions_)
    with pytest.raises(InputError, match="4D image holds no subject IDs"):
        DRP().fit(tmp_path / "all.nii", study.groups[::-1])


def test_going_by_position_is_said_where_one_side_has_ids(study, tmp_path):
    with pytest.warns(BrainWarning, match="maps have no subject IDs"):
        DRP(max_depth=1).fit(list(study.maps.values()), study.groups)
    for subject, image in study.maps.items():
        image.to_filename(tmp_path / f"{subject}.nii")
    with pytest.warns(BrainWarning, match="order of the files: 'sub-01'"):
        DRP(max_depth=1).fit(tmp_path, study.groups.reset_index(drop=True))


def test_memory_does_not_grow_with_the_files(tmp_path):
    for number, image in enumerate(as_maps(noise((32, 32, 32), 60))):
        image.to_filename(tmp_path / f"{number}.nii.gz")
    tracemalloc.start()
    DRP(max_depth=2, n_jobs=1).read(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 8 * 32**3


def test_subjects_without_a_value_or_a_map_are_left_out_and_named(study):
    groups = pd.concat([study.groups.mask(study.groups.index == "sub-01"), pd.Series({"sub-99": "patient"})])
    with pytest.warns(BrainWarning, match="left out"):
        drp = DRP().fit(study.maps, groups)
    assert (drp.n_subjects_, drp.left_out_) == (17, {"no image": ["sub-99"], "a missing value": ["sub-01"]})


def test_means_use_finite_voxels_only():
    volumes = 100 + noise() + 5 * GROUPS[:, None, None, None]
    volumes[:3, :4], volumes[4, 5, 5, 5], volumes[:10, 7], volumes[:, 6] = np.nan, np.inf, np.nan, 3.0
    drp = DRP().fit(as_maps(volumes), GROUPS)
    assert drp.n_voxels_ == 6 * 64  # One slice is mostly missing, and one constant.
    expected = np.ma.masked_invalid(volumes[:, :6]).mean(axis=(1, 2, 3))
    np.testing.assert_allclose(drp.transform(as_maps(volumes))["cuboid_1"], expected)


def test_background_subtraction_removes_each_maps_offset():
    volumes, mask = 0.1 * noise() + GROUPS[:, None, None, None], np.zeros((8, 8, 8), bool)
    mask[2:6, 2:6, 2:6] = True
    inside, outside = images.as_image(mask, AFFINE), images.as_image(~mask, AFFINE)
    assert len(DRP(mask=inside).fit(as_maps(volumes), GROUPS).regions_) == 1
    for background in ("outside", outside):
        means = DRP(mask=inside, background=background).read(as_maps(volumes)).means()[:, 0]
        np.testing.assert_allclose(means, volumes[:, mask].mean(axis=1) - volumes[:, ~mask].mean(axis=1))


def test_smoothing_is_nilearns_away_from_the_edge_and_lets_no_nan_in():
    from nilearn.image import smooth_img

    volumes = noise((16, 16, 16), 4)
    everywhere = images.as_image(np.ones((16, 16, 16), bool), AFFINE)
    cells = DRP(smoothing_fwhm=4, mask=everywhere).read(as_maps(volumes))
    centre = np.flatnonzero(cells.reader.tree.image(np.arange(4096)).get_fdata()[8, 8, 8] == np.arange(4096))
    expected = [smooth_img(image, 4).get_fdata()[8, 8, 8] for image in as_maps(volumes)]
    np.testing.assert_allclose(cells.sums[:, centre[0]], expected)
    flat = np.where(volumes > 1, np.nan, 5.0)
    means = DRP(smoothing_fwhm=4, mask=everywhere).read(as_maps(flat)).means()
    np.testing.assert_allclose(means[np.isfinite(means)], 5)


def test_numbers_are_groups_or_a_score_by_the_stated_rule():
    maps, codes = as_maps(noise()), np.arange(18) % 3
    assert DRP().fit(maps, codes).classes_ == [0, 1, 2]
    assert DRP(target="continuous").fit(maps, codes).classes_ is None
    assert DRP().fit(maps, np.arange(18) // 2).classes_ is None


def test_it_works_as_a_scikit_learn_transformer(study, fitted):
    maps = list(study.maps.values())
    pipeline = make_pipeline(clone(fitted), LogisticRegression()).fit(maps, study.groups.to_numpy())
    assert pickle.loads(pickle.dumps(pipeline)).score(maps, study.groups) > 0.9
    assert list(fitted.get_feature_names_out()) == list(fitted.transform(maps).columns)


def test_too_few_subjects_to_find_anything_is_said():
    with pytest.warns(BrainWarning, match="too few ways"):
        DRP().fit(as_maps(noise(n=6)), [0, 0, 0, 1, 1, 1])


def test_a_map_in_another_space_is_named():
    maps = dict(zip("abcdefghijklmnopqr", as_maps(noise()), strict=True))
    maps["a"] = nib.Nifti1Image(noise()[0], AFFINE + 500 * np.eye(4, k=3))
    with pytest.warns(BrainWarning, match="resampled"), pytest.raises(InputError, match="map of 'a'"):
        DRP().fit(maps, GROUPS)


@pytest.mark.parametrize(
    ("parameters", "groups", "covariates", "message"),
    [
        ({"max_depth": 30}, GROUPS, None, "max_depth"),
        ({"test": "ttest"}, GROUPS, None, "no test"),
        ({"correction": "fdr"}, GROUPS, None, "no correction"),
        ({"alpha": 5}, GROUPS, None, "alpha"),
        ({"n_permutations": 10}, GROUPS, None, "n_permutations"),
        ({"threshold": 0}, GROUPS, None, "threshold"),
        ({"test": "chi2", "threshold": 99}, GROUPS, None, "one side"),
        ({"test": "fisher"}, np.arange(18) % 3, None, "two groups"),
        ({"test": "chi2"}, np.arange(18) / 7, None, "needs groups"),
        ({"mask": nib.Nifti1Image(np.zeros((8, 8, 8)), AFFINE)}, GROUPS, None, "marks no voxel"),
        ({"background": "outside"}, GROUPS, None, "background"),
        ({}, GROUPS[1:], None, "18 maps but 17"),
        ({}, ["a"] * 18, None, "the same"),
        ({}, ["a"] * 9 + ["b"] * 8 + ["c"], None, "only one subject"),
        ({}, ["a"] * 9 + ["b"] * 6 + ["B"] * 3, None, "Spell each state one way"),
        ({}, GROUPS, 3.0 * GROUPS, "determine"),
        ({}, GROUPS, pd.DataFrame({"age": [*map(str, range(60, 77)), "89+"]}), r"89\+"),
    ],
)
def test_mistakes_are_named(parameters, groups, covariates, message):
    with pytest.raises(InputError, match=message):
        DRP(**parameters).fit(as_maps(noise()), groups, covariates)


@pytest.mark.filterwarnings("ignore:Analyze headers")
def test_the_known_answers_in_real_contrast_maps(real_data):
    table = pd.read_csv(next((real_data / "wager2008").glob("*.txt")), sep="\t")
    cells, high = DRP().read(real_data / "wager2008" / "con"), table > table.median()
    centres = DRP().fit(cells, high["X_RVLPFC"]).regions_[["x", "y", "z"]]
    assert all(np.linalg.norm(centres - [x, 24, 22], axis=1).min() < 15 for x in (-52, 52))
    assert DRP().fit(cells, high["Y_Reappraisal_Success"]).regions_.empty


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda maps: maps[3], "maps of '0', '3' are not all different"),
        (lambda maps: nib.Nifti1Image(np.zeros(maps[0].shape), AFFINE), "map of '0' is 0 throughout"),
        (lambda maps: maps[0].slicer[2:], "resampled to theirs: '0'"),
    ],
)
def test_a_doubtful_map_is_named(spoil, message):
    maps = as_maps(noise())
    with pytest.warns(BrainWarning, match=message):
        DRP().read([spoil(maps), *maps[1:]])


def test_covariates_in_dicts_are_joined_by_id(study):
    age = pd.Series(np.arange(18) % 5 * 1.5, study.groups.index, name="age")
    by_dict, by_series = (DRP().fit(study.maps, study.groups, given) for given in ({"age": age[::-1].to_dict()}, age))
    pd.testing.assert_frame_equal(by_dict.regions_, by_series.regions_)

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine, from_matvec
from sklearn.base import clone

from pgmpy_brain import InputError, LesionMap, simulate
from pgmpy_brain.exceptions import BrainWarning, ConvergenceWarning
from pgmpy_brain.imaging.images import as_image

N, PEAK, QUICK = 160, ["peak_x", "peak_y", "peak_z"], {"max_moves": 4000, "n_jobs": 1}


@pytest.fixture(scope="module")
def study():
    return simulate.strokes(N, 0.6, resolution=6)


@pytest.fixture(scope="module")
def masks(study):
    return LesionMap(n_jobs=1).read(study.masks)


@pytest.fixture(scope="module")
def found(study, masks):
    return LesionMap(**QUICK).fit(masks, study.scores)


def near(image, centre, radius):
    points = apply_affine(image.affine, np.indices(image.shape).transpose(1, 2, 3, 0))
    return np.linalg.norm(points - centre, axis=3) <= radius


def test_a_planted_site_is_found_and_unreached_voxels_are_unknown(study, found):
    sites, truth = found.label_image_.get_fdata() > 0, near(found.label_image_, study.centre, 14)
    assert 2 * (sites & truth).sum() / (sites.sum() + truth.sum()) > 0.6
    site = found.regions_.loc["site_1"]
    assert np.linalg.norm(site[PEAK] - study.centre) < 12 and site["probability"] > 0.9 and site["effect_low"] > 0
    counts = sum(mask.get_fdata() for mask in study.masks.values())
    assert (np.isnan(found.probability_image_.get_fdata()) == (counts < found.min_subjects)).all()
    loads = [mask.get_fdata()[found.label_image_.get_fdata() == 1].mean() for mask in study.masks.values()]
    np.testing.assert_allclose(found.transform(study.masks)["site_1"], loads)


def test_the_map_depends_on_neither_threads_nor_the_order_and_units_of_scores(study, masks, found):
    scores = np.exp(study.scores).sample(frac=1, random_state=0).rename("other")
    again = clone(found).set_params(n_jobs=2).fit(masks, scores)
    np.testing.assert_allclose(again.probability_image_.get_fdata(), found.probability_image_.get_fdata(), atol=1e-6)


def test_two_sites_are_both_found(masks):
    centres, rng = np.array([(-42, 10, 18), (-36, -44, 14)]), np.random.default_rng(0)
    loads = masks.loads(np.array([near(masks.grid, centre, 13).ravel() for centre in centres]))
    sites = LesionMap(**QUICK).fit(masks, loads.sum(axis=1) + rng.normal(0, 0.2, N)).regions_
    assert np.linalg.norm(sites[PEAK].to_numpy()[:, None] - centres, axis=2).min(axis=0).max() < 12


def test_places_that_are_always_lesioned_together_share_their_probability(study):
    affine = from_matvec(6 * np.eye(3), [-75, -60, -24])
    halves = {name: np.asarray(mask.dataobj)[4:17, 12:32, 8:24] for name, mask in study.masks.items()}
    twins = {name: as_image(np.concatenate([half, half[::-1]]), affine) for name, half in halves.items()}
    found = LesionMap(n_jobs=1).fit(twins, study.scores)
    left, right = (np.nanmax(side) for side in np.split(found.probability_image_.get_fdata(), 2))
    assert 0.3 < left < 0.8 and 0.3 < right < 0.8


def test_a_declared_direction_finds_no_site_that_points_the_other_way(study, masks):
    assert LesionMap(higher_is_better=True, **QUICK).fit(masks, -study.scores).regions_["effect"].iloc[0] < 0
    alone = LesionMap(higher_is_better=True, overall=False, **QUICK).fit(masks, study.scores)
    assert alone.regions_.empty


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ConvergenceWarning")
def test_lesion_size_and_covariates_are_not_taken_for_sites(study, masks):
    rng = np.random.default_rng(0)
    sized = masks.volumes + rng.normal(0, masks.volumes.std(), (8, N))
    fits = [LesionMap(max_moves=200).fit(masks, scores) for scores in sized]
    assert sum(len(fit.regions_) > 0 for fit in fits) <= 1
    typical = max(fits, key=lambda fit: fit.p_value_)
    assert not typical.label_image_.get_fdata().any() and typical.overall_probability_ > 0.5
    assert typical.transform(masks).shape == (N, 0)
    assert len(LesionMap(overall=False, max_moves=200).fit(masks, sized[1]).regions_)
    echo = study.scores + rng.normal(0, 0.5, N)
    assert LesionMap(max_moves=200).fit(masks, echo.rename("echo"), study.scores).regions_.empty


def test_a_yes_no_function_with_a_missing_score_and_an_empty_mask(study):
    first, second, *_ = study.masks
    given = study.masks | {first: as_image(np.zeros(study.site.shape, np.uint8), study.site.affine)}
    impaired = (study.scores > 1).map({False: "no", True: "yes"}).mask(study.scores.index == second)
    with pytest.warns(BrainWarning) as said:
        found = LesionMap(**QUICK).fit(given, impaired)
    assert all(any(part in str(warning.message) for warning in said) for part in ("are empty", "a missing value"))
    assert (found.scoring_method_, found.n_subjects_) == ("logistic", N - 1)
    assert np.linalg.norm(found.regions_.loc["site_1", PEAK] - study.centre) < 15
    assert (found.predict(study.masks) == impaired).mean() > 0.7


@pytest.mark.parametrize("cuts", [[0.3], [0.2, 0.4]], ids=["yes/no", "grades"])
def test_a_site_whose_damage_always_impairs_is_probable(cuts):
    study = simulate.strokes(60, resolution=8)
    masks = LesionMap().read(study.masks)
    load = masks.loads(study.site.get_fdata().reshape(1, -1))[:, 0]
    assert LesionMap(**QUICK).fit(masks, np.digitize(load, cuts)).regions_["probability"].max() > 0.9


def test_new_patients_are_predicted_within_their_intervals(found):
    new = simulate.strokes(N, 0.6, resolution=6, seed=1)
    flipped = {name: mask.slicer[::-1] for name, mask in new.masks.items()}
    predicted = found.predict(flipped, intervals=True)
    assert predicted["deficit"].corr(new.scores) > 0.65
    assert 0.88 < new.scores.between(predicted["deficit_low"], predicted["deficit_high"]).mean() < 1


def test_cross_validation_gains_nothing_from_noise(masks):
    noise = np.random.default_rng(0).normal(size=(3, N))
    assert np.mean([LesionMap().cross_validate(masks, own, n_folds=2)["score"] for own in noise]) < 0.02


def test_chains_that_disagree_are_reported(study, masks, monkeypatch):
    monkeypatch.setattr("pgmpy_brain.lesion_map._LARGEST_ERROR", 0.01)
    with pytest.warns(ConvergenceWarning, match="max_moves"):
        LesionMap(max_moves=100).fit(masks, study.scores)


def test_what_cannot_be_mapped_is_refused(study, masks):
    with pytest.raises(InputError, match="12 patients are too few"):
        LesionMap().fit(masks.take(np.arange(12)), np.arange(12.0))
    with pytest.raises(InputError, match="nothing to map"):
        LesionMap(min_subjects=100).fit(masks, study.scores)
    with pytest.raises(InputError, match="alpha"):
        LesionMap(alpha=2).fit(masks, study.scores)
    with pytest.raises(InputError):
        LesionMap().fit(masks, pd.Series(1.0, study.scores.index))
    astray = nib.Nifti1Image(study.site.dataobj, from_matvec(6 * np.eye(3)))
    with pytest.raises(InputError, match="not in one space"):
        LesionMap().fit(study.masks | {"sub-001": astray}, study.scores)

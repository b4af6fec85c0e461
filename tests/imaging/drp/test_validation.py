import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging import DRP

GROUPS = np.repeat(["control", "patient"], 9)


def maps_of(signal, seed=0):
    volumes = np.random.default_rng(seed).standard_normal((len(signal), 8, 8, 8))
    volumes[:, :2, :2, :2] += np.reshape(signal, (-1, 1, 1, 1))
    return [nib.Nifti1Image(volume, np.eye(4)) for volume in volumes]


def test_noise_is_classified_at_chance_and_choosing_regions_first_would_not_be():
    honest, leaked, drp = [], [], DRP(correction=None, n_jobs=1)
    for seed in range(12):
        cells = drp.read(maps_of(np.zeros(18), seed))
        honest.append(drp.cross_validate(cells, GROUPS, n_repeats=1).accuracy)
        leaked.append(cross_val_score(LogisticRegression(), drp.fit(cells, GROUPS).transform(cells), GROUPS).mean())
    assert 0.35 < np.mean(honest) < 0.62
    assert np.mean(leaked) > 0.85


def test_the_default_leaves_one_pair_out_five_times():
    scores = DRP().cross_validate(maps_of(3.0 * (GROUPS == "patient")), GROUPS, n_permutations=19)
    assert (scores.predictions.groupby(["fold", "repeat", "group"]).size() == 1).all()
    assert len(scores.predictions) == 18 * 5 and len(scores.n_regions) == 9
    assert scores.accuracy > 0.85 and scores.p_value == 0.05
    right = scores.predictions["group"] == scores.predictions["predicted"]
    assert scores.by_group["accuracy"].tolist() == pytest.approx(right.groupby(scores.predictions["group"]).mean())


def test_any_splitter_and_classifier_give_what_a_pipeline_gives():
    maps, drp, cv = maps_of(1.0 * (GROUPS == "patient")), DRP(correction=None), StratifiedKFold(3)
    scores = drp.cross_validate(maps, GROUPS, cv=cv, classifier=LogisticRegression(), n_repeats=1)
    expected = cross_val_predict(make_pipeline(drp, StandardScaler(), LogisticRegression()), maps, GROUPS, cv=cv)
    assert scores.predictions["predicted"].tolist() == expected.tolist()
    assert scores.interval == pytest.approx(stats.binomtest(int((expected == GROUPS).sum()), 18).proportion_ci())


def test_without_regions_the_larger_group_is_predicted_and_that_is_no_finding():
    groups = ["a"] * 15 + ["b"] * 5
    scores = DRP(alpha=0.002).cross_validate(maps_of(np.zeros(20)), groups, n_permutations=9)
    assert scores.n_regions == [0] * 5
    assert (scores.accuracy, scores.chance, scores.balanced_accuracy) == (0.75, 0.75, 0.5)
    assert scores.p_value > 0.5 and "guessed" in repr(scores)


def test_three_groups_are_told_apart():
    codes = np.arange(24) % 3
    scores = DRP().cross_validate(maps_of(6.0 * codes), codes, classifier=LogisticRegression())
    assert scores.accuracy > 0.8 and scores.by_group.index.tolist() == [0, 1, 2]


def test_a_covariate_does_not_classify_for_the_groups():
    groups = np.arange(40) % 2
    age = np.random.default_rng(0).normal(3 * groups)
    maps, drp = maps_of(5 * age), DRP(correction=None)
    assert drp.cross_validate(maps, groups, cv=5).accuracy > 0.8
    assert drp.cross_validate(maps, groups, age, cv=5).accuracy < 0.68


def test_order_and_threads_change_nothing():
    maps = {f"s{n:02d}": image for n, image in enumerate(maps_of(1.2 * (GROUPS == "patient")))}
    groups = pd.Series(GROUPS, list(maps))
    first = DRP(correction=None, n_jobs=1).cross_validate(maps, groups).predictions
    second = DRP(correction=None, n_jobs=2).cross_validate(dict(reversed(maps.items())), groups).predictions
    pd.testing.assert_frame_equal(first, second.sort_values(["subject", "repeat"], ignore_index=True))


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (np.arange(18) / 7, {}, "needs groups"),
        (GROUPS, {"cv": [(np.arange(18), np.arange(2))]}, "others to test on"),
        (GROUPS, {"cv": 50}, "cannot split"),
        (GROUPS, {"classifier": "svm"}, "classifier"),
    ],
)
def test_mistakes_are_named(groups, options, message):
    with pytest.raises(InputError, match=message):
        DRP().cross_validate(maps_of(np.zeros(18)), groups, **options)

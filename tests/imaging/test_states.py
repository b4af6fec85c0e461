import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging import RegionStates

VALUES = np.random.default_rng(0).gamma(2, size=60)
TABLE = pd.DataFrame({"a": VALUES})


@pytest.mark.parametrize(
    ("threshold", "damage", "damaged"),
    [
        (1.5, "high", VALUES >= 1.5),
        ("1.5", "low", VALUES < 1.5),
        ("mean", "high", VALUES.mean() <= VALUES),
        ("median", "low", np.median(VALUES) > VALUES),
        ("25%", "low", np.percentile(VALUES, 25) > VALUES),
        ("1sd", "high", VALUES.mean() + VALUES.std(ddof=1) <= VALUES),
        ("0.5 SD", "low", VALUES.mean() - VALUES.std(ddof=1) / 2 > VALUES),
    ],
)
def test_rules(threshold, damage, damaged):
    states = RegionStates(threshold, damage).fit_transform(TABLE)["a"]
    assert states.cat.ordered
    assert list(states.cat.categories) == (["intact", "lesioned"] if damage == "high" else ["normal", "atrophic"])
    assert np.array_equal(states.cat.codes, damaged)


def test_the_threshold_itself_and_zero():
    table = pd.DataFrame({"a": [0, 0, 0, 0.3, 0.6]})
    for threshold in (0.3, "median", 0):
        assert RegionStates(threshold).fit_transform(table)["a"].cat.codes.tolist() == [0, 0, 0, 1, 1]
    assert RegionStates(0.3, "low").fit_transform(table)["a"].cat.codes.tolist() == [1, 1, 1, 0, 0]


def test_graded_states_run_from_spared_to_damaged():
    table = pd.DataFrame({"a": [1, 2, 3, np.nan]})
    states = RegionStates([1.5, 2.5], "low", ["normal", "mild", "severe"]).fit_transform(table)["a"]
    assert states[:3].tolist() == ["severe", "mild", "normal"]
    assert pd.isna(states[3])


def test_thresholds_are_learned_from_the_controls_in_the_fit_alone():
    states = RegionStates("median", controls=range(20)).fit(TABLE[10:])
    assert states.thresholds_.loc["a", "lesioned"] == pytest.approx(np.median(VALUES[10:20]))
    assert states.transform(pd.DataFrame({"other": "x", "a": [100, 101]}))["a"].tolist() == ["lesioned"] * 2


def test_untestable_regions_are_set_aside():
    count = np.arange(60)
    table = pd.DataFrame({"rare": count < 4, "enough": count < 5, "universal": count > 3, "gone": np.nan}).astype(float)
    states = RegionStates(0.3).fit(table)
    assert states.untestable_ == ["rare", "universal", "gone"]
    assert list(states.transform(table)) == list(states.get_feature_names_out()) == ["enough"]
    assert RegionStates(0.3, min_subjects=4).fit(table).untestable_ == ["gone"]


def test_in_a_pipeline():
    pipeline = make_pipeline(RegionStates(2), OneHotEncoder(), BernoulliNB())
    assert cross_val_score(pipeline, TABLE, VALUES >= 2).min() == 1


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({"threshold": "medain"}, TABLE, "not a threshold"),
        ({"threshold": "120%"}, TABLE, "not a threshold"),
        ({"damage": "up"}, TABLE, "kind of damage"),
        ({"states": ["one"]}, TABLE, "2 distinct states"),
        ({"controls": ["nobody"]}, TABLE, "too few"),
        ({}, pd.DataFrame({"age": ["70", "89+"]}), r"89\+"),
    ],
)
def test_refusals(options, table, message):
    with pytest.raises(InputError, match=message):
        RegionStates(**options).fit(table)


def test_controls_marked_true_are_not_the_subjects_0_and_1():
    volumes = pd.DataFrame({"pons": [1.0, 2, 10, 20, 30]})
    assert RegionStates("mean", controls=volumes["pons"] > 5).fit(volumes).thresholds_.iloc[0, 0] == 20
    with pytest.raises(InputError, match="no IDs"):
        RegionStates("mean", controls=[False, False, True, True, True]).fit(volumes)

import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pgmpy.causal_discovery import ExpertKnowledge
from pgmpy.structure_score import K2

from pgmpy_brain import BrainBehaviorModel, InputError, MemoizedK2, simulate
from pgmpy_brain.discovery.memoized import MemoizedBDeu
from pgmpy_brain.results.saved_model import write_model
from pgmpy_brain.results.values import dump, restore

TABLE = simulate.study("c", n_subjects=120).table


def through_json(value):
    return restore(json.loads(json.dumps(dump(value), allow_nan=False)))


def reloaded(model, folder):
    write_model(model, folder)
    return BrainBehaviorModel.load(folder)


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates()


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(scalars, inner)))
def test_values_keep_their_types(value):
    assert repr(through_json(value)) == repr(value)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3),
        pd.Index(["004", "4", "n/a"], name="ID"),
        pd.Index([1, "1", 1]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", None]),
        pd.date_range("2020-01-01", periods=3, tz="Europe/Paris"),
        pd.CategoricalIndex(["x", "y", "x"]),
    ],
)
def test_tables_keep_their_types(index):
    columns = {
        "=a, <b> é": ["NA", "null", "1"],
        1: np.array([0.1, np.inf, np.nan], np.float32),
        "1": pd.array([1, None, 3], "Int64"),
        "flag": pd.array([True, None, False], "boolean"),
        "mixed": [True, "a", datetime.date(2020, 1, 1)],
        "sets": [(), ("a",), ("a", "b")],
        "ordered": pd.Categorical(["b", "a", "b"], ["b", "unused", "a"], ordered=True),
        "cut": pd.cut([1.0, 2.0, 3.0], 2),
    }
    table = pd.DataFrame(columns, index)
    assert_frame_equal(through_json(table), table, check_exact=True, check_freq=False)


def test_a_value_that_would_change_is_refused():
    with pytest.raises(InputError, match="Decimal"):
        dump(Decimal(1))


def test_a_saved_model_gives_the_same_answers_without_refitting(tmp_path, monkeypatch):
    table = TABLE.assign(R1=TABLE["R1"] == 1, Fa=TABLE["Fa"].map({0: "non, ça va", 1: "=1"}), R2=TABLE["R2"] * 1.0)
    table = table.rename(columns={"R5": "<b> left, é"}).set_axis([f"{row:03}" for row in range(120)])
    table.loc["007", ["Fa", "Fb"]], table.loc["008", "R2"] = np.nan, np.nan
    model = BrainBehaviorModel(["Fa", "Fb"], n_jobs=1).fit(table)
    model.save(tmp_path)
    assert "&lt;b&gt; left, é" in (tmp_path / "report.html").read_text(encoding="utf-8")
    monkeypatch.delattr("pgmpy_brain.estimator.blanket_posteriors")
    monkeypatch.delattr("pgmpy_brain.estimator.region_graph")
    loaded = BrainBehaviorModel.load(str(tmp_path))

    assert vars(loaded).keys() == vars(model).keys()
    assert (loaded.get_params(), loaded.summary(), loaded.left_out_) == (model.get_params(), model.summary(), ["007"])
    assert loaded.query("Fa", {"R1": True}) == model.query("Fa", {"R1": True})
    for answer in [
        lambda m: m.table_,
        lambda m: m.effects_,
        lambda m: m.edge_probabilities_,
        lambda m: m.adjacency_matrix_,
        lambda m: m.predict(table),
        lambda m: m.query_interval("Fa", {"R3": 1}, n_draws=20),
        lambda m: m.stability(n_resamples=20).patterns,
        lambda m: m.dissociation("Fa", "Fb").rivals,
    ]:
        assert_frame_equal(answer(loaded), answer(model), check_exact=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"scoring_method": MemoizedK2(TABLE, {"Fa": [0, 1, 2]})},
        {"scoring_method": MemoizedBDeu(TABLE, 3), "regions": TABLE.columns[:4]},
        {"scoring_method": "logistic", "covariates": "R3", "higher_is_better": {"Fa": False}},
        {"prior": {("R4", "Fa"): 0.99}, "max_indegree": np.int64(3)},
        {"prior": pd.DataFrame({"Fa": {"R4": 0.99}})},
        {"expert_knowledge": ExpertKnowledge(required_edges=[("R4", "Fa")], forbidden_edges=[("R5", "Fb")])},
    ],
)
def test_settings_survive(tmp_path, settings):
    model = BrainBehaviorModel(["Fa", "Fb"], region_graph=False, n_jobs=1, **settings).fit(TABLE)
    loaded = reloaded(model, tmp_path)
    assert_frame_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))
    assert_frame_equal(loaded.fit(TABLE).inclusion_, model.inclusion_)


def test_a_continuous_model_survives(tmp_path):
    table = TABLE + np.random.default_rng(0).normal(0, 0.3, TABLE.shape)
    model = BrainBehaviorModel(["Fa", "Fb"], n_jobs=1).fit(table)
    assert_frame_equal(reloaded(model, tmp_path).predict(table), model.predict(table), check_exact=True)


def test_a_users_own_score_is_not_saved_but_its_results_are(tmp_path):
    table = simulate.study("a").table
    model = BrainBehaviorModel(["Fa", "Fb"], scoring_method=K2(table), region_graph=False).fit(table)
    loaded = reloaded(reloaded(model, tmp_path), tmp_path)
    assert_frame_equal(loaded.predict(table), model.predict(table))
    with pytest.raises(InputError, match="K2 was not saved"):
        loaded.dissociation("Fa", "Fb")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "format 3.*Upgrade"),
        (lambda text: text[:500], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"BlanketPosterior"', '"Unknown"'), "damaged"),
        (lambda text: text.replace('"<i2"', '"O"'), "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, change, message):
    write_model(BrainBehaviorModel(["Fa", "Fb"], region_graph=False).fit(TABLE), tmp_path)
    path = tmp_path / "model.json"
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        BrainBehaviorModel.load(tmp_path)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"model\.json cannot be read"):
        BrainBehaviorModel.load(tmp_path)


def test_a_failed_save_leaves_the_last_one_whole(tmp_path, monkeypatch):
    model = BrainBehaviorModel(["Fa", "Fb"], region_graph=False).fit(TABLE)
    model.save(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("pgmpy_brain.report.write_report", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(TABLE.head(60)).save(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_notebook_shows_the_finding_once_there_is_one():
    model = BrainBehaviorModel(["Fa", "Fb"], region_graph=False)
    assert "BrainBehaviorModel" in model._repr_html_()
    assert "R5" not in model._repr_mimebundle_()["text/plain"]
    assert all("R5" in shown for shown in model.fit(TABLE)._repr_mimebundle_().values())

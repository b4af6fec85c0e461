import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from pgmpy_brain import InputError, simulate
from pgmpy_brain.checks.resampling import Rule
from pgmpy_brain.imaging import RegionStates

REGIONS = ["A", "B", "C", "D"]


def test_accuracy_is_that_of_the_true_rule(fit):
    table = simulate.study("a", n_subjects=500).table
    scores = fit(table).cross_prediction().set_index(["function", "blanket_of"])
    assert scores.loc[("Fa", "Fa"), "score"] == pytest.approx((table["Fa"] == table["R1"]).mean())
    assert scores.loc[("Fa", "Fb"), "chance"] == pytest.approx(table["Fa"].value_counts(normalize=True).max())
    assert scores["predictive"].tolist() == [True, False, False, True]
    assert ((scores["low"] < scores["score"]) & (scores["score"] < scores["high"])).all()


def test_r_squared_agrees_with_scikit_learn(fit, loads):
    table = loads.head(60)
    table = table.assign(older=table["age"] > 0)
    model = fit(table, ["Fb"], regions=["B"], covariates=["older"], scoring_method="gaussian", rule="best")
    scores = model.cross_prediction(60).iloc[0]
    for column, predictors in [("score", ["B", "older"]), ("baseline", ["older"])]:
        predicted = cross_val_predict(LinearRegression(), table[predictors], table["Fb"], cv=LeaveOneOut())
        assert scores[column] == pytest.approx(r2_score(table["Fb"], predicted))


def test_a_covariate_is_no_credit_to_a_blanket(continuous):
    crossed = continuous.cross_prediction().set_index(["function", "blanket_of"]).loc["Fb", "Fa"]
    assert crossed["low"] > crossed["chance"]
    assert crossed["gain_low"] < 0


def test_noise_is_at_chance(fit, noise):
    scores = pd.concat([model.cross_prediction().query("function == blanket_of") for model in noise])
    assert 0.48 < scores["score"].mean() <= scores["chance"].mean()
    assert scores["predictive"].mean() <= 0.05
    # The control: the same folds, with regions that were chosen on all subjects.
    leaky, rule = [], Rule("best", 3)
    for model in noise[:15]:
        leaf = model.leaf("Fa")
        chosen = list(rule.blanket(leaf, rule.posterior(leaf)))
        if chosen:
            leaky.append(fit(model.table_, ["Fa"], regions=chosen, prior="uniform").cross_prediction()["score"][0])
    assert np.mean(leaky) > 0.56


def test_thresholds_never_see_the_held_out_subjects(fit, loads):
    seen = []

    class Watched(RegionStates):
        def fit(self, X, y=None):
            seen.append(set(X.index))
            return super().fit(X)

    table = RegionStates().fit_transform(loads[REGIONS]).join(loads[["Fa", "Fb"]])
    scores = fit(table).cross_prediction(4, measures=loads[REGIONS].iloc[::-1], states=Watched())
    held_out = [set(loads.index) - subjects for subjects in seen if len(subjects) < len(loads)]
    assert sorted(subject for fold in held_out for subject in fold) == sorted(loads.index)
    # A median split keeps 2 / pi of a normal variable's share, which is 0.8.
    assert scores["score"][0] == pytest.approx(0.8 * 2 / np.pi, abs=0.07)


def test_the_fitted_cap_does_not_reach_the_folds(separate, monkeypatch):
    caps, blanket = set(), Rule.blanket
    monkeypatch.setattr(Rule, "blanket", lambda rule, *given: caps.add(rule.max_indegree) or blanket(rule, *given))
    separate.cross_prediction(2)
    assert caps == {None}


def test_a_state_of_one_subject_gets_a_prediction(fit, separate):
    table = separate.table_.map(["spared", "damaged"].__getitem__)
    table.loc[0, ["R5", "Fb"]] = "rare"
    assert fit(table).cross_prediction()[["score", "low", "high", "baseline", "gain"]].notna().all(axis=None)


def test_the_sweep_equals_fitting_at_each_threshold(fit, loads):
    def cut(threshold):
        return RegionStates(threshold).fit_transform(loads[REGIONS]).join(loads[["Fa", "Fb"]])

    sweep = fit(cut("median")).threshold_sweep(["10%", "median", 99], loads[REGIONS], RegionStates())
    sweep = sweep.set_index(["threshold", "function"])
    for function, found in fit(cut("10%")).posteriors_.items():
        assert set(sweep.loc[("10%", function), "blanket"]) == found.blanket
        assert sweep.loc[("10%", function), "p_value"] == found.p_value
    assert sweep.loc["median", "overlap"].tolist() == [1, 1]
    assert sweep.loc[(99, "Fa"), ["blanket", "n_testable"]].tolist() == [(), 0]


def test_the_sweep_takes_up_regions_that_were_set_aside(fit, loads):
    measures = loads[REGIONS].assign(A=loads["A"].clip(upper=0.9))
    states = RegionStates(1.0)
    model = fit(states.fit_transform(measures).join(loads["Fa"]), ["Fa"])
    assert "A" not in model.regions_
    assert "A" in model.threshold_sweep([0.1], measures, states)["blanket"][0]


def test_mistakes_are_named(continuous, loads):
    with pytest.raises(InputError, match="no row for subject 'sub-0'"):
        continuous.cross_prediction(measures=loads[REGIONS].iloc[1:], states=RegionStates())
    with pytest.raises(InputError, match="Give states="):
        continuous.cross_prediction(measures=loads[REGIONS])
    with pytest.raises(InputError, match="n_folds"):
        continuous.cross_prediction(401)
    with pytest.raises(InputError, match="list of values"):
        continuous.threshold_sweep("40%", states=RegionStates())


def test_even_groups_do_not_make_an_unrelated_blanket_predictive(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"A": np.arange(100) % 2, "Fb": rng.permutation(100) % 2})
    scores = fit(table.assign(Fa=table["A"])).cross_prediction(100).set_index(["function", "blanket_of"])
    # Whoever is left out belongs to the minority of the rest, so a fit without regions is always wrong.
    assert (scores["baseline"] == 0.5).all()
    assert scores["predictive"].tolist() == [True, False, False, False]

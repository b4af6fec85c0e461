import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from pgmpy_brain import BrainBehaviorModel, InputError
from pgmpy_brain.exceptions import BrainWarning, ParentCapWarning
from tests.oracles import lesion_like_loads

_rng = np.random.default_rng(0)
LOADS = lesion_like_loads(_rng, 2300, 6)
LATENT = 4 * LOADS.R2 + 3 * LOADS.R5 + _rng.normal(size=2300)
SCORES = {"normal": LATENT, "log-normal": np.exp(LATENT), "ceiling": (30 - 5 * LATENT).round().clip(0, 30)}


@pytest.mark.parametrize("name", SCORES)
def test_intervals_hold_new_subjects_inside_the_scores_range(name):
    known, new = SCORES[name][:300], SCORES[name][300:]
    model = BrainBehaviorModel("F", region_graph=False).fit(LOADS[:300].assign(F=known))
    found = model.predict(LOADS[300:], intervals=True)
    assert 0.92 <= new.between(found.F_low, found.F_high).mean() <= 0.98
    assert found.stack().between(known.min(), known.max()).all()
    assert found.F.between(found.F_low, found.F_high).all()
    assert r2_score(new, found.F) > 0.15


def test_a_gaussian_interval_is_the_textbook_one():
    data = LOADS[:300].assign(F=LATENT)
    model = BrainBehaviorModel("F", ["R2", "R5"], scoring_method="gaussian", rule="best").fit(
        data + _rng.random((300, 7)) / 1e3
    )
    x = sm.add_constant(model.table_[["R2", "R5"]])
    expected = sm.OLS(model.table_.F, x).fit().get_prediction(x).conf_int(obs=True)
    inside = expected.clip(model.table_.F.min(), model.table_.F.max())
    np.testing.assert_allclose(model.predict(model.table_, intervals=True)[["F_low", "F_high"]], inside, atol=1e-6)


def test_rival_regions_share_a_prediction():
    data = LOADS[:300].assign(F=4 * LOADS.R2 + _rng.normal(size=2300), twin=LOADS.R2)
    model = BrainBehaviorModel("F", ["R2", "twin", "R6"], region_graph=False).fit(data)
    neither, one, other, both = model.predict(pd.DataFrame({"R2": [0, 0.8, 0, 0.8], "twin": [0, 0, 0.8, 0.8]})).F
    assert [one, other] == pytest.approx([(neither + both) / 2] * 2, abs=0.15 * (both - neither))


def test_percentages_for_fractions_are_refused_and_a_larger_lesion_is_not():
    model = BrainBehaviorModel("F", region_graph=False).fit((LOADS[:300] / 2).assign(F=LATENT))
    with pytest.raises(InputError, match="percentages for fractions"):
        model.predict(100 * LOADS[300:])
    assert model.predict(LOADS[300:]).F.notna().all()


def test_scikit_learn_scores_the_model_as_it_does_its_own():
    x, y, folds = LOADS[:300], LATENT[:300], KFold(3)
    model = BrainBehaviorModel(region_graph=False)
    assert model.fit(x, y).score(x, y) == pytest.approx(r2_score(y, model.predict(x)))
    yes = np.where(y > 1, "impaired", "normal")
    chances = cross_val_predict(model, x, yes, cv=folds, method="predict_proba")[:, 1]
    expected = [roc_auc_score(yes[own], chances[own]) for _, own in folds.split(x)]
    assert cross_val_score(model, x, yes, cv=folds, scoring="roc_auc") == pytest.approx(expected)
    unnamed = BrainBehaviorModel(region_graph=False)
    areas = [cross_val_score(unnamed, own, np.asarray(yes), cv=2, scoring="roc_auc") for own in (x, x.to_numpy())]
    assert areas[0] == pytest.approx(areas[1])
    with pytest.raises(InputError, match="columns of the array"):
        unnamed.fit(x.to_numpy(), yes).predict(np.c_[x, x])
    assert min(expected) > 0.7


def test_cross_prediction_of_a_yes_no_function_has_an_auc_and_is_calibrated():
    yes = LATENT[:800] > 1
    row = BrainBehaviorModel("F", region_graph=False).fit(LOADS[:800].assign(F=yes)).cross_prediction().iloc[0]
    assert row.auc == pytest.approx(roc_auc_score(yes, (4 * LOADS.R2 + 3 * LOADS.R5)[:800]), abs=0.04)
    assert (row.calibration_slope, row.calibration_gap) == pytest.approx((1, 0), abs=0.15)


def test_many_small_effects_are_predicted_though_no_blanket_holds_them():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(1500, 40)))
    y = x @ rng.choice([-1, 1], 40) / 40**0.5 + rng.normal(0, 0.7, 1500)
    model = BrainBehaviorModel(max_indegree=2, region_graph=False)
    with pytest.warns(ParentCapWarning):
        found = model.fit(x[:400], y[:400]).predict(x[400:], intervals=True)
    assert r2_score(y[400:], found.y) > RidgeCV().fit(x[:400], y[:400]).score(x[400:], y[400:]) - 0.08
    assert 0.92 <= y[400:].between(found.y_low, found.y_high).mean() <= 0.98
    assert model.set_params(rule="best").score(x[400:], y[400:]) < 0.1


def test_a_volume_in_another_unit_or_a_code_is_refused_and_a_new_site_is_named():
    table = LOADS.assign(volume=LOADS.sum(axis=1) * 9000, site=np.arange(2300) % 5)
    model = BrainBehaviorModel("F", covariates="C(site)", overall="volume", region_graph=False)
    new = table[300:320]
    model.fit(table[:300].assign(F=LATENT)).predict(table[300:])
    for wrong in (new.volume / 1000, -999):
        with pytest.raises(InputError, match=r"'volume' is"):
            model.predict(new.assign(volume=wrong))
    with pytest.warns(BrainWarning, match="never '99'"):
        model.predict(new.assign(site=99))
    with pytest.raises(InputError, match="far outside"):
        model.query_interval("F", {"R2": 50})

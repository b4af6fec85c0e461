import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
from pgmpy.structure_score import BIC
from sklearn.base import clone

from pgmpy_brain import (
    BrainBehaviorModel,
    GibbsSearch,
    InputError,
    MemoizedK2,
    bayes_factor,
    blanket_posterior,
    compare_hypotheses,
)
from pgmpy_brain.exceptions import BrainWarning

N = 240
_rng = np.random.default_rng(0)
LOADS = pd.DataFrame(_rng.random((N, 3)), columns=list("abc")).assign(y=lambda t: 2 * t.a + _rng.normal(0, 0.5, N))
STATES = LOADS.gt(LOADS.median()).astype(int)


@pytest.mark.parametrize("data", [LOADS, STATES, LOADS.assign(y=STATES.y)], ids=["gaussian", "k2", "logistic"])
def test_a_region_that_a_covariate_repeats_is_untestable_and_not_refuted(data):
    assert blanket_posterior(data.assign(total=2 * data.a), "y", covariates="total").untestable == ["a"]
    with pytest.raises(InputError, match="account for 'y' exactly"):
        blanket_posterior(data.assign(again=2 * data.y), "y", covariates="again")


@pytest.mark.parametrize(("name", "n_sites"), [("place", 4), ("site", 20)])
def test_sites_coded_as_numbers_are_adjusted_for_as_sites(name, n_sites):
    site = np.arange(N) % n_sites
    data = LOADS.assign(b=LOADS.b + site % 2, y=LOADS.y + 2 * (site % 2), **{name: site})
    found = blanket_posterior(data, "y", covariates=name)
    expected = sm.OLS(data.y, pd.get_dummies(site, dtype=float).assign(a=data.a)).fit().params["a"]
    assert found.blanket == {"a"}
    assert found.effects.loc["a", "effect"] == pytest.approx(expected)


def test_a_logged_volume_explains_away_a_score_that_is_linear_in_volume():
    rng, n_found = np.random.default_rng(0), 0
    for volume in rng.lognormal(0, 0.8, (20, N)):
        data = LOADS.assign(a=volume * (1 + LOADS.a), y=volume + rng.normal(0, 0.5, N), x=np.log10(volume))
        n_found += bool(blanket_posterior(data, "y", covariates="x").blanket)
    assert n_found <= 2


def test_a_z_scored_volume_keeps_its_curve():
    rng, found = np.random.default_rng(1), 0
    for volume in rng.lognormal(0, 1.5, (20, N)):
        data = LOADS.assign(a=np.minimum(volume * (1 + LOADS.a), 2), y=np.log(volume) + rng.normal(0, 0.3, N))
        data["v"] = (volume - volume.mean()) / volume.std()
        found += bool(blanket_posterior(data, "y", covariates="v").blanket)
    assert found <= 3  # With a straight line alone, nearly all 20.


@pytest.mark.parametrize(
    "names", [("unlesioned", "lesioned"), ("none", "lesion"), ("not damaged", "damaged"), ("low", "high"), ("N", "Y")]
)
def test_state_names_say_which_state_is_damage(names):
    data = STATES.map(names.__getitem__).assign(y=LOADS.y)
    row = blanket_posterior(data, "y", higher_is_better=False).effects.loc["a"]
    assert (row.contrast, row.effect > 0, row.better_with_damage) == (f"{names[1]} against {names[0]}", True, False)
    assert blanket_posterior(data, "y", higher_is_better=True).effects.loc["a", "better_with_damage"]


@pytest.mark.parametrize("higher_is_better", [True, False, None])
def test_the_alphabet_does_not_say_which_state_is_damage(higher_is_better):
    data = STATES.map(("sain", "atteint").__getitem__).assign(y=LOADS.y)
    assert not blanket_posterior(data, "y", higher_is_better=higher_is_better).effects.better_with_damage.any()


def test_yes_and_no_do_not_say_which_outcome_is_good():
    found = blanket_posterior(LOADS.assign(y=np.where(STATES.y, "no", "yes")), "y")
    assert found.higher_is_better is None
    assert not found.effects.loc["a", "better_with_damage"]


def test_rounding_in_an_exact_fit_is_no_effect():
    effects = blanket_posterior(LOADS.assign(y=LOADS.a), "y").effects.drop("a")
    assert (effects.effect_low * effects.effect_high < 0).all()


def test_numbers_kept_as_objects_are_numbers():
    data = LOADS.assign(y=LOADS.y.round())
    expected = blanket_posterior(data, "y").inclusion
    pd.testing.assert_series_equal(blanket_posterior(data.astype(object), "y").inclusion, expected)


def test_a_region_hit_in_one_patient_leaves_a_gaussian_network():
    model = BrainBehaviorModel("y").fit(LOADS.assign(rare=np.eye(N)[0] * 0.3))
    assert model.network_.get_cpds("rare").beta[0] == pytest.approx(0.3 / N)


def test_estimators_with_a_memoized_score_clone():
    model = BrainBehaviorModel("y", scoring_method=MemoizedK2(STATES), region_graph=False)
    assert clone(model).fit(STATES).markov_blankets_ == {"y": {"a"}}
    assert clone(HillClimbSearch(scoring_method=model.scoring_method)).scoring_method is model.scoring_method


def test_states_read_back_as_text_are_predicted_from():
    model = BrainBehaviorModel("y", region_graph=False).fit(STATES)
    pd.testing.assert_frame_equal(model.predict(STATES.astype(str)), model.predict(STATES))
    with pytest.raises(InputError, match="DataFrame"):
        model.predict(STATES.to_numpy())


def test_a_required_parent_outside_the_analysis_is_named():
    with pytest.warns(BrainWarning, match="'a' -> 'y' is ignored"):
        blanket_posterior(LOADS, "y", ["b", "c"], expert_knowledge=ExpertKnowledge(required_edges=[("a", "y")]))


def test_a_score_may_hold_the_subjects_in_another_order():
    assert blanket_posterior(STATES, "y", scoring_method=BIC(STATES[::-1])).blanket == {"a"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring_method": BIC(STATES.assign(a=STATES.b))}, "other data"),
        ({"scoring_method": BIC}, "instance"),
        ({"scoring_method": ""}, "no scoring_method"),
        ({"expert_knowledge": {"required_edges": []}}, "ExpertKnowledge"),
        ({"prior": {"a": 0.9}}, "pair"),
        ({"prior": {("a", "y"): "high"}}, "numbers"),
        ({"data": pd.concat({"left": STATES}, axis=1), "function": ("left", "y")}, "levels of column names"),
        ({"seed": -1}, "seed"),
        ({"function": ["y"]}, "one column"),
        ({"data": STATES.assign(RID=np.arange(N) * 7)}, "looks like an ID"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(InputError, match=message):
        blanket_posterior(**{"data": STATES, "function": "y", **options})


def test_a_search_names_its_misuse():
    with pytest.raises(InputError, match="estimate first"):
        GibbsSearch(STATES).sampled_dags()
    with pytest.raises(InputError, match="must be a graph"):
        GibbsSearch(STATES).estimate(start_dag=[("a", "y")])


def test_hypotheses_take_any_name_and_a_score_by_type():
    rivals = {("b", 1): [("b", "y")], ("a", 1): [("a", "y")]}
    assert list(compare_hypotheses(STATES, rivals).index) == [("a", 1), ("b", 1)]
    assert bayes_factor(LOADS, [("a", "y")], [], None) == bayes_factor(LOADS, [("a", "y")], [], "ranks")
    for wrong in ([[("a", "y")]], {"first": None}):
        with pytest.raises(InputError, match="ypothes"):
            compare_hypotheses(STATES, wrong)


def test_ranks_are_used_where_named_and_refused_where_not():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["A", "B", "score"])
    table["score"] = (table["score"] + 2 * table["A"]).rank()
    assert BrainBehaviorModel("score").fit(table).markov_blankets_ == {"score": {"A"}}
    assert blanket_posterior(table, "A", regions=["score", "B"]).blanket == {"score"}
    with pytest.raises(InputError, match="'score' looks like a row number"):
        blanket_posterior(table, "A")

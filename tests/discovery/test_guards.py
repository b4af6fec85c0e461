"""What keeps a study from naming a region that does not matter: overall damage, covariates, thin regions, the run."""

import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import BrainBehaviorModel, InputError, blanket_posterior
from tests.oracles import assert_rare, lesion_like_loads

pytestmark = pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ParentCapWarning")


def noisy(signal, rng):
    return signal + rng.normal(0, signal.std(), len(signal))


def strokes(rng, n=250):
    loads = lesion_like_loads(rng, n, 10)
    return loads.assign(volume=loads @ np.linspace(0.3, 3, 10) + 0.01)


@pytest.mark.parametrize("shape", [np.abs, np.log])
def test_a_score_that_follows_lesion_size_gets_no_region_and_says_so(shape):
    rng = np.random.default_rng(0)
    tables = [data.assign(F=noisy(shape(data.volume), rng)) for data in (strokes(rng) for _ in range(30))]
    found = [blanket_posterior(table, "F", overall="volume") for table in tables]
    assert_rare(sum(bool(own.blanket) for own in found), 30)
    assert min(own.overall_probability for own in found) > 0.9
    assert "volume" not in found[0].inclusion
    assert all(blanket_posterior(table.drop(columns="volume"), "F", overall=False).blanket for table in tables[:3])


def test_a_region_is_found_with_or_without_an_effect_of_size_beside_it():
    rng = np.random.default_rng(1)
    data = strokes(rng, 400)
    region, size = (column / column.std() for column in (data.R4, data.volume))
    alone, both = (
        blanket_posterior(data.assign(F=noisy(y, rng)), "F", overall="volume") for y in (region, region + size)
    )
    assert alone.blanket == both.blanket == {"R4"}
    assert alone.overall_probability < 0.5 < 0.99 < both.overall_probability
    assert not alone.size_unknown
    unguarded = blanket_posterior(data.drop(columns="volume").assign(F=noisy(region, rng)), "F")
    assert "size was not ruled out" in repr(unguarded)


def test_diffuse_thinning_is_not_laid_on_regions():
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(30):
        data = pd.DataFrame(rng.normal(size=(200, 1)) + rng.normal(size=(200, 12)) * np.linspace(0.5, 3, 12))
        found = blanket_posterior(data.assign(F=noisy(data.mean(axis=1), rng)), "F")
        n_found += bool(found.blanket)
    assert_rare(n_found, 30)
    assert found.overall.endswith("mean of the regions")


@pytest.mark.parametrize("form", [np.log, pd.Series.rank])
def test_a_logged_or_ranked_covariate_adjusts_as_the_plain_one_does(form):
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(30):
        data = strokes(rng)
        volume = data.pop("volume")
        data = data.assign(F=noisy(volume, rng), x=form(volume))
        n_found += bool(blanket_posterior(data, "F", covariates="x", overall=False).blanket)
    assert_rare(n_found, 30)


def test_whole_numbers_are_levels_if_the_data_say_so_or_the_user_does():
    rng = np.random.default_rng(0)
    site, data = rng.integers(30, size=300), pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd"))
    shifts = rng.normal(size=30)[site]
    coded = data.assign(a=data.a + 2 * shifts, F=shifts + rng.normal(size=300), x=site)
    found = blanket_posterior(coded, "F", covariates="x")
    assert (found.codes, found.blanket) == (("x",), set())
    as_text = blanket_posterior(coded.assign(x=coded.x.map("site {}".format)), "F", covariates="x")
    for other in (as_text, blanket_posterior(coded, "F", covariates="C(x)")):
        assert other.inclusion.to_dict() == pytest.approx(found.inclusion.to_dict(), abs=1e-4)
    assert blanket_posterior(data.assign(F=site / 10 + rng.normal(size=300), x=site), "F", covariates="x").codes == ()


def test_a_thin_region_keeps_its_effect_from_its_neighbour():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((120, 4)) * (rng.random((120, 4)) < 0.3), columns=list("abcd")).assign(thin=0.0)
    data.loc[:3, "thin"], data["near"] = [0.9, 0.8, 1, 0.7], 0.0
    data.loc[:6, "near"] = [0.9, 0.9, 1, 0.8, 0.3, 0.5, 0.4]
    data["F"] = 10 * data.thin + rng.normal(size=120)
    found = blanket_posterior(data, "F", scoring_method="gaussian")
    assert (found.untestable, found.blanket) == (["thin"], set())
    assert found.inclusion["thin"] > 0.9 > 0.5 > found.inclusion["near"]
    assert blanket_posterior(data.drop(columns="thin"), "F", scoring_method="gaussian").blanket == {"near"}
    assert BrainBehaviorModel("F").fit(data).table_["thin"].equals(data.thin)


def test_missing_values_cost_only_themselves():
    rng = np.random.default_rng(0)
    loads = lesion_like_loads(rng, 400, 30)
    scores = pd.DataFrame({"F": noisy(loads.R3 + loads.R20, rng), "G": noisy(loads.R9, rng)})
    scores.loc[:99, "G"] = np.nan
    data = loads.mask(rng.random(loads.shape) < 0.05).join(scores)
    assert len(data.dropna()) < 100
    model = BrainBehaviorModel(["F", "G"], region_graph=False).fit(data)
    assert model.markov_blankets_ == {"F": {"R3", "R20"}, "G": {"R9"}}
    assert [model.n_subjects_, *(found.n_subjects for found in model.posteriors_.values())] == [400, 400, 300]
    alone = blanket_posterior(data.drop(columns="G"), "F")
    assert alone.n_filled == data[loads.columns].isna().sum().sum()
    assert model.inclusion_["F"].to_dict() == pytest.approx(alone.inclusion.to_dict())


def test_a_run_of_many_functions_holds_its_rate_and_keeps_a_true_finding():
    rng, n_runs, n_bare, names = np.random.default_rng(0), 0, 0, [f"F{number}" for number in range(12)]
    for _ in range(25):
        data = pd.DataFrame(rng.normal(size=(60, 16)), columns=[*"abcd", *names])
        found = BrainBehaviorModel(names, scoring_method="gaussian", region_graph=False).fit(data).posteriors_.values()
        n_runs += any(own.blanket for own in found)
        n_bare += any(own.p_value <= own.alpha for own in found)
    assert_rare(n_runs, 25)
    assert n_bare >= 4
    model = BrainBehaviorModel(names, region_graph=False).fit(data.assign(F0=data.F0 + 2 * data.a))
    true = model.posteriors_["F0"]
    assert (true.blanket, true.p_is_bound, true.p_corrected_is_bound) == ({"a"}, True, True)
    assert true.test == "p < 0.001 (corrected for all functions, p < 0.001)"
    assert BrainBehaviorModel(names[:2], list("abcd")).fit(data).posteriors_["F0"].p_corrected is None


def test_the_cap_rises_in_a_large_atlas():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 164)))
    found = blanket_posterior(data.assign(F=data.iloc[:, :5].sum(axis=1) + rng.normal(size=400)), "F")
    assert (found.blanket, found.cap_binds) == (set(range(5)), False)


@pytest.mark.parametrize("strength", [0, 0.15, 0.25, 1])
def test_no_verdict_contradicts_its_bayes_factor(strength):
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(150, 1)) + rng.normal(0, 0.4, (150, 7)))
    effects = blanket_posterior(data.assign(F=strength * data[0] + rng.normal(size=150)), "F").effects
    strong, weak = effects.log_bayes_factor >= np.log(3), effects.log_bayes_factor <= -np.log(3)
    assert effects.verdict[strong].isin(["evidence for", "suggestive"]).all()
    assert (effects.verdict[~strong & ~weak] == "inconclusive").all()
    assert (effects.reason[effects.verdict == "suggestive"] != "").all()


def test_the_detectable_effect_is_reported_about_four_times_in_five():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(150, 6)))
    size = blanket_posterior(data.assign(F=rng.normal(size=150)), "F").effects.at[0, "detectable_effect"]
    found = [
        0 in blanket_posterior(data.assign(F=share * size * data[0] + rng.normal(size=150)), "F").blanket
        for share in [1] * 50 + [0.4] * 20
    ]
    assert 0.65 <= np.mean(found[:50]) <= 0.95
    assert np.mean(found[50:]) < 0.4


def test_named_overall_damage_competes_with_regions_that_are_states_too():
    rng = np.random.default_rng(0)
    data = strokes(rng)
    table = (data > 0.1).assign(volume=data.volume, F=noisy(data.volume, rng) > data.volume.mean())
    found = blanket_posterior(table, "F", overall="volume")
    assert (found.scoring_method, found.blanket) == ("logistic", set())
    assert blanket_posterior(table.drop(columns="volume"), "F").blanket
    with pytest.raises(InputError, match="cannot compete"):
        blanket_posterior(table, "F", overall="volume", scoring_method="k2")


def test_one_patient_gives_no_sure_effect_and_one_outlier_turns_none_round():
    rng, n_sure = np.random.default_rng(0), 0
    data = pd.DataFrame(rng.random((100, 2)), columns=["a", "b"]).assign(once=np.eye(100)[0] / 2)
    for _ in range(40):
        row = blanket_posterior(data.assign(F=rng.normal(size=100)), "F").effects.loc["once"]
        n_sure += row.effect_low * row.effect_high > 0
    assert_rare(n_sure, 40)
    times = (400 + 500 * data.a + rng.normal(0, 50, 100)).mask(data.a == data.a.min(), 60_000)
    assert (
        np.polyfit(data.a, times, 1)[0] < 0 < blanket_posterior(data.assign(F=times), "F").effects.at["a", "effect_low"]
    )

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from pgmpy_brain import InputError, blanket_posterior, read_table, simulate
from pgmpy_brain.discovery.leaf import problem
from pgmpy_brain.exceptions import ParentCapWarning
from tests import oracles
from tests.oracles import assert_rare

PRIORS = {
    "uniform": lambda m, k: 0,
    "fair": lambda m, k: -math.log(math.comb(m, k)),
    "sparse": lambda m, k: -k * math.log(math.sqrt(m + 10)),
}


def one_function(name, **options):
    return simulate.study(name, **options).table.drop(columns="Fb")


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ParentCapWarning")
@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from(list(PRIORS)), st.integers(1, 4), st.sampled_from([(), ("R6",)]))
def test_inclusion_bayes_factors_and_top_sets_match_brute_force(seed, prior, cap, covariates):
    data = one_function("b", seed=seed)
    regions = list(data.columns.drop(["Fa", *covariates]))
    priors = {chosen: PRIORS[prior](len(regions), len(chosen)) for chosen in oracles.subsets(regions, cap)}
    weights = {s: weight + oracles.dirichlet_score(data, "Fa", (*s, *covariates)) for s, weight in priors.items()}
    after, before = oracles.inclusion(weights, regions), oracles.inclusion(priors, regions)

    posterior = blanket_posterior(data, "Fa", covariates=covariates, prior=prior, max_indegree=cap)
    assert posterior.inclusion.to_dict() == pytest.approx(after.to_dict())
    odds = (after / (1 - after) / (before / (1 - before)))[after < 1 - 1e-9]
    assert posterior.effects["log_bayes_factor"][odds.index].to_dict() == pytest.approx(
        np.log(odds).to_dict(), abs=1e-4
    )
    assert weights[posterior.top_sets["regions"][0]] == pytest.approx(max(weights.values()))
    drawn = [(posterior.draws == place).any(axis=1).mean() for place in range(len(regions))]
    assert drawn == pytest.approx(list(after), abs=0.04)


def test_sampling_past_the_budget_agrees_with_enumeration(monkeypatch):
    data = one_function("e", n_regions=20)
    exact = blanket_posterior(data, "Fa", max_indegree=4)
    monkeypatch.setattr(problem, "MAX_ENUMERATED", 300)
    sampled = blanket_posterior(data, "Fa", max_indegree=4)
    assert (exact.exact, sampled.exact) == (True, False)
    assert (exact.inclusion - sampled.inclusion).abs().max() < 0.04
    assert "sampled" in repr(sampled)


@pytest.mark.parametrize(("name", "least"), [("a", 0.95), ("b", 0.93), ("c", 0.95), ("d", 0.93), ("e", 0.7)])
def test_simulated_blankets_are_recovered(name, least):
    """The bars are the targets less two standard errors of 30 studies; the benchmark holds the targets themselves."""
    scores = []
    for seed in range(30):
        study = simulate.study(name, seed=seed)
        found = {f: blanket_posterior(study.table, f, study.table.columns[:-2]).blanket for f in study.blankets}
        scores.append(simulate.dice(found, study.blankets))
    assert np.mean(scores) >= least


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ParentCapWarning")
def test_noise_rarely_gets_a_blanket_but_nearly_always_under_the_papers_rule():
    tables = [one_function("null", n_regions=21, seed=seed) for seed in range(150)]
    assert_rare(sum(bool(blanket_posterior(table, "Fa").blanket) for table in tables), 150)
    as_published = {"prior": "uniform", "rule": "best", "max_indegree": 3}
    assert sum(bool(blanket_posterior(table, "Fa", **as_published).blanket) for table in tables[:20]) >= 18


@pytest.mark.parametrize("combine", [np.logical_and, np.logical_xor])
@pytest.mark.parametrize("n_parents", [2, 3])
def test_regions_that_act_only_jointly_are_found(combine, n_parents):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.random((200, 30)) < 0.5)
    data["F"] = combine.reduce(data.iloc[:, :n_parents].to_numpy(), axis=1) ^ (rng.random(200) < 0.05)
    assert blanket_posterior(data, "F").blanket == set(range(n_parents))


@pytest.mark.parametrize("budget", [problem.MAX_ENUMERATED, 2000])
def test_the_default_cap_makes_room_and_a_given_one_says_that_it_binds(budget, monkeypatch):
    monkeypatch.setattr(problem, "MAX_ENUMERATED", budget)
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 20)))
    data["F"] = data.iloc[:, :5].sum(axis=1) + rng.normal(size=300)
    posterior = blanket_posterior(data, "F")
    assert (posterior.blanket, posterior.cap_binds) == (set(range(5)), False)
    with pytest.warns(ParentCapWarning, match="cap of 2"):
        capped = blanket_posterior(data, "F", max_indegree=2)
    assert capped.cap_binds
    assert "evidence against" not in set(capped.effects["verdict"])


@pytest.mark.parametrize(
    "recode",
    [
        lambda column: column.astype(bool),
        lambda column: column.astype(float),
        lambda column: column.astype("Int64"),
        lambda column: column.map({0: "normal", 1: "atrophic"}),
        lambda column: column.astype(pd.CategoricalDtype([2, 1, 0])),
    ],
)
def test_the_type_of_two_states_does_not_matter(recode):
    data = one_function("c")
    expected, posterior = blanket_posterior(data, "Fa"), blanket_posterior(data.apply(recode), "Fa")
    assert (posterior.blanket, posterior.scoring_method) == (expected.blanket, "k2")
    pd.testing.assert_series_equal(posterior.inclusion, expected.inclusion)


def test_order_of_rows_and_columns_does_not_change_even_the_p_value():
    data = one_function("null", n_regions=10)
    shuffled = data.sample(frac=1, random_state=1).iloc[:, ::-1]
    first, second = blanket_posterior(data, "Fa"), blanket_posterior(shuffled, "Fa")
    assert first.p_value == second.p_value
    assert list(second.inclusion.index) == list(first.inclusion.index[::-1])


@pytest.mark.parametrize("n_copies", [1, 6])
@pytest.mark.parametrize("continuous", [False, True])
def test_identical_regions_share_the_probability_and_stay_in_the_blanket(n_copies, continuous):
    data = one_function("a", n_subjects=300)
    if continuous:
        data["Fa"] = data["Fa"] + np.random.default_rng(0).normal(0, 0.1, 300)
    copies = {f"copy {number}": data["R1"] for number in range(n_copies)}
    posterior, tied = blanket_posterior(data.assign(**copies), "Fa"), {"R1", *copies}
    assert posterior.blanket == tied
    assert [set(group) for group in posterior.tied] == [tied]
    assert np.ptp(posterior.inclusion[list(tied)]) < 1e-9
    assert posterior.groups["probability"][0] > 0.99
    assert set(posterior.effects["verdict"][list(tied)]) in ({"suggestive"}, {"inconclusive"})
    assert (posterior.effects["effect_low"][list(tied)] > 0).all()


def test_a_group_is_reported_where_no_member_is_sure():
    rng = np.random.default_rng(2)
    shared = rng.normal(size=(200, 1))
    data = pd.DataFrame(np.hstack([shared + rng.normal(0, 0.02, (200, 6)), rng.normal(size=(200, 5))]))
    posterior = blanket_posterior(data.assign(F=shared[:, 0] + rng.normal(size=200)), "F", overall=False)
    assert posterior.inclusion.max() < 0.5
    assert posterior.groups["regions"].tolist() == [tuple(range(6))]
    assert posterior.groups["probability"][0] > 0.99
    assert set() < posterior.blanket <= set(range(6))


def test_rare_and_constant_regions_are_untestable_and_missing_subjects_are_counted():
    data = one_function("a").assign(never=0, twice=[1, 1] + [0] * 98, grazed=[0.1, 0.2, 0.3] + [0] * 97).astype(float)
    data.loc[90:, "R2"], data.loc[99, "Fa"] = np.nan, np.nan
    posterior = blanket_posterior(data, "Fa")
    assert posterior.untestable == ["never", "twice", "grazed"]
    assert posterior.inclusion[posterior.untestable].isna().tolist() == [True, False, False]
    assert (posterior.n_subjects, posterior.n_left_out, posterior.n_filled) == (99, 1, 9)
    assert blanket_posterior(data, "Fa", ["never"]).blanket == set()


def test_required_and_forbidden_edges_are_marked_as_assumed():
    knowledge = SimpleNamespace(
        required_edges={("R2", "Fa")}, forbidden_edges={("R1", "Fa")}, search_space=set(), temporal_ordering={}
    )
    posterior = blanket_posterior(one_function("c"), "Fa", expert_knowledge=knowledge)
    assert posterior.inclusion[["R1", "R2"]].tolist() == [0, 1]
    assert set(posterior.effects["verdict"][["R1", "R2"]]) == {"set by prior knowledge"}
    assert "R2" in posterior.blanket


@pytest.mark.parametrize(("shape", "method"), [(lambda x: x, "ranks"), (np.sqrt, "ranks"), (lambda x: x, "logistic")])
def test_planted_deficits_are_recovered_from_loads(shape, method):
    rng, scores = np.random.default_rng(0), []
    for _ in range(12):
        data = oracles.lesion_like_loads(rng, 300, 12)
        truth = set(rng.choice(data.columns, 2, replace=False))
        signal = shape(data[sorted(truth)]).sum(axis=1)
        score = signal + rng.normal(0, signal.std(), 300)
        posterior = blanket_posterior(data.assign(F=score if method == "ranks" else score > score.median()), "F")
        assert posterior.scoring_method == method
        scores.append(simulate.dice({"F": posterior.blanket}, {"F": truth}))
    assert np.mean(scores) >= 0.85


@pytest.mark.parametrize("yes_no", [False, True])
@pytest.mark.parametrize("shape", [lambda volume: volume, np.log])
@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ParentCapWarning")
def test_lesion_volume_explains_away_a_score_that_it_alone_drives(shape, yes_no):
    rng, found = np.random.default_rng(0), 0
    for _ in range(60):
        data = oracles.lesion_like_loads(rng, 200, 8)
        signal = shape(volume := data.sum(axis=1))
        score = signal + rng.normal(0, signal.std(), 200)
        data["F"] = score > score.median() if yes_no else score
        found += bool(blanket_posterior(data.assign(volume=volume), "F", covariates="volume").blanket)
    assert_rare(found, 60)
    assert blanket_posterior(data, "F", overall=False).blanket


def test_skewed_noise_with_a_ceiling_rarely_gets_a_blanket():
    rng = np.random.default_rng(0)
    tables = (
        oracles.lesion_like_loads(rng, 100, 20).assign(F=rng.geometric(0.15, 100).clip(0, 25)) for _ in range(100)
    )
    assert_rare(sum(bool(blanket_posterior(table, "F").blanket) for table in tables), 100)


def test_a_discrete_covariate_is_respected_by_the_test():
    rng, found = np.random.default_rng(0), 0
    for _ in range(100):
        site = rng.integers(0, 3, 120)
        data = pd.DataFrame(rng.random((120, 7)) < 0.1 + 0.4 * site[:, None]).assign(site=site.astype(str))
        found += bool(blanket_posterior(data, 0, covariates="site").blanket)
    assert_rare(found, 100)
    assert blanket_posterior(data.drop(columns="site"), 0, max_indegree=6).blanket


def test_effects_agree_with_statsmodels_and_a_helpful_lesion_is_marked():
    rng = np.random.default_rng(0)
    data = oracles.lesion_like_loads(rng, 600, 8).assign(age=rng.normal(60, 10, 600), sex=rng.choice(["F", "M"], 600))
    data["F"] = 80 - 30 * data["R2"] - 30 * data["R4"] + 15 * data["R7"] - 0.2 * data["age"] + rng.normal(0, 5, 600)
    assert not blanket_posterior(data, "F", covariates=["age", "sex"]).effects["better_with_damage"].any()
    posterior = blanket_posterior(data, "F", covariates=["age", "sex"], higher_is_better=True)
    assert posterior.blanket == {"R2", "R4", "R7"}
    assert posterior.effects.query("better_with_damage and inclusion > 0.5").index.tolist() == ["R7"]
    assert set(posterior.effects["verdict"][["R2", "R7"]]) == {"evidence for"}
    assert "evidence against" in set(posterior.effects["verdict"])

    x = sm.add_constant(data[["R2", "R4", "R7"]].assign(male=(data["sex"] == "M") * 1.0))
    x = x.join(pd.DataFrame(oracles.covariate_terms(data["age"], 6)))
    fit = sm.OLS(data["F"], x).fit(cov_type="HC3", use_t=True)
    expected = [fit.params["R7"], *fit.conf_int().loc["R7"]]
    assert posterior.effects.loc["R7", ["effect", "effect_low", "effect_high"]].tolist() == pytest.approx(expected)

    told = blanket_posterior(data, "F", covariates=["age", "sex"], higher_is_better=False)
    assert told.effects["better_with_damage"][["R2", "R7"]].tolist() == [True, False]

    data["F"] = data["F"] + rng.normal(0, 15, 600) < 62
    effects = blanket_posterior(data, "F", ["R2", "R4", "R7"], ["age", "sex"]).effects
    fit = sm.Logit(data["F"], x).fit(disp=False)
    expected = [fit.params["R2"], *fit.conf_int().loc["R2"]]
    assert effects.loc["R2", ["effect", "effect_low", "effect_high"]].tolist() == pytest.approx(expected, rel=0.02)


def test_integer_scores_are_numbers_unless_a_discrete_score_is_asked_for():
    data = one_function("a", n_subjects=300)
    data["Fa"] = 3 * data["Fa"] + np.random.default_rng(0).integers(0, 5, 300)
    assert blanket_posterior(data, "Fa").scoring_method == "ranks"
    assert blanket_posterior(data, "Fa", scoring_method="k2").states == tuple(range(8))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"Fa": 1}, {}, "'Fa' is the same in all"),
        ({"Fa": np.nan}, {}, "Only 0 of 100"),
        ({"ID": np.arange(100) * 7}, {}, "'ID' looks like an ID"),
        ({"age": [*range(99), "89+"]}, {}, r"'age'.*row 99 is '89\+'"),
        ({"R1": [np.inf, *np.linspace(0, 1, 99)]}, {}, "'R1'.*row 0 is 'inf'"),
        ({"Fa": [*"abcd"] * 25, "R1": np.linspace(0, 1, 100)}, {}, "'Fa' has 4 states"),
        ({}, {"regions": ["R1", "Fa"]}, "two roles"),
        ({}, {"covariates": ["r1"]}, "no column 'r1'"),
        ({}, {"alpha": 5}, "alpha"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(InputError, match=message):
        blanket_posterior(one_function("a").assign(**change), "Fa", **options)


def test_oasis_dementia(real_data):
    data = read_table(real_data / "oasis1/elderly_states.csv").drop(columns="Aging")
    inclusion = blanket_posterior(data, "Dementia", prior="fair", max_indegree=4).inclusion
    assert inclusion[["Amygdala", "Hippocampus"]].tolist() == pytest.approx([0.949, 0.844], abs=5e-4)


def test_aphasia_fluency_is_frontal_and_comprehension_temporal(real_data):
    data = read_table(real_data / "arc/loads_and_wab.tsv")
    fluency, comprehension = (
        blanket_posterior(data, score, data.columns[1:14]) for score in ("wab_flu_rating", "wab_comp_subscore")
    )
    assert fluency.inclusion["7_MCAFL"] > 0.99
    assert fluency.n_left_out == 1
    assert "7_MCAFL" in fluency.blanket and "11_MCATL" in comprehension.blanket
    assert comprehension.inclusion["11_MCATL"] > 0.8 and comprehension.inclusion["7_MCAFL"] < 0.1
    linear = blanket_posterior(data, "wab_comp_subscore", data.columns[1:14], scoring_method="gaussian")
    assert linear.inclusion[["11_MCATL", "7_MCAFL"]].tolist() == pytest.approx([0.98, 0.03], abs=0.03)

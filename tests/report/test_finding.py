from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import BrainBehaviorModel, simulate
from pgmpy_brain.report import wording
from pgmpy_brain.report.finding import finding, qualifications
from pgmpy_brain.report.methods import methods


def loads(seed=0, n=200):
    return pd.DataFrame(np.random.default_rng(seed).random((n, 5)), columns=[*"ABCD", "F"])


def said(model):
    return " ".join([*finding(model), *qualifications(model.posteriors_["F"])])


def fit(table, **settings):
    return BrainBehaviorModel("F", region_graph=False, **settings).fit(table)


def test_a_clear_association_is_stated_with_its_adjustment():
    table = loads().eval("F = F - 2 * A + D")
    model = fit(table, covariates="D")
    lead, rest = finding(model)[0].split("\n")
    assert lead == "F is associated with A (probability >0.99), after adjusting for D."
    size, certainty = rest.split(". ")
    effect = -model.effects_.at[0, "effect"] * np.ptp(table["A"])
    assert size.startswith(f"From the least to the most damage seen in A, F is lower by {effect:.2f} (95% interval")
    assert certainty == "The test that any region matters gave p < 0.001 in 200 subjects."
    assert qualifications(model.posteriors_["F"]) == ["There is evidence against the 2 other regions."]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"damage": "low"}, "F is higher"), ({"higher_is_better": True}, "F is worse"), ({"damage": None}, "lowest to")],
)
def test_the_direction_is_that_of_damage_and_of_the_score(settings, words):
    assert words in finding(fit(loads().eval("F = F - 2 * A"), **settings))[0]


@pytest.mark.parametrize(("inclusion", "words"), [(0.92, "is associated"), (0.8, "is probably"), (0.6, "is possibly")])
def test_the_verb_follows_the_probability(inclusion, words):
    model = fit(loads().eval("F = F - 2 * A"))
    model.posteriors_["F"].effects.loc["A", "inclusion"] = inclusion
    assert finding(model)[0].startswith(f"F {words}")


@pytest.mark.parametrize("settings", [{}, {"rule": "best", "prior": "uniform", "scoring_method": "k2"}])
def test_noise_is_never_called_an_association_nor_proof_of_none(settings):
    model = fit(simulate.study("null", n_regions=21).table.drop(columns="Fb").rename(columns={"Fa": "F"}), **settings)
    text = said(model)
    assert text.startswith("No region was found for F.")
    assert "does not show that none matters" in text and "associated" not in text
    assert ("noise gives" in text) == ("no test against chance" in methods(model, [])) == bool(settings)


def test_regions_that_cannot_be_told_apart_are_not_singled_out():
    text = said(fit(loads().eval("F = F - 2 * A").eval("B = A")))
    assert text.startswith("F is associated with one or more of A and B (probability >0.99).")
    assert "A and B cannot be told apart" in text


def test_untestable_regions_a_binding_cap_and_a_better_outcome_are_said():
    model = fit(loads().eval("F = F + 2 * A").assign(C=0.0), higher_is_better=True)
    model.posteriors_["F"] = replace(model.posteriors_["F"], cap_binds=True)
    text = said(model)
    assert "too little variation to test 1" in text
    assert "better on the side taken for damage in A." in text
    assert "More regions may matter" in text
    assert "too few subjects differed from the rest (1 of 4) competed" in methods(model, [])


def test_the_methods_follow_the_settings():
    text = methods(fit(loads(), prior="fair", alpha=0.01, seed=7, max_indegree=2, covariates="D"), ["A note."])
    for words in ("A note.", "3 regions in 200 subjects", "1 / C(m, k)", "at 0.01", "seed was 7", "up to 2", "with D"):
        assert words in text
    assert "Markov chains" not in text


def test_numbers_never_round_to_certainty_or_hide_an_interval():
    assert [wording.probability(p) for p in (0.9999, 0.5, 1e-9)] == [">0.99", "0.50", "<0.01"]
    assert [wording.bayes_factor(log) for log in (np.inf, np.log(456), -800)] == [">1,000", "460", "<0.001"]
    bounds = pd.DataFrame([[1.234, 0.9, 1.568], [2e-9, 1e-9, 3e-9], [np.nan] * 3])
    assert wording.intervals(bounds) == ["1.23 (0.90 to 1.57)", "2.00e-09 (1.00e-09 to 3.00e-09)", wording.MISSING]


def test_the_methods_give_the_prior_that_each_score_had():
    table = simulate.study("a").table
    counted = methods(BrainBehaviorModel(["Fa", "Fb"], scoring_method="bdeu").fit(table), [])
    of_functions, of_regions = counted.split("Edges between regions")
    assert "(m + 10)" in of_functions and "C(m, k)" not in of_functions and "sample size 10" in of_functions
    assert "C(m, k)" in of_regions and "(m + 10)" not in of_regions
    regressed = methods(fit(loads(), covariates="D"), [])
    assert "C(m, k)" in regressed and "(m + 10)" not in regressed
    assert "HC3" in regressed and "within strata" in regressed and "strata" not in counted


def test_no_test_is_quoted_where_no_region_could_be_tested():
    text = said(fit(loads().assign(A=0.0, B=0.0, C=0.0, D=0.0)))
    assert text == "No region could be tested for F.\n There is too little variation to test the 4 regions."

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import f_oneway

from pgmpy_brain import BrainBehaviorModel, InputError, bayes_factor, simulate
from pgmpy_brain.imaging import RegionStates
from tests.oracles import covariate_terms


def test_probabilities_agree_with_a_sum_over_all_pairs_of_sets(fit):
    model = fit(simulate.study("b", n_subjects=60, seed=1).table, regions=["R3", "R4", "R5", "R6"], prior="uniform")
    first, second = (found.top_sets.itertuples(index=False) for found in model.posteriors_.values())
    exact = dict.fromkeys(["disjoint", "shared", "undetermined"], 0.0)
    in_both = 0.0
    for (a, p), (b, q) in itertools.product(first, second):
        exact["shared" if set(a) & set(b) else "disjoint" if a and b else "undetermined"] += p * q
        in_both += p * q * ("R4" in set(a) & set(b))
    found = model.dissociation("Fa", "Fb")
    assert 0.1 < exact["shared"] < 0.9
    assert found.probabilities.to_dict() == pytest.approx(exact, abs=0.025)
    assert found.regions.set_index("region").loc["R4", "both"] == pytest.approx(in_both)


def test_dissociation_and_conjunction_are_told_apart(fit, separate, continuous):
    assert separate.dissociation("Fa", "Fb").probabilities["disjoint"] > 0.9
    assert continuous.dissociation("Fa", "Fb").hypothesis == ("A", "B")
    shared = fit(simulate.study("c", n_subjects=400).table).dissociation("Fa", "Fb")
    assert shared.probabilities["shared"] > 0.99
    assert shared.regions.set_index("region")["both"].idxmax() == "R5"
    assert shared.rivals["log_bayes_factor"][0] < -10


@pytest.mark.parametrize("rule", ["calibrated", "best"])
def test_finding_nothing_is_not_a_dissociation(fit, separate, rule):
    table = separate.table_.assign(Fb=np.random.default_rng(1).integers(2, size=300))
    found = fit(table, rule=rule).dissociation("Fa", "Fb")
    assert found.probabilities.to_dict() == {"disjoint": 0, "shared": 0, "undetermined": 1}
    assert found.hypothesis is found.classical is None
    assert found.regions["first_only"].isna().all()
    assert "No region was found for Fb" in repr(found)


def test_anovas_agree_with_scipy(fit, loads):
    measures, groups = loads[["A", "B"]], loads[["Fa", "Fb"]].apply(lambda score: (score // 2).clip(-1, 1).astype(str))
    model = fit(RegionStates().fit_transform(measures).join(groups))
    found = model.dissociation("Fa", "Fb", ("A", "B"), measures=measures.iloc[::-1])
    for test in found.anova.itertuples():
        expected = f_oneway(*(values for _, values in measures[test.region].groupby(groups[test.function])))
        assert (test.F, test.p_value) == pytest.approx(tuple(expected), rel=1e-8, abs=0)
    assert found.anova["predicted"].tolist() == [True, False, False, True]
    assert not model.dissociation("Fa", "Fb", ("B", "A"), measures=measures).classical


def test_anovas_are_adjusted_for_covariates(continuous, loads):
    for test in continuous.dissociation("Fa", "Fb", ("A", "B")).anova.itertuples():
        x = sm.add_constant(np.column_stack([covariate_terms(loads["age"], 6), loads[test[1]]]))
        fit = sm.OLS(loads[test[2]].to_numpy(), x).fit()
        assert (test.F, test.df_within) == pytest.approx((fit.tvalues[-1] ** 2, fit.df_resid))


def test_rivals_have_the_bayes_factors_of_their_graphs(separate):
    found = separate.dissociation("Fa", "Fb", ("R4", "R6"))
    assert found.rivals.loc[0, ["first", "second"]].tolist() == [("R5",), ("R6",)]
    assert not found.chosen_from_data
    for _, first, second, log_factor in found.rivals.itertuples(index=False):
        edges = [*((region, "Fa") for region in first), *((region, "Fb") for region in second)]
        assert log_factor == pytest.approx(bayes_factor(separate.table_, [("R4", "Fa"), ("R6", "Fb")], edges).log)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Fa", "Fa"), "given twice"),
        (("Fa", "R1"), "no function 'R1'"),
        (("Fa", "Fb", ("R1", "R1")), "two different regions"),
        (("Fa", "Fb", {"R1", "R2"}), "in order"),
        (("Fa", "Fb", ("R1", "R9")), "no region 'R9'"),
        (("Fa", "Fb", ("R1", "spared")), "untestable"),
    ],
)
def test_mistakes_are_named(fit, separate, arguments, message):
    with pytest.raises(InputError, match=message):
        fit(separate.table_.assign(spared=0)).dissociation(*arguments)


@pytest.mark.parametrize("blur", [0, 0.01])
def test_stand_ins_for_one_shared_region_are_no_dissociation(fit, loads, blur):
    rng = np.random.default_rng(0)
    copies = {f"A{number}": loads["A"] + blur * rng.normal(size=400) for number in range(10)}
    found = fit(loads[["Fa", "B"]].assign(Fb=loads["A"] + rng.normal(size=400), **copies)).dissociation("Fa", "Fb")
    assert found.probabilities["disjoint"] < 0.25
    assert found.probabilities.sum() == pytest.approx(1)
    assert "leave open" in found.conclusion and "too alike to tell apart" in found.conclusion


def test_noise_that_two_scores_share_does_not_pass_for_a_shared_region():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(150, 3)), columns=list("abc"))
    noise = rng.normal(size=150)
    noise += data.c * (0.26 - np.polyfit(data.c, noise, 1)[0])  # By luck, the noise goes with a third region.
    data = data.assign(F=data.a + noise + rng.normal(0, 0.2, 150), G=data.b + noise + rng.normal(0, 0.2, 150))
    model = BrainBehaviorModel(["F", "G"], scoring_method="gaussian", region_graph=False).fit(data)
    found = model.dissociation("F", "G")
    assert found.correlation == pytest.approx(0.96, abs=0.03)
    # Taken as independent, the one piece of luck counts twice.
    assert found.probabilities["shared"] < model.inclusion_.loc["c"].prod() / 2
    apart = model.fit(data.assign(G=data.b + rng.normal(size=150))).dissociation("F", "G")
    assert abs(apart.correlation) < 0.2

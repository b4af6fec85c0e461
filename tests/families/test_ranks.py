import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, ndtri
from statsmodels.miscmodels.ordinal_model import OrderedModel

from pgmpy_brain import BrainBehaviorModel, InputError, bayes_factor, blanket_posterior, simulate
from tests import oracles


def graded(seed, n=250):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    data["b"] += data["a"]
    return data.assign(y=np.digitize(0.4 * data.a + 0.2 * data.c + rng.normal(size=n), [-0.3, 0.2, 1, 1.5]))


@pytest.mark.parametrize("seed", [0, 1])
def test_inclusion_matches_ordered_probit_fits_of_every_set(seed):
    data, regions = graded(seed), list("abcd")
    counts, weights = data.y.value_counts(), {}
    for chosen in oracles.subsets(regions, 3):
        likelihood = (counts * np.log(counts / len(data))).sum()
        if chosen:
            fit = OrderedModel(data.y, data[list(chosen)], distr="probit").fit(method="bfgs", disp=False)
            # The g-prior's density at the mode, which lies next to the maximum of the likelihood.
            likelihood = fit.llf - (data[list(chosen)] @ fit.params[list(chosen)]).var(ddof=0) / 2
        weights[chosen] = likelihood - len(chosen) / 2 * np.log1p(len(data))
    found = blanket_posterior(data, "y", prior="uniform", max_indegree=3)
    assert found.scoring_method == "ranks"
    assert found.inclusion.to_dict() == pytest.approx(oracles.inclusion(weights, regions).to_dict(), abs=0.005)


def test_without_ties_the_bayes_factor_is_near_that_of_the_integrated_rank_likelihood():
    rng, n = np.random.default_rng(1), 60
    x = rng.normal(size=n)
    y = 0.5 * x + rng.normal(size=n)
    # Hoeffding: the chance of a ranking is a mean of likelihood ratios over the sorted draws of a normal sample.
    ranked = (x - x.mean())[np.argsort(y)] / x.std()
    products, slopes = np.sort(rng.normal(size=(100_000, n)), axis=1) @ ranked, np.linspace(-1.5, 1.5, 121)
    ratios = np.array([logsumexp(slope * products) - np.log(len(products)) - n * slope**2 / 2 for slope in slopes])
    expected = logsumexp(ratios - slopes**2 / 2) + np.log((slopes[1] - slopes[0]) / np.sqrt(2 * np.pi))
    data = pd.DataFrame({"x": x, "y": np.exp(3 * y)})
    assert bayes_factor(data, [("x", "y")], []).log == pytest.approx(expected, abs=0.3)
    assert abs(bayes_factor(data, [("x", "y")], [], "gaussian").log - expected) > 1


def test_no_rising_function_of_the_score_changes_a_probability():
    data = graded(0).assign(y=lambda table: table.y + table.d.round(1) / 100)
    first, second = (blanket_posterior(data.assign(y=y), "y") for y in (data.y, np.exp(3 * data.y) - 7))
    assert first.inclusion.to_dict() == pytest.approx(second.inclusion.to_dict(), abs=1e-9)
    assert first.p_value == second.p_value


SHAPES = {
    "ceiling": lambda z: (-z).clip(upper=(-z).quantile(0.3)),
    "log-normal": np.exp,
    "count": lambda z: np.exp(1 + z).round(),
}


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ParentCapWarning")
def test_ceilings_and_tails_name_no_false_regions_as_a_gaussian_score_does():
    rng, dice, false = np.random.default_rng(0), [], {None: 0, "gaussian": 0}
    for shape, _ in itertools.product(SHAPES.values(), range(6)):
        data = oracles.lesion_like_loads(rng, 300, 12)
        truth = set(rng.choice(data.columns, 2, replace=False))
        signal = data[sorted(truth)].sum(axis=1)
        data["F"] = shape(2 * (signal - signal.mean()) / signal.std() + rng.normal(size=300))
        found = {method: blanket_posterior(data, "F", scoring_method=method).blanket for method in false}
        false = {method: count + len(found[method] - truth) for method, count in false.items()}
        dice.append(simulate.dice({"F": found[None]}, {"F": truth}))
    assert np.mean(dice) >= 0.93
    assert false[None] <= 2 < false["gaussian"]


def test_grades_are_taken_in_their_declared_order_and_refused_without_one():
    data, names = graded(0), ["none", "slight", "moderate", "severe", "dead"]
    text = data.assign(y=np.array(names)[data.y])
    with pytest.raises(InputError, match="declare their order"):
        blanket_posterior(text, "y")
    text["y"] = pd.Categorical(text.y, names, ordered=True)
    model = BrainBehaviorModel("y", region_graph=False).fit(text)
    assert model.inclusion_["y"].to_dict() == pytest.approx(blanket_posterior(data, "y").inclusion.to_dict())
    extremes = pd.DataFrame({"a": [-3.0, 3.0], "b": 0.0, "c": [-3.0, 3.0], "d": 0.0})
    assert model.predict(extremes)["y"].tolist() == ["none", "dead"]


def test_an_effect_is_in_the_scores_own_units():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((400, 3)), columns=list("abc"))
    data["y"] = 50 - 30 * data.a + 4 * ndtri(rng.random(400))
    row = blanket_posterior(data, "y").effects.loc["a"]
    assert row.effect == pytest.approx(np.polyfit(data.a, data.y, 1)[0])
    assert row.effect_low < -30 < row.effect_high

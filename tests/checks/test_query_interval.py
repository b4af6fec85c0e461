import numpy as np
import pytest
from scipy.stats import beta

from pgmpy_brain import InputError, simulate


def test_a_certain_graph_gives_the_beta_interval(fit):
    table = simulate.study("a").table
    found = fit(table, regions=["R1"]).query_interval("Fa", {"R1": 1}, level=0.9, n_draws=3000).loc[1]
    damaged = table.loc[table["R1"] == 1, "Fa"]
    exact = beta(damaged.sum() + 1, (1 - damaged).sum() + 1)
    assert found[["mean", "low", "high"]].tolist() == pytest.approx([exact.mean(), *exact.interval(0.9)], abs=0.01)
    assert found["n_subjects"] == len(damaged)


def test_doubt_about_the_graph_is_averaged_in(fit):
    table = simulate.study("a", n_subjects=30, seed=2).table
    model, evidence = fit(table, prior="uniform"), {"R1": 1, "R2": 0}
    expected = 0.0
    for regions, probability in model.posteriors_["Fa"].top_sets.itertuples(index=False):
        alike = table.loc[(table[list(regions)] == [evidence[name] for name in regions]).all(axis=1), "Fa"]
        expected += probability * (alike.sum() + 1) / (len(alike) + 2)
    assert model.query_interval("Fa", evidence, n_draws=3000).loc[1, "mean"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("variables", "evidence"), [(["Fa"], {}), (["R4"], {"Fa": 1}), (["Fb", "Fa"], {"R2": 0})])
def test_the_mean_is_near_variable_elimination(separate, variables, evidence):
    found, factor = separate.query_interval(variables, evidence, n_draws=100), separate.query(variables, evidence)
    for states, row in found.iterrows():
        best = factor.get_value(**dict(zip(variables, np.atleast_1d(states).tolist(), strict=True)))
        assert row["low"] < best < row["high"]
        assert row["mean"] == pytest.approx(best, abs=0.03)


@pytest.mark.parametrize("region", ["A", "C"])
def test_a_continuous_interval_is_that_of_regression(continuous, loads, region):
    """C is no parent of Fa, and tells of it only through A."""
    found = continuous.query_interval("Fa", {region: 1.5}, n_draws=400).iloc[0]
    line, covariance = np.polyfit(loads[region], loads["Fa"], 1, cov=True)
    margin = 1.96 * np.sqrt([1.5, 1] @ covariance @ [1.5, 1])
    assert found["mean"] == pytest.approx(np.polyval(line, 1.5), abs=margin)
    assert (found["high"] - found["low"]) / 2 == pytest.approx(margin, rel=0.25)
    assert found["n_subjects"] == ((loads[region] - 1.5).abs() <= loads[region].std(ddof=0) / 2).sum()


def test_a_mixed_model_gives_probabilities(fit, loads):
    table = loads.assign(Fa=np.where(loads["Fa"] > 0, "yes", "no"), age=np.where(loads["age"] > 0, "old", "young"))
    found = fit(table, covariates=["age"]).query_interval("Fa", {"A": 0.5}, n_draws=100)
    assert found.loc["yes", "low"] < 0.841 < found.loc["yes", "high"]  # Pr(1 + a standard normal > 0)
    assert found["mean"].sum() == pytest.approx(1)


def test_mistakes_are_named(fit, separate, continuous):
    with pytest.raises(InputError, match="no state of 'R5' named 2"):
        separate.query_interval("Fa", {"R5": 2})
    with pytest.raises(InputError, match="level"):
        separate.query_interval("Fa", level=95)
    with pytest.raises(InputError, match="region_graph=True"):
        fit(separate.table_).query_interval("Fa", {"R5": 1})
    with pytest.raises(InputError, match="must be a number"):
        continuous.query_interval("Fa", {"A": "high"})
    with pytest.raises(InputError, match="one function"):
        continuous.query_interval("A", {"Fa": 1.0})

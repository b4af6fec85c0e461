import itertools
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork
from pgmpy.structure_score import BIC
from sklearn.base import clone

from pgmpy_brain import BrainBehaviorModel, InputError, blanket_posterior, read_table, simulate
from pgmpy_brain.data.variables import Declaration, encode
from pgmpy_brain.exceptions import BrainWarning
from pgmpy_brain.network.parameters import fit_network
from pgmpy_brain.network.query import checked_query
from tests import oracles

FUNCTIONS = ["Fa", "Fb"]


@pytest.fixture(scope="module")
def table():
    noise = np.random.default_rng(5).integers(0, 2, 300)
    return simulate.study("c", 300).table.assign(alone=noise, never=0, Noise=noise[::-1])


@pytest.fixture(scope="module")
def model(table):
    return BrainBehaviorModel([*FUNCTIONS, "Noise"]).fit(table)


def test_the_network_is_real_and_keeps_isolated_nodes(model, table):
    assert type(model.network_) is DiscreteBayesianNetwork
    assert model.network_.check_model()
    assert set(model.network_.nodes) == set(table.columns)
    assert model.markov_blankets_ == {"Fa": {"R1", "R5"}, "Fb": {"R2", "R5"}, "Noise": set()}
    assert all(set(model.network_.get_markov_blanket(f)) == found for f, found in model.markov_blankets_.items())
    assert model.adjacency_matrix_.to_numpy().sum() == len(model.causal_graph_.edges)
    assert model.blanket_overlap("Fa", "Fb") == 0.5
    pd.testing.assert_series_equal(model.inclusion_["Fa"], blanket_posterior(table, "Fa", model.regions_).inclusion)


@pytest.mark.parametrize(("parameters", "pseudo"), [("posterior_mean", 1), ("mle", 0)])
def test_tables_are_counted(table, parameters, pseudo):
    model = BrainBehaviorModel(FUNCTIONS, parameters=parameters).fit(table)
    cell = table.query("R1 == 0 and R5 == 1")["Fa"]
    expected = (cell.sum() + pseudo) / (len(cell) + 2 * pseudo)
    assert model.query("Fa", {"R1": 0, "R5": 1}).get_value(Fa=1) == pytest.approx(expected)
    assert model.predict_proba(pd.DataFrame({"R1": [0], "R2": [0], "R5": [1]}))["Fa", 1][0] == pytest.approx(expected)


def test_a_query_equals_the_sum_over_the_joint_distribution(model):
    names, weights = ["R1", "R2", "R3", "R4", "R5", "Fa", "alone", "Fb"], np.zeros(2)
    for states in itertools.product((0, 1), repeat=7):
        case = dict(zip(names, (*states, 1), strict=True))
        cpds = map(model.network_.get_cpds, names)
        weights[case["R3"]] += np.prod([cpd.values[tuple(map(case.get, cpd.variables))] for cpd in cpds])
    assert model.query("R3", {"Fb": 1}).values == pytest.approx(weights / weights.sum())


def test_a_query_too_large_for_memory_is_refused():
    grid = nx.DiGraph(nx.convert_node_labels_to_integers(nx.grid_2d_graph(14, 14)).edges)
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 8, (200, 196)))
    network = fit_network(grid, encode(data, Declaration(as_states=True)), 1.0)
    with pytest.raises(InputError, match="needs a factor of"):
        checked_query(network, [195], {})
    assert checked_query(network, [195], {194: 0, 181: 0}).values.sum() == pytest.approx(1)


def test_query_mistakes_are_named(model, table):
    with pytest.raises(InputError, match="no state of 'R1' named 'lesioned'"):
        model.query("Fa", {"R1": "lesioned"})
    with pytest.raises(InputError, match="no variable 'fa'"):
        model.query("fa")
    with pytest.raises(InputError, match="region_graph=True"):
        BrainBehaviorModel(FUNCTIONS, region_graph=False).fit(table).query("Fa", {"R1": 1})


def test_impossible_evidence_is_refused_under_maximum_likelihood():
    data = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 0, 1, 1], "c": [0, 1, 0, 1], "d": [0, 1, 1, 0]})
    network = fit_network(nx.DiGraph(["ab", "cb", "bd"]), encode(data), 0.0)
    with pytest.raises(InputError, match="probability 0"):
        checked_query(network, ["c"], {"a": 0, "b": 1})


def test_prediction_copes_with_no_parents_and_with_unseen_or_missing_states(model, table):
    new = pd.DataFrame({"R1": [0, 1, 2, np.nan], "R2": 0, "R5": [0, 1, 1, 1]}, index=[*"wxyz"])
    with pytest.warns(BrainWarning, match="'R1' was never '2.0'"):
        predicted, probabilities = model.predict(new), model.predict_proba(new)
    assert predicted["Fa"].to_dict() == {"w": 0, "x": 1, "y": 1, "z": 1}
    assert set(predicted["Noise"]) == {table["Noise"].mode()[0]}
    known = table.query("R5 == 1")["Fa"]
    expected = (known.sum() + 1) / (len(known) + 2)  # in the blanket's table; other sets have a little weight
    assert probabilities["Fa", 1][["y", "z"]].tolist() == pytest.approx([expected] * 2, abs=1e-3)


def test_it_clones_and_takes_parameters(model):
    copy = clone(model).set_params(prior="fair")
    assert copy.get_params() == model.get_params() | {"prior": "fair"}
    assert not hasattr(copy, "network_")


def test_it_clones_with_one_of_pgmpys_scores():
    data = simulate.study("a").table
    model = clone(BrainBehaviorModel(FUNCTIONS, scoring_method=BIC(data))).fit(data)
    assert model.markov_blankets_ == {"Fa": {"R1"}, "Fb": {"R2"}}


def loads(n_subjects, seed):
    rng = np.random.default_rng(seed)
    data = oracles.lesion_like_loads(rng, n_subjects, 6).assign(age=rng.normal(60, 10, n_subjects))
    data["Score"] = 10 * data["R2"] + 0.1 * data["age"] + rng.normal(size=n_subjects)
    data["Bent"] = 10 * np.sqrt(data["R4"]) + rng.normal(size=n_subjects)
    return data.assign(Bad=np.where(12 * data["R5"] - 2 + rng.logistic(size=n_subjects) > 0, "yes", "no"))


def test_an_all_continuous_model_is_a_linear_gaussian_network():
    data = loads(400, 0).drop(columns=["Bad", "Bent"]).assign(never=0.0)
    model = BrainBehaviorModel("Score", covariates="age").fit(data)
    assert type(model.network_) is LinearGaussianBayesianNetwork
    assert model.network_.check_model()
    cpd = model.network_.get_cpds("Score")
    assert dict(zip(cpd.evidence, cpd.beta[1:], strict=True)) == pytest.approx({"R2": 10, "age": 0.1}, rel=0.1)
    by_pgmpy = model.network_.predict(data.drop(columns="Score"))["Score"]
    assert by_pgmpy.to_numpy() == pytest.approx(cpd.beta[0] + data[cpd.evidence].to_numpy() @ cpd.beta[1:], abs=1e-3)
    assert np.corrcoef(model.predict(data)["Score"], by_pgmpy)[0, 1] > 0.99


def test_functions_of_different_types_share_a_study():
    model, new = BrainBehaviorModel(["Score", "Bent", "Bad"], covariates="age").fit(loads(400, 0)), loads(2000, 1)
    assert model.markov_blankets_ == {"Score": {"R2"}, "Bent": {"R4"}, "Bad": {"R5"}}
    assert [found.scoring_method for found in model.posteriors_.values()] == ["ranks", "ranks", "logistic"]
    predicted = model.predict(new)
    assert (predicted[["Score", "Bent"]] - new[["Score", "Bent"]]).std().max() < 1.06
    truth = 1 / (1 + np.exp(2 - 12 * new["R5"]))
    assert (model.predict_proba(new)["Bad", "yes"] - truth).abs().mean() < 0.04
    with pytest.raises(InputError, match=r"no network that mixes.*'Bad'"):
        _ = model.network_
    side_by_side = model.compare_adjustment().set_index(["function", "region"]).loc["Score", "R2"]
    assert side_by_side[["verdict_adjusted", "verdict_unadjusted"]].tolist() == ["evidence for"] * 2


def test_using_the_package_emits_no_warning():
    script = (
        "import tempfile, pgmpy_brain as brain; table = brain.simulate.study('a').table;"
        "brain.GibbsSearch(table).estimate(scoring_method=brain.MemoizedK2(table));"
        "model = brain.BrainBehaviorModel(['Fa', 'Fb']).fit(table); model.query('Fa', {'R1': 1});"
        "folder = tempfile.TemporaryDirectory(); model.save(folder.name); folder.cleanup()"
    )
    done = subprocess.run([sys.executable, "-W", "error::FutureWarning", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr


def test_oasis_dementia_given_an_atrophic_hippocampus(real_data):
    model = BrainBehaviorModel("Dementia", ["Hippocampus"], parameters="mle")
    model.fit(read_table(real_data / "oasis1/elderly_states.csv"))
    assert model.query("Dementia", {"Hippocampus": "atrophic"}).get_value(Dementia="present") == pytest.approx(67 / 94)


def test_a_query_averages_over_covariates_as_they_occur_together():
    rng = np.random.default_rng(0)
    first = rng.random(4000) < 0.5
    data = pd.DataFrame({"a": first, "b": first ^ (rng.random(4000) < 0.1)})
    data["R"] = rng.random(4000) < 0.1 + 0.4 * (data.a * 1 + data.b)
    data["F"] = rng.random(4000) < 0.05 + 0.5 * (data.a & data.b) + 0.4 * data.R
    model, share = BrainBehaviorModel("F", covariates=["a", "b"]).fit(data), data.F[data.R].mean()
    assert model.query("F", {"R": True}).get_value(F=True) == pytest.approx(share, abs=0.005)
    assert model.query_interval("F", {"R": True}, n_draws=100).at[True, "mean"] == pytest.approx(share, abs=0.005)

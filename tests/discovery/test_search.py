import copy
import itertools
import math
import warnings
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pgmpy import config
from pgmpy.base import DAG
from pgmpy.structure_score import BIC

from pgmpy_brain import GibbsSearch, InputError, MemoizedBDeu, MemoizedK2, blanket_posterior, parallel, simulate
from pgmpy_brain.discovery.graph import families
from pgmpy_brain.discovery.graph.exact import posterior as exact
from pgmpy_brain.discovery.graph.sampler import chains
from pgmpy_brain.discovery.graph.sampler.ladder import ladders
from pgmpy_brain.exceptions import ConvergenceWarning, ParentCapWarning, ScreeningWarning
from tests import oracles

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch

NAMES = ["R1", "R2", "R3", "R4"]
ERROR = 0.02


@pytest.fixture(params=["exact", "chains"])
def either_way(request, monkeypatch):
    if request.param == "chains":
        monkeypatch.setattr(exact, "MAX_NODES", 0)


def small(n_subjects=60, seed=3):
    return simulate.study("b", n_subjects, seed=seed).table[NAMES]


def choices(data, most=3, fair=False, fits=lambda child, parents: True, score=None):
    score = score or (lambda child, parents: oracles.dirichlet_score(data, child, parents))
    return {
        child: {
            parents: score(child, parents) - fair * math.log(math.comb(data.shape[1] - 1, len(parents)))
            for parents in oracles.subsets(data.columns.drop(child), most)
            if fits(child, parents)
        }
        for child in data.columns
    }


def error(probabilities, dags):
    return (probabilities - oracles.edge_probabilities(dags, list(probabilities))).abs().max().max()


def assert_matches(search, dag, dags):
    # Pruning is the only error of the exact sum.
    assert error(search.edge_probabilities_, dags) < (families.PRUNED_MASS if search.diagnostics_.exact else ERROR)
    assert dags[frozenset(dag.edges)] == pytest.approx(max(dags.values()))
    sampled = search.sampled_dags(None)
    assert sampled["frequency"].sum() == pytest.approx(1)
    assert max(abs(dags[frozenset(dag.edges)] - share) for dag, share in sampled.itertuples(index=False)) < ERROR


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 1000), st.sampled_from([20, 100, 3000]), st.booleans())
def test_matches_brute_force_over_all_dags(either_way, seed, n_subjects, fair):
    data = small(n_subjects, seed)
    search = GibbsSearch(data)
    dag = search.estimate(prior="fair" if fair else "uniform", max_indegree=3, seed=seed)
    assert_matches(search, dag, oracles.all_dags(choices(data, fair=fair)))


def test_the_papers_uncorrected_step_fails_the_same_comparison():
    """Draw among {add a parent, drop one, stay} in proportion to the score. Its limit is computed, not sampled."""
    weights = choices(small())
    dags = oracles.all_dags(weights)
    number = {edges: place for place, edges in enumerate(dags)}
    transitions = np.zeros((len(dags), len(dags)))
    for edges, child in itertools.product(dags, NAMES):
        options = [near for near in [edges, *(edges ^ {(parent, child)} for parent in NAMES)] if near in dags]
        for near in options:
            transitions[number[edges], number[near]] += dags[near] / sum(map(dags.get, options)) / len(NAMES)
    limit = np.linalg.matrix_power(transitions, 2**16)[0]
    assert error(oracles.edge_probabilities(dict(zip(dags, limit, strict=True)), NAMES), dags) > ERROR


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ParentCapWarning")
def test_matches_brute_force_under_every_constraint_and_leaves_them_unchanged(either_way):
    data = simulate.study("c", 60).table[["R1", "R3", "R4", "R5", "Fa"]]
    space = [edge for edge in itertools.permutations(data, 2) if edge != ("R3", "Fa")]
    knowledge = ExpertKnowledge([("R3", "R5")], [("R4", "R3"), ("R1", "Fa")], [["R1"], ["R3", "R4", "R5"]], space)
    before = copy.deepcopy(vars(knowledge))

    def fits(child, parents):
        edges = {(parent, child) for parent in parents}
        required = {edge for edge in knowledge.required_edges if edge[1] == child}
        ruled_out = "Fa" in parents or (child == "R1" and parents) or edges & {("R3", "R5"), ("R3", "Fa")}
        return required <= edges and not ruled_out

    search = GibbsSearch(data)
    start = DAG([("R3", "R5"), ("R1", "R4")])
    dag = search.estimate("Fa", max_indegree=2, prior="uniform", expert_knowledge=knowledge, start_dag=start)
    assert_matches(search, dag, oracles.all_dags(choices(data, 2, fits=fits)))
    assert vars(knowledge) == before
    assert set(start.edges) == {("R3", "R5"), ("R1", "R4")}


def test_a_prior_model_tilts_requires_and_forbids_edges(either_way):
    data, prior = small(), pd.DataFrame(0.3, NAMES, NAMES)
    prior.loc["R4", "R1"], prior.loc["R1", "R2"], prior.loc["R2", "R3"] = 0.9, 0.0, 1.0

    def score(child, parents):
        chances = [prior.loc[n, child] if n in parents else 1 - prior.loc[n, child] for n in NAMES if n != child]
        return oracles.dirichlet_score(data, child, parents) + math.log(math.prod(chances) or 1e-300)

    search = GibbsSearch(data)
    assert_matches(search, search.estimate(prior=prior), oracles.all_dags(choices(data, score=score)))


@pytest.mark.parametrize("make", [BIC, lambda data: MemoizedBDeu(data, 2)])
def test_takes_any_structure_score(either_way, make):
    data = small()
    search, score = GibbsSearch(data), make(data)
    dag = search.estimate(scoring_method=score, prior="uniform")
    assert_matches(search, dag, oracles.all_dags(choices(data, score=score.local_score)))


def test_continuous_variables_are_weighed_alike(either_way):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(50, 4)).cumsum(axis=1), columns=NAMES)

    def score(child, parents):
        return oracles.g_prior_score(data[child], data[list(parents)].to_numpy(), np.empty((50, 0)))

    search = GibbsSearch(data)
    dag = search.estimate(scoring_method="gaussian", prior="uniform")
    assert_matches(search, dag, oracles.all_dags(choices(data, score=score)))


@pytest.mark.parametrize(
    ("name", "prior", "cap"), [("diffuse", "fair", 3), ("sharp", "fair", 3), ("oasis", "uniform", 4)]
)
@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.ParentCapWarning")
def test_reference_posteriors(either_way, real_data, name, prior, cap):
    folder = real_data.parent / "reference"
    if not folder.is_dir():
        pytest.skip("the exact posteriors are not beside the data")
    data = pd.read_csv(real_data / "oasis1/elderly_states.csv" if name == "oasis" else folder / f"{name}.csv")
    search, functions = GibbsSearch(data), list(data.columns[-2:])
    search.estimate(functions, prior=prior, max_indegree=cap)
    errors = (search.edge_probabilities_ - pd.read_csv(folder / f"{name}_edges.csv", index_col=0)).abs()
    assert errors.max().max() < (1e-4 if search.diagnostics_.exact else 0.02)
    assert errors[functions].max().max() < 1e-4


def test_order_of_rows_and_columns_and_threads_change_nothing(either_way):
    data = simulate.study("d", n_regions=16).table
    first, second = GibbsSearch(data), GibbsSearch(data.sample(frac=1, random_state=0).iloc[:, ::-1])
    dags = first.estimate(["Fa", "Fb"], n_jobs=1), second.estimate(["Fb", "Fa"], n_jobs=2)
    assert set(dags[0].edges) == set(dags[1].edges)
    pd.testing.assert_frame_equal(first.edge_probabilities_, second.edge_probabilities_, check_like=True)
    exact = blanket_posterior(data.drop(columns="Fb"), "Fa").inclusion
    assert first.edge_probabilities_["Fa"][exact.index].to_numpy() == pytest.approx(exact.to_numpy())


def test_best_graph_is_no_worse_than_hill_climbing():
    data = simulate.study("d", n_regions=21).table
    score = MemoizedK2(data)
    climbed = HillClimbSearch(scoring_method=score, return_type="dag", show_progress=False).fit(data).causal_graph_
    assert score.score(GibbsSearch(data).estimate(prior="uniform", tolerance=0.1)) >= score.score(climbed)


def test_more_than_64_variables_and_more_than_3_parents():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 2, (1500, 70))).add_prefix("x")
    data["x69"] = (data.iloc[:, 64:69].sum(axis=1) >= 3) ^ (rng.random(1500) < 0.02)
    dag = GibbsSearch(data).estimate(tolerance=0.05)
    assert set(dag.get_parents("x69")) == {f"x{number}" for number in range(64, 69)}
    assert len(dag) == 70


def test_screening_is_announced_and_keeps_the_strong_edges(monkeypatch):
    study = simulate.study("d", 2000, 20)
    data = study.table.drop(columns=["Fa", "Fb"])
    whole, screened = GibbsSearch(data), GibbsSearch(data)
    whole.estimate(max_indegree=3)
    monkeypatch.setattr(families, "MAX_SETS", 20 * 400)
    with pytest.warns(ScreeningWarning):
        screened.estimate(max_indegree=3)
    assert screened.diagnostics_.screened
    assert (whole.edge_probabilities_ - screened.edge_probabilities_).abs().max().max() < 0.1


def test_chains_that_disagree_are_named_at_the_callers_line():
    search = GibbsSearch(simulate.study("d", n_regions=20).table)
    with pytest.warns(ConvergenceWarning, match=r"'\w+' -> '\w+'") as caught:
        dag = search.estimate(max_moves=200)
    assert not search.diagnostics_.converged
    assert caught[0].filename == __file__
    assert nx.is_directed_acyclic_graph(dag)
    edges = search.diagnostics_.undetermined.query("kind == 'edge'")
    hidden = search.edge_probabilities_.isna().stack()
    assert set(hidden[hidden].index) == set(zip(edges["parent"], edges["child"], strict=True)) != set()
    assert ((edges["low"] < edges["estimate"]) & (edges["estimate"] < edges["high"])).all()


@pytest.mark.parametrize("most_for_a_ladder", [0, 80])
def test_larger_blocks_and_either_escape_keep_the_posterior(monkeypatch, most_for_a_ladder):
    """A tolerance that cannot be met takes the chains through every escalation."""
    data = small()
    search = GibbsSearch(data)
    monkeypatch.setattr(exact, "MAX_NODES", 0)
    monkeypatch.setattr(chains, "_STUCK", 0)
    monkeypatch.setattr(chains, "_SLOW", 0)
    monkeypatch.setattr(ladders, "MAX_NODES", most_for_a_ladder)
    with pytest.warns(ConvergenceWarning):
        dag = search.estimate(prior="uniform", tolerance=0, max_moves=100_000)
    assert_matches(search, dag, oracles.all_dags(choices(data)))


def test_a_binding_cap_is_announced():
    with pytest.warns(ParentCapWarning, match="'Fa'"):
        GibbsSearch(simulate.study("c", 500).table.drop(columns="Fb")).estimate(["Fa"], max_indegree=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"functions": ["R9"]}, "no variable 'R9'"),
        ({"prior": "flat"}, "no prior 'flat'"),
        ({"prior": {("R1", "R2"): 1.5}}, "between 0 and 1"),
        ({"tolerance": float("nan")}, "tolerance must be"),
        ({"max_moves": -5}, "max_moves must be"),
        ({"max_indegree": 30}, "from 0 to 8"),
        ({"scoring_method": "k3"}, "no scoring_method 'k3'"),
        ({"expert_knowledge": ExpertKnowledge(required_edges=[("R1", "R2"), ("R2", "R1")])}, "R1 -> R2 -> R1"),
        ({"expert_knowledge": ExpertKnowledge(required_edges=[("R1", "R2")]), "functions": "R1"}, "no children"),
        ({"expert_knowledge": ExpertKnowledge(forbidden_edges=[("R1", "r2")])}, "no variable 'r2'"),
        ({"start_dag": DAG([("R1", "X")])}, "no variable 'X'"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        GibbsSearch(small()).estimate(**settings)


def test_one_variable_or_no_room_gives_a_graph_without_edges(either_way):
    assert Counter(map(len, GibbsSearch(small()).estimate(max_indegree=0).pred.values())) == {0: 4}
    assert list(GibbsSearch(small()[["R1"]]).estimate().nodes) == ["R1"]


def test_progress_bars_follow_pgmpy(monkeypatch):
    assert not parallel.progress([], "").disable
    monkeypatch.setattr(config, "SHOW_PROGRESS", False)
    assert parallel.progress([], "").disable

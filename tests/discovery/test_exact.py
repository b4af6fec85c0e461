import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.structure_score import K2

from pgmpy_brain import GibbsSearch, InputError, MemoizedK2, simulate
from pgmpy_brain.discovery.graph import families
from pgmpy_brain.discovery.graph.exact import posterior as exact
from pgmpy_brain.discovery.graph.exact.subsets import lay_out
from pgmpy_brain.discovery.graph.exact.sums import Terms, sum_completions
from tests import oracles

N_DAGS = [1, 3, 25, 543, 29281, 3781503, 1138779265, 783702329343, 1213442454842881, 4175098976430598143]  # Robinson


def as_families(weights):
    nodes = []
    for choices in weights.values():
        levels = [[parents for parents in choices if len(parents) == size] for size in range(len(weights))]
        levels = [level for level in levels if level]
        sets = [np.array(level, np.int16).reshape(len(level), -1) for level in levels]
        logs = [np.array([choices[parents] for parents in level], float) for level in levels]
        nodes.append(families.Families(sets, logs, logs, [], np.zeros(len(weights)), len(weights), False))
    return nodes


def every_set(n_nodes, weigh):
    others = [[node for node in range(n_nodes) if node != child] for child in range(n_nodes)]
    return {child: {found: weigh() for found in oracles.subsets(others[child], n_nodes)} for child in range(n_nodes)}


def edges(table, **settings):
    search = GibbsSearch(table)
    search.estimate(**settings)
    return search.edge_probabilities_


@pytest.mark.parametrize("n_nodes", range(1, 11))
def test_equal_weights_count_the_dags(n_nodes):
    subsets = lay_out(as_families(every_set(n_nodes, lambda: 0.0)))
    scale, power = sum_completions(subsets.within, Terms.for_nodes(n_nodes))
    assert scale[0] * np.exp(power[0]) == pytest.approx(N_DAGS[n_nodes - 1], rel=1e-10)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0.1, 3, 100, 1e5]))
def test_weights_of_any_spread_match_brute_force(seed, spread):
    rng = np.random.default_rng(seed)
    # A few far-apart levels leave many graphs nearly tied, which is where terms cancel.
    weights = every_set(4, lambda: spread * rng.integers(-2, 1) + rng.normal() - 1e5)
    dags, found = oracles.all_dags(weights), exact.sum_over_graphs(as_families(weights), rng, 1)
    assert found.probabilities[0] == pytest.approx(oracles.edge_probabilities(dags, list(weights)).to_numpy(), abs=1e-8)
    assert frozenset(map(tuple, np.argwhere(found.best).tolist())) == max(dags, key=dags.get)
    drawn = np.array([(found.draws == parent).any(axis=2).mean(axis=0) for parent in weights])
    assert drawn == pytest.approx(found.probabilities[0], abs=0.025)


@pytest.mark.parametrize("n_subjects", [60, 3000])
def test_chains_agree_with_the_exact_sum_on_a_larger_graph(n_subjects, monkeypatch):
    table = simulate.study("d", n_subjects, 15, seed=4).table.iloc[:, :15]
    summed = edges(table, max_indegree=3)
    assert summed.equals(edges(table, max_indegree=3, seed=1))
    monkeypatch.setattr(exact, "MAX_NODES", 0)
    assert 0 < (edges(table, max_indegree=3) - summed).abs().max().max() < 0.025


def test_promising_large_sets_stand_for_all_of_them(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 4)) @ rng.normal(size=(4, 12)) + rng.normal(size=(200, 12)))
    whole = edges(table, scoring_method="gaussian", max_indegree=8)
    assert edges(table, scoring_method="gaussian").equals(whole)
    monkeypatch.setattr(families, "_FEW_CANDIDATES", 0)
    assert (edges(table, scoring_method="gaussian") - whole).abs().max().max() < 0.02
    # The control: keeping only the sets that beat their subsets does not do.
    monkeypatch.setattr(families, "_GENEROUS", families._STRICT)
    assert (edges(table, scoring_method="gaussian") - whole).abs().max().max() > 0.05


@pytest.mark.parametrize(
    ("n_regions", "cap", "complete"), [(5, None, 8), (10, None, 6), (6, 2, 2), (18, None, 3), (18, 4, 4)]
)
def test_diagnostics_say_how_the_posterior_was_found(n_regions, cap, complete):
    search = GibbsSearch(simulate.study("d", 300, 18).table.iloc[:, :n_regions])
    search.estimate(max_indegree=cap, tolerance=0.05)
    assert search.diagnostics_.complete_up_to == complete
    assert search.diagnostics_.exact == (n_regions <= 17) == ("exact" in repr(search.diagnostics_))
    assert (search.diagnostics_.standard_error == 0) == search.diagnostics_.exact


@pytest.mark.parametrize(("n_states", "n_subjects"), [(2, 100), (3, 100), (3, 300), (5, 100)])
def test_nearly_empty_tables_do_not_fill_a_graph_of_noise(n_states, n_subjects):
    noise = pd.DataFrame(np.random.default_rng(1).integers(n_states, size=(n_subjects, 12)))
    found = edges(noise)
    assert (found + found.T > 0.9).sum().sum() / 2 <= 1
    assert edges(noise, max_indegree=8).sum().sum() > 2 * found.sum().sum()  # the control


def test_a_real_dependence_is_found_in_a_nearly_empty_table():
    table = pd.DataFrame(np.random.default_rng(0).integers(10, size=(500, 4)))
    table[3] = (table[0] + table[1]) % 10
    linked = (found := edges(table)) + found.T
    assert linked.loc[[0, 1, 3], [0, 1, 3]].sum().sum() / 2 == pytest.approx(2, abs=0.01)
    assert linked[2].sum() < 0.1


def test_a_score_of_minus_infinity_is_refused():
    class Barring(K2):
        def local_score(self, variable, parents):
            return -np.inf if parents else 0.0

    table = simulate.study("a").table
    with pytest.raises(InputError, match="infinity"):
        edges(table, scoring_method=Barring(table))


def test_the_uniform_prior_seeks_the_best_k2_score_even_in_nearly_empty_tables():
    noise = pd.DataFrame(np.random.default_rng(1).integers(3, size=(40, 8)))
    raw, capped = (GibbsSearch(noise).estimate(prior="uniform", max_indegree=cap) for cap in (None, 7))
    assert MemoizedK2(noise).score(raw) == pytest.approx(MemoizedK2(noise).score(capped))

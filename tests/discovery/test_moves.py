"""Each move of the sampler by itself, against the exact sum over the same parent sets."""

import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import simulate
from pgmpy_brain.data.variables import encode
from pgmpy_brain.discovery.graph import shared_scores
from pgmpy_brain.discovery.graph.exact.posterior import sum_over_graphs
from pgmpy_brain.discovery.graph.families import list_families
from pgmpy_brain.discovery.graph.sampler.ladder import keys, ladders
from pgmpy_brain.discovery.graph.sampler.tables import build_tables
from pgmpy_brain.discovery.graph.sampler.walk import Walk, plan_blocks
from pgmpy_brain.discovery.parent_sets import all_sets
from pgmpy_brain.discovery.priors import GraphPrior
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.numbers import Numbers
from pgmpy_brain.families.states import States
from tests import oracles


def prepared(data, family, prior="uniform", cap=3):
    """Give the tables, a chain at the empty graph, and the exact edge probabilities."""
    names, d, rng = list(data), data.shape[1], np.random.default_rng(0)
    whole, scorer = GraphPrior(names, (), prior, None, cap, names), family.scorer(Design(encode(data)))
    nodes = [list_families(scorer, node, whole.of(node), cap, d) for node in range(d)]
    tables = build_tables(nodes)
    return (
        tables,
        Walk(tables, tables.best_within(whole.required), rng),
        sum_over_graphs(nodes, rng, 1).probabilities[0],
    )


def error(tables, graphs, truth):
    return np.abs(tables.edge_counts(graphs) / len(graphs) - truth).max()


def correlated(n_subjects, n_variables):
    rng = np.random.default_rng(1)
    shared = rng.normal(size=(n_subjects, 4)) @ rng.normal(size=(4, n_variables))
    return pd.DataFrame(shared + 0.5 * rng.normal(size=shared.shape))


def tuned(tables, walk, d):
    ladder = ladders.Ladders(tables, [walk], np.ones((d, d)) - np.eye(d), 1)
    for _ in range(6):
        ladder.climb(walk, 10)
        ladder.rekey()
        ladder.respace()
    return ladder


def traded(ladder, walk, d, n_graphs):
    """Give the graph that several offers make of a fresh draw. With few keys, trades alone mix too slowly to judge."""
    whole, graphs = plan_blocks([d], np.ones((d, d))), []
    for _ in range(n_graphs):
        walk.run(whole, 1, 1)
        graphs.append(ladder.climb(walk, 8)[-1])
    return np.array(graphs)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_each_block_size_keeps_the_posterior(size):
    # A block of one cannot turn a strong edge round, so it gets weak ones.
    data = simulate.study("d", 40 if size > 1 else 12, seed=1).table.iloc[:, :7]
    tables, walk, truth = prepared(data, States())
    assert error(tables, walk.run(plan_blocks([size], np.ones((7, 7))), 20_000, 32 // size**2 + 1), truth) < 0.025


@pytest.mark.parametrize(("n_keys", "prior"), [(5, "fair"), (2, "fair"), (3, {(0, 1): 1.0, (3, 2): 0.0})])
def test_trades_with_the_ladder_keep_the_posterior_however_few_its_keys(monkeypatch, n_keys, prior):
    monkeypatch.setattr(ladders, "_MOST_KEYS", n_keys)
    monkeypatch.setattr(ladders, "_N_SWEEPS", 1)
    tables, walk, truth = prepared(correlated(40, 6), Numbers(), prior)
    ladder = tuned(tables, walk, 6)
    assert error(tables, traded(ladder, walk, 6, 6000), truth) < 0.025
    ladder._powers *= 0.5  # The control: a coldest rung that is warm.
    assert error(tables, traded(ladder, walk, 6, 2000), truth) > 0.05


def test_the_ladder_weighs_modes_that_small_blocks_cannot_leave():
    tables, walk, truth = prepared(correlated(5000, 13), Numbers(), "fair", 5)
    assert error(tables, walk.run(plan_blocks([2], np.ones((13, 13))), 4000, 10), truth) > 0.4
    assert error(tables, tuned(tables, walk, 13).climb(walk, 2000), truth) < 0.05


def test_the_ladder_sees_every_strong_parent_set_whatever_its_keys(monkeypatch):
    monkeypatch.setattr(ladders, "_MOST_KEYS", 4)
    tables, walk, _ = prepared(correlated(1000, 15), Numbers(), "fair", 5)
    ladder, hidden = tuned(tables, walk, 15), 0
    keyed = ladder._keyed
    for layers, masks, _, gains in ladder._ladders[walk].layerings:
        for node in range(15):
            rows = slice(*tables.first_row[tables.first_group[node : node + 2]])
            weights, fits = tables.log_weight[rows], (layers[tables.parents[rows]] < layers[node]).all(axis=1)
            by_keys, best = keyed.within[int(keyed.first[node]) + masks[node]], weights[fits].max() - weights.max()
            assert abs((by_keys + gains[node]) / keys.UNIT - best) < 3.1
            hidden = max(hidden, best - by_keys / keys.UNIT)
    assert hidden > 50  # by keys alone


@pytest.mark.parametrize("sample_size", [None, 3.0])
def test_shared_counts_give_the_scores_of_the_formula(monkeypatch, sample_size):
    monkeypatch.setattr(shared_scores, "_WORTH_SHARING", 0)
    monkeypatch.setattr(shared_scores, "_CHUNK", 7)
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.geometric(0.4, 130) % (2 + name) for name in range(7)})
    shared = shared_scores.SharedScores(States(sample_size).scorer(Design(encode(data.astype("category")))), 2)
    for child, size in [(0, 2), (3, 3), (6, 4)]:
        candidates, sets = rng.permutation(np.delete(np.arange(7), child)), all_sets(6, size)
        expected = [oracles.dirichlet_score(data, child, parents, sample_size) for parents in candidates[sets].tolist()]
        assert shared.score_in_chunks(child, candidates, sets, 1) == pytest.approx(expected)
        assert shared._sums[size + 1, 1] is not None

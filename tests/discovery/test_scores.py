import copy
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgmpy.structure_score import K2
from scipy.special import log_expit, logsumexp
from scipy.stats import norm

from pgmpy_brain import InputError, MemoizedBDeu, MemoizedK2, simulate
from pgmpy_brain.data.variables import Declaration, encode
from pgmpy_brain.discovery import memoized
from pgmpy_brain.discovery.parent_sets import all_sets, extensions
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.numbers import Numbers
from pgmpy_brain.families.states import States
from pgmpy_brain.families.yes_no import YesNo
from tests import oracles


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.sampled_from([2, 7, 63, 64, 65, 200]))
    n_states = draw(st.lists(st.sampled_from([1, 2, 2, 2, 3, 4, 11]), min_size=5, max_size=5))
    return pd.DataFrame({name: rng.integers(0, r, n) for name, r in zip("abcde", n_states, strict=True)})


@given(tables(), st.integers(0, 4))
def test_local_scores_follow_the_formulas(data, n_parents):
    parents = tuple("bcde"[:n_parents])
    assert MemoizedK2(data).local_score("a", parents) == pytest.approx(oracles.dirichlet_score(data, "a", parents))
    assert MemoizedBDeu(data, 3).local_score("a", parents) == pytest.approx(
        oracles.dirichlet_score(data, "a", parents, 3)
    )


@given(tables(), st.integers(0, 3), st.sampled_from([("k2", None), ("bdeu", 10)]))
def test_sets_that_share_a_prefix_are_scored_as_if_alone(data, size, method):
    candidates, sets = np.array([2, 3, 4]), all_sets(3, size)
    scores = (
        States(method[1])
        .scorer(Design(encode(data, Declaration(as_states=True)), np.array([1])))
        .score_sets(0, candidates, sets)
    )
    expected = [oracles.dirichlet_score(data, "a", ["b", *data.columns[candidates[s]]], method[1]) for s in sets]
    assert scores == pytest.approx(expected)


@given(st.integers(0, 9), st.integers(0, 4))
def test_every_set_is_listed_once(m, size):
    expected = [chosen for chosen in oracles.subsets(range(m), size) if len(chosen) == size]
    assert sorted(tuple(row[::-1]) for row in all_sets(m, size).tolist()) == expected
    assert np.array_equal(extensions(all_sets(m, size), m), all_sets(m, size + 1))


def test_k2_equals_pgmpy_on_binary_data():
    data = simulate.study("b").table
    assert MemoizedK2(data).local_score("Fa", ("R5", "R1")) == pytest.approx(K2(data).local_score("Fa", ("R5", "R1")))


def test_declared_states_count_and_unused_categories_do_not():
    data, states = pd.DataFrame({"a": list("xxyyx"), "b": list("uvuvv")}), {"a": ["y", "z", "x"]}
    assert MemoizedBDeu(data, state_names=states).local_score("b", ["a"]) == pytest.approx(
        oracles.dirichlet_score(data, "b", ["a"], 10, states)
    )
    unused = data.astype({"a": pd.CategoricalDtype(states["a"])})
    assert MemoizedK2(unused).local_score("a", ["b"]) == MemoizedK2(data).local_score("a", ["b"])


def test_memo_ignores_parent_order_and_is_bounded(monkeypatch):
    monkeypatch.setattr(memoized, "MAX_MEMOIZED", 3)
    score = MemoizedK2(simulate.study("b").table)
    assert score.local_score("Fa", ("R1", "R2")) == score.local_score("Fa", ["R2", "R1"])
    assert score._cached_local_score.cache_info().hits == 1
    for number in range(1, 7):
        score.local_score("Fa", (f"R{number}",))
    assert score._cached_local_score.cache_info().currsize == 3


def test_a_missing_value_leaves_the_subject_out_of_every_family():
    data = simulate.study("a").table.astype(float)
    data.loc[:49, "R2"] = np.nan
    score = MemoizedK2(data)
    assert (score.n_subjects, score.n_left_out) == (50, 50)
    assert score.local_score("Fa", ["R1"]) == pytest.approx(oracles.dirichlet_score(data[50:], "Fa", ["R1"]))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_pgmpy_hill_climbing_takes_the_score_and_a_copy_of_it():
    from pgmpy.causal_discovery import HillClimbSearch

    data = simulate.study("a", n_subjects=400).table
    score = copy.deepcopy(MemoizedK2(data))
    graph = HillClimbSearch(scoring_method=score, return_type="dag", show_progress=False).fit(data).causal_graph_
    assert graph.to_undirected().has_edge("R1", "Fa")
    assert score.score(graph) == pytest.approx(K2(data).score(graph))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.linspace(0, 1, 100) ** 2, "states are needed"),
        ([f"sub-{number}" for number in range(100)], "ID or free text"),
        (np.arange(100), "row number"),
        (pd.date_range("2020-01-01", periods=5).repeat(20), "a date"),
        (["01/02/2020", "03/02/2020", "05/02/2020", "07/02/2020"] * 25, "a date"),
        ([0, 1] * 49 + [1, "?"], r"row 99 is '\?'"),
    ],
)
def test_what_is_not_states_is_refused(column, message):
    with pytest.raises(InputError, match=f"'odd'.*{message}"):
        MemoizedK2(simulate.study("a").table.assign(odd=column))


@given(st.integers(0, 10**6), st.integers(0, 3))
def test_gaussian_score_is_the_g_prior_bayes_factor(seed, size):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(40, 5)) @ rng.normal(size=(5, 5)) * [1, 1e4, 1e-3, 1, 1], columns=[*"yabcz"])
    data["z"] = 3.5 * (data["z"] > 0)  # With two values, a covariate is one regressor.
    data["site"] = rng.permutation(np.array([*"pqrs"]).repeat(10))
    blocks = {name: data[[name]].to_numpy() for name in "abc"} | {
        "site": pd.get_dummies(data["site"]).to_numpy()[:, 1:]
    }
    candidates, sets = np.array([1, 5, 2, 3]), all_sets(4, size)
    scores = Numbers().scorer(Design(encode(data), np.array([4]))).score_sets(0, candidates, sets)
    regressors = [np.hstack([np.empty((40, 0)), *(blocks[name] for name in data.columns[candidates[s]])]) for s in sets]
    assert scores == pytest.approx([oracles.g_prior_score(data["y"], x, data["z"]) for x in regressors], abs=1e-6)


@pytest.mark.parametrize("slope", [0, 1.5, 50])
def test_logistic_score_is_close_to_numerical_integration(slope):
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    y = slope * x + rng.logistic(size=150) > 0.3
    a, b = np.meshgrid(np.linspace(-4, 4, 161), np.linspace(-4, 20, 481))
    linear = a[..., None] + b[..., None] * (x - x.mean()) / x.std()
    joint = log_expit(np.where(y, linear, -linear)).sum(axis=2) + norm.logpdf(a, 0, 3) + norm.logpdf(b, 0, 3)
    scorer = YesNo().scorer(Design(encode(pd.DataFrame({"y": y, "x": x}))))
    score = scorer.score_sets(0, np.array([1]), all_sets(1, 1))[0]
    assert score == pytest.approx(logsumexp(joint) + math.log(0.05**2), abs=0.05)

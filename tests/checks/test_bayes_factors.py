import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgmpy.base import DAG

from pgmpy_brain import InputError, bayes_factor, compare_hypotheses, read_table, simulate
from tests import oracles

TABLE = simulate.study("c").table
edge_lists = st.lists(st.sampled_from([(a, b) for a in TABLE for b in TABLE if a > b]), min_size=1, unique=True)


def log_k2(data, edges):
    return sum(oracles.dirichlet_score(data, child, [a for a, b in edges if b == child]) for child in data)


@given(edge_lists, edge_lists)
def test_is_the_ratio_of_marginal_likelihoods(first, second):
    expected = log_k2(TABLE, first) - log_k2(TABLE, second)
    assert bayes_factor(TABLE, first, DAG(second)).log == pytest.approx(expected, abs=1e-9)


def test_both_hypotheses_use_the_same_subjects():
    data = TABLE.astype(float)
    data.loc[:29, "R2"], data.loc[30:, "R3"] = np.nan, np.nan
    factor = bayes_factor(data, [("R1", "Fa")], [("R2", "Fa")])
    assert factor == bayes_factor(TABLE[30:], [("R1", "Fa")], [("R2", "Fa")])
    assert factor.n_subjects == 70


def test_an_enormous_factor_stays_readable():
    factor = bayes_factor(simulate.study("a", 10_000).table, [], [("R1", "Fa")])
    assert factor.value == 0
    assert f"e{math.floor(factor.log / math.log(10))}" in repr(factor)
    assert "very strong evidence for the second" in repr(factor)


def test_hypotheses_are_ranked():
    rivals = {"none": [], "wrong": [("R2", "Fa")], "true": [("R1", "Fa"), ("R5", "Fa")]}
    ranked = compare_hypotheses(TABLE, rivals)
    assert ranked.index[0] == "true"
    assert ranked["probability"].sum() == pytest.approx(1)
    assert ranked.loc["wrong", "log_bayes_factor"] == pytest.approx(
        bayes_factor(TABLE, rivals["wrong"], rivals["true"]).log
    )


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ([("R1", "R2"), ("R2", "R1")], "cycle: R1 -> R2 -> R1"),
        ([("R1", "R1")], "cycle"),
        ([("R11", "Fa")], "no column 'R11'. Did you mean 'R1'"),
        (("R1", "Fa"), "pairs"),
    ],
)
def test_mistakes_are_named(hypothesis, message):
    with pytest.raises(InputError, match=message):
        bayes_factor(TABLE, hypothesis, [])


def test_oasis_hippocampus_against_putamen(real_data):
    data = read_table(real_data / "oasis1/elderly_states.csv")
    factor = bayes_factor(data, [("Hippocampus", "Dementia")], [("Putamen", "Dementia")])
    assert factor.log == pytest.approx(15.91265863, abs=1e-8)

import numpy as np
import pytest
from scipy.stats import chisquare

from pgmpy_brain.resampling import permutation
from tests.oracles import assert_rare


def test_shuffles_stay_within_strata_and_are_uniform():
    strata = np.array([1, 0, 1, 0, 1])
    shuffles = permutation.null_distribution(lambda rows: rows, strata, 2400, seed=0)
    assert (strata[shuffles] == strata).all()
    counts = np.unique(shuffles, axis=0, return_counts=True)[1]
    assert len(counts) == 12 and chisquare(counts).pvalue > 0.01


def test_a_shuffle_of_everyone_narrows_to_a_uniform_one_of_some():
    shuffles = permutation.null_distribution(lambda rows: rows, np.array([0, 0, 0, 1, 1, 1, 1]), 2400, seed=0)
    narrowed = permutation.within(shuffles, np.array([0, 2, 3, 5, 6]), np.array([0, 0, 1, 1, 1]))
    counts = np.unique(narrowed, axis=0, return_counts=True)[1]
    assert len(counts) == 12 and chisquare(counts).pvalue > 0.01


def test_the_step_down_correction_is_holms_for_independent_tests_and_free_for_copies():
    null, observed = np.random.default_rng(0).normal(size=(200_000, 3)), np.array([2.0, 3.0, 1.0])
    own = np.array([0.02275, 0.00135, 0.15866])
    assert permutation.step_down(observed, null) == pytest.approx(1 - (1 - own) ** np.array([2, 3, 1]), rel=0.12)
    assert permutation.step_down(observed, null[:, [0, 0, 0]]) == pytest.approx(own, rel=0.12)


def test_the_correction_holds_the_rate_of_statistics_on_different_scales():
    rng, corrected, bare = np.random.default_rng(0), 0, 0
    for _ in range(400):
        observed, *null = rng.exponential(np.linspace(1, 3, 10), (200, 10))
        corrected += permutation.step_down(observed, np.array(null)).min() <= 0.05
        bare += min(map(permutation.p_values, observed, np.transpose(null), strict=True)) <= 0.05
    assert_rare(corrected, 400)
    assert bare > 100

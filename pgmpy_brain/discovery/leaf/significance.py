"""Does any region matter? A permutation test of the Bayes factor of "some parent" against "none".

Any statistic makes a valid test, so this one is allowed to be cheaper than the posterior: it may look at smaller
sets, and a yes/no function is scored by least squares, which is the score test of the logistic model.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc, gammaln

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.parent_sets import all_sets, n_sets
from pgmpy_brain.families.choice import is_counted, is_external, make_scorer
from pgmpy_brain.families.design import Adjustment, residuals
from pgmpy_brain.families.dirichlet import DirichletScorer

_RISK = 1e-3  # Shuffling stops once more of it has less than this chance of changing the decision.
_BATCH = 20
_STRATUM = 10
_NANOSECONDS = {2: 5e7, 3: 2e6}  # what one shuffle may cost, to look at sets of each size


def p_value(leaf: Leaf, posterior: SetDistribution, alpha: float, seed: int) -> float:
    """Test that the function is independent of all regions, given the held parents. Precise only near ``alpha``."""
    if not posterior.room:
        return 1.0
    if isinstance(leaf.scorer, DirichletScorer) and posterior.exact:
        bound = _markov_bound(leaf, posterior)
        if bound <= alpha * _RISK * 10:
            return bound

    rng, columns = np.random.default_rng(seed), leaf.columns.sorted_subjects()
    counted = is_counted(leaf.method, columns)
    method = "gaussian" if not counted else "k2" if is_external(leaf.method) else leaf.method
    scorer: Any = make_scorer(method, columns, leaf.held, leaf.prior.candidates)
    m, room = len(leaf.prior.candidates), 1
    while room < posterior.room and n_sets(m, room + 1) * scorer.cost(room + 1) <= _NANOSECONDS.get(room + 1, 0):
        room += 1
    sets = [all_sets(m, size) for size in range(1, room + 1)]

    def statistic(scorer: Any) -> float:
        weights = np.concatenate([leaf.log_weights(level, 1, scorer) for level in sets])
        return (peak := weights.max()) + math.log(np.exp(weights - peak).sum())

    # The score of no parents is the same under every shuffle, so the Bayes factor's denominator can be left out.
    observed, shuffle = statistic(scorer) - 1e-9, _shuffler(columns, leaf, counted, rng)
    n_shuffles = n_as_large = 0
    while n_shuffles < 50 / alpha:
        n_as_large += sum(statistic(scorer.replacing(leaf.child, shuffle())) >= observed for _ in range(_BATCH))
        n_shuffles += _BATCH
        if min(bdtr(n_as_large, n_shuffles, alpha), bdtrc(n_as_large - 1, n_shuffles, alpha)) < _RISK:
            break
    return (n_as_large + 1) / (n_shuffles + 1)


def _joint_states(values: np.ndarray) -> np.ndarray:
    return np.unique(values, axis=1, return_inverse=True)[1].ravel() if len(values) else np.zeros(values.shape[1], int)


def _shuffler(columns: Columns, leaf: Leaf, discrete: bool, rng: np.random.Generator) -> Callable[[], np.ndarray]:
    """Shuffle the function among subjects whom the held parents make alike.

    A continuous function has its residuals shuffled (Freedman and Lane), and still within strata, because scores
    vary more where lesions are large. A yes/no function keeps its own values.
    """
    y, strata = columns.values[leaf.child], _joint_states(columns.values[leaf.held])
    if not discrete:
        left = residuals(y[None], Adjustment(columns, leaf.held).basis(columns.values))[0]
        if strata.max() >= len(y) / _STRATUM:
            # Subjects with the same covariates are ordered at random, and not by the rounding of their fitted value.
            fitted = (np.bincount(strata, y - left) / np.bincount(strata))[strata]
            ranks = np.lexsort([rng.random(len(y)), fitted]).argsort()
            strata = ranks * max(len(y) // _STRATUM, 1) // len(y)
        if not columns.n_states[leaf.child]:
            y = left
    places = np.argsort(strata, kind="stable").argsort()
    return lambda: y[np.argsort(strata + rng.random(len(y)))][places]


def _markov_bound(leaf: Leaf, posterior: SetDistribution) -> float:
    """Bound the p-value without shuffling.

    The marginal likelihood L of "some parent" sums to at most 1 over the N distinct shuffles of the function, so at
    most 1 / L of them reach the observed L, and p <= 1 / (N * L).
    """
    y, strata = leaf.columns.values[leaf.child], _joint_states(leaf.columns.values[leaf.held])
    counts = np.bincount(strata * leaf.columns.n_states[leaf.child] + y.astype(int))
    log_shuffles = gammaln(np.bincount(strata) + 1).sum() - gammaln(counts + 1).sum()
    log_some = posterior.log_total + posterior.log_probability(list(range(len(posterior.inclusion))), hit=True)
    log_likelihood = log_some - math.log(leaf.prior.masses(posterior.room)[0][1:].sum())
    return max(math.exp(min(-log_shuffles - log_likelihood, 0.0)), 1e-300)

"""The Bayes factor of "some region" against "none", for thousands of shuffles of a function.

Any statistic makes a valid test, so this one may be cheaper than the posterior. It looks at small sets, and any
regression is scored by least squares on the family's tested values.
"""

from collections.abc import Callable

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.parent_sets import all_sets, n_sets
from pgmpy_brain.families.averaged import log_sum
from pgmpy_brain.families.design import COLLINEAR
from pgmpy_brain.families.numbers import log_bayes_factor
from pgmpy_brain.families.states import DirichletScorer, States

_NANOSECONDS = {2: 5e7, 3: 2e6}  # what one shuffle of counts may cost, to look at sets of each size
_MOST_PAIRED = 1200

type Statistic = Callable[[np.ndarray], np.ndarray]


def statistic_of(leaf: Leaf, cap: int) -> Statistic:
    """Give the logarithm of the statistic, as a function of rows of the function's values."""
    return (_by_counts if leaf.family.counted else _by_regression)(leaf, cap)


def _by_counts(leaf: Leaf, cap: int) -> Statistic:
    own = leaf.scorer.scorers[0]
    scorer = own if isinstance(own, DirichletScorer) else States().scorer(leaf.design)
    candidates, size = leaf.prior.candidates, 1
    while size < cap and n_sets(len(candidates), size + 1) * scorer.cost(size + 1) <= _NANOSECONDS.get(size + 1, 0):
        size += 1
    levels = [(sets := all_sets(len(candidates), k), leaf.prior.log_weights(sets)) for k in range(1, size + 1)]

    def one(values: np.ndarray) -> float:
        score = scorer.replacing(leaf.child, values).score_sets
        return float(log_sum(np.concatenate([score(leaf.child, candidates, sets) + prior for sets, prior in levels])))

    # The score of no parents is the same under every shuffle, so the Bayes factor's denominator can be left out.
    return lambda rows: np.array([one(values) for values in rows])


def _by_regression(leaf: Leaf, cap: int) -> Statistic:
    """Sum over the single regions, and over each with its best partner, against overall damage alone or nothing."""
    scorer, design, prior = leaf.scorer, leaf.design, leaf.prior
    index, m = design.index(prior.candidates), len(prior.candidates)
    priors = np.repeat(prior.log_weights(all_sets(m, 1)) + np.zeros(m), np.diff(design.first)[prior.candidates])[
        :, None
    ]
    grams = [own.gram[index][:, index] for own in scorer.designs] if cap > 1 and len(index) <= _MOST_PAIRED else []

    def statistic(rows: np.ndarray) -> np.ndarray:
        left = design.covariates.residuals(rows)
        products = [own.adjusted @ left.T / np.linalg.norm(left, axis=1).clip(1e-300) for own in scorer.designs]
        some, none = [], []
        for (shape, form), log_prior in zip(scorer.variants, scorer.log_priors, strict=True):
            gram, first = scorer.designs[shape].gram, design.index(form)
            lengths = np.sqrt(gram.diagonal()[first, None]).clip(1e-300)
            shared, fitted = gram[first][:, index] / lengths, products[shape][first] / lengths
            own = gram.diagonal()[index]
            variances = own - (shared**2).sum(axis=0)
            scales = 1 / np.sqrt(np.where(variances > COLLINEAR * own, variances, np.inf))
            partial = (products[shape][index] - shared.T @ fitted) * scales[:, None]
            base, k = (fitted**2).sum(axis=0), len(form)
            none.append(log_prior + log_bayes_factor(base, k, design))
            some.append(log_prior + log_sum(priors + log_bayes_factor(base + partial**2, k + 1, design)))
            if grams and m > 1:
                paired = base + partial**2 + _best_partners(grams[shape], shared.sum(axis=0), scales, partial)
                some.append(log_prior + prior.log_step(2) + log_sum(priors + log_bayes_factor(paired, k + 2, design)))
        return log_sum(some) - log_sum(none)

    return statistic


@kernel(fastmath=True)
def _best_partners(gram: np.ndarray, shared: np.ndarray, scales: np.ndarray, partial: np.ndarray) -> np.ndarray:
    """Give regressors x shuffles of the most that an earlier regressor adds to R squared."""
    gains = np.zeros(partial.shape)
    for i in range(len(partial)):
        own, best = partial[i], gains[i]
        for j in range(i):
            correlation, other = (gram[i, j] - shared[i] * shared[j]) * scales[i] * scales[j], partial[j]
            if 1 - correlation**2 > COLLINEAR:
                inflation = 1 / (1 - correlation**2)
                for shuffle in range(len(own)):
                    best[shuffle] = max(best[shuffle], (other[shuffle] - correlation * own[shuffle]) ** 2 * inflation)
    return gains

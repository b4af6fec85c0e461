"""The permutation test: shuffles within strata, p-values, and the step-down correction."""

from collections.abc import Callable
from contextlib import closing

import numpy as np
from scipy.special import bdtr, bdtrc

from pgmpy_brain.parallel import in_threads, progress

_TIE = 1e-10  # Statistics that are equal but for rounding count as equal.
_STRATUM = 16  # Strata of similar subjects are halved until they are smaller than this.
_RISK, _ENOUGH = 1e-3, 20
SMALL = 1e-3  # A paper says no more of a p-value than that it is below this.


def null_distribution(
    statistic: Callable[[np.ndarray], np.ndarray],
    strata: np.ndarray,
    n_shuffles: int,
    seed: int,
    *,
    batch: int = 50,
    enough: Callable[[np.ndarray], bool] | None = None,
    n_jobs: int | None = 1,
    description: str = "",
) -> np.ndarray:
    """Give a statistic under shuffles of the subjects within their strata, until there are ``enough`` of them.

    ``statistic`` takes a row for each shuffle, in which subject ``i`` takes the place of subject ``row[i]``, and gives
    a value, or a row of values, for each. The result does not depend on ``n_jobs``.
    """
    places = np.argsort(strata, kind="stable").argsort()

    def one_batch(first: int) -> np.ndarray:
        keys = np.random.default_rng([seed, first]).random((min(batch, n_shuffles - first), len(strata)))
        return statistic(np.argsort(strata + keys, axis=1)[:, places])

    firsts, found = range(0, n_shuffles, batch), []
    with closing(in_threads(one_batch, firsts, n_jobs)) as batches:
        for values in progress(batches, description, total=len(firsts)) if description else batches:
            found.append(values)
            if enough and enough(np.concatenate(found)):
                break
    return np.concatenate(found)


def p_values(observed: np.ndarray | float, null: np.ndarray) -> np.ndarray:
    """Give the share of the shuffles, the observed order among them, that reach each observed value."""
    n_as_large = len(null) - np.searchsorted(np.sort(null), observed - _TIE * np.abs(observed))
    return (1 + n_as_large) / (1 + len(null))


def step_down(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Give Westfall and Young's family-wise p-values, from a column of shuffles for each observed statistic.

    Each is compared with the largest of those that are no larger in the data, so correlated ones cost little.
    """
    # Each statistic is measured from the tail of its own distribution, so that none crowds out the others.
    tails = np.quantile(np.vstack([observed, null]), 0.9, axis=0)
    order = np.argsort(observed - tails, kind="stable")
    maxima = np.maximum.accumulate((null - tails)[:, order], axis=1)
    ascending = [p_values(value, column) for value, column in zip((observed - tails)[order], maxima.T, strict=True)]
    return np.maximum.accumulate(ascending[::-1])[::-1][order.argsort()]


def is_settled(p: np.ndarray, n_shuffles: int, alpha: float) -> bool:
    """Say whether p-values are small or known to a quarter, and more shuffles could hardly move one past ``alpha``."""
    n_as_large = np.rint(p * (n_shuffles + 1)).astype(int) - 1
    doubt = np.minimum(bdtr(n_as_large, n_shuffles, alpha), bdtrc(n_as_large - 1, n_shuffles, alpha))
    return bool((((n_as_large >= _ENOUGH) | (p < SMALL)) & (doubt < _RISK)).all())


def joint_states(values: np.ndarray) -> np.ndarray:
    """Number the subjects, who are columns, so that those with the same values have the same number."""
    return np.unique(values, axis=1, return_inverse=True)[1].ravel() if len(values) else np.zeros(values.shape[1], int)


def similar_subjects(covariates: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Give strata: the covariates' joint states if they are few, else small groups with similar ``fitted`` rows."""
    strata = joint_states(covariates)
    if strata.max() < len(strata) / 10:
        return strata
    groups, count = [np.arange(len(strata))], 0
    while groups:
        if len(group := groups.pop()) < _STRATUM:
            strata[group], count = count, count + 1
            continue
        centred = fitted[:, group] - fitted[:, group].mean(axis=1, keepdims=True)
        along = (np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred).round(9)
        order = group[np.argsort(along if along[0] >= 0 else -along, kind="stable")]
        groups += [np.sort(half) for half in np.array_split(order, 2)]
    return strata


def within(shuffles: np.ndarray, subjects: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Narrow shuffles of everyone to some subjects and their own strata, changing as little as possible.

    Following a shuffle on from a subject until it comes back to their stratum gives a uniform shuffle of that stratum.
    """
    stratum, place = np.full((2, shuffles.shape[1]), -1)
    stratum[subjects], place[subjects] = strata, np.arange(len(subjects))
    reached = shuffles[:, subjects]
    while (astray := np.nonzero(stratum[reached] != strata))[0].size:
        reached[astray] = shuffles[astray[0], reached[astray]]
    return place[reached]

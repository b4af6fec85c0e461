"""Subjects dealt into folds, balanced on their outcomes."""

from collections.abc import Sequence

import numpy as np


def deal(
    n_subjects: int, balanced: Sequence[np.ndarray], shares: Sequence[float] | np.ndarray, seed: int
) -> np.ndarray:
    """Give each subject's fold, where the folds take these shares of the subjects.

    The subjects are shuffled, sorted by the ``balanced`` values, of which the last leads, and dealt out like cards.
    """
    order = np.random.default_rng(seed).permutation(n_subjects)
    order = order[np.lexsort([np.arange(n_subjects), *(values[order] for values in balanced)])]
    # A fold takes a subject each time that its share of those dealt so far comes to another half.
    turns = (np.arange(n_subjects)[:, None] + 0.5) / np.asarray(shares)
    folds = np.empty(n_subjects, int)
    folds[order] = np.argsort(turns.ravel(), kind="stable")[:n_subjects] % len(shares)
    return folds

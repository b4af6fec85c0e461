"""What a few regions leave to be predicted: many small effects, and effects that do not add up.

A blanket names the regions that the data can vouch for, and a prognosis gains from the others too. A Gaussian process
on all the regions sums them up in one more regressor. A fitted subject's value of it is predicted from the other
subjects, so that its coefficient is that of a new subject.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.data.variables import Columns, Role, Variable
from pgmpy_brain.discovery.leaf.problem import Leaf

_N_LANDMARKS = 128  # subjects whose kernels span the process, so that time grows with the subjects and no faster
_WIDTH = 2.0  # of the kernel, in typical distances between subjects
_PENALTIES = np.logspace(-1, 4, 11)
_CLEAR = 1.0  # the standard errors by which it must improve the left-out error
_NAME = object()


def with_remainder(leaf: Leaf, fixed: Sequence[int], values: np.ndarray) -> tuple[Leaf, np.ndarray] | None:
    """Append that regressor to a leaf and to new subjects' values, if it clearly adds to the ``fixed`` variables."""
    rows = [row for row in leaf.prior.candidates if not leaf.columns.n_states[row]]
    if leaf.family.counted or len(rows) < 2:
        return None
    known, new = _kernel_features(leaf.columns, rows, values)
    linear = LeastSquares(leaf.scorer.designs[-1].matrix(fixed))
    left, spare = linear.residuals(leaf.family.tested_values(leaf.columns.values[leaf.child])), 1 - linear.leverage
    adjusted = linear.residuals(known)
    variances, axes = np.linalg.eigh(adjusted @ adjusted.T)
    components, variances = axes.T @ adjusted, variances.clip(0)
    shrinkage = 1 / (variances + _PENALTIES[:, None] * variances.sum() / len(left) + 1e-12)
    weights, own = shrinkage * (components @ left), shrinkage @ components**2
    errors = (left - weights @ components) / (spare - own).clip(1e-6)
    best = (errors**2).sum(axis=1).argmin()
    gains = (left / spare.clip(1e-6)) ** 2 - errors[best] ** 2
    if not gains.mean() > _CLEAR * gains.std() / np.sqrt(len(gains)):
        return None
    coefficients = axes @ weights[best]
    # Leaving a subject out moves the coefficients by their influence times their left-out error.
    influence = (shrinkage[best, :, None] * components * (axes.T @ known)).sum(axis=0)
    summed = coefficients @ known - influence * errors[best]
    columns = Columns(
        (*leaf.columns.variables, Variable(_NAME, Role.OVERALL)), np.vstack([leaf.columns.values, summed])
    )
    return replace(leaf, columns=columns), np.vstack([values, coefficients @ new])


def _kernel_features(columns: Columns, rows: list[int], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give features x subjects, fitted and new, whose inner products are near a Gaussian kernel (Nystrom's method)."""
    n, both = columns.n_subjects, np.hstack([columns.values[rows], values[rows]])
    low, span = both[:, :n].min(axis=1, keepdims=True), np.ptp(both[:, :n], axis=1, keepdims=True)
    both = (both - low) / span
    loads = [columns.variables[row].floor is not None for row in rows]
    both[loads] = np.sqrt(both[loads].clip(0))
    landmarks = np.unique(np.linspace(0, n - 1, _N_LANDMARKS).astype(int))
    distances = cdist(both[:, landmarks].T, both.T, "sqeuclidean")
    among = distances[:, landmarks]
    kernel = np.exp(-distances / (2 * _WIDTH**2 * (np.median(among) or among.mean() or 1)))
    variances, axes = np.linalg.eigh(kernel[:, landmarks])
    kept = variances > 1e-9 * variances[-1]
    features = (axes[:, kept] / np.sqrt(variances[kept])).T @ kernel
    features -= features[:, :n].mean(axis=1, keepdims=True)
    return features[:, :n], features[:, n:]

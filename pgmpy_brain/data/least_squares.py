"""Least squares, for every regression in the package. Each regressor is a row, and each subject a column."""

from functools import cached_property

import numpy as np
from scipy.special import fdtrc, ndtri

_NEGLIGIBLE = 1e-7  # A direction shorter than this, beside regressors of length 1, adds nothing.


class LeastSquares:
    """The regression of anything on the rows of ``x``, which may be collinear."""

    def __init__(self, x: np.ndarray) -> None:
        lengths = np.linalg.norm(x, axis=1)
        lengths[lengths == 0] = np.inf
        directions, sizes, mixing = np.linalg.svd(x.T / lengths, full_matrices=False)
        self.rank = int((sizes > _NEGLIGIBLE).sum())
        self.directions = directions.T[: self.rank]  # orthonormal
        self.whitening = mixing[: self.rank] / sizes[: self.rank, None] / lengths  # from x to the directions

    @cached_property
    def leverage(self) -> np.ndarray:
        """Each subject's weight in their own fitted value."""
        return (self.directions**2).sum(axis=0)

    def coefficients(self, y: np.ndarray) -> np.ndarray:
        """Give the coefficients of ``y``, or of each of its rows."""
        return y @ self.directions.T @ self.whitening

    def residuals(self, y: np.ndarray) -> np.ndarray:
        """Give what the regressors leave of ``y``, or of each of its rows."""
        return y - y @ self.directions.T @ self.directions


def f_test(y: np.ndarray, kept: np.ndarray, added: np.ndarray) -> tuple[float, int, int, float]:
    """Test whether more regressors explain more. Give F, its two degrees of freedom and p, or NaN if there is no test.

    Several rows of ``y`` give their mean F.
    """
    small, large = LeastSquares(kept), LeastSquares(np.vstack([kept, added]))
    between, within = large.rank - small.rank, y.shape[-1] - large.rank
    before, after = ((fit.residuals(y) ** 2).sum(axis=-1) for fit in (small, large))
    if min(between, within) < 1 or (before <= _NEGLIGIBLE**2 * (y**2).sum(axis=-1)).any():
        return np.nan, between, within, np.nan
    with np.errstate(divide="ignore"):
        statistic = float(np.mean((before - after) / between / (after / within)))
    return statistic, between, within, float(fdtrc(between, within, max(statistic, 0)))


def standardize(rows: np.ndarray) -> np.ndarray:
    """Give each row mean 0 and variance 1. A constant row becomes zeros."""
    return (rows - rows.mean(axis=-1, keepdims=True)) / spread(rows)


def spread(rows: np.ndarray) -> np.ndarray:
    """Give each row's standard deviation as a column, and infinity for a constant row, so that it divides to 0."""
    return np.where(np.ptp(rows, axis=-1, keepdims=True) > 0, rows.std(axis=-1, keepdims=True), np.inf)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Give each value the normal quantile of its middle rank."""
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[levels]

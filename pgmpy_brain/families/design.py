"""Variables as regressors, for the linear-Gaussian and logistic scores."""

from collections.abc import Sequence

import numpy as np

from pgmpy_brain.data.columns import is_log_name, is_site_name, too_many_states
from pgmpy_brain.data.variables import Columns

# The logarithm's base is unknown. Per standard deviation, these rates span the usual volumes and their square roots.
_UNLOGGING = np.array([[1.0], [2.0]])


def regressors(values: np.ndarray, n_states: int) -> np.ndarray:
    """Give a variable's rows of a design: its measurements, or an indicator of each state but the first."""
    return values[None] if n_states <= 2 else (values == np.arange(1, n_states)[:, None]).astype(float)


def design(columns: Columns, curved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stack every variable's regressors, the ``curved`` ones as square roots. Also give each one's first row."""
    values = columns.values.copy()
    values[curved] = saturate(values[curved], values[curved].min(axis=1, keepdims=True))
    first = np.concatenate([[0], np.maximum(columns.n_states - 1, 1).cumsum()])
    if first[-1] > len(values):
        values = np.vstack([regressors(*variable) for variable in zip(values, columns.n_states, strict=True)])
    return values, first


def saturate(values: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """Give the dose of a load whose first few percent do the most harm."""
    return np.sqrt(np.maximum(values - floor, 0))


def may_saturate(columns: Columns, among: np.ndarray) -> np.ndarray:
    """Pick the measurements that pile up at their lowest value, as lesion loads do at 0."""
    values = columns.values[among]
    at_floor = (values == values.min(axis=1, keepdims=True)).sum(axis=1)
    return among[(columns.n_states[among] == 0) & (at_floor >= max(3, columns.n_subjects / 20))]


def standardize(rows: np.ndarray) -> np.ndarray:
    """Give each row mean 0 and variance 1. A constant row becomes zeros."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    varies = np.ptp(rows, axis=1, keepdims=True) > 0
    return centred / np.where(varies, np.sqrt((centred**2).mean(axis=1, keepdims=True)), np.inf)


class Adjustment:
    """The terms that stand for covariates, learned from some subjects and applicable to others.

    A right-skewed measurement such as lesion volume also enters as its square root and its logarithm. With a straight
    line alone, regions would be found for no better reason than that they fill in the curve. For the same
    reason one that is named as a logarithm also enters exponentiated. Whole numbers that may be codes, as those of
    sites are, also enter with a term for each value.
    """

    def __init__(self, columns: Columns, covariates: Sequence[int] | np.ndarray) -> None:
        self._covariates = [
            (row, columns.n_states[row], _codes(columns, row), _logged(columns, row), _curve(columns, row))
            for row in covariates
        ]
        terms = self._terms(columns.values)
        self._mean = terms.mean(axis=1, keepdims=True)
        scale = np.where(np.ptp(terms, axis=1) > 0, terms.std(axis=1), np.inf)
        directions, sizes, _ = np.linalg.svd((terms - self._mean) / scale[:, None], full_matrices=False)
        kept = sizes > 1e-7 * np.sqrt(columns.n_subjects)
        self._whitening = (directions[:, kept] / sizes[kept]).T / scale * np.sqrt(columns.n_subjects)

    def basis(self, values: np.ndarray) -> np.ndarray:
        """Give a row of ones and the covariates' terms; on the first subjects, orthogonal and of mean square 1."""
        return np.vstack([np.ones(values.shape[1]), self._whitening @ (self._terms(values) - self._mean)])

    def _terms(self, values: np.ndarray) -> np.ndarray:
        terms = [np.empty((0, values.shape[1]))]
        for row, n_states, codes, logged, curve in self._covariates:
            terms.append(regressors(values[row], n_states))
            if len(codes):
                terms.append((values[row] == codes[:, None]).astype(float))
            elif logged:
                highest, spread = logged
                terms.append(np.exp(_UNLOGGING * np.minimum((values[row] - highest) / spread, 1)))
            elif curve:
                origin, floor = curve
                above = values[row] - origin
                terms.append(np.array([saturate(above, 0), np.log(np.maximum(above, floor))]))
                # With zeros present the logarithm has no one form, so they get a term of their own.
                terms.append((above == 0)[None].astype(float))
        return np.vstack(terms)


def _codes(columns: Columns, row: int) -> np.ndarray:
    """Give the values of a numeric covariate if they may be labels: whole numbers, few or named like a site."""
    found, n = np.unique(columns.values[row]), columns.n_subjects
    few = not too_many_states(len(found), n) if is_site_name(columns.names[row]) else len(found) <= min(12, n / 10)
    return found if few and not columns.n_states[row] and (found % 1 == 0).all() else found[:0]


def _logged(columns: Columns, row: int) -> tuple[float, float] | None:
    """Give the highest value and the standard deviation of a covariate that is named as a logarithm."""
    values = columns.values[row]
    return (values.max(), values.std()) if is_log_name(columns.names[row]) and not columns.n_states[row] else None


def _curve(columns: Columns, row: int) -> tuple[float, float] | None:
    """Give a right-skewed covariate's origin, and the least distance from it."""
    values = columns.values[row]
    centred = values.min() < 0
    if columns.n_states[row] or (standardize(values[None]) ** 3).mean() < (1 if centred else 0.5):
        return None
    # Z-scoring lost a volume's zero. It is put as far below the minimum as the fifth percentile is above.
    origin = 2 * values.min() - np.quantile(values, 0.05) if centred else 0.0
    return origin, values[values > origin].min() - origin


def residuals(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Remove from each row what an `Adjustment` basis explains."""
    return rows - (rows @ basis.T / basis.shape[1]) @ basis

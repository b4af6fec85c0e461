"""A region's missing value is integrated out, given the subject's other regions and covariates.

The functions play no part, so a filled cell cannot make a region look associated, and shuffling stays valid. In a
regression, a regressor's conditional mean in place of its value leaves the coefficients unbiased.
"""

from collections.abc import Iterator

import numpy as np

from pgmpy_brain.data.variables import Columns, Role

_N_ROUNDS = 12
_PRIOR_SUBJECTS = 0.25  # for each term, in which all terms are uncorrelated


class MissingValues:
    """A multivariate normal model of all but the functions, fitted by EM. States enter as indicators."""

    def __init__(self, columns: Columns) -> None:
        self._n_states, rows = columns.n_states, columns.rows_of(Role.REGION, Role.COVARIATE, Role.OVERALL)
        self._owner = np.repeat(rows, np.maximum(self._n_states[rows], 1))
        self._state = np.concatenate([np.arange(max(count, 1)) for count in self._n_states[rows]])
        terms = np.ma.masked_invalid(self._terms(columns.values))
        self._mean, self._low, self._high = (
            summary(axis=1, keepdims=True).filled(0) for summary in (terms.mean, terms.min, terms.max)
        )
        self._scale = np.where(self._high > self._low, terms.std(axis=1, keepdims=True).filled(1), 1)
        standard = ((terms - self._mean) / self._scale).filled(np.nan)
        (d, n), filled = standard.shape, np.nan_to_num(standard)
        doubt = np.diag(np.isnan(standard).sum(axis=1).astype(float))
        for _ in range(_N_ROUNDS if np.isnan(standard).any() else 1):
            self._centre = filled.mean(axis=1, keepdims=True)
            scatter = (filled - self._centre) @ (filled - self._centre).T + doubt
            self._precision = np.linalg.inv((scatter + _PRIOR_SUBJECTS * d * np.eye(d)) / (n + _PRIOR_SUBJECTS * d))
            doubt = np.zeros((d, d))
            for hidden, subjects, mean, covariance in self._conditionals(standard):
                filled[np.ix_(hidden, subjects)] = mean
                doubt[np.ix_(hidden, hidden)] += len(subjects) * covariance

    def filled(self, values: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Put in each missing value's conditional mean or likeliest state. With ``rng``, draw it instead."""
        standard = (self._terms(values) - self._mean) / self._scale
        for hidden, subjects, mean, covariance in list(self._conditionals(standard)):
            noise = 0 if rng is None else np.linalg.cholesky(covariance) @ rng.standard_normal(mean.shape)
            standard[np.ix_(hidden, subjects)] = mean + noise * (self._n_states[self._owner[hidden], None] == 0)
        terms, values = (standard * self._scale + self._mean).clip(self._low, self._high), values.copy()
        for row in np.intersect1d(self._owner, np.flatnonzero(np.isnan(values).any(axis=1))):
            gaps = np.isnan(values[row])
            own = terms[self._owner == row][:, gaps]
            if self._n_states[row] and rng is not None:
                own = own / rng.exponential(size=own.shape)  # The largest is a draw in proportion to the shares.
            values[row, gaps] = own.argmax(axis=0) if self._n_states[row] else own[0]
        return values

    def _terms(self, values: np.ndarray) -> np.ndarray:
        own = values[self._owner]
        return np.where((self._n_states[self._owner, None] > 0) & ~np.isnan(own), own == self._state[:, None], own)

    def _conditionals(self, standard: np.ndarray) -> Iterator[tuple[np.ndarray, list[int], np.ndarray, np.ndarray]]:
        """For each pattern of missing terms, yield those, its subjects, and their conditional means and covariance."""
        missing, patterns = np.isnan(standard.T), dict[bytes, list[int]]()
        for subject in np.flatnonzero(missing.any(axis=1)).tolist():
            patterns.setdefault(missing[subject].tobytes(), []).append(subject)
        pull = self._precision @ np.nan_to_num(standard - self._centre)
        for subjects in patterns.values():
            hidden = np.flatnonzero(missing[subjects[0]])
            covariance = np.linalg.inv(self._precision[np.ix_(hidden, hidden)])
            yield hidden, subjects, self._centre[hidden] - covariance @ pull[np.ix_(hidden, subjects)], covariance


def without_gaps(columns: Columns, rng: np.random.Generator | None = None) -> Columns:
    """Fill the missing values of all but the functions."""
    if not np.isnan(columns.values).any():
        return columns
    return Columns(columns.variables, MissingValues(columns).filled(columns.values, rng))

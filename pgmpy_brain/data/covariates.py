"""The terms that stand for covariates, in scores, tests, effects, predictions and DRP alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import BSpline

from pgmpy_brain.data.columns import too_many_states
from pgmpy_brain.data.least_squares import LeastSquares, f_test, normal_scores
from pgmpy_brain.data.variables import Columns, Role

_SUBJECTS_FOR_TERMS = (10, 20, 30, 80, 100, 120)  # that each numeric covariate needs for a curve of 1, 2, ... terms
_CODE_ALPHA = 0.01


class CovariateBasis:
    """Terms that are learned from some subjects, and can be applied to others.

    States and codes enter as levels. A number enters as a straight line and as a cubic spline in its normal scores,
    which are the same whether it was logged or ranked first. With a line alone, regions would be found for no better
    reason than that they fill in the curve. A small study gets fewer terms.
    """

    def __init__(self, columns: Columns, rows: Sequence[int] | np.ndarray) -> None:
        labelled = {row: columns.variables[row].codes or range(columns.n_states[row]) for row in rows}
        n_numbers = sum(not labels for labels in labelled.values())
        n_terms = sum(columns.n_subjects >= needed * n_numbers for needed in _SUBJECTS_FOR_TERMS)
        self._terms = {
            row: _levels(columns.values[row], labels) if labels else _curve(columns.values[row], n_terms)
            for row, labels in labelled.items()
        }
        terms = self._raw(columns.values)
        self._mean = terms.mean(axis=1, keepdims=True)
        varying = np.ptp(terms, axis=1, keepdims=True) > 0
        self._whitening = LeastSquares((terms - self._mean) * varying).whitening * np.sqrt(columns.n_subjects)
        self.rows = self._whitened(terms)

    def of(self, values: np.ndarray) -> np.ndarray:
        """Give a row of ones and then the terms. In ``rows``, of the first subjects, they are orthogonal."""
        return self._whitened(self._raw(values))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Remove from each row of the first subjects' values what the covariates explain."""
        return values - (values @ self.rows.T / self.rows.shape[1]) @ self.rows

    def _raw(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([values[:0], *(terms(values[row]) for row, terms in self._terms.items())])

    def _whitened(self, terms: np.ndarray) -> np.ndarray:
        return np.vstack([np.ones(terms.shape[1]), self._whitening @ (terms - self._mean)])


def _levels(known: np.ndarray, labels: Sequence[float]) -> Callable[[np.ndarray], np.ndarray]:
    column = np.array(labels)[:, None]
    shares = (known == column).mean(axis=1, keepdims=True)
    # A subject of an unknown or new level counts as the average one.
    return lambda values: np.where(np.isin(values, known), values == column, shares)


def _curve(known: np.ndarray, n_terms: int) -> Callable[[np.ndarray], np.ndarray]:
    points, first = np.unique(known, return_index=True)
    if n_terms < 2 or len(points) < 3:
        return lambda values: values[None]
    scores, degree = normal_scores(known)[first], min(3, n_terms)
    knots = np.pad(np.linspace(scores[0], scores[-1], n_terms - degree + 2), degree, "edge")
    spline = BSpline(knots, np.eye(n_terms + 1), degree)
    # Beyond the values that were seen, the curve stays level.
    return lambda values: np.vstack([values.clip(points[0], points[-1]), spline(np.interp(values, points, scores)).T])


def with_codes(columns: Columns, outcomes: Sequence[np.ndarray]) -> Columns:
    """Mark the covariates whose whole numbers are labels, as those of sites are, and not amounts.

    They are labels if a level for each value fits better than a curve does, in any of the ``outcomes``. Each of those
    is some rows of values, such as the function's or the regions'.
    """
    rows = columns.rows_of(Role.COVARIATE)
    for row in rows[columns.n_states[rows] == 0]:
        found = np.unique(columns.values[row])
        if too_many_states(len(found), columns.n_subjects) or (found % 1).any():
            continue
        curves, levels = CovariateBasis(columns, rows).rows, columns.values[row] == found[:, None]
        varying = (outcome[np.ptp(outcome, axis=1) > 0] for outcome in outcomes)
        scores = [np.array([normal_scores(values) for values in outcome]) for outcome in varying if len(outcome)]
        if any(f_test(outcome, curves, levels)[3] < _CODE_ALPHA for outcome in scores):
            variables = list(columns.variables)
            variables[row] = replace(variables[row], codes=tuple(found.tolist()))
            columns = replace(columns, variables=tuple(variables))
    return columns

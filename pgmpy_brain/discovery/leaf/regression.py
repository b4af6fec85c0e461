"""One regression of a function on chosen regions and its covariates, for effect sizes and predictions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.families.design import Adjustment, regressors, saturate
from pgmpy_brain.families.logistic import fit_logistic


class Regression:
    """Logistic for a yes/no child, else least squares. The ``curved`` regions enter as square roots."""

    def __init__(
        self, columns: Columns, child: int, regions: Sequence[int], adjustment: Adjustment, curved: Sequence[int] = ()
    ) -> None:
        self._adjustment, self._logistic = adjustment, columns.n_states[child] == 2
        self._regions = [
            (row, columns.n_states[row], columns.values[row].min() if row in curved else None) for row in regions
        ]
        raw = self._regressors(columns.values)
        self._mean = raw.mean(axis=1, keepdims=True)
        self._scale = np.where(np.ptp(raw, axis=1) > 0, raw.std(axis=1), np.inf)[:, None]
        x, y = self._design(columns.values), columns.values[child]
        if self._logistic:
            self._beta = np.zeros(len(x))
            factor = fit_logistic(x, y, self._beta)[1]
            self._last_margin = ndtri(0.975) / factor[-1, -1]
        else:
            solver = np.linalg.pinv(x @ x.T, 1e-10, hermitian=True) @ x
            self._beta = solver @ y
            # HC3 errors, because a skewed score's variance is far from constant.
            leverage = np.minimum((solver * x).sum(axis=0), 1 - 1e-9)
            error = np.linalg.norm(solver[-1] * (y - self._beta @ x) / (1 - leverage))
            # In an exact fit the residuals are rounding, which must not pass for precision.
            self._last_margin = stdtrit(len(y) - len(x), 0.975) * max(error, 1e-9 * y.std())

    def last_effect(self) -> tuple[float, float]:
        """Give the last region's coefficient in its own units, and half the width of its 95% interval."""
        return self._beta[-1] / self._scale[-1, 0], self._last_margin / self._scale[-1, 0]

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Give the expected value of the child, which for a yes/no child is the probability of its second state."""
        linear = self._beta @ self._design(values)
        return expit(linear) if self._logistic else linear

    def _regressors(self, values: np.ndarray) -> np.ndarray:
        rows = [
            regressors(values[row] if floor is None else saturate(values[row], floor), n_states)
            for row, n_states, floor in self._regions
        ]
        return np.vstack([values[:0], *rows])

    def _design(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([self._adjustment.basis(values), (self._regressors(values) - self._mean) / self._scale])

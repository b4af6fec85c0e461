"""The classical test of one region against one function."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import fdtrc

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.families.design import Adjustment, regressors, residuals, standardize


def anova(
    columns: Columns, region: Hashable, function: Hashable, covariates: Sequence[Hashable]
) -> tuple[float, int, int, float]:
    """Give F, its two degrees of freedom and p, for a region's measure across a function's groups.

    A continuous function is a regressor, and covariates make it an analysis of covariance. F is the same whichever
    side is the response, so a region of several states takes the part of the groups. If both have several, F is NaN.
    """
    response, groups = sorted((columns.position[region], columns.position[function]), key=columns.n_states.__getitem__)
    basis = Adjustment(columns, [columns.position[name] for name in covariates]).basis(columns.values)
    y = residuals(standardize(columns.values[[response]]), basis)[0]
    x = residuals(standardize(regressors(columns.values[groups], columns.n_states[groups])), basis)
    directions, sizes, _ = np.linalg.svd(x.T, full_matrices=False)
    directions = directions[:, sizes > 1e-7 * np.sqrt(len(y))]
    between, within = directions.shape[1], len(y) - len(basis) - directions.shape[1]
    if columns.n_states[response] > 2 or min(between, within) < 1 or y.std() < 1e-7:
        return np.nan, between, within, np.nan
    fitted = directions @ (directions.T @ y)
    with np.errstate(divide="ignore"):
        statistic = (fitted @ fitted / between) / (((y - fitted) ** 2).sum() / within)
    return float(statistic), between, within, float(fdtrc(between, within, statistic))

"""The classical test of one region against one function."""

from collections.abc import Hashable, Sequence

import numpy as np

from pgmpy_brain.data.least_squares import f_test
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.families.design import Design


def anova(
    columns: Columns, region: Hashable, function: Hashable, covariates: Sequence[Hashable]
) -> tuple[float, int, int, float]:
    """Give F, its two degrees of freedom and p, for a region's measure across a function's groups.

    A continuous function is a regressor, and covariates make it an analysis of covariance. F is the same whichever
    side is the response, so a region of several states takes the part of the groups. If both have several, F is NaN.
    """
    response, groups = sorted((columns.position[region], columns.position[function]), key=columns.n_states.__getitem__)
    design = Design(columns, np.array([columns.position[name] for name in covariates], np.int64))
    statistic, between, within, p = f_test(columns.values[response], design.basis, design.rows[design.index([groups])])
    return (np.nan, between, within, np.nan) if columns.n_states[response] > 2 else (statistic, between, within, p)

"""Does the model describe the data? Tests of its residuals."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.data.least_squares import LeastSquares, f_test, normal_scores, standardize
from pgmpy_brain.data.ordering import with_canonical_states
from pgmpy_brain.discovery.leaf.mixture import components
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.estimator import BlanketEstimator

FIT_ALPHA = 0.01  # so that five checks of a good model flag about 5% of functions
MEANINGS = {
    "curve": "the response bends in a way that the model does not follow",
    "interaction": "the effect of one reported region depends on another",
    "other regions": "the regions that were not reported together explain more",
    "spread": "the function varies more in some subjects than in others",
    "outlier": "at least one subject is far from what their regions predict",
}
_N_DIRECTIONS = 8


def check_fit(model: BlanketEstimator) -> pd.DataFrame:
    """Test the residuals of each function, given its blanket, its covariates and any overall damage.

    The residuals are standard normal and unrelated to the regions if the model holds; tied values and states are
    spread out at random (Dunn and Smyth 1996). In a large study a slight misfit is flagged too.

    Returns
    -------
    pandas.DataFrame
        One row a ``function`` and ``check``: its ``p_value``, whether that is ``flagged`` as below 0.01, and what a
        flag means (``meaning``). A check that does not apply, such as an interaction with one region, has no row.

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel
    >>> table = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["A", "B", "score"])
    >>> table["score"] += 8 * (table["A"] - 0.25) * (table["B"] - 0.25)
    >>> checks = BrainBehaviorModel("score").fit(table).check_fit().set_index("check")
    >>> bool(checks.loc["interaction", "flagged"])
    True
    """
    check_is_fitted(model)
    rows = [
        (function, check, p, p < FIT_ALPHA, MEANINGS[check])
        for function, found in model.posteriors_.items()
        for check, p in _p_values(model.leaf(function), found, np.random.default_rng(model.seed)).items()
        if not np.isnan(p)
    ]
    return pd.DataFrame(rows, columns=["function", "check", "p_value", "flagged", "meaning"])


def _p_values(leaf: Leaf, found: BlanketPosterior, rng: np.random.Generator) -> dict[str, float]:
    leaf = replace(leaf, columns=with_canonical_states(leaf.columns))
    regions = tuple(sorted({leaf.columns.position[name] for name in found.blanket} - {*leaf.design.held}))
    fit = components(leaf, {regions: 1.0})[0].fit(leaf)
    design, residuals, (response, weights) = fit.design, fit.residuals(rng), fit.working()
    x, roots = design.matrix(fit.regions), np.sqrt(weights + 1e-12 * weights.max())
    expected = standardize((LeastSquares(x * roots).coefficients(response * roots) @ x).round(9))
    products = [a * b for a, b in itertools.combinations(design.rows[design.index(regions)], 2)]
    rest = LeastSquares(x).residuals(design.rows[design.index(np.setdiff1d(leaf.prior.candidates, regions))])
    directions = np.linalg.svd(rest, full_matrices=False)
    added = {
        "curve": np.array([expected**2, expected**3]),
        "interaction": np.reshape(products, (-1, len(residuals))),
        "other regions": directions.Vh[directions.S > 1e-6][: min(_N_DIRECTIONS, len(residuals) // 10)],
    }
    return {check: f_test(residuals, x, terms)[3] for check, terms in added.items()} | {
        "spread": f_test(np.abs(residuals), x[:1], normal_scores(expected)[None])[3],
        "outlier": 1 - (1 - 2 * ndtr(-np.abs(residuals).max())) ** len(residuals),
    }

"""What the covariates change."""

from collections.abc import Hashable

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import ParentCapWarning, collected_warnings, warn_again


def compare_adjustment(model: BlanketEstimator) -> pd.DataFrame:
    """Set each region's results beside those without the covariates, on the same subjects and with the same score.

    Returns
    -------
    pandas.DataFrame
        One row a function and region, with ``inclusion``, ``verdict`` and ``effect`` both ``_adjusted`` and
        ``_unadjusted``.

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel("Fa", regions=["R4", "R6"], covariates=["R5"])
    >>> both = model.fit(simulate.study("b", n_subjects=1000).table).compare_adjustment().set_index("region")
    >>> both.loc["R4", ["verdict_adjusted", "verdict_unadjusted"]].tolist()
    ['evidence against', 'evidence for']
    """
    check_is_fitted(model)
    with collected_warnings() as caught:
        unadjusted = pd.concat([_unadjusted(model, function) for function in model.posteriors_])
    # Without total damage as a covariate, the cap is expected to bind.
    warn_again(warning for warning in caught if not isinstance(warning, ParentCapWarning))
    shown = ["function", "region", "inclusion", "verdict", "effect"]
    return model.effects_[shown].merge(unadjusted[shown], on=shown[:2], suffixes=("_adjusted", "_unadjusted"))


def _unadjusted(model: BlanketEstimator, function: Hashable) -> pd.DataFrame:
    # Left to choose by type, a table whose only continuous column was a covariate would change its score and prior too.
    found = model.posteriors_[function]
    score = found.scoring_method if model.scoring_method is None else model.scoring_method
    kept = {"functions": [function], "scoring_method": score, "higher_is_better": found.higher_is_better}
    return model._without_graph(covariates=(), **kept).effects_

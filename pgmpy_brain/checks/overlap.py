"""The overlap of two sets of regions."""

from collections.abc import Hashable, Set

from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import check_known


def dice(first: Set[Hashable], second: Set[Hashable]) -> float:
    """Give the Dice coefficient, from 0 (disjoint) to 1 (the same); NaN if both sets are empty."""
    size = len(first) + len(second)
    return 2 * len(first & second) / size if size else float("nan")


def blanket_overlap(model: BlanketEstimator, first: Hashable, second: Hashable) -> float:
    """Give the Dice overlap of two functions' blankets: 0 if disjoint, 1 if the same, NaN if both are empty.

    Parameters
    ----------
    first, second : hashable
        Two of the model's functions.

    Returns
    -------
    float

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table)
    >>> model.blanket_overlap("Fa", "Fb")
    0.0
    """
    check_is_fitted(model)
    check_known([first, second], model.markov_blankets_, "function")
    return dice(model.markov_blankets_[first], model.markov_blankets_[second])

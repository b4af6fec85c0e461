"""A regression score averaged over two shapes of the dose-response curve."""

import math
from typing import Any

import numpy as np

from pgmpy_brain.families.base import Scorer


class SaturatingScorer(Scorer):
    """Even prior odds that the child follows its parents' loads, or their square roots.

    If a deficit saturates and only straight lines are on offer, neighbouring regions are drawn in to make the bend.
    """

    def __init__(self, straight: Any, curved: Any) -> None:
        self.name, self.straight, self.curved = straight.name, straight, curved

    def replacing(self, child: int, values: np.ndarray) -> SaturatingScorer:
        """Give a scorer of this child alone, with other values."""
        return SaturatingScorer(self.straight.replacing(child, values), self.curved.replacing(child, values))

    def cost(self, size: int) -> float:  # noqa: D102
        return 2 * self.straight.cost(size) + 15

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:  # noqa: D102
        straight, curved = (shape.score_sets(child, candidates, sets) for shape in (self.straight, self.curved))
        # As np.logaddexp, which is several times slower because it is not vectorised.
        return np.maximum(straight, curved) + np.log(1 + np.exp(-np.abs(straight - curved))) - math.log(2)

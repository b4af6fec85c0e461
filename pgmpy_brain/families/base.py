"""What a kind of outcome must give: the score of many parent sets, effects, predictions and residuals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from pgmpy_brain.data.variables import Variable
from pgmpy_brain.families.design import Design
from pgmpy_brain.parallel import in_threads

TAIL = 0.025  # on each side of an interval
_CHUNK_NANOSECONDS = 2e7  # Short enough for Ctrl-C, and fixed, so that results do not depend on n_jobs.


class Scorer(ABC):
    """Scores a child given many parent sets at once, always beside the design's held variables."""

    @abstractmethod
    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Give the log score of each row of ``sets``, whose members are positions in ``candidates``."""

    @abstractmethod
    def cost(self, size: int) -> float:
        """Estimate the nanoseconds that `screen_sets` takes for a set. Budgets use it, so they never read a clock."""

    def screen_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Give `score_sets`, or where that is slow an approximation that is close for the sets that matter."""
        return self.score_sets(child, candidates, sets)

    def n_rescored(self, size: int) -> int:
        """Count the sets that are worth scoring again after `screen_sets`, where that is an approximation."""
        return 0

    def subjects_per_count(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Say how well the subjects fill each set's table. A score without tables never lacks them."""
        return np.full(len(sets), np.inf)

    def gain_from_emptiness(self, child: int) -> float:
        """Bound what a set can gain over its subsets only because its table is nearly empty."""
        return 0.0

    def score_in_chunks(self, child: int, candidates: np.ndarray, sets: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Share `screen_sets` among threads."""
        step = int(_CHUNK_NANOSECONDS / self.cost(sets.shape[1])) + 1
        if len(sets) <= step:
            return self.screen_sets(child, candidates, sets)
        chunks = [sets[start : start + step] for start in range(0, len(sets), step)]
        return np.concatenate(list(in_threads(lambda part: self.screen_sets(child, candidates, part), chunks, n_jobs)))


class Effect(NamedTuple):
    """The change in a function for one unit of a region."""

    size: float = np.nan
    margin: float = np.nan  # half the width of its 95% interval
    error: float = np.nan  # the standard error that the model expects of such a study


class Prediction(NamedTuple):
    """For each subject, the expected value or the number of the likeliest state, and a 95% interval.

    For two states the interval is that of the second one's probability. Unordered states have none.
    """

    value: np.ndarray
    interval: np.ndarray | None  # a row of lower ends and a row of upper ones
    probabilities: np.ndarray | None = None  # subjects x states


def secant_weights(weights: np.ndarray, slopes: np.ndarray, steps: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Give the curvatures of parabolas that have the log likelihoods' slopes, and their changes over these steps.

    ``weights`` are the curvatures at the start, which serve where a step is too short to measure.
    """
    return np.divide(2 * (slopes * steps - changes), steps**2, out=weights.copy(), where=abs(steps) > 1e-3).clip(1e-9)


class Fit(ABC):
    """A child's distribution given one set of regions and the design's held variables."""

    def __init__(self, design: Design, child: int, regions: Sequence[int]) -> None:
        self.design, self.child, self.regions = design, child, list(regions)
        self.y = design.columns.values[child]

    @abstractmethod
    def residuals(self, rng: np.random.Generator) -> np.ndarray:
        """Give residuals that are standard normal if the model holds. ``rng`` spreads tied values out."""

    @abstractmethod
    def working(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the response and the precisions of the least-squares problem that is nearest to this one."""

    def working_for_search(self) -> tuple[np.ndarray, np.ndarray]:
        """Give `working` for a search that also weighs sets far from this one, such as the empty set.

        A subject who is almost sure to be impaired, or at a ceiling, has no weight in `working`, so that a strong
        effect looks like none (Hauck and Donner 1977). Families that have such subjects use `secant_weights`.
        """
        return self.working()

    @classmethod
    @abstractmethod
    def averaged(cls, fits: Sequence[Fit], weights: np.ndarray, new: Sequence[Design]) -> Prediction:
        """Predict from a mixture of fits. Each has its own design of the ``new`` subjects."""


class Family(ABC):
    """A kind of outcome."""

    name: str
    description: str  # of the score, for a methods paragraph
    counted = False  # whether it works on tables of counts, and not by regression
    screens_roughly = False  # True if even a resample needs its leading sets scored again
    refittable = True  # False if the score keeps its own data

    def refusal(self, variable: Variable) -> str | None:
        """Give the reason why this family cannot describe a variable, if there is one."""
        return None

    @abstractmethod
    def scorer(self, design: Design) -> Scorer:
        """Give the score of parent sets."""

    @abstractmethod
    def fit(self, design: Design, child: int, regions: Sequence[int]) -> Fit:
        """Fit the child to one set of regions."""

    @abstractmethod
    def effect(self, design: Design, child: int, regions: Sequence[int]) -> Effect:
        """Give the effect of the last of these regions, adjusted for the others."""

    def tested_values(self, values: np.ndarray) -> np.ndarray:
        """Give the form of a child's values that the permutation test shuffles."""
        return values


def yes_no_prediction(chances: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> Prediction:
    """Mix fits x subjects of probabilities, with the interval of a beta distribution of the same mean and variance."""
    mean = (weights @ chances).clip(1e-12, 1 - 1e-12)
    size = (mean * (1 - mean) / (weights @ (variances + (chances - mean) ** 2)).clip(1e-24) - 1).clip(2, 1e9)
    low, high = betaincinv(mean * size, (1 - mean) * size, [[TAIL], [1 - TAIL]])
    interval = np.array([np.minimum(low, mean), np.maximum(high, mean)])
    return Prediction(mean.round(), interval, np.column_stack([1 - mean, mean]))

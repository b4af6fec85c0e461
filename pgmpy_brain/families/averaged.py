"""A regression score averaged over the shape of the response, and over whether overall damage matters."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pgmpy_brain.families.base import Family, Scorer
from pgmpy_brain.families.design import NOTHING, Design

_NEGLIGIBLE = 5.0  # A variant that screens this many nats below a set's best one is not fitted.


class AveragedScorer(Scorer):
    """Each variant is a design, with or without one form of overall damage.

    Loads and their square roots have even prior odds. If a deficit saturates and only straight lines are on offer,
    neighbouring regions are drawn in to make the bend. Overall damage has even prior odds too, shared among its forms.
    """

    def __init__(self, family: Family, design: Design, overall: np.ndarray = NOTHING, saturate: bool = True) -> None:
        loads = [row for row, variable in enumerate(design.columns.variables) if variable.floor is not None]
        self.designs = [design, design.saturated()] if saturate and set(loads) - {*design.held} else [design]
        self.scorers = [family.scorer(own) for own in self.designs]
        forms: list[list[int]] = [[], *([row] for row in overall.tolist())]
        self.variants = [(shape, form) for shape in range(len(self.designs)) for form in forms]
        shares = np.array([1 / len(overall) if form else 1 for _, form in self.variants])
        self.log_priors = np.log(shares / shares.sum())

    def cost(self, size: int) -> float:
        return len(self.variants) * self.scorers[0].cost(size)

    def n_rescored(self, size: int) -> int:
        return math.ceil(self.scorers[0].n_rescored(size) / len(self.variants))

    def screen_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        return log_sum(self.by_variant(child, candidates, sets))

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        scorers = enumerate(self.scorers[shape].score_sets for shape, _ in self.variants)
        return log_sum([self._scores(score, variant, child, candidates, sets) for variant, score in scorers])

    def corrections(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Give each set's score less its screened one, fitting only the variants that count."""
        scores = self.by_variant(child, candidates, sets)
        screened = log_sum(scores)
        for variant, likely in enumerate(scores > scores.max(axis=0) - _NEGLIGIBLE):
            score = self.scorers[self.variants[variant][0]].score_sets
            scores[variant, likely] = self._scores(score, variant, child, candidates, sets[likely])
        return log_sum(scores) - screened

    def by_variant(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Give variants x sets of the screened score times the variant's prior, as logarithms."""
        screens = enumerate(self.scorers[shape].screen_sets for shape, _ in self.variants)
        return np.array([self._scores(screen, variant, child, candidates, sets) for variant, screen in screens])

    def score_in_chunks(self, child: int, candidates: np.ndarray, sets: np.ndarray, n_jobs: int | None) -> np.ndarray:
        if len(self.variants) == 1:
            return self.scorers[0].score_in_chunks(child, candidates, sets, n_jobs)
        return super().score_in_chunks(child, candidates, sets, n_jobs)

    def _scores(
        self, score: Callable[..., np.ndarray], variant: int, child: int, candidates: np.ndarray, sets: np.ndarray
    ) -> np.ndarray:
        if form := self.variants[variant][1]:
            sets, candidates = _led_by(len(candidates), sets), np.append(candidates, form)
        return score(child, candidates, sets) + self.log_priors[variant]


def _led_by(member: int, sets: np.ndarray) -> np.ndarray:
    longer = np.full((len(sets), sets.shape[1] + 1), member, np.int16)
    longer[:, 1:] = sets
    return longer


def log_sum(logs: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
    """Add up along the first axis, in logarithms. It is several times as fast as ``np.logaddexp.reduce``."""
    peak = np.max(logs, axis=0)
    return peak + np.log(np.exp(np.maximum(logs - peak, -700)).sum(axis=0))

"""The score of a regression that is fitted by Newton's method, for millions of sets.

Fitting every set would take minutes. So the log posterior is expanded to second order around a fit that holds the
regions that matter, and every set is screened from that one matrix. The sets that carry weight are then fitted.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pgmpy_brain.data.variables import Role
from pgmpy_brain.families.base import Fit, Scorer
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.gram import explain

_N_ROUNDS, _MOST_IN_REFERENCE, _WORTH_ADDING = 3, 10, 1.0

type Screen = Callable[[np.ndarray, np.ndarray], np.ndarray]


class LaplaceFit(Fit):
    """A fit at the posterior mode. ``beta`` has the coefficients of the basis and then of the regions."""

    beta: np.ndarray
    log_evidence: float

    @abstractmethod
    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the log posterior's gradient and negative Hessian, over the basis and every regressor of the design."""

    @abstractmethod
    def charge(self, n_regressors: Any, determinants: np.ndarray) -> Any:
        """Give what the log evidence of a set loses for its parameters."""

    def everywhere(self) -> np.ndarray:
        """Give ``beta`` over the basis and every regressor of the design."""
        n_terms = len(self.design.basis)
        beta = np.zeros(n_terms + len(self.design.rows))
        beta[np.append(np.arange(n_terms), n_terms + self.design.index(self.regions))] = self.beta
        return beta

    def screen(self) -> Screen:
        """Give the approximate score of other sets, which is exact for this one."""
        design, q = self.design, len(self.design.basis)
        gradient, information = self.derivatives()
        target = gradient + information @ self.everywhere()
        held = np.linalg.solve(information[:q, :q], information[:q, q:]).T
        gram, target = information[q:, q:] - held @ information[:q, q:], target[q:] - held @ target[:q]

        def scores(candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
            explained, determinants = explain(gram, target, design.first, candidates, sets)
            return explained / 2 - self.charge(design.n_regressors(candidates, sets), determinants)

        own = np.array(self.regions, np.int64)
        offset = self.log_evidence - scores(own, np.arange(len(own), dtype=np.int16)[None])[0]
        return lambda candidates, sets: scores(candidates, sets) + offset


class LaplaceScorer(Scorer):
    """Fits sets with ``fit``, of which ``n_fits`` are affordable."""

    def __init__(self, design: Design, fit: Callable[[Design, int, Sequence[int]], LaplaceFit], n_fits: int) -> None:
        self.design, self._fit, self._n_fits = design, fit, n_fits
        self._screens: dict[int, Screen] = {}

    def cost(self, size: int) -> float:
        return 20.0 if self.design.first[-1] < len(self.design.first) else 20.0 + 2 * self.design.first[-1]

    def n_rescored(self, size: int) -> int:
        return self._n_fits

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        return np.array([self._fit(self.design, child, regions).log_evidence for regions in candidates[sets]])

    def screen_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        if child not in self._screens:
            self._screens[child] = self._settled_screen(child)
        return self._screens[child](candidates, sets)

    def _settled_screen(self, child: int) -> Screen:
        """Choose regions forwards and expand around their fit, until the choice adds no other."""
        columns, reference = self.design.columns, list[int]()
        candidates = np.setdiff1d(columns.rows_of(Role.REGION, Role.OVERALL), [*self.design.held, child])
        for _ in range(_N_ROUNDS):
            screen = self._fit(self.design, child, reference).screen()
            if set(chosen := _forward(screen, candidates)) <= set(reference):
                return screen
            reference = chosen
        return self._fit(self.design, child, reference).screen()


def _forward(screen: Screen, candidates: np.ndarray) -> list[int]:
    sets = np.arange(len(candidates), dtype=np.int16)[:, None]
    chosen, best = sets[0, :0], screen(candidates, sets[:1, :0])[0]
    while len(chosen) < min(_MOST_IN_REFERENCE, len(candidates)):
        others = np.delete(sets, chosen, axis=0)
        grown = np.column_stack([np.tile(chosen, (len(others), 1)), others])
        scores = screen(candidates, grown)
        if scores.max() < best + _WORTH_ADDING:
            break
        chosen, best = grown[scores.round(9).argmax()], scores.max()
    return candidates[chosen].tolist()

"""One function variable with its data, score and prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.parent_sets import n_sets
from pgmpy_brain.discovery.priors import ParentPrior
from pgmpy_brain.families.base import Scorer
from pgmpy_brain.families.choice import is_counted, make_scorer
from pgmpy_brain.families.design import Adjustment, residuals, standardize

MAX_ENUMERATED = 12_000_000
_MAX_NANOSECONDS = 6e9


@dataclass(frozen=True)
class Leaf:
    """Everything that a function's parents depend on. Variables are rows of ``columns``."""

    columns: Columns
    child: int
    covariates: np.ndarray
    method: Any
    choice: ParentPrior
    min_subjects: int = 0

    @cached_property
    def prior(self) -> ParentPrior:
        """The choice of parents, less the regions in which too few subjects differ, or that the held parents fix."""
        if not self.min_subjects:
            return self.choice
        ordered = np.sort(self.columns.values[self.choice.candidates], axis=1)
        run = self.columns.n_subjects - self.min_subjects  # A value shared by more than this leaves too few others.
        varied = (ordered[:, run:] != ordered[:, : self.min_subjects]).all(axis=1)
        return self.choice.among(varied & ~self.fixed_by(self.held, self.choice.candidates))

    def fixed_by(self, parents: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Say which variables the score sees no variation in, once these parents are known."""
        if not len(parents):
            return np.zeros(len(variables), bool)
        values = self.columns.values[variables]
        if is_counted(self.method, self.columns):
            _, first, strata = np.unique(self.columns.values[parents], return_index=True, return_inverse=True, axis=1)
            return (values == values[:, first[strata.ravel()]]).all(axis=1)
        left = residuals(standardize(values), Adjustment(self.columns, parents).basis(self.columns.values))
        return (left**2).mean(axis=1) < 1e-9

    @cached_property
    def held(self) -> np.ndarray:
        """The parents that every set has."""
        return np.concatenate([self.covariates, self.choice.required])

    @cached_property
    def scorer(self) -> Scorer:
        """The score on these subjects."""
        return make_scorer(self.method, self.columns, self.held, self.prior.candidates)

    def take(self, subjects: np.ndarray) -> Leaf:
        """Give the same problem on these subjects, who may repeat."""
        return replace(self, columns=self.columns.take(subjects))

    def log_weights(self, sets: np.ndarray, n_jobs: int | None = 1, scorer: Scorer | None = None) -> np.ndarray:
        """Give the log of score times prior for sets of one size."""
        scores = (scorer or self.scorer).score_in_chunks(self.child, self.prior.candidates, sets, n_jobs)
        scores += self.prior.log_weights(sets)
        return scores

    def can_enumerate(self, room: int) -> bool:
        """Say whether all sets of up to ``room`` parents can be scored within seconds."""
        return n_sets(len(self.prior.candidates), room) <= min(
            MAX_ENUMERATED, _MAX_NANOSECONDS / self.scorer.cost(room)
        )

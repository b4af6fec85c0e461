"""One function variable with its data, family and prior."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pgmpy_brain.data.overall import OverallDamage
from pgmpy_brain.data.variables import Columns, Role
from pgmpy_brain.discovery.parent_sets import n_sets
from pgmpy_brain.discovery.priors import ParentPrior
from pgmpy_brain.families.averaged import AveragedScorer
from pgmpy_brain.families.base import Family
from pgmpy_brain.families.design import NOTHING, Design
from pgmpy_brain.resampling.permutation import joint_states

MAX_ENUMERATED = 12_000_000
_MAX_NANOSECONDS = 6e9


@dataclass(frozen=True)
class Leaf:
    """Everything that a function's parents depend on. Variables are rows of ``columns``, which has no gaps."""

    columns: Columns
    child: int
    family: Family
    choice: ParentPrior
    subjects: np.ndarray = field(default_factory=lambda: NOTHING)  # their positions in the study's table
    damage: OverallDamage = field(default_factory=OverallDamage)
    keeps_constants: bool = False

    @cached_property
    def design(self) -> Design:
        """The regressors. Covariates and required regions are held in every set."""
        return Design(self.columns, np.concatenate([self.columns.rows_of(Role.COVARIATE), self.choice.required]))

    @cached_property
    def overall(self) -> np.ndarray:
        """The forms of overall damage."""
        return self.columns.rows_of(Role.OVERALL)

    @cached_property
    def prior(self) -> ParentPrior:
        """The choice of parents, less the regions that are constant or that the held parents fix."""
        return self.choice if self.keeps_constants else self.choice.among(~self.is_fixed(self.choice.candidates))

    @cached_property
    def thin(self) -> set[int]:
        """The candidates that compete, but in which too few subjects differ for a verdict."""
        return {place for place, row in enumerate(self.prior.candidates) if self.columns.variables[row].thin}

    @cached_property
    def scorer(self) -> AveragedScorer:
        """The score on these subjects."""
        return AveragedScorer(self.family, self.design, self.overall, saturate=self.family.refittable)

    def is_fixed(self, variables: np.ndarray) -> np.ndarray:
        """Say which variables the score sees no variation in, once the held parents are known."""
        design, values = self.design, self.columns.values[variables]
        if self.family.counted or not len(design.held):
            strata = joint_states(self.columns.values[design.held])
            return (values == values[:, np.unique(strata, return_index=True)[1][strata]]).all(axis=1)
        return ~np.logical_or.reduceat(design.adjusted.any(axis=1), design.first[:-1])[variables]

    def take(self, subjects: np.ndarray) -> Leaf:
        """Give the same problem on these subjects, who may repeat."""
        return replace(self, columns=self.columns.take(subjects), subjects=self.subjects[subjects])

    def log_weights(self, sets: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        """Give the log of the screened score times the prior, for sets of one size."""
        scores = self.scorer.score_in_chunks(self.child, self.prior.candidates, sets, n_jobs)
        scores += self.prior.log_weights(sets)
        return scores

    def can_enumerate(self, cap: int) -> bool:
        """Say whether all sets of up to ``cap`` parents can be scored within seconds."""
        return n_sets(len(self.prior.candidates), cap) <= min(MAX_ENUMERATED, _MAX_NANOSECONDS / self.scorer.cost(cap))

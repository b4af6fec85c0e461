"""What the checks that refit share: the order of subjects, and the posterior and blanket of a resample."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.posterior import first_cap, grown_nanoseconds, grown_posterior, rescored
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.selection import choose_blanket
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError

_OVERHEAD_NANOSECONDS, _VALUE_NANOSECONDS, _RESCORING_NANOSECONDS = 5e5, 50, 1e8


@dataclass(frozen=True)
class Rule:
    """How a blanket follows from the data, short of the permutation test."""

    name: str
    max_indegree: int | None

    def posterior(self, leaf: Leaf) -> SetDistribution:
        """Weigh the leaf's parent sets."""
        posterior = grown_posterior(leaf, None if self.max_indegree is None else first_cap(leaf, self.max_indegree))
        return rescored(leaf, posterior) if leaf.family.screens_roughly else posterior

    def blanket(self, leaf: Leaf, posterior: SetDistribution) -> tuple[Hashable, ...]:
        """Name the regions that the rule picks."""
        rows = [*leaf.prior.candidates[list(choose_blanket(leaf, posterior, self.name)[0])], *leaf.prior.required]
        return tuple(sorted((leaf.columns.names[row] for row in rows), key=str))


def leaves_of(model: BlanketEstimator, regions: pd.DataFrame | None = None) -> dict[Hashable, Leaf]:
    """Give every function's problem, and refuse a score that would go on reading all the subjects."""
    check_is_fitted(model)
    # Copied, so that what has been worked out on all subjects is not sent to the workers.
    leaves = {function: replace(model.leaf(function, regions)) for function in model.posteriors_}
    if not all(leaf.family.refittable for leaf in leaves.values()):
        raise InputError(
            "This model's score keeps its own copy of the data, so it cannot be refitted on other subjects or "
            "thresholds. Give scoring_method as a name, or leave it out."
        )
    return leaves


def refit_nanoseconds(model: BlanketEstimator) -> float:
    """Estimate the time that one core takes to find every function's blanket in one resample."""
    total = 0.0
    for function, found in model.posteriors_.items():
        leaf = model.leaf(function)
        total += len(leaf.scorer.variants) * (_OVERHEAD_NANOSECONDS + _VALUE_NANOSECONDS * leaf.columns.values.size / 2)
        total += grown_nanoseconds(leaf, found.max_indegree)
        total += _RESCORING_NANOSECONDS * leaf.family.screens_roughly
    return total


def resampled(leaf: Leaf, counts: np.ndarray) -> Leaf:
    """Give the problem in which each subject of the model's table occurs so many times."""
    return leaf.take(np.repeat(np.arange(len(leaf.subjects)), counts[leaf.subjects]))

"""Does any region matter? A permutation test for one function, and its correction for a run of many."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from pgmpy_brain.data.covariates import CovariateBasis
from pgmpy_brain.data.least_squares import spread
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.statistics import Statistic, statistic_of
from pgmpy_brain.families.base import Family
from pgmpy_brain.resampling import permutation

_FEWEST_SHUFFLES = 1999  # unless the p-value is settled sooner


class PValue(NamedTuple):
    """A p-value, which is only an upper bound if no shuffle did as well as the data."""

    value: float
    is_bound: bool = False


class NullModel:
    """Copies of a function that have nothing to do with the regions, given some variables.

    Under a regression the function keeps its fit to those, and its residuals are shuffled (Freedman and Lane). That is
    still within strata, because scores vary more where lesions are large. States are shuffled within joint states.
    """

    def __init__(self, family: Family, columns: Columns, child: int, given: Sequence[int] | np.ndarray) -> None:
        self.values, self.given = family.tested_values(columns.values[child]), columns.values[list(given)]
        self.left = self.values if family.counted else CovariateBasis(columns, given).residuals(self.values)
        self.fitted = self.values - self.left
        self.exact_strata = permutation.joint_states(self.given if family.counted else self.given[:0])
        self.strata = self.exact_strata
        if not family.counted:
            self.strata = permutation.similar_subjects(self.given, self.fitted[None] / spread(self.values))

    @classmethod
    def of(cls, leaf: Leaf) -> NullModel:
        """Give the model in which the held parents and overall damage are all that matters."""
        # One smooth curve serves for every form of a column. Of several sums of regions, the closest fit stands.
        forms = [[row] for row in leaf.overall] if leaf.damage.are_sums else [leaf.overall[:1]]
        models = [cls(leaf.family, leaf.columns, leaf.child, [*leaf.design.held, *form]) for form in forms]
        return min(models, key=lambda model: model.left @ model.left)

    def shuffled(self, shuffles: np.ndarray) -> np.ndarray:
        """Give a row of values for each shuffle."""
        return self.fitted + self.left[shuffles]


def n_shuffles(alpha: float) -> int:
    """Count the most shuffles of a test at this level."""
    return max(_FEWEST_SHUFFLES, int(50 / alpha) - 1)


def p_value(leaf: Leaf, posterior: SetDistribution, alpha: float, seed: int, n_jobs: int | None = 1) -> PValue:
    """Test that the function is independent of all regions, given the held parents and overall damage."""
    if not posterior.cap:
        return PValue(1.0)
    model = NullModel.of(leaf)
    if leaf.family.counted and leaf.family.refittable and posterior.exact:
        bound = _markov_bound(leaf, posterior, model.strata)
        if bound <= min(permutation.SMALL, alpha / 10):
            return PValue(bound, True)
    # A regression's shuffles are too quick to repay threads.
    batch, n_jobs = (50, n_jobs) if leaf.family.counted else (100, 1)
    return permutation_test(statistic_of(leaf, posterior.cap), model, alpha, seed, batch, n_jobs)


def permutation_test(
    statistic: Statistic, model: NullModel, alpha: float, seed: int, batch: int = 100, n_jobs: int | None = 1
) -> PValue:
    """Compare a statistic of the function with that of its shuffled copies, until the p-value is settled."""
    observed = statistic(model.values[None])[0]
    null = permutation.null_distribution(
        lambda shuffles: statistic(model.shuffled(shuffles)),
        model.strata,
        n_shuffles(alpha),
        seed,
        batch=batch,
        n_jobs=n_jobs,
        enough=lambda null: permutation.is_settled(permutation.p_values(observed, null), len(null), alpha),
    )
    p = float(permutation.p_values(observed, null))
    return PValue(p, p <= 1 / (1 + len(null)))


def corrected_p_values(
    leaves: Sequence[Leaf], caps: Sequence[int], order: np.ndarray, level: float, seed: int
) -> list[PValue]:
    """Give family-wise p-values by the step-down method. ``order`` is the canonical one of the study's subjects.

    Every function gets the same shuffles, as far as its subjects allow, so correlated scores stay correlated.
    """
    models, places = [NullModel.of(leaf) for leaf in leaves], np.argsort(order)
    statistics = [statistic_of(leaf, cap) for leaf, cap in zip(leaves, caps, strict=True)]
    fitted = np.zeros((len(leaves), len(order)))
    given = np.zeros((max(len(model.given) for model in models), len(order)))
    for row, (leaf, model) in enumerate(zip(leaves, models, strict=True)):
        fitted[row, places[leaf.subjects]] = (model.fitted - model.fitted.mean()) / spread(model.values)
        if len(model.given) == len(given):
            given[:, places[leaf.subjects]] = model.given
    counted = all(leaf.family.counted for leaf in leaves)
    strata = permutation.joint_states(given) if counted else permutation.similar_subjects(given, fitted)

    def all_of(shuffles: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [
                statistic(model.shuffled(permutation.within(shuffles, places[leaf.subjects], model.exact_strata)))
                for leaf, model, statistic in zip(leaves, models, statistics, strict=True)
            ]
        )

    def settled(null: np.ndarray) -> bool:
        return permutation.is_settled(permutation.step_down(observed, null), len(null), level)

    observed = all_of(np.arange(len(order))[None])[0]
    null = permutation.null_distribution(all_of, strata, n_shuffles(level), seed, batch=100, enough=settled)
    return [PValue(float(p), bool(p <= 1 / (1 + len(null)))) for p in permutation.step_down(observed, null)]


def _markov_bound(leaf: Leaf, posterior: SetDistribution, strata: np.ndarray) -> float:
    """Bound the p-value without shuffling.

    The marginal likelihood L of "some parent" sums to at most 1 over the N distinct shuffles of the function, so at
    most 1 / L of them reach the observed L, and p <= 1 / (N * L). Under K2 that sum is smaller: shuffles keep each
    stratum's counts, and given its other cells, just one of the largest cell's equally likely counts does so.
    """
    counts = np.bincount(strata * leaf.columns.n_states[leaf.child] + leaf.columns.values[leaf.child].astype(int))
    log_shuffles = gammaln(np.bincount(strata) + 1).sum() - gammaln(counts + 1).sum()
    log_some = posterior.log_total + posterior.log_probability(list(range(len(posterior.inclusion))), hit=True)
    log_likelihood = log_some - math.log(leaf.prior.masses(posterior.cap)[0][1:].sum())
    log_sum = 0.0
    if leaf.family.name == "k2":
        n_states = leaf.columns.n_states
        n_cells = np.sort(n_states[leaf.prior.candidates])[-posterior.cap :].prod(dtype=float)
        largest, r = np.ceil(np.bincount(strata) / n_cells), n_states[leaf.child]
        log_sum = (gammaln(largest + 1) + gammaln(r) - gammaln(largest + r)).sum()
    return max(math.exp(min(log_sum - log_shuffles - log_likelihood, 0.0)), 1e-300)

"""A query about one function, where continuous variables leave no tables to draw."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from pgmpy_brain.checks.resampling import subject_order
from pgmpy_brain.checks.sampled_networks import drawn_parents
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.design import regressors
from pgmpy_brain.network.parameters import PSEUDO_COUNTS
from pgmpy_brain.network.prediction import predict_family


class SampledRegressions:
    """Called with the number of a draw, gives a function's expected value, or the probabilities of its states.

    A draw is a parent set from the posterior and a bootstrap sample, whose fit stands for a draw of the coefficients.
    Parents outside the evidence keep each subject's own values, moved along their regression on the evidence. For
    Gaussian variables that is their conditional distribution.
    """

    def __init__(
        self,
        model: BlanketEstimator,
        columns: Columns,
        variables: Sequence[Hashable],
        known: Mapping[Hashable, float],
        n_draws: int,
    ) -> None:
        function, *others = variables
        if others or function not in model.posteriors_ or not known.keys().isdisjoint(model.posteriors_):
            raise InputError("With continuous variables, ask about one function, given regions and covariates alone.")
        leaf, posterior = model.leaf(function), model.posteriors_[function]
        self._leaf, self._seed = leaf.take(subject_order({function: leaf})), model.seed
        rng = np.random.default_rng(model.seed)
        self._parents = drawn_parents(posterior.draws, posterior.effects.index, leaf.columns, n_draws, rng)
        self._known = known

    def __call__(self, number: int) -> np.ndarray:
        """Refit, and average the prediction over subjects who are made to match the evidence."""
        rng, leaf = np.random.default_rng([self._seed, 1, number]), self._leaf
        regions = sorted(row for row in self._parents[number].tolist() if row >= 0)
        family = [leaf.columns.names[row] for row in (leaf.child, *regions, *leaf.covariates)]
        sample = leaf.columns.select(list(dict.fromkeys([*family, *self._known])))
        sample = sample.take(rng.integers(sample.n_subjects, size=sample.n_subjects))
        values = (self._matched(sample, rng) if self._known else sample.values)[: len(family)]
        pseudo_count = PSEUDO_COUNTS["posterior_mean"]
        return predict_family(sample.select(family), len(regions), leaf.method, values, pseudo_count).mean(axis=0)

    def _matched(self, sample: Columns, rng: np.random.Generator) -> np.ndarray:
        """Give the sample's values, with the evidence put in and the other parents following it."""
        values, n_states = sample.values.copy(), sample.n_states
        known = {sample.position[name]: value for name, value in self._known.items()}
        own = np.vstack([regressors(values[row], n_states[row]) for row in known])
        wanted = np.vstack([regressors(np.array([value]), n_states[row]) for row, value in known.items()])
        scale = np.where(np.ptp(own, axis=1) > 0, own.std(axis=1), np.inf)[:, None]
        design, gap = (own - own.mean(axis=1, keepdims=True)) / scale, (wanted - own) / scale
        for row in sorted(range(1, len(values)) - known.keys()):
            terms = regressors(values[row], n_states[row])
            slopes = np.linalg.lstsq(design.T, terms.T)[0].T
            if n_states[row]:  # A state cannot be moved, so it is drawn with its fitted probability at the evidence.
                shares = (terms + slopes @ gap).mean(axis=1).clip(0, 1)
                shares = np.append(max(1 - shares.sum(), 0), shares)
                values[row] = rng.choice(len(shares), values.shape[1], p=shares / shares.sum())
            else:
                values[row] += (slopes @ gap)[0]
        values[list(known)] = np.array(list(known.values()))[:, None]
        return values

"""A query about one function, where continuous variables leave no tables to draw."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.data.ordering import by_first_appearance
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.leaf.mixture import components
from pgmpy_brain.discovery.leaf.prediction import drawn_sets, measured
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.design import Design
from pgmpy_brain.resampling.draws import bootstrap


class SampledRegressions:
    """Called with the number of a draw, gives a function's expected value, or the probabilities of its states.

    A draw is a parent set from the posterior and a bootstrap sample, whose fit stands for a draw of the coefficients.
    Parents outside the evidence keep each subject's own values, moved along their regression on the evidence. For
    Gaussian variables that is their conditional distribution.
    """

    def __init__(
        self,
        model: BlanketEstimator,
        variables: Sequence[Hashable],
        known: Mapping[Hashable, float],
        n_draws: int,
    ) -> None:
        function, *others = variables
        if others or function not in model.posteriors_ or not known.keys().isdisjoint(model.posteriors_):
            raise InputError("With continuous variables, ask about one function, given regions and covariates alone.")
        leaf, self._seed, self._known = model.leaf(function), model.seed, known
        for name in known.keys() & {own.name for own in leaf.columns.variables if not own.states}:
            measured(pd.DataFrame({name: [known[name]]}, ["the evidence"]), leaf.columns, leaf.columns.position[name])
        parts = components(leaf, drawn_sets(leaf, model.posteriors_[function]))
        weights = np.array([part.weight for part in parts])
        picked = np.random.default_rng(model.seed).choice(len(parts), n_draws, p=weights / weights.sum())
        self._parts, self._family = [parts[place] for place in picked], leaf.family
        self._columns, self._child, self._held = leaf.columns, leaf.child, leaf.design.held

    def __call__(self, number: int) -> np.ndarray:
        """Refit, and average the prediction over subjects who are made to match the evidence."""
        rng, part = np.random.default_rng([self._seed, 1, number]), self._parts[number]
        family = [self._columns.names[row] for row in (self._child, *self._held, *part.form, *part.regions)]
        sample = self._columns.select(list(dict.fromkeys([*family, *self._known])))
        sample = sample.take(bootstrap(sample.n_subjects, rng))
        straight = Design(sample, np.arange(1, len(self._held) + 1))
        design = straight.saturated() if part.shape else straight
        fit = self._family.fit(design, 0, range(len(self._held) + 1, len(family)))
        new = design.of(self._matched(straight, rng) if self._known else sample.values)
        found = fit.averaged([fit], np.ones(1), [new])
        return (found.value[:, None] if found.probabilities is None else found.probabilities).mean(axis=0)

    def _matched(self, design: Design, rng: np.random.Generator) -> np.ndarray:
        """Give the sample's values, with the evidence put in and the other parents following it."""
        sample: Columns = design.columns
        values, known = sample.values.copy(), [sample.position[name] for name in self._known]
        values[known] = np.array(list(self._known.values()))[:, None]
        own = design.rows[design.index(known)]
        fit, gap = LeastSquares(own), design.of(values).rows[design.index(known)] - own
        for row in sorted({*range(1, len(values))} - {*known}):
            if not sample.n_states[row]:
                values[row] += fit.coefficients(values[row]) @ gap
                continue
            # A state cannot be moved, so it is drawn with its fitted probability at the evidence.
            states = by_first_appearance(values[row])
            terms = (values[row] == states[:, None]).astype(float)
            shares = (terms + fit.coefficients(terms) @ gap).mean(axis=1).clip(1e-12, 1)
            values[row] = rng.choice(states, values.shape[1], p=shares / shares.sum())
        return values

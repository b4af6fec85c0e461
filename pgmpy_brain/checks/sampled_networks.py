"""A query of discrete networks whose graphs and tables are drawn from the posterior."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import opt_einsum
import pandas as pd

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.states import family_counts
from pgmpy_brain.network.query import contraction_path

Family = tuple[int, ...]  # a child, then its parents
_KEPT_CELLS = 1024  # Families recur from draw to draw, and counts up to this size are kept.


def drawn_parents(
    draws: np.ndarray, names: pd.Index, columns: Columns, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Pick draws at random, and turn their positions in ``names`` into rows of ``columns``, or -1."""
    rows = np.array([*(columns.position[name] for name in names), -1], np.int16)
    return rows[draws[np.resize(rng.permutation(len(draws)), n_draws)]]


def _with_covariates(drawn: np.ndarray, covariates: Sequence[Hashable], columns: Columns) -> np.ndarray:
    held = np.array([columns.position[name] for name in covariates], np.int16)
    return np.hstack([drawn, np.tile(held, (len(drawn), 1))])


class SampledNetworks:
    """Called with the number of a draw, gives that network's probability of each joint state of ``variables``."""

    def __init__(
        self,
        model: BlanketEstimator,
        columns: Columns,
        variables: Sequence[Hashable],
        known: Mapping[Hashable, float],
        n_draws: int,
    ) -> None:
        row, rng = columns.position, np.random.default_rng(model.seed)
        self._columns, self._seed, self._asked = columns, model.seed, [row[name] for name in variables]
        self._known = {row[name]: int(state) for name, state in known.items()}
        self._counts: dict[Family, np.ndarray] = {}
        self._parents: dict[int, np.ndarray] = {}
        if graph := model.region_graph_:
            drawn = drawn_parents(graph.draws, graph.edge_probabilities.index, columns, n_draws, rng)
            for node, name in enumerate(graph.edge_probabilities.index):
                self._parents[row[name]] = _with_covariates(drawn[:, node], graph.covariates, columns)
            for place, name in enumerate(graph.covariates):
                self._parents[row[name]] = _with_covariates(drawn[:, 0, :0], graph.covariates[:place], columns)
        for function in columns.names:
            if posterior := model.posteriors_.get(function):
                drawn = drawn_parents(posterior.draws, posterior.effects.index, columns, n_draws, rng)
                self._parents[row[function]] = _with_covariates(drawn, posterior.covariates, columns)
        if not model.region_graph:
            needed = {int(parent) for asked in self._asked for parent in np.unique(self._parents.get(asked, ()))}
            if not set(variables) <= model.posteriors_.keys() or not needed <= {-1, *self._known}:
                raise InputError(
                    "Without the region graph, an interval must be about functions, with every region and covariate "
                    "as evidence. Fit with region_graph=True."
                )

    def __call__(self, number: int) -> np.ndarray:
        """Draw the tables that bear on the query, under K2's prior, and multiply them out."""
        rng = np.random.default_rng([self._seed, 1, number])
        operands = [part for family in self._relevant_families(number) for part in self._drawn_table(family, rng)]
        joint = opt_einsum.contract(*operands, self._asked, optimize=contraction_path(*operands, self._asked)).ravel()
        return joint / joint.sum()

    def _drawn_table(self, family: Family, rng: np.random.Generator) -> tuple[np.ndarray, list[int]]:
        """Give the evidence's slice of a table, and the variables of its axes."""
        if (counts := self._counts.get(family)) is None:
            counts = family_counts(self._columns, list(family))
            if counts.size <= _KEPT_CELLS:
                self._counts[family] = counts
        weights = rng.standard_gamma(counts + 1.0)
        table = (weights / weights.sum(axis=0))[tuple(self._known.get(row, slice(None)) for row in family)]
        # Scaled, so that a product of hundreds of small probabilities does not underflow.
        return table / table.max(), [row for row in family if row not in self._known]

    def _relevant_families(self, number: int) -> list[Family]:
        """Keep the ancestors of the query and evidence that the evidence does not cut off from the query."""
        families, waiting = {}, [*self._asked, *self._known]
        while waiting:
            if (child := waiting.pop()) not in families:
                drawn = self._parents[child][number].tolist() if child in self._parents else []
                families[child] = (child, *sorted([parent for parent in drawn if parent >= 0]))
                waiting += families[child][1:]
        linked, relevant, known = set(self._asked), [], set(self._known)
        while reached := [family for family in families.values() if not linked.isdisjoint(family)]:
            relevant += [families.pop(family[0]) for family in reached]
            linked = linked.union(*reached) - known
        return sorted(relevant)

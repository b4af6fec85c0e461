"""A query of discrete networks whose graphs and tables are drawn from the posterior."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import opt_einsum

from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.network.parameters import family_counts
from pgmpy_brain.network.query import MAX_FACTOR
from pgmpy_brain.structure.encoding import Columns

if TYPE_CHECKING:
    import pandas as pd

    from pgmpy_brain.model import BrainBehaviorModel


def drawn_parents(
    draws: np.ndarray, names: "pd.Index", columns: Columns, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Pick draws at random, and turn their positions in ``names`` into rows of ``columns``, or -1."""
    rows = np.array([*(columns.position[name] for name in names), -1], np.int16)
    return rows[draws[np.resize(rng.permutation(len(draws)), n_draws)]]


class SampledNetworks:
    """Called with the number of a draw, gives that network's probability of each joint state of ``variables``."""

    def __init__(
        self,
        model: "BrainBehaviorModel",
        columns: Columns,
        variables: Sequence[Hashable],
        known: Mapping[Hashable, float],
        n_draws: int,
    ) -> None:
        row, rng = columns.position, np.random.default_rng(model.seed)
        self._columns, self._seed, self._asked = columns, model.seed, [row[name] for name in variables]
        self._known = {row[name]: int(state) for name, state in known.items()}
        self._parents: dict[int, np.ndarray] = {}
        if graph := model.region_graph_:
            drawn = drawn_parents(graph.draws, graph.edge_probabilities.index, columns, n_draws, rng)
            self._parents = {row[name]: drawn[:, node] for node, name in enumerate(graph.edge_probabilities.index)}
        for function in columns.names:
            if posterior := model.posteriors_.get(function):
                drawn = drawn_parents(posterior.draws, posterior.effects.index, columns, n_draws, rng)
                held = np.array([row[name] for name in posterior.covariates], np.int16)
                self._parents[row[function]] = np.hstack([drawn, np.tile(held, (n_draws, 1))])
        if not model.region_graph:
            needed = {int(parent) for asked in self._asked for parent in np.unique(self._parents.get(asked, ()))}
            if not set(variables) <= model.posteriors_.keys() or not needed <= {-1, *self._known}:
                raise InputError(
                    "Without the region graph, an interval must be about functions, with every region and covariate "
                    "as evidence. Fit with region_graph=True."
                )

    def __call__(self, number: int) -> np.ndarray:
        """Draw the tables that bear on the query, under K2's prior, and multiply them out."""
        rng, names = np.random.default_rng([self._seed, 1, number]), self._columns.names
        operands: list[Any] = []
        for child, *parents in self._relevant_families(number):
            weights = rng.gamma(family_counts(self._columns, names[child], [names[row] for row in parents]) + 1.0)
            given = tuple(self._known.get(row, slice(None)) for row in (child, *parents))
            table = (weights / weights.sum(axis=0))[given]
            # Scaled, so that a product of hundreds of small probabilities does not underflow.
            operands += [table / table.max(), [row for row in (child, *parents) if row not in self._known]]
        path, plan = opt_einsum.contract_path(*operands, self._asked, optimize="greedy")
        if plan.largest_intermediate > MAX_FACTOR:
            raise InputError(
                f"In a sampled graph this query needs a factor of {plan.largest_intermediate:.1e} cells; the limit is "
                f"{MAX_FACTOR:.1e}. Give evidence on more parents of {listing(names[row] for row in self._asked)}."
            )
        joint = opt_einsum.contract(*operands, self._asked, optimize=path).ravel()
        return joint / joint.sum()

    def _relevant_families(self, number: int) -> list[list[int]]:
        """Keep the ancestors of the query and evidence that the evidence does not cut off from the query."""
        families, waiting = {}, [*self._asked, *self._known]
        while waiting:
            if (child := waiting.pop()) not in families:
                drawn = self._parents[child][number].tolist() if child in self._parents else []
                families[child] = [child, *sorted(parent for parent in drawn if parent >= 0)]
                waiting += families[child][1:]
        linked = nx.utils.UnionFind()
        free = {child: [row for row in family if row not in self._known] for child, family in families.items()}
        for rows in [self._asked, *free.values()]:
            linked.union(*rows)
        root = linked[self._asked[0]]
        return [families[child] for child in sorted(families) if free[child] and linked[free[child][0]] == root]

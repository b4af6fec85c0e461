"""A function with some loads as a leaf, so that the map shares the model's families, covariates and overall damage."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pgmpy_brain.discovery.leaf.prediction import as_columns, predicted_from_sets
from pgmpy_brain.discovery.leaf.preparation import Settings, as_study, prepare_leaf
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.priors import DEFAULT_PRIOR
from pgmpy_brain.families.base import Prediction
from pgmpy_brain.imaging.images import empty_grid
from pgmpy_brain.imaging.lesion_map.coarse import CoarseMasks
from pgmpy_brain.imaging.lesion_map.posterior import Draws
from pgmpy_brain.imaging.lesion_map.shapes import lesioned_shares

_N_SETS = 24  # that a prediction averages over


@dataclass(frozen=True)
class Variables:
    """A table of the function, then the covariates and any overall damage, with no missing cell."""

    table: pd.DataFrame
    overall: Hashable  # its column, or False
    scoring_method: str | None

    def take(self, rows: np.ndarray) -> Self:
        """Keep these subjects, in this order."""
        return replace(self, table=self.table.iloc[rows])

    def leaf(self, loads: np.ndarray) -> tuple[Leaf, list[int]]:
        """Give the problem whose regions are these subjects x loads, and their rows in it."""
        function, *others = self.table.columns
        regions = _named(loads, self.table.index)
        covariates = [name for name in others if self.overall is False or name != self.overall]
        study = as_study(pd.concat([regions, self.table], axis=1), [function], list(regions), covariates, self.overall)
        settings = Settings(self.scoring_method, None, DEFAULT_PRIOR, 0, None, 0.05, "best", None, 0, "high", 1)
        leaf = prepare_leaf(study, function, settings)
        return leaf, [leaf.columns.position[name] for name in regions]


def _named(loads: np.ndarray, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(loads, index, [f"the load on shape {number + 1}" for number in range(loads.shape[1])], float)


def coarse_loads(masks: CoarseMasks) -> np.ndarray:
    """Give the lesioned share of each eighth of the grid and of all, which can show that a covariate is a code."""
    x, y, z = (2 * np.arange(size) // size for size in masks.grid.shape)
    eighths = (4 * x[:, None, None] + 2 * y[:, None] + z).ravel()
    return masks.loads(np.vstack([eighths == np.unique(eighths)[:, None], np.ones(len(eighths))]))


@dataclass(frozen=True)
class Predictor:
    """Some of the posterior's sets of shapes, with the patients' loads on them: all that predictions need."""

    grid: tuple[tuple[int, ...], np.ndarray]  # its shape and its affine
    shapes: np.ndarray
    owners: np.ndarray  # each shape's set
    loads: np.ndarray  # subjects x shapes
    variables: Variables

    @classmethod
    def of(cls, draws: Draws, masks: CoarseMasks, variables: Variables) -> Self:
        """Keep evenly spaced draws."""
        shapes, owners = draws.thinned(_N_SETS).listed()
        anonymous = replace(variables, table=variables.table.reset_index(drop=True))
        return cls((masks.grid.shape, masks.grid.affine), shapes, owners, lesioned_shares(shapes, masks), anonymous)

    def plain(self) -> dict[str, Any]:
        """Give the fields as data that can be saved."""
        return vars(self) | {"variables": vars(self.variables)}

    @classmethod
    def restored(cls, plain: dict[str, Any]) -> Self:
        """Take the output of `plain`."""
        return replace(cls(**plain), variables=Variables(**plain["variables"]))

    def empty_grid(self) -> Any:
        """Give the grid that new masks must be read onto."""
        return empty_grid(tuple(self.grid[0]), self.grid[1])

    def measured(self, masks: CoarseMasks) -> np.ndarray:
        """Give subjects x shapes of new patients' loads."""
        return lesioned_shares(self.shapes, masks)

    def predicted(self, loads: np.ndarray, table: pd.DataFrame, use_sites: bool = True) -> tuple[Leaf, Prediction]:
        """Predict from the output of `measured`, beside a ``table`` of covariates and overall damage."""
        known = self.loads
        if not len(self.shapes):  # A leaf needs a region.
            known, loads = np.zeros((len(known), 1)), np.zeros((len(loads), 1))
        leaf, rows = self.variables.leaf(known)
        chosen = ((self.owners == number) & use_sites for number in range(_N_SETS))
        sets: Any = Counter(tuple(sorted(rows[shape] for shape in np.flatnonzero(own))) for own in chosen)
        given = pd.concat([_named(loads, table.index), table], axis=1)
        needed = [name for name in self.variables.table.columns[1:] if name in leaf.columns.position]
        return leaf, predicted_from_sets(leaf, sets, needed, given)

    def predict(self, loads: np.ndarray, table: pd.DataFrame, intervals: bool) -> pd.DataFrame:
        """Give `predicted` in the function's own values."""
        leaf, prediction = self.predicted(loads, table)
        function = leaf.columns.variables[leaf.child]
        return pd.DataFrame(as_columns(prediction, function.name, function.states, intervals), table.index)

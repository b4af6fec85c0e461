"""What every splitting criterion shares: missing means, covariates and the size of an effect."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pgmpy_brain.imaging.drp.target import Target, bases


class Criterion(ABC):
    """A test of every cuboid's mean against the target.

    A cuboid is tested on the subjects who have a finite voxel in it. It is testable if they are more than half of all
    subjects, their means differ, and their design has all its groups and a degree of freedom to spare.
    """

    def __init__(self, means: np.ndarray, target: Target) -> None:
        self.means, self.target = means, target
        self.present = ~np.isnan(means)
        self.residuals = np.zeros_like(means)  # 0 where a subject is missing
        self.testable = np.zeros(means.shape[1], bool)
        for rows, cuboids, fixed, _ in self.designs(np.flatnonzero(2 * self.present.sum(axis=0) > len(means))):
            values = means[rows][:, cuboids]
            residuals = values - fixed @ (fixed.T @ values)
            self.residuals[np.ix_(rows, cuboids)] = residuals
            self.testable[cuboids] = np.linalg.norm(residuals, axis=0) > 1e-11 * np.linalg.norm(values, axis=0)

    def adjusted_means(self) -> np.ndarray:
        """Give the means as they would be at the average of the covariates."""
        if not self.target.adjusted:
            return self.means
        averages = np.nansum(self.means, axis=0) / np.maximum(self.present.sum(axis=0), 1)
        return np.where(self.present, self.residuals + averages, np.nan)

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """Give what the means of these subjects are tested against."""
        return self.target.columns[rows]

    def designs(self, cuboids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Group cuboids by the subjects who have them. Yield those subjects, the cuboids, and the design's `bases`."""
        whole = self.present[:, cuboids].all(axis=0)
        alike: dict[bytes, list[int]] = {}
        for cuboid in cuboids[~whole]:
            alike.setdefault(self.present[:, cuboid].tobytes(), []).append(cuboid)
        for group in filter(len, [cuboids[whole], *map(np.array, alike.values())]):
            rows = np.flatnonzero(self.present[:, group[0]])
            columns = self.columns(rows)
            fixed, tested = bases(self.target.nuisance[rows], columns)
            if tested.shape[1] == columns.shape[1] and len(rows) > fixed.shape[1] + tested.shape[1]:
                yield rows, group, fixed, tested

    def effects(self, cuboids: np.ndarray) -> pd.DataFrame:
        """Give the adjusted slope or difference between groups, also in residual standard deviations."""
        effect, spread = np.zeros((2, self.means.shape[1]))
        for rows, group, fixed, tested in self.designs(cuboids):
            residuals = self.residuals[np.ix_(rows, group)]
            explained = tested.T @ residuals
            slopes = np.linalg.solve(tested.T @ self.columns(rows), explained)
            effect[group] = np.take_along_axis(slopes, np.abs(slopes).argmax(axis=0)[None], axis=0)[0]
            freedom = len(rows) - fixed.shape[1] - tested.shape[1]
            spread[group] = np.linalg.norm(residuals - tested @ explained, axis=0) / np.sqrt(freedom)
        unit = self.target.values.std(ddof=1) if self.target.classes is None else 1
        with np.errstate(divide="ignore"):
            return pd.DataFrame({"effect": effect[cuboids], "effect_sd": unit * effect[cuboids] / spread[cuboids]})

    @abstractmethod
    def scores(self, shuffles: np.ndarray) -> np.ndarray:
        """Give shuffles x testable cuboids of a statistic that is larger the better a cuboid discriminates.

        In a shuffle, subject ``i`` takes the target and covariates of subject ``shuffle[i]``.
        """

    @abstractmethod
    def results(self, cuboids: np.ndarray) -> pd.DataFrame:
        """Give the ``statistic`` and uncorrected ``p`` of testable cuboids."""

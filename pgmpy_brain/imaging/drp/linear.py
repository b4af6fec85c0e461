"""The t-test, Pearson correlation and rank-sum test: all are a share of variance explained."""

import numpy as np
import pandas as pd
from scipy import stats

from pgmpy_brain.imaging.drp.criterion import Criterion
from pgmpy_brain.imaging.drp.target import Target, bases


class Linear(Criterion):
    """Student's t, or F for more than two groups. Covariates are shuffled as Freedman and Lane (1983) do."""

    def __init__(self, means: np.ndarray, target: Target) -> None:
        super().__init__(means, target)
        residuals = self.residuals[:, self.testable]
        self._unit_residuals = residuals / np.linalg.norm(residuals, axis=0)
        constant = target.nuisance[:, :1]
        # Residuals sum to 0 however they are shuffled, so the constant needs no product.
        self._covariates = bases(constant, target.nuisance)[1]
        self._tested = bases(target.nuisance, self.columns(np.arange(len(means))))[1]

    def scores(self, shuffles: np.ndarray) -> np.ndarray:
        """Give the partial R², all cuboids under all shuffles being one matrix product for each column."""
        shares = self._explained(self._tested, shuffles)
        if self._covariates.size:
            shares /= np.maximum(1 - self._explained(self._covariates, shuffles), 1e-12)
        return shares

    def tie_breaks(self, shuffles: np.ndarray, testable: np.ndarray) -> np.ndarray:
        """Give a small addition to a score that has few values, for those of the cuboids that it can test.

        In 9 v 9 subjects, one shuffle in ten separates the groups fully somewhere in the tree. If all those tied with
        a true effect, no effect could ever pass.
        """
        return 1e-5 * self.scores(shuffles)[:, testable[self.testable]]

    def _explained(self, basis: np.ndarray, shuffles: np.ndarray) -> np.ndarray:
        products = (column[shuffles] @ self._unit_residuals for column in basis.T)
        squares = (np.square(product, out=product) for product in products)
        return sum(squares, start=next(squares))

    def results(self, cuboids: np.ndarray) -> pd.DataFrame:
        """Give the statistic and its p-value, on the subjects who have each cuboid."""
        share, sign, freedom = np.zeros((3, self.means.shape[1]))
        for rows, group, fixed, tested in self.designs(cuboids):
            residuals = self.residuals[np.ix_(rows, group)]
            share[group] = np.square(tested.T @ residuals).sum(axis=0) / np.square(residuals).sum(axis=0)
            sign[group] = np.sign(self.columns(rows)[:, 0] @ residuals)
            freedom[group] = len(rows) - fixed.shape[1] - tested.shape[1]
        n_tested = self._tested.shape[1]
        with np.errstate(divide="ignore"):
            statistic, p = self._test(np.minimum(share[cuboids], 1), n_tested, freedom[cuboids])
        return pd.DataFrame({"statistic": sign[cuboids] * np.sqrt(statistic) if n_tested == 1 else statistic, "p": p})

    def _test(self, share: np.ndarray, n_tested: int, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the statistic, squared if it has a sign, and its p-value."""
        f = share / (1 - share) * freedom / n_tested
        return f, stats.f.sf(f, n_tested, freedom)


class Pearson(Linear):
    """The correlation with the score or with the group's number, partial if there are covariates."""

    def _test(self, share: np.ndarray, n_tested: int, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return share, super()._test(share, n_tested, freedom)[1]


class RankSum(Pearson):
    """Wilcoxon's z, Kruskal and Wallis's H for more than two groups, or Spearman's rho for a score."""

    def __init__(self, means: np.ndarray, target: Target) -> None:
        self._unranked = Linear(means, target)
        adjusted = np.where(self._unranked.testable, self._unranked.adjusted_means(), np.nan)
        # Ranking is much quicker with the missing means sorted last than with scipy's omission of them.
        ranks = stats.rankdata(np.nan_to_num(adjusted, nan=np.inf), axis=0)
        super().__init__(np.where(np.isnan(adjusted), np.nan, ranks), target)

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """Rank a score among these subjects."""
        columns = super().columns(rows)
        return stats.rankdata(columns, axis=0) if self.target.classes is None else columns

    def scores(self, shuffles: np.ndarray) -> np.ndarray:
        """Give the R² of the ranks, with ties broken by that of the means."""
        return super().scores(shuffles) + self._unranked.tie_breaks(shuffles, self.testable)

    def effects(self, cuboids: np.ndarray) -> pd.DataFrame:
        """Give effects in the maps' units, and not in ranks."""
        return self._unranked.effects(cuboids)

    def _test(self, share: np.ndarray, n_tested: int, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.target.classes is None:
            return super()._test(share, n_tested, freedom)
        h = share * (freedom + n_tested)
        return h, stats.chi2.sf(h, n_tested)

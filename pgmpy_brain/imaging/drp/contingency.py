"""Chi-square and Fisher's exact test, on means that are cut into low and high."""

import math

import numpy as np
import pandas as pd
from scipy import special, stats

from pgmpy_brain.compiled import kernel
from pgmpy_brain.imaging.drp.criterion import Criterion
from pgmpy_brain.imaging.drp.linear import Linear
from pgmpy_brain.imaging.drp.target import Target


class Contingency(Criterion):
    """A test of groups x (low, high), cut at ``threshold`` or where that says most about the group.

    The best cut is chosen with the labels, so it is chosen again in every shuffle.
    """

    def __init__(self, means: np.ndarray, target: Target, exact: bool, threshold: float | None) -> None:
        super().__init__(means, target)
        self.exact, self.threshold, self._uncut = exact, threshold, Linear(means, target)
        values = self.adjusted_means().T
        order = np.argsort(values, axis=1, kind="stable")  # Missing means come last.
        ascending = np.take_along_axis(values, order, axis=1)
        lower, upper = ascending[:, :-1], ascending[:, 1:]
        cuts = lower < upper if threshold is None else (lower <= threshold) & (threshold < upper)
        self.testable &= cuts.any(axis=1)
        self._order, self._cuts = np.ascontiguousarray(order), np.ascontiguousarray(cuts)
        self._midpoints, self._n_present = (lower + upper) / 2, self.present.sum(axis=0)
        self._n_groups = target.columns.shape[1] + 1

    def _tests(self, shuffles: np.ndarray, cuboids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts = np.arange(len(self.means) + 1.0)
        return _cut_tests(
            self.target.values[shuffles].astype(np.int64),
            self._n_groups,
            cuboids,
            self._order,
            self._cuts,
            self._n_present,
            self.exact,
            special.xlogy(counts, counts),
            special.gammaln(counts + 1),
        )

    def scores(self, shuffles: np.ndarray) -> np.ndarray:
        """Give chi-square, or minus the log of Fisher's p, with ties broken by the t-test."""
        return self._tests(shuffles, np.flatnonzero(self.testable))[0] + self._uncut.tie_breaks(shuffles, self.testable)

    def results(self, cuboids: np.ndarray) -> pd.DataFrame:
        """Give the score, its p-value for a cut that is taken as given, and the ``threshold`` of that cut."""
        (statistic,), (cut,) = self._tests(np.arange(len(self.means))[None], cuboids)
        p = np.exp(-statistic) if self.exact else stats.chi2.sf(statistic, self._n_groups - 1)
        threshold = self._midpoints[cuboids, cut] if self.threshold is None else self.threshold
        return pd.DataFrame({"statistic": statistic, "p": p, "threshold": threshold})


@kernel
def _cut_tests(
    labels: np.ndarray,
    n_groups: int,
    cuboids: np.ndarray,
    order: np.ndarray,
    cuts: np.ndarray,
    n_present: np.ndarray,
    exact: bool,
    x_log_x: np.ndarray,
    log_factorial: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each labelling and cuboid, take the allowed cut of most mutual information, the lowest in a tie."""
    scores = np.empty((len(labels), len(cuboids)))
    best_cuts = np.empty((len(labels), len(cuboids)), np.int64)
    total, low = np.empty(n_groups, np.int64), np.empty(n_groups, np.int64)
    for shuffle in range(len(labels)):
        for place in range(len(cuboids)):
            cuboid = cuboids[place]
            n = n_present[cuboid]
            for group in range(n_groups):
                total[group] = low[group] = 0
            for rank in range(n):
                total[labels[shuffle, order[cuboid, rank]]] += 1

            cells, best, cut = 0.0, -math.inf, 0  # n times the mutual information, but for a constant
            for rank in range(n - 1):
                group = labels[shuffle, order[cuboid, rank]]
                below, above = low[group], total[group] - low[group]
                cells += x_log_x[below + 1] - x_log_x[below] + x_log_x[above - 1] - x_log_x[above]
                low[group] += 1
                information = cells - x_log_x[rank + 1] - x_log_x[n - rank - 1]
                if cuts[cuboid, rank] and information > best + 1e-9:
                    best, cut = information, rank
            for rank in range(cut + 1, n - 1):
                low[labels[shuffle, order[cuboid, rank]]] -= 1

            n_low, score = cut + 1, 0.0
            if exact:  # Sum the tables that are no more probable, relative to this one so that nothing underflows.
                first, second = total[0], total[1]
                own = log_factorial[low[0]] + log_factorial[first - low[0]]
                own += log_factorial[low[1]] + log_factorial[second - low[1]]
                for count in range(max(0, n_low - second), min(first, n_low) + 1):
                    other = log_factorial[count] + log_factorial[first - count]
                    other += log_factorial[n_low - count] + log_factorial[second - n_low + count]
                    if other >= own - 1e-9:
                        score += math.exp(own - other)
                margins = log_factorial[first] + log_factorial[second] + log_factorial[n_low] + log_factorial[n - n_low]
                score = max(0.0, own + log_factorial[n] - margins - math.log(score))
            else:
                for group in range(n_groups):
                    if total[group]:
                        expected = total[group] * n_low / n
                        score += (low[group] - expected) ** 2 / expected * n / (n - n_low)
            scores[shuffle, place], best_cuts[shuffle, place] = score, cut
    return scores, best_cuts

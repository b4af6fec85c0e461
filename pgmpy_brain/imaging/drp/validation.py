"""Cross-validated accuracy, with the regions, the adjustment and the scaling all refitted in each fold."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import check_cv

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.drp.cells import Cells
from pgmpy_brain.imaging.drp.search import Rule, partition
from pgmpy_brain.imaging.drp.target import Target
from pgmpy_brain.parallel import in_threads, progress
from pgmpy_brain.resampling.folds import deal
from pgmpy_brain.resampling.permutation import null_distribution, p_values

_MEANS_OF_A_SHORT_FOLD = 200_000
Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """What `DRP.cross_validate` measured.

    Attributes
    ----------
    accuracy : float
        The share of right predictions, each tested subject weighing the same.
    interval : tuple of float
        Its 95% Clopper-Pearson interval, which counts subjects and not repeats.
    by_group : pandas.DataFrame
        One row a group: ``n_subjects``, ``accuracy``, and its interval from ``low`` to ``high``.
    chance : float
        The share of the largest group, which is what guessing can reach.
    p_value : float or None
        How often shuffled groups gave as high a `balanced_accuracy`, if that was asked for.
    predictions : pandas.DataFrame
        One row a prediction: ``subject``, ``fold``, ``repeat``, ``group`` and ``predicted``.
    n_regions : list of int
        How many cuboids each fold found.
    """

    accuracy: float
    interval: tuple[float, float]
    by_group: pd.DataFrame
    chance: float
    p_value: float | None
    predictions: pd.DataFrame
    n_regions: list[int]

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the groups' accuracies."""
        return float(self.by_group["accuracy"].mean())

    def __repr__(self) -> str:
        low, high = self.interval
        text = f"Cross-validated accuracy: {self.accuracy:.1%} (95% interval {low:.0%} to {high:.0%}"
        text += f"; chance {self.chance:.0%}" + ("" if self.p_value is None else f"; p = {self.p_value:.2g}") + ")"
        groups = ", ".join(f"{str(group)!r} {accuracy:.1%}" for group, accuracy in self.by_group["accuracy"].items())
        empty = self.n_regions.count(0)
        guessed = f"; {empty} of {len(self.n_regions)} folds found no region and guessed" if empty else ""
        return f"{text}\n  by group: {groups}{guessed}"


def leave_pair_out(labels: np.ndarray, seed: int) -> list[Split]:
    """Hold out one subject of the smallest group at a time, with a like share of every other group."""
    n_folds = np.unique(labels, return_counts=True)[1].min()
    folds = deal(len(labels), [labels], np.ones(n_folds), seed)
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(n_folds)]


def cross_validate(
    cells: Cells,
    target: Target,
    rule: Rule,
    cv: Any,
    classifier: Any,
    n_repeats: int,
    n_shuffles: int,
    n_jobs: int | None,
) -> CrossValidation:
    """Predict every held-out subject, then do it all again for each shuffle of the groups."""
    order = cells.canonical_order(target.values, *target.nuisance.T)
    cells, target = cells.take(order), target.take(order)
    # Ctrl-C waits for the work in hand, so where a fold is long, the threads share its shuffles and not the folds.
    long = len(order) * len(cells.reader.tree.depth) > _MEANS_OF_A_SHORT_FOLD
    folds = _Folds(cells, rule, classifier, n_repeats, n_jobs if long else 1)
    splitter, places = None if cv is None else check_cv(cv, target.values, classifier=True), np.argsort(order)

    def run(labels: np.ndarray, seed: int, show: bool) -> tuple[np.ndarray, list[int]]:
        splits = leave_pair_out(labels, rule.seed) if splitter is None else _splits(splitter, labels, places)
        shuffled, numbers = replace(target, values=labels), range(len(splits))
        done = in_threads(
            lambda fold: folds.predict(shuffled, splits[fold], fold, seed), numbers, 1 if long else n_jobs
        )
        rows, n_regions = zip(*progress(done, "Cross-validating", show, total=len(splits)), strict=True)
        return np.vstack(rows), list(n_regions)

    rows, n_regions = run(target.values, 0, True)
    right, p_value = _right(rows, target.values), None
    if n_shuffles:
        seeds = itertools.count(1)

        def accuracy(shuffles: np.ndarray) -> np.ndarray:
            labels = target.values[shuffles[0]]
            return np.array([_right(run(labels, next(seeds), False)[0], labels).groupby(labels).mean().mean()])

        everyone = np.zeros(len(order), int)
        null = null_distribution(accuracy, everyone, n_shuffles, rule.seed, batch=1, description="Shuffling groups")
        p_value = float(p_values(right.groupby(target.values).mean().mean(), null))

    classes: pd.Index[Hashable] = pd.Index(target.classes, name="group")
    groups = right.groupby(target.values).agg(n_subjects="count", accuracy="mean").set_axis(classes)
    groups["low"], groups["high"] = _interval(groups["accuracy"], groups["n_subjects"])
    low, high = _interval(right.mean(), right.count())
    subject, fold, repeat, predicted = rows[np.argsort(order[rows[:, 0]], kind="stable")].T
    predictions = pd.DataFrame({"subject": cells.subjects[subject], "fold": fold, "repeat": repeat})
    predictions = predictions.assign(group=classes[target.values[subject]], predicted=classes[predicted])
    chance = float(groups["n_subjects"].max() / right.count())
    interval = (float(low), float(high))
    return CrossValidation(float(right.mean()), interval, groups, chance, p_value, predictions, n_regions)


def _splits(splitter: Any, labels: np.ndarray, places: np.ndarray) -> list[Split]:
    """Show a user's splitter the subjects in the user's order."""
    try:
        splits = [(np.sort(places[train]), places[test]) for train, test in splitter.split(places, labels[places])]
    except (ValueError, IndexError) as error:
        raise InputError(f"cv cannot split these {len(labels)} subjects: {error}") from None
    if not splits or any(np.isin(test, train).any() or not len(test) or not len(train) for train, test in splits):
        raise InputError("Every split of cv needs subjects to train on, and others to test on.")
    return splits


class _Folds:
    def __init__(self, cells: Cells, rule: Rule, classifier: Any, n_repeats: int, n_jobs: int | None) -> None:
        self.tree, self.means = cells.reader.tree, cells.means()
        self.rule, self.classifier, self.n_repeats, self.n_jobs = rule, classifier, n_repeats, n_jobs
        self.seeded = [name for name in classifier.get_params() if name.endswith("random_state")]

    def predict(self, target: Target, split: Split, fold: int, shuffle: int) -> tuple[np.ndarray, int]:
        """Give rows of (subject, fold, repeat, predicted group), and the number of cuboids."""
        train, test = split
        known = target.take(train)
        cuboids = partition(self.tree, self.means[train], known, self.rule, self.n_jobs, in_fold=True).cuboids
        features = _standardized(self.means[:, cuboids], target.nuisance, train)
        random, sizes = np.random.default_rng([self.rule.seed, shuffle, fold]), np.bincount(known.values)
        rows = []
        for repeat in range(self.n_repeats):
            if not len(cuboids):
                predicted = random.choice(np.flatnonzero(sizes == sizes.max()), len(test))
            elif self.seeded or not repeat:
                model = clone(self.classifier).set_params(**dict.fromkeys(self.seeded, int(random.integers(2**31))))
                predicted = model.fit(features[train], known.values).predict(features[test])
            rows.append(np.column_stack(np.broadcast_arrays(test, fold, repeat, predicted)))
        return np.vstack(rows), len(cuboids)


def _standardized(means: np.ndarray, nuisance: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Remove the covariates and scale as the training subjects ask. A missing mean becomes their average."""
    filled = np.where(np.isnan(means), np.nanmean(means[train], axis=0), means)
    residuals = filled - nuisance @ LeastSquares(nuisance[train].T).coefficients(filled[train].T).T
    return np.where(np.isnan(means), 0, residuals / residuals[train].std(axis=0))


def _right(rows: np.ndarray, labels: np.ndarray) -> pd.Series:
    """Give each subject's share of right predictions, NaN for one who was never tested."""
    subjects = rows[:, 0]
    right = np.bincount(subjects, rows[:, 3] == labels[subjects], len(labels))
    return pd.Series(right) / np.bincount(subjects, minlength=len(labels))


def _interval(accuracy: Any, n: Any) -> tuple[np.ndarray, np.ndarray]:
    right, wrong = accuracy * n, (1 - accuracy) * n
    low, high = stats.beta.ppf(0.025, right, wrong + 1), stats.beta.ppf(0.975, right + 1, wrong)
    return np.nan_to_num(low, nan=0.0), np.nan_to_num(high, nan=1.0)

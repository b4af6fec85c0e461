"""Each function predicted from each function's blanket, in subjects that chose neither blanket nor threshold."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import binomtest

from pgmpy_brain.checks.resampling import Rule, in_parallel, leaves_of, subject_order
from pgmpy_brain.checks.thresholds import Cutter
from pgmpy_brain.data.variables import canonical
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import check_count
from pgmpy_brain.network.parameters import PSEUDO_COUNTS
from pgmpy_brain.network.prediction import predict_encoded

_USUAL_FOLDS = 10
_Z = ndtri(0.975)


def cross_prediction(
    model: BlanketEstimator, n_folds: int | None = None, *, measures: pd.DataFrame | None = None, states: Any = None
) -> pd.DataFrame:
    """Predict each function from each function's blanket, by cross-validation: Table 2 of the paper.

    Every fold chooses its own blankets, cap and parameters from its training subjects, by the model's rule and without
    its test. The model's covariates are predictors throughout.

    Parameters
    ----------
    n_folds : int, optional
        By default 10, or the number of subjects if that is fewer. Folds are stratified by the discrete functions.
    measures : pandas.DataFrame, optional
        The loads or volumes that the regions were cut from, indexed as the model's table.
    states : scikit-learn transformer, optional
        What cut them, such as `RegionStates`. With it, thresholds too are learned anew in every fold.

    Returns
    -------
    pandas.DataFrame
        One row a ``function`` and the function whose blanket predicts it (``blanket_of``). The ``metric`` is accuracy
        or R squared, and its ``score`` has a 95% interval from ``low`` to ``high``. ``chance`` is the share of the
        commonest state, or 0. ``baseline`` is the score without regions, from any covariates; as an accuracy it is at
        least ``chance``. ``gain`` is the score less that, from ``gain_low`` to ``gain_high``.
        ``mean_regions`` is the blanket's mean size over folds.
        ``predictive`` marks a gain whose interval lies above 0, from a blanket that passed the test.

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> table = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a", n_subjects=300).table).cross_prediction()
    >>> table.loc[table["predictive"], ["function", "blanket_of"]].values.tolist()
    [['Fa', 'Fa'], ['Fb', 'Fb']]
    """
    leaves, n = leaves_of(model), model.n_subjects_
    n_folds = min(_USUAL_FOLDS, n) if n_folds is None else n_folds
    check_count("n_folds", n_folds, 2, n)
    cutter = None if measures is None and states is None else Cutter(model, measures, states)
    raw = [] if cutter is None else [_numbers(cutter.own)]
    order = subject_order(leaves, *raw)
    folds = _deal(leaves, order, n_folds, model.seed)
    # The cap is the user's or is found in the fold. The fitted model's was chosen with every subject's label.
    settings = Rule(model.rule, model.max_indegree, model.seed), PSEUDO_COUNTS[model.parameters]

    def tasks() -> Iterator[tuple[Any, ...]]:
        for held_out in folds:
            recut = leaves if cutter is None else leaves_of(model, cutter.regions(model.table_.index[held_out]))
            yield list(recut.values()), order[~np.isin(order, held_out)], held_out, *settings

    results = in_parallel(_fold, tasks(), n_folds, "Cross-validation", model.n_jobs)
    losses = np.concatenate([loss for loss, _ in results], axis=2)
    sizes, subjects = np.mean([size for _, size in results], axis=0), np.concatenate(folds)
    rows = []
    for (function, leaf), (*by_blanket, without) in zip(leaves.items(), losses, strict=True):
        judge = _accuracy if leaf.columns.n_states[leaf.child] else _r_squared
        rows += [
            {"function": function, "blanket_of": source}
            | judge(leaf.columns.values[leaf.child, subjects], loss, without)
            | {"mean_regions": size, "n_subjects": n}
            for source, loss, size in zip(leaves, by_blanket, sizes, strict=True)
        ]
    table = pd.DataFrame(rows)
    # A region that is lucky in the whole sample is lucky in every fold, which intervals over subjects cannot see.
    passed = [model.posteriors_[source].p_value <= model.posteriors_[source].alpha for source in table["blanket_of"]]
    return table.assign(predictive=(table["gain_low"] > 0) & np.array(passed))


def _numbers(measures: pd.DataFrame) -> np.ndarray:
    numeric = measures.select_dtypes("number")
    return numeric[canonical(numeric.columns)].to_numpy(float, na_value=np.nan).T


def _deal(leaves: Mapping[Hashable, Leaf], order: np.ndarray, n_folds: int, seed: int) -> list[np.ndarray]:
    """Shuffle the subjects, sort them by their states of the discrete functions, and deal them out like cards."""
    shuffled = np.random.default_rng(seed).permutation(order)
    discrete = [leaves[name] for name in canonical(leaves) if leaves[name].columns.n_states[leaves[name].child]]
    keys = [np.arange(len(order)), *(leaf.columns.values[leaf.child, shuffled] for leaf in discrete)]
    dealt = shuffled[np.lexsort(keys)]
    return [dealt[fold::n_folds] for fold in range(n_folds)]


def _fold(
    leaves: list[Leaf], training: np.ndarray, held_out: np.ndarray, rule: Rule, pseudo_count: float
) -> tuple[np.ndarray, list[int]]:
    """Give the losses by function, blanket (the last is empty) and held-out subject, and the blankets' sizes."""
    trained = [leaf.take(training) for leaf in leaves]
    blankets = [rule.blanket(leaf) for leaf in trained]
    losses = np.empty((len(leaves), len(leaves) + 1, len(held_out)))
    for target, leaf in enumerate(trained):
        values = leaves[target].columns.values[:, held_out]
        truth, discrete = values[leaf.child], leaf.columns.n_states[leaf.child]
        for source, blanket in enumerate([*blankets, ()]):
            predicted = predict_encoded(leaf, blanket, values, pseudo_count)
            losses[target, source] = predicted.argmax(axis=1) != truth if discrete else (predicted[:, 0] - truth) ** 2
    return losses, [len(blanket) for blanket in blankets]


def _accuracy(truth: np.ndarray, wrong: np.ndarray, wrong_without: np.ndarray) -> dict[str, Any]:
    low, high = binomtest(int(len(wrong) - wrong.sum()), len(wrong)).proportion_ci(method="wilson")
    wrong_by_chance = (truth != np.bincount(truth.astype(int)).argmax()).astype(float)
    chance = 1 - wrong_by_chance.mean()
    scores = {"metric": "accuracy", "score": 1 - wrong.mean(), "low": low, "high": high, "chance": chance}
    # Holding subjects out tips even groups against them, so a fit without regions can fall far below chance, and
    # any blanket would seem to gain.
    return scores | _gain(wrong, min(wrong_without, wrong_by_chance, key=np.sum), np.ones(len(truth)))


def _r_squared(truth: np.ndarray, errors: np.ndarray, errors_without: np.ndarray) -> dict[str, Any]:
    spread = (truth - truth.mean()) ** 2
    left, margin = _ratio(errors, spread)
    factor = math.exp(margin / left) if left else 1.0  # On the log scale, so that the interval ends below 1.
    scores = {"metric": "r2", "score": 1 - left, "low": 1 - left * factor, "high": 1 - left / factor, "chance": 0.0}
    return scores | _gain(errors, errors_without, spread)


def _gain(losses: np.ndarray, losses_without: np.ndarray, scale: np.ndarray) -> dict[str, float]:
    gain, margin = _ratio(losses_without - losses, scale)
    baseline = 1 - losses_without.mean() / scale.mean()
    return {"baseline": baseline, "gain": gain, "gain_low": gain - margin, "gain_high": gain + margin}


def _ratio(top: np.ndarray, bottom: np.ndarray) -> tuple[float, float]:
    """Give a ratio of means over subjects, and half the width of its 95% interval by the delta method."""
    ratio = top.mean() / bottom.mean()
    return ratio, _Z * (top - ratio * bottom).std(ddof=1) / bottom.mean() / math.sqrt(len(top))

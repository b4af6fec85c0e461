"""Each function predicted from each function's blanket, in subjects that chose neither blanket nor threshold."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri
from scipy.stats import binomtest, mannwhitneyu

from pgmpy_brain.checks.resampling import Rule, leaves_of, resampled
from pgmpy_brain.checks.thresholds import Cutter
from pgmpy_brain.data.variables import Role
from pgmpy_brain.discovery.leaf.mixture import predict_from
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import check_count
from pgmpy_brain.families.base import Prediction
from pgmpy_brain.families.yes_no import fit_logistic
from pgmpy_brain.resampling.draws import in_parallel
from pgmpy_brain.resampling.folds import deal

_N_SETS = 200  # that a fold's prediction averages over
_USUAL_FOLDS = 10
_Z = ndtri(0.975)


def cross_prediction(
    model: BlanketEstimator, n_folds: int | None = None, *, measures: pd.DataFrame | None = None, states: Any = None
) -> pd.DataFrame:
    """Predict each function from each function's blanket, by cross-validation: Table 2 of the paper.

    Every fold chooses its own blankets, cap and parameters from its training subjects, by the model's rule and without
    its test. A function's own prediction averages over its blankets, as `predict` does. Covariates and overall damage
    are predictors throughout.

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
        commonest state, or 0. ``baseline`` is the score without regions, from any covariates and overall
        damage; as an accuracy it is at least ``chance``. ``gain`` is the score less that, from ``gain_low`` to
        ``gain_high``.
        ``mean_regions`` is the blanket's mean size over folds.
        ``predictive`` marks a gain whose interval lies above 0, from a blanket that passed the test.
        A yes/no function also has its ``auc`` (and ``auc_baseline``), ``brier`` score, ``calibration_slope`` (1 is
        right, less is overconfident) and ``calibration_gap`` (the mean probability less the share observed). A score
        has the ``coverage`` of its 95% intervals.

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
    folds = _folds(model, None if cutter is None else cutter.own, n_folds)
    # The cap is the user's or is found in the fold. The fitted model's was chosen with every subject's label.
    rule = Rule(model.rule, model.max_indegree)

    def tasks() -> Iterator[tuple[Any, ...]]:
        for held_out in folds == np.arange(n_folds)[:, None]:
            recut = leaves if cutter is None else leaves_of(model, cutter.regions(model.table_.index[held_out]))
            yield list(recut.values()), held_out, rule

    results = in_parallel(_fold, tasks(), n_folds, "Cross-validation", model.n_jobs)
    sizes, rows = np.mean([size for _, size in results], axis=0), []
    for target, function in enumerate(leaves):
        truths, *predictions = zip(*(found[target] for found, _ in results if found[target]), strict=True)
        truth, (*by_blanket, without) = np.concatenate(truths), map(joined_predictions, predictions)
        rows += [
            {"function": function, "blanket_of": source}
            | judged(truth, prediction, without)
            | {"mean_regions": size, "n_subjects": len(truth)}
            for source, prediction, size in zip(leaves, by_blanket, sizes, strict=True)
        ]
    table = pd.DataFrame(rows)
    # A region that is lucky in the whole sample is lucky in every fold, which intervals over subjects cannot see.
    passed = [model.posteriors_[source].passed for source in table["blanket_of"]]
    return table.assign(predictive=(table["gain_low"] > 0) & np.array(passed))


def _folds(model: BlanketEstimator, measures: pd.DataFrame | None, n_folds: int) -> np.ndarray:
    study = model.study()
    if measures is not None:  # They tell apart subjects whose states are the same.
        raw = measures.select_dtypes("number")
        study = replace(study, table=pd.concat([study.table, raw.rename(columns=lambda _: object())], axis=1))
    columns, order = study.in_canonical_order()
    balanced = [columns.values[row] for row in columns.rows_of(Role.FUNCTION) if columns.n_states[row]]
    return deal(len(order), balanced, np.ones(n_folds), model.seed)[np.argsort(order)]


def _fold(leaves: list[Leaf], held_out: np.ndarray, rule: Rule) -> tuple[list[tuple[Any, ...]], list[int]]:
    """Give each function's held-out values with their prediction from each blanket and from none, and their sizes."""
    trained = [resampled(leaf, (~held_out).astype(int)) for leaf in leaves]
    posteriors = [rule.posterior(leaf) for leaf in trained]
    blankets, found = list(map(rule.blanket, trained, posteriors, strict=True)), list[tuple[Any, ...]]()
    for target, (leaf, whole) in enumerate(zip(trained, leaves, strict=True)):
        if not (values := whole.columns.values[:, held_out[whole.subjects]]).size:
            found.append(())
            continue
        by_blanket = {blanket: predict_from(leaf, _only(leaf, blanket), values) for blanket in {*blankets, ()}}
        predictions = [by_blanket[blanket] for blanket in (*blankets, ())]
        if rule.name != "best":
            sets = posteriors[target].weights(leaf.prior.candidates, _N_SETS)
            predictions[target] = predict_from(leaf, sets, values, remainder=True)
        found.append((values[leaf.child], *predictions))
    return found, [len(blanket) for blanket in blankets]


def _only(leaf: Leaf, blanket: tuple[Hashable, ...]) -> dict[tuple[int, ...], float]:
    return {tuple(sorted({leaf.columns.position[name] for name in blanket} - {*leaf.design.held})): 1.0}


def joined_predictions(parts: Sequence[Any]) -> Prediction:
    """Put the folds' predictions one after another."""
    values, intervals, probabilities = zip(*parts, strict=True)
    interval = None if intervals[0] is None else np.hstack(intervals)
    return Prediction(np.concatenate(values), interval, None if probabilities[0] is None else np.vstack(probabilities))


def judged(truth: np.ndarray, found: Any, without: Any) -> dict[str, Any]:
    """Score a prediction against the truth, and against the prediction ``without`` regions."""
    if found.probabilities is None:
        coverage = ((found.interval[0] <= truth) & (truth <= found.interval[1])).mean()
        return _r_squared(truth, (found.value - truth) ** 2, (without.value - truth) ** 2) | {"coverage": coverage}
    scores = _accuracy(truth, (found.value != truth) * 1.0, (without.value != truth) * 1.0)
    if found.probabilities.shape[1] != 2:
        return scores
    chance, line = found.probabilities[:, 1], np.zeros(2)
    fit_logistic(np.array([np.ones(len(truth)), logit(chance.clip(1e-6, 1 - 1e-6))]), truth, line)
    calibration = {"calibration_slope": line[1], "calibration_gap": (chance - truth).mean()}
    areas = {"auc": _auc(truth, chance), "auc_baseline": max(_auc(truth, without.probabilities[:, 1]), 0.5)}
    return scores | areas | {"brier": ((chance - truth) ** 2).mean()} | calibration


def _auc(truth: np.ndarray, chance: np.ndarray) -> float:
    yes, no = chance[truth == 1].round(12), chance[truth == 0].round(12)
    return float(mannwhitneyu(yes, no, method="asymptotic").statistic / len(yes) / len(no))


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

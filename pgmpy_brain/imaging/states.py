"""From loads, volumes or means to named states."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.data.columns import MAX_STATES, numbers
from pgmpy_brain.data.variables import too_thin
from pgmpy_brain.exceptions import InputError, check_known, listing

DEFAULT_STATES = {"high": ("intact", "lesioned"), "low": ("normal", "atrophic")}
_RULE = re.compile(r"mean|median|(?P<number>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?) *(?P<unit>%|sd)?")


class RegionStates(TransformerMixin, BaseEstimator):
    """Cut each region's loads, volumes or means into states, at thresholds that are learned in `fit`.

    Parameters
    ----------
    threshold : float, str or list, default "median"
        A number; "mean"; "median"; a percentile such as "25%"; or so many standard deviations from the mean towards
        damage, such as "1.5sd". A list gives more than two states.
    damage : {"high", "low"}, default "high"
        "high" is for lesion loads: damaged at or above the threshold, though a load of 0 never is. "low" is for
        volumes: damaged below it.
    states : list of str, optional
        The names, from spared to damaged. By default "intact" and "lesioned", or "normal" and "atrophic", numbered by
        severity if there are more than two.
    controls : list or Series, optional
        The index labels of a control group, or a Series that is True for them. Thresholds are learned from those of
        them that `fit` is given.
    min_subjects : int, optional
        A region is untestable unless this many subjects lie outside its commonest state. By default 5, or a tenth of
        the subjects if that is fewer.

    Attributes
    ----------
    thresholds_ : pandas.DataFrame
        Regions x damaged states: where each state begins.
    states_ : list of str
        The names, from spared to damaged.
    untestable_ : list
        The regions with too few damaged or spared subjects, which `transform` leaves out.

    Examples
    --------
    >>> loads = pd.DataFrame({"insula": [0.0, 0.0, 0.0, 0.6], "pons": [0.0, 0.0, 0.0, 0.0]})
    >>> states = RegionStates("median").fit(loads)
    >>> states.transform(loads)["insula"].tolist(), states.untestable_
    (['intact', 'intact', 'intact', 'lesioned'], ['pons'])
    """

    def __init__(
        self,
        threshold: float | str | Sequence[float | str] = "median",
        damage: str = "high",
        states: Sequence[str] | None = None,
        controls: Iterable[Hashable] | None = None,
        min_subjects: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.damage = damage
        self.states = states
        self.controls = controls
        self.min_subjects = min_subjects

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the thresholds.

        Parameters
        ----------
        X : pandas.DataFrame
            One row a subject, with a column for each region.
        y : None
            Ignored.
        """
        check_known([self.damage], DEFAULT_STATES, "kind of damage")
        table, rules = _measurements(X), parse_thresholds(self.threshold)
        spared, damaged = DEFAULT_STATES[self.damage]
        graded = [f"{damaged} {grade}" for grade in range(1, len(rules) + 1)] if rules[1:] else [damaged]
        self.states_ = [spared, *graded] if self.states is None else list(self.states)
        if not len(self.states_) == len(set(self.states_)) == len(rules) + 1:
            raise InputError(f"These thresholds need {len(rules) + 1} distinct states, not {listing(self.states_)}.")
        reference = table if self.controls is None else table[table.index.isin(_control_ids(self.controls))]
        if len(reference) < (1 if self.controls is None else 2):
            raise InputError(f"{len(reference)} subjects are too few to learn thresholds from. Check their IDs.")

        cuts = np.sort([self._cut(rule, reference) for rule in rules], axis=0)
        cuts = cuts if self.damage == "high" else cuts[::-1]
        self.thresholds_ = pd.DataFrame(cuts.T, table.columns, self.states_[1:])
        self.feature_names_in_, self.n_features_in_ = table.columns.to_numpy(object), table.shape[1]
        codes = self._codes(table)
        too_few = [too_thin(np.where(own < 0, np.nan, own), self.min_subjects) for own in codes.T]
        self.untestable_ = list(table.columns[too_few])
        return self

    def _cut(self, rule: re.Match[str], table: pd.DataFrame) -> np.ndarray:
        number = float(rule["number"] or 50)
        if rule[0] == "mean":
            return table.mean().to_numpy()
        if rule[0] == "median" or rule["unit"] == "%":
            return table.quantile(number / 100).to_numpy()
        if rule["unit"] == "sd":
            return (table.mean() + (number if self.damage == "high" else -number) * table.std()).to_numpy()
        return np.full(table.shape[1], number)

    def _codes(self, table: pd.DataFrame) -> np.ndarray:
        values, codes = table.to_numpy(), np.zeros(table.shape, np.int16)
        for cut in self.thresholds_.to_numpy().T:
            codes += values < cut if self.damage == "low" else np.where(cut == 0, values > 0, values >= cut)
        return np.where(np.isnan(values) | self.thresholds_.isna().any(axis=1).to_numpy(), -1, codes)

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Give the testable regions' states, as categories ordered from spared to damaged. Missing stays missing.

        Parameters
        ----------
        X : pandas.DataFrame
            One row a subject, with a column for each region.
        """
        return self.all_states(X).drop(columns=self.untestable_)

    def all_states(self, X: pd.DataFrame) -> pd.DataFrame:
        """Give the states of every region, testable or not.

        Parameters
        ----------
        X : pandas.DataFrame
            One row a subject, with a column for each region.
        """
        check_is_fitted(self)
        table = pd.DataFrame(X)
        check_known(self.feature_names_in_, table.columns, "region")
        codes = self._codes(_measurements(table[self.thresholds_.index]))
        kind = pd.CategoricalDtype(self.states_, ordered=True)
        columns = (pd.Categorical.from_codes(column, dtype=kind) for column in codes.T)
        return pd.DataFrame(dict(zip(self.feature_names_in_, columns, strict=True)), table.index)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Give the regions that `transform` keeps."""
        check_is_fitted(self)
        return self.thresholds_.index.drop(self.untestable_).to_numpy(object)


def parse_thresholds(threshold: Any) -> list[re.Match[str]]:
    """Check one threshold or several."""
    rules = []
    for one in np.atleast_1d(np.array(threshold, object)):
        rule = _RULE.fullmatch(str(one).strip().lower())
        if not rule or (rule["unit"] == "%" and not 0 < float(rule["number"]) < 100):
            raise InputError(
                f"{one!r} is not a threshold. Give a number, 'mean', 'median', a percentile such as '25%', or '2sd'."
            )
        rules.append(rule)
    if not 0 < len(rules) < MAX_STATES:
        raise InputError(f"Give from 1 to {MAX_STATES - 1} thresholds, not {len(rules)}.")
    return rules


def in_words(rule: re.Match[str]) -> str:
    """Put one of the thresholds from `parse_thresholds` into a sentence."""
    if not rule["number"]:
        return f"the {rule[0]}"
    return {"%": "percentile {}", "sd": "{} SD off the mean", None: "{}"}[rule["unit"]].format(rule["number"])


def _control_ids(controls: Iterable[Hashable]) -> list[Hashable]:
    """True and False would pass for the subjects 1 and 0."""
    ids = list(controls)
    if not any(isinstance(subject, bool | np.bool_) for subject in ids):
        return ids
    if not isinstance(controls, pd.Series):
        raise InputError("controls holds True and False, but no IDs. Give the controls' IDs, or a Series by subject.")
    return list(controls.index[controls.eq(True).fillna(False)])


def _measurements(data: Any) -> pd.DataFrame:
    table = pd.DataFrame(data)
    if table.columns.has_duplicates:
        raise InputError(f"More than one region is named {listing(table.columns[table.columns.duplicated()])}.")
    if all(dtype.kind in "if" for dtype in table.dtypes) and not np.isinf(table.astype(float)).to_numpy().any():
        return table.astype(float)
    return table.apply(numbers).astype(float)

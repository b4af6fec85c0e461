"""Regions cut into states anew: without a fold's subjects, or at other thresholds."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from pgmpy_brain.checks.overlap import dice
from pgmpy_brain.checks.resampling import leaves_of
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError, check_known, listing
from pgmpy_brain.parallel import progress


def measures_of(model: BlanketEstimator, measures: pd.DataFrame) -> pd.DataFrame:
    """Give the measures of the model's subjects, joined by ID."""
    if not isinstance(measures, pd.DataFrame):
        raise InputError(f"measures must be a DataFrame indexed as the model's table, not {type(measures).__name__}.")
    subjects = model.table_.index
    for index in (subjects, measures.index):
        if index.has_duplicates:
            raise InputError(
                f"Subject {listing(index[index.duplicated()])} has two rows, so measures cannot be joined."
            )
    if len(absent := subjects[~subjects.isin(measures.index)]):
        raise InputError(f"measures has no row for subject {listing(absent)}. Index it as the model's table.")
    return measures.loc[subjects]


class Cutter:
    """Turns raw measures into the model's regions with a fresh copy of a scikit-learn transformer."""

    def __init__(self, model: BlanketEstimator, measures: pd.DataFrame | None, states: Any) -> None:
        if not hasattr(states, "transform"):
            raise InputError("Give states=, the transformer that cuts the measures, such as RegionStates().")
        self._regions, self._states = model.regions_, states
        self._measures = model.table_[model.regions_] if measures is None else measures
        self.own = measures_of(model, self._measures)
        self._apply = "all_states" if hasattr(states, "all_states") else "transform"  # Thin regions compete too.
        usual = self._transform(self._measures, {}, "transform").columns
        if not usual.isin(model.regions_).any():
            raise InputError(f"The measures give none of the model's regions ({listing(model.regions_, 3)}).")
        self._unwanted = [name for name in usual if name not in model.regions_]
        # A region that the measures do not hold is kept as the model has it.
        self._kept = model.table_[[name for name in model.regions_ if name not in {*usual, *self._measures}]]

    def regions(self, held_out: Iterable[Hashable] = (), **parameters: Any) -> pd.DataFrame:
        """Learn thresholds without the ``held_out`` subjects, and apply them to all of the model's."""
        cut = self._transform(self._measures[~self._measures.index.isin(list(held_out))], parameters, self._apply)
        cut = pd.concat([cut.drop(columns=self._unwanted, errors="ignore"), self._kept], axis=1)
        # A region that the transformer set aside becomes a constant, which is untestable.
        return cut.reindex(columns=list(dict.fromkeys([*self._regions, *cut.columns])), fill_value=0)

    def _transform(self, training: pd.DataFrame, parameters: dict[str, Any], apply: str) -> pd.DataFrame:
        cut = getattr(clone(self._states).set_params(**parameters).fit(training), apply)(self.own)
        if not isinstance(cut, pd.DataFrame):
            raise InputError('states must give a DataFrame. Call its set_output(transform="pandas").')
        return cut


def threshold_sweep(
    model: BlanketEstimator,
    thresholds: Iterable[Any],
    measures: pd.DataFrame | None = None,
    states: Any = None,
    *,
    parameter: str = "threshold",
) -> pd.DataFrame:
    """Repeat the analysis, test included, with the regions cut at other thresholds: Table 3 of the paper.

    It shows whether a finding hangs on one cut-off. To report the threshold that looks best would void the test.

    Parameters
    ----------
    thresholds : list
        The values to try.
    measures : pandas.DataFrame, optional
        The loads or volumes, indexed as the model's table. By default the model's own regions, if it was fitted on
        measurements.
    states : scikit-learn transformer
        Cuts the measures into states, as `RegionStates` does. It is copied, and not changed.
    parameter : str, default "threshold"
        The transformer's parameter that takes the values.

    Returns
    -------
    pandas.DataFrame
        One row a ``threshold`` and ``function``: the ``blanket``, its ``p_value``, its Dice ``overlap`` with the
        model's own blanket, and how many regions were testable (``n_testable``).

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from sklearn.preprocessing import Binarizer
    >>> from pgmpy_brain import BrainBehaviorModel
    >>> table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["A", "B", "score"])
    >>> table["score"] -= 2 * table["A"]
    >>> model = BrainBehaviorModel("score").fit(table)
    >>> list(model.threshold_sweep([0.4, 0.6], states=Binarizer().set_output(transform="pandas"))["blanket"])
    [('A',), ('A',)]
    """
    leaves_of(model)
    cutter, rows = Cutter(model, measures, states), []
    check_known([parameter], states.get_params(), "parameter of the transformer named")
    if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
        raise InputError(f"thresholds must be a list of values to try, not {thresholds!r}.")
    for threshold in progress(list(thresholds), "Thresholds"):
        regions = cutter.regions(**{parameter: threshold})
        for function, found in model._without_graph(regions).posteriors_.items():
            n_testable, overlap = (
                len(found.effects) - len(found.untestable),
                dice(found.blanket, model.markov_blankets_[function]),
            )
            p_value = found.p_value if n_testable else np.nan
            rows.append((threshold, function, tuple(sorted(found.blanket, key=str)), p_value, overlap, n_testable))
    return pd.DataFrame(rows, columns=["threshold", "function", "blanket", "p_value", "overlap", "n_testable"])

"""Predict a function for new subjects, averaging over the blankets that the posterior allows."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import numbers
from pgmpy_brain.data.missing import MissingValues
from pgmpy_brain.data.variables import Columns, Role, Variable
from pgmpy_brain.discovery.leaf.mixture import SetWeights, predict_from
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.families.base import Prediction

_FAR = 4  # times the range of the training values, beyond either end of it


def drawn_sets(leaf: Leaf, found: BlanketPosterior) -> SetWeights:
    """Count a posterior's draws, as sets of the leaf's rows."""
    rows = np.array([*(leaf.columns.position[name] for name in found.effects.index), -1])
    rows[np.isin(rows, leaf.design.held)] = -1
    sets, counts = np.unique(np.sort(rows[found.draws]), axis=0, return_counts=True)
    return {tuple(row for row in own if row >= 0): count for own, count in zip(sets.tolist(), counts, strict=True)}


def predicted(leaf: Leaf, found: BlanketPosterior, table: pd.DataFrame, average: bool) -> Prediction:
    """Predict from every likely set or, unless ``average``, from the blanket alone.

    The table needs the blanket, the covariates and any probable overall damage. The rest is integrated out if absent.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame with one row a subject, not {type(table).__name__}.")
    needed = [*found.blanket, *found.covariates]
    needed += (
        [found.overall] if found.overall in _given(leaf).position and (found.overall_probability or 0) > 0.5 else []
    )
    blanket = tuple(sorted({leaf.columns.position[name] for name in found.blanket} - {*leaf.design.held}))
    return predicted_from_sets(leaf, drawn_sets(leaf, found) if average else {blanket: 1.0}, needed, table, average)


def _given(leaf: Leaf) -> Columns:
    """Leave out the forms that are derived from overall damage."""
    return leaf.columns.select(leaf.columns.names[: len(leaf.columns.names) - len(leaf.damage.forms)])


def predicted_from_sets(
    leaf: Leaf, sets: SetWeights, needed: Sequence[Hashable], table: pd.DataFrame, remainder: bool = False
) -> Prediction:
    """Average over these sets, and any ``remainder``. A subject who lacks a ``needed`` measurement gets NaN."""
    known = _given(leaf)
    check_known(needed, table.columns)
    values = np.full((len(known.names), len(table)), np.nan)
    for row, variable in enumerate(known.variables):
        if variable.name in table.columns and row != leaf.child:
            values[row] = _encoded(table[variable.name], variable) if variable.states else measured(table, known, row)
    _check_overall(known, values, table.index)
    rows = [known.position[name] for name in needed]
    lacking = np.isnan(values[[row for row in rows if not known.n_states[row]]]).any(axis=0)
    if not leaf.family.counted and np.isnan(np.delete(values, leaf.child, axis=0)).any():
        values = MissingValues(known).filled(values)
    prediction = predict_from(leaf, sets, leaf.damage.added_to(Columns(known.variables, values)).values, remainder)
    prediction.value[lacking] = np.nan
    if prediction.interval is not None:
        prediction.interval[:, lacking] = np.nan
    if prediction.probabilities is not None:
        prediction.probabilities[lacking] = np.nan
    return prediction


def as_columns(
    prediction: Prediction, name: Hashable, states: Sequence[Any] | None, intervals: bool
) -> dict[Hashable, np.ndarray]:
    """Give a prediction in the function's own values, with the columns of its interval if those are wanted."""

    def named(codes: np.ndarray) -> np.ndarray:
        if states is None:
            return codes
        return pd.Series(list(states)).take(np.nan_to_num(codes).astype(int)).mask(np.isnan(codes)).to_numpy()

    columns = {name: named(prediction.value)}
    if not intervals or prediction.interval is None:
        return columns
    if prediction.probabilities is not None and len(states or ()) == 2:
        columns[f"{name}_probability"], (low, high) = prediction.probabilities[:, 1], prediction.interval
        columns[f"{name}_probability_of"] = named(np.ones(len(low)))
    else:
        low, high = map(named, prediction.interval)
    return columns | {f"{name}_low": low, f"{name}_high": high}


def _encoded(column: pd.Series, variable: Variable) -> np.ndarray:
    # A file read again may give "1" where training had 1.
    code = {spelt: number for number, state in enumerate(variable.states or ()) for spelt in (str(state), state)}
    values = np.array([code.get(value, code.get(str(value), np.nan)) for value in column], float)
    if all(isinstance(state, int | float) for state in variable.states or ()) and variable.role == Role.REGION:
        _refuse_far(column, *_limits(np.array(variable.states, float)))
    _warn_unseen(column[np.isnan(values)])
    return values


def _warn_unseen(cells: pd.Series) -> None:
    if len(unseen := cells.dropna().unique()):
        warn(f"{cells.name!r} was never {listing(unseen)} in training, so there it is treated as unknown.")


def _check_overall(known: Columns, values: np.ndarray, subjects: pd.Index) -> None:
    """Refuse a lesion volume that is far too small for the subject's own loads, as one in ml for mm³ is."""
    loads = [variable.role == Role.REGION and variable.floor == 0 for variable in known.variables]
    seen, new = (np.nansum(own[loads], axis=0) for own in (known.values, values))
    for row in known.rows_of(Role.OVERALL) if any(loads) else ():
        least = (known.values[row, seen > 0] / seen[seen > 0]).min()
        if least > 0 and len(wrong := subjects[values[row] < new * least / _FAR**2]):
            raise InputError(
                f"{known.names[row]!r} is far too small for the loads of {listing(wrong, 3)}, by the subjects that "
                "the model was fitted to. Check its unit (ml for mm³)."
            )


def measured(table: pd.DataFrame, known: Columns, row: int) -> np.ndarray:
    """Give a column's numbers. A load beyond those that were seen counts as the largest of them."""
    column, variable, seen = numbers(table[known.names[row]]), known.variables[row], known.values[row]
    values = column.to_numpy(float, na_value=np.nan)
    if variable.codes:
        _warn_unseen(column[~np.isin(values, variable.codes)])
        return values
    if variable.floor is None:
        low, high = _limits(seen)
        _refuse_far(column, max(low, 0) if variable.role == Role.OVERALL and seen.min() >= 0 else low, high)
        return values
    # A region that the study's lesions only grazed may well be destroyed in a new patient.
    loads = known.values[[own.floor is not None for own in known.variables]]
    _refuse_far(column, *((-0.01, 1.01) if loads.min() >= 0 and loads.max() <= 1 else _limits(loads)))
    return values.clip(seen.min(), seen.max())


def _limits(seen: np.ndarray) -> tuple[float, float]:
    low, high = seen.min(), seen.max()
    # A measure that stays well clear of 0, as a volume does, cannot be a fraction of its least value.
    floor = low / (_FAR + 1) if low > high / (_FAR + 1) else low - _FAR * (high - low)
    return min(floor, low), high + _FAR * (high - low or abs(high) or 1)


def _refuse_far(column: pd.Series, low: float, high: float) -> None:
    values = pd.to_numeric(column, errors="coerce")
    if len(far := values[(values < low) | (values > high)]):
        raise InputError(
            f"{column.name!r} is {far.iloc[0]:g} for {listing(far.index, 3)}, far outside the values that the model "
            "was fitted to. Check the units (percentages for fractions, ml for mm³) and any code for a missing value."
        )

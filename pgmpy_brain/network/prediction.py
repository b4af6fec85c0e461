"""Predict a function from chosen regions and its covariates. Its blanket screens off everything else."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.data.columns import numbers
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.regression import Regression
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.families.choice import make_scorer
from pgmpy_brain.families.design import Adjustment, may_saturate
from pgmpy_brain.network.parameters import PSEUDO_COUNTS, conditional, family_counts

if TYPE_CHECKING:
    from pgmpy_brain.model import BrainBehaviorModel


def predict(model: BrainBehaviorModel, table: pd.DataFrame) -> pd.DataFrame:
    """Predict every function for new subjects, from its blanket and covariates.

    Parameters
    ----------
    table : pandas.DataFrame
        One row a subject. A missing or unseen state is treated as unknown; a missing measurement gives NaN.

    Returns
    -------
    pandas.DataFrame
        A column for each function: its most probable state, or its expected value.
    """
    check_is_fitted(model)
    predicted = {}
    for name, found in model.posteriors_.items():
        values = _predicted(model, name, table)
        if found.states is None:
            predicted[name] = pd.Series(values[:, 0], table.index)
        else:
            states = pd.Series(list(found.states)).take(values.argmax(axis=1))
            predicted[name] = states.set_axis(table.index).mask(np.isnan(values[:, 0]))
    return pd.DataFrame(predicted, table.index)


def predict_proba(model: BrainBehaviorModel, table: pd.DataFrame) -> pd.DataFrame:
    """Give new subjects' probabilities, in a column for each (function, state) of the discrete functions."""
    check_is_fitted(model)
    probabilities = {
        name: pd.DataFrame(_predicted(model, name, table), table.index, list(found.states))
        for name, found in model.posteriors_.items()
        if found.states
    }
    if not probabilities:
        raise InputError("Every function is continuous, so there are no probabilities. Use predict.")
    return pd.concat(probabilities, axis=1, names=["function", "state"])


def _predicted(model: BrainBehaviorModel, function: Hashable, table: pd.DataFrame) -> np.ndarray:
    leaf = model.leaf(function)
    regions = sorted(leaf.columns.position[region] for region in model.markov_blankets_[function])
    values = _encode_like(leaf.columns, [*regions, *leaf.covariates], table)
    return predict_encoded(leaf, regions, values, PSEUDO_COUNTS[model.parameters])


def _encode_like(columns: Columns, rows: Sequence[int], table: pd.DataFrame) -> np.ndarray:
    """Encode these variables of new subjects as ``columns`` does. A missing value or an unseen state is NaN."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame with one row a subject, not {type(table).__name__}.")
    check_known([columns.names[row] for row in rows], table.columns)
    values = np.full((len(columns.names), len(table)), np.nan)
    for row in rows:
        column, states = table[columns.names[row]], columns.states[row]
        if states is None:
            values[row] = numbers(column).to_numpy(float, na_value=np.nan)
            continue
        # A file read again may give "1" where training had 1.
        code = {spelt: number for number, state in enumerate(states) for spelt in (str(state), state)}
        values[row] = [code.get(value, code.get(str(value), np.nan)) for value in column]
        if len(unseen := column[np.isnan(values[row])].dropna().unique()):
            warn(f"{column.name!r} was never {listing(unseen)} in training, so there it is treated as unknown.")
    return values


def predict_encoded(leaf: Leaf, regions: Sequence[int], values: np.ndarray, pseudo_count: float) -> np.ndarray:
    """Learn from ``leaf``'s subjects, and predict those in ``values``, which is laid out as ``leaf.columns.values``."""
    rows = [leaf.child, *regions, *leaf.covariates]
    family = leaf.columns.select([leaf.columns.names[row] for row in rows])
    return predict_family(family, len(regions), leaf.method, values[rows], pseudo_count)


def predict_family(family: Columns, n_regions: int, method: Any, values: np.ndarray, pseudo_count: float) -> np.ndarray:
    """Predict the first variable of ``family`` from the others, which are its regions and then its covariates.

    Give a row a subject of ``values``: the probability of each state, or in a single column the expected value.
    """
    n_states = family.n_states[0]
    if family.n_states.all() and (n_states > 2 or method not in ("gaussian", "logistic")):
        return _from_counts(family, values[1:], pseudo_count)
    expected = _from_regression(family, n_regions, values)
    return np.column_stack([1 - expected, expected]) if n_states else expected[:, None]


def _from_counts(family: Columns, values: np.ndarray, pseudo_count: float) -> np.ndarray:
    """Look each subject up in the table of the parents that are known for them."""
    counts = family_counts(family, family.names[0], family.names[1:])
    probabilities, unknown = np.empty((values.shape[1], len(counts))), np.isnan(values.T)
    for pattern in set(map(tuple, unknown.tolist())):
        hidden = np.array(pattern, bool)
        subjects = (unknown == hidden).all(axis=1)
        table = conditional(counts.sum(axis=tuple(np.flatnonzero(hidden) + 1)), pseudo_count)
        probabilities[subjects] = table[(slice(None), *values[~hidden][:, subjects].astype(int))].T
    return probabilities


def _from_regression(family: Columns, n_regions: int, values: np.ndarray) -> np.ndarray:
    """Average the straight and the saturating fit by their evidence. An unknown state counts as the commonest."""
    values = values.copy()
    for row in np.flatnonzero(family.n_states):
        values[row, np.isnan(values[row])] = np.bincount(family.values[row].astype(int)).argmax()
    regions, covariates = np.arange(1, n_regions + 1), np.arange(n_regions + 1, len(values))
    adjustment = Adjustment(family, covariates)
    straight = Regression(family, 0, regions.tolist(), adjustment).predict(values)
    if not len(curved := may_saturate(family, regions)):
        return straight
    shapes: Any = make_scorer("logistic" if family.n_states[0] else "gaussian", family, covariates, regions)
    everyone = np.arange(n_regions, dtype=np.int16)[None]
    evidence = [shape.score_sets(0, regions, everyone)[0] for shape in (shapes.straight, shapes.curved)]
    bent = Regression(family, 0, regions.tolist(), adjustment, curved.tolist()).predict(values)
    return softmax(evidence) @ [straight, bent]

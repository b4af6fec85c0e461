"""The answer to a query, with its uncertainty over graphs and parameters."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.checks.sampled_networks import SampledNetworks
from pgmpy_brain.checks.sampled_regressions import SampledRegressions
from pgmpy_brain.data.columns import Names, as_names
from pgmpy_brain.data.ordering import in_canonical_order, with_canonical_states
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError, check_count, check_known
from pgmpy_brain.network.query import check_question
from pgmpy_brain.resampling.draws import repeated

MAX_DRAWS = 100_000
_BATCH = 25
_NEAR = 0.5  # standard deviations, for a subject to count as having a measurement of the evidence


def query_interval(
    model: BlanketEstimator,
    variables: Names,
    evidence: Mapping[Hashable, Any] | None = None,
    *,
    level: float = 0.95,
    n_draws: int = 1000,
) -> pd.DataFrame:
    """Answer a query in many graphs drawn from the posterior, each with its own draw of the parameters.

    `query` takes the best graph and its tables as known. This allows for doubt about both, so its mean can differ a
    little. Where continuous variables are involved, ask about one function, given regions and covariates.

    Parameters
    ----------
    variables : hashable or list
        What to ask about.
    evidence : dict, optional
        The known states or measurements of other variables.
    level : float, default 0.95
        The probability within the interval.
    n_draws : int, default 1000
        How many graphs to draw.

    Returns
    -------
    pandas.DataFrame
        One row a joint state, with its probability's ``mean`` and credible interval (``low``, ``high``). A continuous
        function has one row, of its expected value. ``n_subjects`` counts those who match the evidence, measurements
        within half a standard deviation. If they are few, the answer rests on the model more than on the data.

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a", n_subjects=300).table)
    >>> abnormal = model.query_interval("Fa", {"R1": 1}).loc[1]
    >>> bool(abnormal["low"] < 0.775 < abnormal["high"])
    True
    """
    check_is_fitted(model)
    check_count("n_draws", n_draws, 2, MAX_DRAWS)
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    names, evidence = as_names(variables), evidence or {}
    check_question(names, evidence, model.causal_graph_.nodes)
    # Functions that the query does not mention have no bearing on it, whatever their type.
    declared = model.nodes()
    involved = [name for name in declared.names if name not in model.posteriors_ or name in (*names, *evidence)]
    columns = with_canonical_states(in_canonical_order(declared.select(involved))[0])
    known = {name: _encoded(columns, name, evidence[name]) for name in columns.names if name in evidence}
    if columns.n_states.all():
        sampled: Any = SampledNetworks(model, columns, names, known, n_draws)
    else:  # It works on the function's own encoding, in which the states have their declared order.
        columns = declared.select(involved)
        known = {name: _encoded(columns, name, evidence[name]) for name in known}
        sampled = SampledRegressions(model, names, known, n_draws)
    answers = np.array(repeated(sampled, n_draws, _BATCH, "Graphs", model.n_jobs))
    low, high = np.quantile(answers, [(1 - level) / 2, (1 + level) / 2], axis=0)
    summary = {"mean": answers.mean(axis=0), "low": low, "high": high, "n_subjects": _n_matching(columns, known)}
    return pd.DataFrame(summary, _joint_states(columns, names)).reindex(_joint_states(declared, names))


def _joint_states(columns: Columns, names: list[Hashable]) -> pd.Index:
    states = [columns.states[columns.position[name]] or ("expected value",) for name in names]
    return pd.MultiIndex.from_product(states, names=names) if names[1:] else pd.Index(states[0], name=names[0])


def _encoded(columns: Columns, name: Hashable, value: Any) -> float:
    if states := columns.states[columns.position[name]]:
        check_known([value], states, f"state of {name!r} named")
        return states.index(value)
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(f"{name!r} is continuous, so its evidence must be a number, not {value!r}.")
    return float(value)


def _n_matching(columns: Columns, known: Mapping[Hashable, float]) -> int:
    rows = [columns.position[name] for name in known]
    values, allowed = (
        columns.values[rows].T,
        _NEAR * np.nanstd(columns.values[rows], axis=1) * (columns.n_states[rows] == 0),
    )
    return int((np.abs(values - list(known.values())) <= allowed).all(axis=1).sum())

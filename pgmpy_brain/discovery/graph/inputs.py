"""From a user's table and the name of a score to the columns that a graph is learned from."""

from typing import Any

import pandas as pd
from pgmpy import structure_score

from pgmpy_brain.data.columns import check_variables, checked_columns, complete_rows
from pgmpy_brain.data.ordering import in_canonical_order, with_canonical_states
from pgmpy_brain.data.variables import Columns, Declaration, Role, encode
from pgmpy_brain.exceptions import InputError, check_known, listing
from pgmpy_brain.families.choice import encode_for
from pgmpy_brain.families.external import PENALTIES

_OWN_SCORES = ("k2", "bdeu", "gaussian")
_PGMPY_SCORES = {
    score.get_class_tag("name"): score
    for score in vars(structure_score).values()
    if hasattr(score, "local_score") and score.get_class_tag("name") not in (None, *_OWN_SCORES)
}


def graph_table(data: pd.DataFrame) -> pd.DataFrame:
    """Check a table, and keep the rows that have any value."""
    table = checked_columns(data).dropna(how="all")
    if len(table) < 2:
        complete_rows(table)  # It says so.
    if (empty := table.columns[table.count() < 2]).size:
        raise InputError(f"{listing(empty)} has fewer than 2 values. Leave it out.")
    check_variables(table)
    return table


def encoded(table: pd.DataFrame, method: Any, declared: Declaration) -> tuple[Any, pd.DataFrame, Columns]:
    """Give the score, the rows that it can use, and their columns in canonical order.

    A row needs every function. A score that keeps its own data, and so cannot be given drawn cells, needs every cell.
    """
    functions = [name for name, role in declared.roles.items() if role == Role.FUNCTION]
    method = method.lower() if isinstance(method, str) else method
    if isinstance(method, str):
        check_known([method], [*_OWN_SCORES, *_PGMPY_SCORES, "ranks", "logistic"], "scoring_method")
    named = _PGMPY_SCORES.get(method) if isinstance(method, str) else None
    if method is None or (isinstance(method, str) and not named):
        table = table[table[functions].notna().all(axis=1)] if functions else table
        columns = encode_for(method, graph_table(table), declared)
    elif named and named.__name__ in PENALTIES and not functions:
        # These are computed here, from the columns. The instance only says which score is meant.
        counted, method = method.endswith("-d"), named(table.ffill().bfill(), declared.state_names)
        columns = encode(table, Declaration(as_states=counted, state_names=declared.state_names))
    else:
        table = complete_rows(table)
        method = named(table, state_names=declared.state_names) if named else method
        columns = encode_for(method, table, declared)
    return method, table, with_canonical_states(in_canonical_order(columns)[0])

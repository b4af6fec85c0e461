"""Conditions such as ``nihss>=10`` and definitions such as ``Severe=nihss>=10``. They are parsed, never evaluated."""

import fnmatch
import operator
import re
from collections.abc import Collection, Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import check_spelling, is_number, numbers
from pgmpy_brain.exceptions import InputError, check_known

_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_SIGN = re.compile("|".join(_OPERATORS))


def condition(table: pd.DataFrame, text: str, among: np.ndarray | None = None) -> pd.Series:
    """Give True, False, or NA where the column is missing, for each subject. Rows outside ``among`` are NA."""
    if table.index.name is not None and table.index.name not in table.columns:  # So that 'ID!=004' leaves one out.
        table = pd.concat([table, table.index.to_series()], axis=1)
    name, sign, value = _parts(text, table.columns)
    check_known([name], table.columns)
    whole, compare = table[name], _OPERATORS[sign]
    column = whole if among is None else whole.where(among)
    if sign in ("==", "!=") and not is_number(whole):
        check_spelling(column)
        check_known([value], whole.dropna().astype(str).unique(), f"value of {name!r} named")
        return compare(whole.astype(str), value).astype("boolean").mask(column.isna())
    if pd.isna(number := pd.to_numeric(value, errors="coerce")):
        raise InputError(f"In {text!r}, {value!r} is not a number. Give one comparison, with a decimal point.")
    return compare(numbers(column), number).astype("boolean").mask(column.isna())


def define(table: pd.DataFrame, text: str) -> tuple[pd.Series, str]:
    """Give the variable that ``column``, ``Name=column`` or ``Name=column>=value`` defines, and that column's name.

    A condition gives the states "no" and "yes".
    """
    name, source = _definition(text, table.columns)
    if source in table.columns or not _SIGN.search(source):
        check_known([source], table.columns)
        return table[source].rename(name), source
    states = condition(table, source).astype(object).map({False: "no", True: "yes"})
    column = _parts(source, table.columns)[0]
    return states.astype(pd.CategoricalDtype(["no", "yes"], ordered=True)).rename(name), column


def column_of(text: Hashable, columns: Collection[Hashable]) -> Hashable:
    """Give the name of the column that a condition or a definition is about, whether or not there is one."""
    if not isinstance(text, str):
        return text
    source = _definition(text, columns)[1]
    return source if source in columns or not _SIGN.search(source) else _parts(source, columns)[0]


def _definition(text: str, columns: Collection[Hashable]) -> tuple[str, str]:
    named = None if text in columns else re.fullmatch(r"([^<>!=]+)=(?!=)(.+)", text)
    return (named[1].strip(), named[2].strip()) if named else (text, text)


def _parts(text: str, columns: Collection[Hashable]) -> tuple[str, str, str]:
    """Give a condition's column, sign and value. A column's name may hold a sign itself."""
    signs = list(_SIGN.finditer(text))
    if not signs:
        raise InputError(f"{text!r} is not a condition. Write a column, one of {' '.join(_OPERATORS)}, and a value.")
    sign = next((sign for sign in reversed(signs) if text[: sign.start()].strip() in columns), signs[0])
    return text[: sign.start()].strip(), sign[0], text[sign.end() :].strip().strip("'\"")


def matching(names: Sequence[Hashable], patterns: Iterable[str]) -> list[Hashable]:
    """Keep, in their order, the names that equal or match one of the shell-style patterns."""
    kept: set[Hashable] = set()
    for pattern in patterns:
        found = [name for name in names if str(name) == pattern]
        found = found or [name for name in names if fnmatch.fnmatchcase(str(name), pattern)]
        if not found:
            check_known([pattern], names, "region that matches")
        kept.update(found)
    return [name for name in names if name in kept]

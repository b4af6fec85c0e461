"""What the text in a cell stands for: a number in some notation, a missing value, or a spreadsheet's error."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from pgmpy_brain.data.writing import unguarded
from pgmpy_brain.exceptions import InputError

MISSING = ["", "n/a", "N/A", "NA", "na", "NaN", "nan", "NAN", "<NA>", "null", "NULL", "."]
# #N/A, #DIV/0! and #NAME? keep their form in other languages (#NV, #WERT!). LibreOffice also writes Err:502.
_ERROR = re.compile(r"#(N/?[A-Z]|[¡¿]?[^\W\da-z]{2,}(/0)?[!?])|Err:\d{3}")
_MINUS = re.compile(r"^\u2212(?=[\d.,]+$)")  # as typeset tables have it
_SPACES = " \u00a0\u202f"
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?", re.ASCII
    )
    for mark, group in ((".", "," + _SPACES), (",", "." + _SPACES))
}


class Notation(NamedTuple):
    """What a file has shown of how it writes numbers."""

    delimiter: str = ","
    decimal: str = ""  # the mark of the fractions that are already parsed, if there are any


def decimal_marks(cells: Sequence[str]) -> str:
    """Give the decimal marks under which every cell is a number."""
    return "".join(mark for mark, number in _NUMBERS.items() if all(map(number.fullmatch, cells)))


def is_numeral(cell: str) -> bool:
    """Say whether text is a number in either notation."""
    return bool(decimal_marks([cell]))


def tidied(column: pd.Series) -> pd.Series:
    """Strip a file's text cells, and empty those that say they are missing."""
    texts = {cell: _MINUS.sub("-", unguarded(cell.strip())) for cell in column.dropna().unique().tolist()}
    column = column.map(texts).astype("str") if any(cell != text for cell, text in texts.items()) else column
    return column.mask(column.isin(MISSING))


def error_cells(column: pd.Series) -> pd.Series:
    """Mark the cells that hold a spreadsheet's error."""
    return column.isin([cell for cell in column.unique().tolist() if isinstance(cell, str) and _ERROR.fullmatch(cell)])


def with_numbers(table: pd.DataFrame, names: Iterable[Hashable], notation: Notation) -> pd.DataFrame:
    """Parse those of the named text columns that hold only numbers."""
    distinct = {name: table[name].dropna().unique().tolist() for name in names}
    marks = {name: decimal_marks(cells) for name, cells in distinct.items()}
    in_use, table = {notation.decimal, *marks.values()} & {".", ","}, table.copy(deep=False)
    for name, mark in marks.items():
        column, text = table[name], "".join(distinct[name])
        if mark == ".,":
            marked = next((cell for cell in distinct[name] if "." in cell or "," in cell), None)
            mark = "." if marked is None else _settle(name, marked, in_use, notation.delimiter)
        if mark and re.search(f"[,{_SPACES}]" if mark == "." else f"[.,{_SPACES}]", text):
            column = column.str.replace(f"[^-+\\deE{mark}]", "", regex=True).str.replace(",", ".")
        if mark:
            table[name] = pd.to_numeric(column)
    return table


def _settle(name: Hashable, marked: str, in_use: set[str], delimiter: str) -> str:
    """Let the rest of the file decide whether 1,234 or 1.234 is a decimal or a thousand."""
    seen = "." if "." in marked else ","
    if (seen, delimiter) in ((".", ","), (",", ";")):
        return seen
    if len(in_use) == 1:
        return next(iter(in_use))
    if seen == "." and delimiter != ";":
        return seen
    raise InputError(
        f"In column {name!r}, {marked!r} could be a decimal or a thousand. Save the table without "
        "thousands separators, as xlsx or with commas between cells and decimal points."
    )

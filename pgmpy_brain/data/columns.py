"""What a column holds: states, numbers, or something that is no variable at all."""

import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from pandas.api import types

from pgmpy_brain.exceptions import InputError, check_known, listing

Names = Hashable | Iterable[Hashable]
MAX_STATES = 255
UNNAMED = "Unnamed: 0"  # what pandas calls a first column that has no header
_ID_NAME = re.compile(
    r"((participant|subject|subj|sub|patient|case|study|record)[ _.-]?)?id|participant|subject|subj|patient"
    r"|imagename|names|measure:\w+|[lr]h\.(aparc|ba)[\w.]*\.\w+",  # as MRIcron, CAT12 and FreeSurfer write
    re.IGNORECASE,
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d{1,4}([./-])\d{1,2}\1\d{2,4}")
_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?")


def is_id_name(name: Hashable) -> bool:
    """Say whether a header is one of the usual names of a subject ID."""
    return _ID_NAME.fullmatch(str(name).strip()) is not None


def is_number(column: pd.Series) -> bool:
    """Say whether a column's type is numeric, and not boolean."""
    return types.is_numeric_dtype(column.dtype) and not types.is_bool_dtype(column.dtype)


def as_names(names: Names | None) -> list[Hashable]:
    """Take one column name, several or none, without repeats."""
    if names is None:
        return []
    return list(dict.fromkeys(names)) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def is_date(column: pd.Series) -> bool:
    """Say whether a column holds dates or times, by its type or as text."""
    if types.is_datetime64_any_dtype(column.dtype) or types.is_timedelta64_dtype(column.dtype):
        return True
    distinct = () if is_number(column) else column.dropna().unique()
    return len(distinct) > 2 and all(_DATE.fullmatch(str(value)) for value in distinct)


def is_serial(column: pd.Series) -> bool:
    """Say whether whole numbers were handed out, not measured: all differ, yet they are evenly spaced or crowded."""
    values = np.sort(column.dropna().to_numpy(float))
    if len(values) <= 20 or not np.isfinite(values).all() or (values % 1).any() or not (steps := np.diff(values)).all():
        return False
    # Of measurements with a neighbour 1 away, about half as many would have tied.
    return bool((steps == steps[0]).all() or (steps == 1).sum() > max(30, len(values) / 4) or (steps == 1).mean() > 0.9)


def why_not_a_variable(column: pd.Series) -> str | None:
    """Give the reason to think that a column is an ID, a date or free text, if there is one."""
    values = column.dropna()
    n_distinct = values.nunique()
    if (is_id_name(column.name) or column.name == UNNAMED) and n_distinct > 2:
        return "an ID"
    if is_date(values):
        return "a date"
    if is_number(values):
        if not is_serial(values):
            return None
        return "a row number" if values.max() - values.min() < len(values) else "an ID"
    if too_many_states(n_distinct, len(values)) and not mostly_numbers(values):
        return "an ID or free text"
    return None


def check_variables(table: pd.DataFrame) -> None:
    """Refuse a column that looks like an ID, a date or free text."""
    for name, column in table.items():
        if reason := why_not_a_variable(column):
            raise InputError(f"Column {name!r} looks like {reason}. Leave it out, or make it the table's index.")


def too_many_states(n_states: int, n_subjects: int) -> bool:
    """Say whether so many distinct values cannot be states: past the limit, or shared by almost no one."""
    return n_states > MAX_STATES or n_states > max(12, n_subjects // 3)


def mostly_numbers(values: pd.Series) -> bool:
    """Say whether most cells of a column of text are numbers."""
    counts = values.value_counts()
    return 2 * sum(count for value, count in counts.items() if _NUMBER.fullmatch(str(value).strip())) > len(values)


def numbers(column: pd.Series) -> pd.Series:
    """Give a column as numbers, or name the first cell that is not one."""
    parsed = pd.to_numeric(column.astype(object) if column.dtype == "category" else column, errors="coerce")
    unreadable = column[(parsed.isna() & column.notna()) | parsed.isin([np.inf, -np.inf])]
    if len(unreadable):
        # A stray word says more than a number in another notation does, so it is named first.
        row, cell = min(unreadable.items(), key=lambda item: _NUMBER.fullmatch(str(item[1])) is not None)
        raise InputError(
            f"Column {column.name!r} holds numbers, but the cell of {column.index.name or 'row'} {row} is "
            f"{str(cell)!r}. Write it as a plain number, or empty the cell to leave that subject out."
        )
    return parsed


def check_spelling(column: pd.Series) -> None:
    """Refuse typed text in which one state is spelt two ways, since each spelling would count as a state."""
    spellings: dict[str, str] = {}
    for state in column.dropna().unique() if types.is_string_dtype(column.dtype) else ():
        first = spellings.setdefault(unicodedata.normalize("NFKC", str(state)).casefold().rstrip(". "), state)
        if first != state:
            raise InputError(f"Column {column.name!r} has both {first!r} and {state!r}. Spell each state one way.")


def check_frame(data: pd.DataFrame, names: Iterable[Hashable] | None = None) -> list[Hashable]:
    """Refuse what is not a DataFrame with one column of each name, and give the names: by default, all."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame with one row a subject, not {type(data).__name__}.")
    if data.columns.nlevels > 1:
        raise InputError("The table has several levels of column names. Join them, so that each column has one name.")
    names = list(data.columns if names is None else names)
    check_known(names, data.columns)
    if repeated := [name for name in data.columns[data.columns.duplicated()] if name in names]:
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    if not names:
        raise InputError("The table has no columns to analyse.")
    return names


def checked_columns(data: pd.DataFrame, names: Iterable[Hashable] | None = None) -> pd.DataFrame:
    """Check the named columns, and give them with numbers that were kept as text parsed. Every row stays."""
    names = check_frame(data, names)
    table = data[names]
    for name, dtype in table.dtypes.items():
        if types.is_string_dtype(dtype) and mostly_numbers(table[name].dropna()):
            parsed = numbers(table[name])
            # A few numerals kept as text are state names; many are measurements, and so are numbers kept as objects.
            if parsed.nunique() > (12 if types.infer_dtype(table[name]) == "string" else 2):
                table = table.copy(deep=False)
                table[name] = parsed
    return table


def complete_rows(data: pd.DataFrame, names: Iterable[Hashable] | None = None) -> pd.DataFrame:
    """Check the named columns, and keep the subjects who have all of them."""
    table = checked_columns(data, names)
    complete = table.dropna()
    if len(complete) < 2:
        missing = table.isna().sum().sort_values(ascending=False)
        hint = f" Most cells are missing in {listing(missing[missing > 0].index, 3)}." if missing.any() else ""
        raise InputError(f"Only {len(complete)} of {len(table)} subjects have every column; 2 are needed.{hint}")
    return complete

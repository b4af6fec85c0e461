"""Which column holds the subject IDs, and whether each row is another person."""

import re
from collections.abc import Collection, Hashable, Iterator

import pandas as pd

from pgmpy_brain.data.columns import UNNAMED, is_date, is_id_name, is_number, is_serial, mostly_numbers
from pgmpy_brain.exceptions import InputError, listing

_ENDS_AS_ID = re.compile(r"[A-Z]{1,2}ID|.*[a-z]ID|(?i:.*[ _.-](id|no|nr)|mrn|eid)")
_SUMMARY_ROW = re.compile("(grand )?total:?|sum|mean|average|median|sd|std", re.IGNORECASE)
_LEADING = 20  # Bare numbers are tried as IDs only among so many first columns, as a table may have thousands.
_ONE_ROW_EACH = "Keep one row for each subject, as --where 'visit==1' would"


def may_name_an_id(name: Hashable) -> bool:
    """Say whether a column could become the IDs by its name, so that its leading zeros must be kept."""
    return name == UNNAMED or is_id_name(name) or _ENDS_AS_ID.fullmatch(str(name)) is not None


def counts_rows(column: pd.Series) -> bool:
    """Say whether a column is 0, 1, 2, ... or 1, 2, 3, ..., as row numbers are."""
    cells = column.astype(str).tolist()
    return any(cells == [*map(str, range(start, start + len(cells)))] for start in (0, 1))


def holds_row_numbers(column: pd.Series) -> bool:
    """Say whether a column may be the row numbers that R and pandas write, in any order and with any gaps."""
    return column.name == UNNAMED and _is_plain_count(column)


def _is_plain_count(column: pd.Series) -> bool:
    return column.dropna().astype(str).str.fullmatch(r"0|[1-9]\d*").all()


def named_id(table: pd.DataFrame) -> Hashable | None:
    """Give the column that is named as an ID. Of several, one that only counts the rows comes last."""

    def doubt(name: Hashable) -> tuple[bool, ...]:
        column = table[name]
        return column.nunique() <= 2 < len(column), name != "participant_id", counts_rows(column), name == UNNAMED

    names = [name for name in table if is_id_name(name) or (name == UNNAMED and not holds_row_numbers(table[name]))]
    return min(names, key=doubt, default=None)


def unique_ids(table: pd.DataFrame) -> list[Hashable]:
    """Give the columns that look like IDs and differ in every row."""
    return [
        name
        for place, name, column in _candidates(table)
        if (_looks_like_id(column) or (is_number(column) and (place == 0 or is_serial(column))))
        and column.nunique() == len(column)
        and not holds_row_numbers(column)
    ]


def rival_ids(table: pd.DataFrame, ids: pd.Series | None) -> list[Hashable]:
    """Give the columns that could be the real IDs, if there are none in use or those may be row numbers."""
    if ids is None or counts_rows(ids):
        return unique_ids(table)
    if ids.name == "participant_id" or not _is_plain_count(ids):
        return []
    # Row numbers, and a database's record numbers, no longer count up once a table is sorted or has lost a row.
    return [name for name in unique_ids(table) if _looks_like_id(table[name])]


def unnamed_id(table: pd.DataFrame, variables: Collection[Hashable]) -> Hashable | None:
    """Give the column that serves as the IDs where none has a usual name. Bare numbers could be anything."""
    unique = [name for name in unique_ids(table) if name not in variables]
    if not unique and UNNAMED in table and pd.to_numeric(table[UNNAMED], errors="coerce").min() > len(table):
        return UNNAMED  # Such numbers do not count these rows.
    return next((name for name in unique if _looks_like_id(table[name])), None)


def check_ids(ids: pd.Series) -> None:
    """Refuse IDs that are missing or repeated, and a row of totals."""
    for row in ids.index[ids.isna()]:
        raise InputError(f"Row {row} has no {ids.name!r}. Fill it in, or remove the row.")
    for row, subject in ids.items():
        if _SUMMARY_ROW.fullmatch(str(subject)):
            raise InputError(f"Row {row} ({subject!r}) sums up the others, and is no subject. Remove it.")
    if len(repeated := ids[ids.duplicated()].unique()):
        raise InputError(f"{ids.name!r} repeats {listing(repeated)}. {_ONE_ROW_EACH}, or name another ID with --id.")


def note_on_repeats(table: pd.DataFrame, identified: bool, variables: Collection[Hashable]) -> list[str]:
    """Name a column that looks like a person's ID and repeats, or refuse it if nothing else tells the rows apart."""
    notes = []
    for place, name, column in _candidates(table):
        if name in variables or column.count() < 0.9 * len(column):
            continue
        repeated = column[column.duplicated() & column.notna()].unique()
        if len(repeated) and _has_many_values(column) and (_looks_like_id(column) or _has_visits(table, place)):
            found = f"{name!r} looks like an ID, and repeats"
            if not identified:
                raise InputError(
                    f"{found} {listing(repeated, 3)}. {_ONE_ROW_EACH}. "
                    "If every row is another person, give each its own ID, and name that column with --id."
                )
            notes.append(
                f"{found} in {column.duplicated(keep=False)[column.notna()].sum()} rows. Each row was taken as "
                "an independent subject. If some are visits of one person, pick one with --where."
            )
    return notes


def note_on_sessions(ids: pd.Series) -> list[str]:
    """Say so if BIDS IDs such as sub-1_ses-2 are several sessions of one person."""
    people = ids.astype(str).str.extract(r"(sub-[A-Za-z0-9]+)_ses-", expand=False).dropna()
    n_rows = people.duplicated(keep=False).sum()
    found = f"{n_rows} rows are sessions of people who have several, by their {ids.name!r}."
    return [f"{found} Each row was taken as an independent subject. Pick one session with --where."] if n_rows else []


def _candidates(table: pd.DataFrame) -> Iterator[tuple[int, Hashable, pd.Series]]:
    """Yield the place, name and cells of the columns that could label people: whole numbers, and text but for dates."""
    for place, (name, dtype) in enumerate(table.dtypes.items()):
        if place < _LEADING or may_name_an_id(name) or not pd.api.types.is_numeric_dtype(dtype):
            column = table[name]
            if (column.dropna() % 1 == 0).all() if is_number(column) else not is_date(column):
                yield place, name, column


def _has_many_values(column: pd.Series) -> bool:
    """Tell people, who have a few rows each, from groups and sites."""
    distinct = column.nunique()
    return (distinct > 12 and 8 * distinct >= len(column)) or (distinct > 4 and 2 * distinct >= len(column))


def _looks_like_id(column: pd.Series) -> bool:
    """Say whether a column has many values, and is named as an ID or holds codes such as P017."""
    named = may_name_an_id(column.name)
    if (is_number(column) and not named) or not _has_many_values(column):
        return False
    values, counts = column.dropna(), column.value_counts()
    # Sites are larger, and differ in size more, than people do in their number of visits.
    are_many = len(counts) > 12
    if counts.max() > 2 * counts.median() + are_many and not (are_many and counts.mean() <= 3):
        return False
    return named or (values.astype(str).str.fullmatch(r"(\S+ )?\S*\d\S*").mean() > 0.8 and not mostly_numbers(values))


def _has_visits(table: pd.DataFrame, place: int) -> bool:
    """Say whether a column's values repeat as people do over visits, more regularly than chance would have it."""
    column = table.iloc[:, place]
    counts = column.value_counts()
    if len(counts) > 12 and counts[counts > 1].value_counts().max() >= 0.9 * len(counts):
        return True
    if place > 2:  # Trying every pair of columns would take long.
        return False
    pairs = (counts * (counts - 1) // 2).sum()
    for _, _, visit in _candidates(table):
        if not counts.max() <= visit.nunique() <= 12:
            continue
        by_chance = (1 - (visit.value_counts(normalize=True) ** 2).sum()) ** pairs
        if by_chance < 1e-4 and not pd.MultiIndex.from_arrays([column, visit]).has_duplicates:
            return True
    return False

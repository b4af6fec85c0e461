"""Find the header of a table file, check the shape of its rows, and read them with pandas."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from pgmpy_brain.data.cells import MISSING, Notation, decimal_marks, is_numeral
from pgmpy_brain.data.columns import UNNAMED, is_number
from pgmpy_brain.data.identifiers import may_name_an_id
from pgmpy_brain.data.writing import unguarded
from pgmpy_brain.exceptions import InputError, check_known, listing

MAX_BYTES = 2**30
_FIRST_ROWS = 50  # which decide the delimiter, the header and the decimal mark


def read_file(path: Path, sheet: str | None, id_column: str | int | None) -> tuple[pd.DataFrame, Notation]:
    """Give the rows by their number in the file, and its notation. Possible IDs and irregular columns stay text."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError("The file is past the limit of 1 GB for a table.")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _read(io.StringIO(_sheet_as_text(path, sheet)), "\t", id_column)
        if sheet is not None:
            raise InputError("Only an xlsx workbook has sheets. Leave out --sheet.")
        with path.open(encoding="utf-8-sig") as file:
            delimiter = _delimiter(list(islice(filter(str.strip, file), _FIRST_ROWS)))
            return _read(file, delimiter, id_column)
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.") from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.") from None
    except (csv.Error, pd.errors.ParserError, zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"This is not a CSV, TSV or xlsx table ({error}). Check its header and first rows.") from None


def _sheet_as_text(path: Path, sheet: str | None) -> str:
    with pd.ExcelFile(path, engine="openpyxl") as book:
        if sheet is not None:
            check_known([sheet], book.sheet_names, "sheet")
        sheets = pd.read_excel(book, None if sheet is None else [sheet], header=None, dtype=object, na_filter=False)
    filled = {name: cells for name, cells in sheets.items() if not cells.empty}
    if len(filled) > 1:
        raise InputError(f"Several sheets hold data ({listing(filled, 12)}). Pick one with --sheet (sheet= in Python).")
    # pandas gives NaN for an error cell, and "" for an empty one.
    return "".join(
        cells.map(_plain).to_csv(sep="\t", header=False, index=False, na_rep="#N/A", lineterminator="\n")
        for cells in filled.values()
    )


def _plain(cell: object) -> str | None:
    """Write a workbook's cell so that a number such as 1.234 cannot be taken for a thousand, as such text may be."""
    if isinstance(cell, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", str(cell)):
        return f"{cell}0"
    return None if cell != cell else str(cell)


def _delimiter(lines: list[str]) -> str:
    """Give the mark that the fewest lines lack. In a tie the comma loses, as it may be a decimal mark."""
    having = {mark: sum(mark in line for line in lines) for mark in "\t;,"}
    mark = max(having, key=having.__getitem__)
    # Spaces occur in any text, so they count only where they split lines evenly.
    evenly = Counter(len(row) for line in lines if len(row := re.findall(r'"[^"]*"|\S+', line)) > 1)
    return " " if evenly and max(evenly.values()) > max(having[mark], len(lines) / 2) else mark


def _rows(file: TextIO, delimiter: str, header: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not blank, numbered from 1. To save time, those that plainly fit ``header`` are empty."""
    file.seek(0)
    can_count = header and all(header) and delimiter != " "
    for number, line in enumerate(file, 1):
        is_plain = can_count and (line[0].isalnum() or line[0] == "-") and '"' not in line and header[-1] not in line
        if is_plain and line.count(delimiter) == len(header) - 1:
            yield number, []
            continue
        row = next(csv.reader(chain([line], file), delimiter=delimiter, skipinitialspace=True, strict=True))
        if any(map(str.strip, row)):
            yield number, row


def _read(file: TextIO, delimiter: str, id_column: str | int | None) -> tuple[pd.DataFrame, Notation]:
    first = {number: [cell.strip() for cell in row] for number, row in islice(_rows(file, delimiter), _FIRST_ROWS)}
    start = _header_row(first)
    below = [row for number, row in first.items() if number > start]
    header = ["", *first[start]] if _has_row_names(first[start], below) else first[start]
    names, numbers = _check_rows(((n, row) for n, row in _rows(file, delimiter, header) if n > start), header)

    # The fast parser reads the columns that are regular under one decimal mark, and leaves the rest as text.
    cells = {cell for row in below for cell in row} if delimiter != "," else set()
    marks = Counter(decimal_marks([cell]) for cell in cells)
    decimal = "," if marks[","] > marks["."] or (delimiter == ";" and not marks["."]) else "."
    wanted = {number - 1 for number in numbers}

    def parse(places: list[int], as_text: list[int]) -> pd.DataFrame:
        file.seek(0)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                file,
                sep=delimiter,
                header=None,
                names=range(max(names) + 1),
                index_col=False,
                usecols=places,
                skiprows=lambda row: row not in wanted,
                skipinitialspace=True,
                decimal=decimal,
                na_values=MISSING,
                keep_default_na=False,
                dtype=dict.fromkeys(as_text, str),
            )

    ids = [
        place
        for order, (place, name) in enumerate(names.items())
        if may_name_an_id(name) or id_column in (name, order, order - len(names))
    ]
    table = parse(list(names), ids)
    if mixed := [place for place, column in table.items() if not is_number(column) and column.dtype != "str"]:
        table[mixed] = parse(mixed, mixed)
    has_fractions = any((column % 1 > 0).any() for _, column in table.items() if column.dtype == float)
    table = table.set_axis(list(names.values()), axis=1).set_axis(pd.Index(numbers, name="row"))
    return table, Notation(delimiter, decimal if has_fractions else "")


def _header_row(rows: dict[int, list[str]]) -> int:
    """Give the number of the header, which may lie under a title or under comments such as those of a .val file."""
    widths = pd.Series({n: len(row) if all(row[1:]) else sum(map(bool, row)) for n, row in rows.items()}, dtype=int)
    # A title fills less of its row than a header does. A header may leave only an index column unnamed.
    wide = list(widths.index[(widths > min(widths.max() / 2, widths.median() - 1)) & (widths >= min(2, widths.max()))])
    if not wide or wide[0] == max(rows):
        raise InputError("There is no header with rows of data below it.")
    after_comments = next((place for place, number in enumerate(wide) if not rows[number][0].startswith("#")), 0)
    for number in wide[after_comments], wide[max(after_comments - 1, 0)]:
        if not _is_data(rows[number], [row for later, row in rows.items() if later > number]):
            return number
    raise InputError(f"The table has no header: row {number} holds values. Add a first row that names each column.")


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Say whether a row holds numbers, and otherwise only text like that in the cells below it."""
    numerals = [cell for cell in row if is_numeral(cell)]
    if not numerals or (len(numerals) > 2 and numerals in ([*map(str, range(k, k + len(numerals)))] for k in (0, 1))):
        return False  # Regions may be named by their numbers.
    for place, cell in enumerate(row):
        if cell not in MISSING and not is_numeral(cell):
            shapes = {re.sub(r"\d+", "0", other[place]) for other in below if place < len(other)}
            if re.sub(r"\d+", "0", cell) not in shapes:
                return False
    return True


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    """Recognise R's ``write.table``, whose header has no cell above the row numbers."""
    if not all(len(row) == len(header) + 1 and row[0].isdecimal() and row[-1] for row in below):
        return False
    # Any other long row is a mistake, so the numbers must count up or stand beside codes, and those must be IDs.
    numbers, ids = [int(row[0]) for row in below], {row[1] for row in below}
    counts_up = numbers == [*range(1, len(below) + 1)] and all(map(str.isdigit, ids))
    return len(ids) == len(below) and (counts_up or not any(map(is_numeral, ids)))


def _check_rows(rows: Iterator[tuple[int, list[str]]], header: list[str]) -> tuple[dict[int, str], list[int]]:
    """Give the names of the columns by place, and the rows' numbers. pandas would pad or shift an irregular row."""
    names = {place: unguarded(name) for place, name in enumerate(header) if name}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")
    first, last, numbers = min(names), max(names), []
    unnamed = [place for place in range(last) if place not in names]
    for number, row in rows:
        numbers.append(number)
        if not row:
            continue
        if len(row) <= last:
            raise InputError(
                f"Row {number} has fewer cells than the header. Complete it, or remove it if it is a note."
            )
        for place in (*unnamed, *range(last + 1, len(row))):
            if row[place].strip() and place == first - 1:
                names[place] = f"{UNNAMED}.1" if UNNAMED in header else UNNAMED  # Each save by pandas adds one.
            elif row[place].strip() and place not in names:
                raise InputError(
                    f"Row {number} has a cell in column {place + 1}, which has no name. Name it, or mend the row."
                )
        if all(row[place].strip() == header[place] for place in range(first, last + 1)):
            raise InputError(f"Row {number} repeats the header. Remove it.")
    return dict(sorted(names.items())), numbers

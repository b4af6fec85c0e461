"""The one door for table files."""

import csv
import io
import re
import zipfile
from collections.abc import Hashable, Sequence
from itertools import zip_longest
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import is_id_name
from pgmpy_brain.data.writing import unguarded
from pgmpy_brain.exceptions import InputError, check_known, listing

MAX_BYTES = 2**30
_MISSING = ["", "n/a", "N/A", "NA", "na", "NaN", "nan", "NAN", "#N/A", "<NA>", "null", "NULL", "."]
_SUMMARY_ROW = "(grand )?total:?|sum|mean|average|median|sd|std"
_SPACES = " \u00a0\u202f"
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?", re.ASCII
    )
    for mark, group in ((".", "," + _SPACES), (",", "." + _SPACES))
}


def read_table(path: str | PathLike[str], id_column: str | int | None = None) -> pd.DataFrame:
    r"""Read a CSV, TSV or xlsx file with one row a subject.

    Blank rows and a title above the header are skipped. ``n/a`` and empty cells are missing. A column with any cell
    that is not a number stays text, and is refused only if an analysis needs it as numbers.

    Parameters
    ----------
    path : path
        UTF-8 text separated by commas, semicolons or tabs, or a workbook with one filled sheet.
    id_column : str or int, optional
        The name or position of the subject IDs, which become the index and stay text. By default a column named
        like ``participant_id`` or ``ID``; without one, rows are indexed by their number in the file.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "study.csv")).write_text("ID;load\n004;0,5\n010;n/a\n")
    ...     read_table(path)["load"].to_dict()
    {'004': 0.5, '010': nan}
    """
    path = Path(path)
    try:
        cells, delimiter = _cells(path)
        return _typed(_indexed(_under_header(cells), id_column), delimiter)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (csv.Error, zipfile.BadZipFile, KeyError) as error:
        raise InputError(
            f"{path} is not a CSV, TSV or xlsx table ({error}). Check its header and first rows."
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _cells(path: Path) -> tuple[pd.DataFrame, str | None]:
    """Give every cell as text, indexed by its row in the file. Cells past the end of a short line are None."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError("The file is past the limit of 1 GB for a table.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
        filled = [name for name, sheet in book.items() if not sheet.empty]
        if len(filled) > 1:
            raise InputError(f"Several sheets hold data ({listing(filled)}). Save the one to analyse on its own.")
        cells, delimiter = book[filled[0]] if filled else pd.DataFrame(), None
    else:
        text = path.read_text(encoding="utf-8-sig")
        lines = text.strip().split("\n")
        # The delimiter is the one that the fewest lines lack. In a tie the comma loses, as it may be a decimal mark.
        delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in lines[:200]))
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        cells = pd.DataFrame(zip_longest(*rows), dtype=object).T
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row")), delimiter


def _under_header(cells: pd.DataFrame) -> pd.DataFrame:
    lengths = cells.notna().sum(axis=1)
    codes, distinct = pd.factorize(cells.to_numpy().ravel())  # Most cells repeat. An absent one gets the code -1.
    texts = np.array([*(unguarded(cell.strip()) for cell in distinct), ""], object)
    cells = pd.DataFrame(texts[codes].reshape(cells.shape), cells.index, cells.columns, dtype=object)
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    widths = filled.sum(axis=1)[cells.index]
    # A title fills less of its row than a header does. A header may leave only an index column unnamed.
    headers = widths.index[(widths > min(widths.max() / 2, widths.median() - 1)) & (widths >= min(2, widths.max()))]
    if not len(headers) or headers[0] == cells.index[-1]:
        raise InputError("There is no header with rows of data below it.")
    header, body = cells.loc[headers[0]], cells.loc[headers[0] + 1 :]

    for row in body.index[lengths[body.index] <= header.index[header != ""].max()]:
        raise InputError(f"Row {row} has fewer cells than the header. Complete it, or remove it if it is a note.")
    for place in header.index[1:][header.iloc[1:] == ""]:
        row = filled.index[filled[place]][-1]
        raise InputError(f"Row {row} has a cell in column {place + 1}, which has no name. Name it, or mend the row.")
    if header.duplicated().any():
        raise InputError(f"More than one column is named {listing(header[header.duplicated()])}. Rename them.")
    for row in body.index[(body.iloc[:, -2:] == header.iloc[-2:]).all(axis=1)]:
        raise InputError(f"Row {row} repeats the header. Remove it.")
    return body.set_axis([name or "ID" for name in header], axis=1)


def _indexed(table: pd.DataFrame, id_column: str | int | None) -> pd.DataFrame:
    if id_column is None:
        id_column = next((name for name in table.columns if is_id_name(name)), None)
        if id_column is None:
            return table
    name = table.columns[id_column] if isinstance(id_column, int) else id_column
    check_known([name], table.columns)
    for row in table.index[table[name].isin(_MISSING)]:
        raise InputError(f"Row {row} has no {name!r}. Fill it in, or remove the row.")
    for row in table.index[table[name].str.fullmatch(_SUMMARY_ROW, case=False)]:
        raise InputError(f"Row {row} ({table[name][row]!r}) sums up the others, and is no subject. Remove it.")
    if len(repeated := table[name][table[name].duplicated()].unique()):
        raise InputError(f"{name!r} repeats {listing(repeated)}. Keep one row for each subject.")
    return table.astype({name: str}).set_index(name)


def _typed(table: pd.DataFrame, delimiter: str | None) -> pd.DataFrame:
    """Parse the columns that hold only numbers. Where 1,234 or 1.234 reads both ways, the rest of the file decides."""
    table = table.astype(object).mask(table.isin(_MISSING))
    distinct = {name: column.dropna().unique().tolist() for name, column in table.items()}
    marks = {name: _decimal_marks(cells) for name, cells in distinct.items()}
    in_use = {possible for possible in marks.values() if possible in (".", ",")}
    columns = {}
    for name, column in table.items():
        mark = marks[name]
        if mark == ".,":
            mark = _settle(name, distinct[name], in_use, delimiter)
        if mark and re.search(f"[,{_SPACES}]" if mark == "." else ".", "".join(distinct[name])):
            column = column.str.replace(f"[^-+\\deE{mark}]", "", regex=True).str.replace(",", ".")
        columns[name] = pd.to_numeric(column) if mark else column.infer_objects()
    return pd.DataFrame(columns, table.index)


def _decimal_marks(cells: Sequence[str]) -> str:
    """Give the decimal marks under which every cell is a number."""
    return "".join(mark for mark, number in _NUMBERS.items() if all(map(number.fullmatch, cells)))


def _settle(name: Hashable, cells: Sequence[str], in_use: set[str], delimiter: str | None) -> str:
    marked = next((cell for cell in cells if "." in cell or "," in cell), None)
    if marked is None:
        return "."
    seen = "." if "." in marked else ","
    if (seen, delimiter) in ((".", ","), (".", None), (",", ";")):
        return seen
    if len(in_use) == 1:
        return next(iter(in_use))
    if (seen, delimiter) == (".", "\t"):
        return seen
    raise InputError(
        f"In column {name!r}, {marked!r} could be a decimal or a thousand. Save the table without "
        "thousands separators, as xlsx or with commas between cells and decimal points."
    )

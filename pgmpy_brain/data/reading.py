"""A table file as a DataFrame."""

from collections.abc import Iterable
from os import PathLike

import pandas as pd

from pgmpy_brain.data.codes import Codes
from pgmpy_brain.data.subjects import CODES_NOTE, choose_subjects
from pgmpy_brain.exceptions import warn


def read_table(
    path: str | PathLike[str],
    id_column: str | int | None = None,
    *,
    sheet: str | None = None,
    where: str | Iterable[str] = (),
    missing: Codes = (),
    not_missing: Codes = (),
) -> pd.DataFrame:
    r"""Read a CSV, TSV or xlsx file with one row a subject.

    Blank rows and a title above the header are skipped. ``n/a``, empty cells and a spreadsheet's errors are missing.
    A column with any other cell that is not a number stays text, and is refused only if an analysis needs numbers.

    Parameters
    ----------
    path : path
        UTF-8 text separated by commas, semicolons, tabs or spaces; MRIcron's ``.val``; or a workbook.
    id_column : str or int, optional
        The name or position of the subject IDs, which become the index and stay text. By default a column named
        like ``participant_id`` or ``ID``, or else one with a different code such as ``P017`` in every row. Without
        one, rows are indexed by their number in the file.
    sheet : str, optional
        The sheet to read, where a workbook has several that hold data.
    where : str or list of str
        Conditions that the rows must meet, such as ``"visit==month3"``. IDs may repeat among the other rows.
    missing : number, str or a list of them
        Codes for a missing value: ``-9999`` or ``"unknown"`` in every column but the ID, ``"nihss=99"`` in one.
    not_missing : number, str or a list of them
        Values that look like such codes and are real, in the columns that ``where`` names.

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
    subjects = choose_subjects(
        path, id_column=id_column, sheet=sheet, where=where, missing=missing, not_missing=not_missing
    )
    for note in subjects.notes:
        if not note.startswith(CODES_NOTE):  # The caller asked for that.
            warn(note)
    return subjects.table

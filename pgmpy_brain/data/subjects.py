"""From a table file or a DataFrame to the subjects of an analysis, with who was left out and why."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pgmpy_brain.data import identifiers
from pgmpy_brain.data.cells import Notation, error_cells, tidied, with_numbers
from pgmpy_brain.data.codes import Codes, check_missing_codes, coded_cells
from pgmpy_brain.data.columns import UNNAMED, check_frame, is_number
from pgmpy_brain.data.conditions import column_of, condition
from pgmpy_brain.data.files import read_file
from pgmpy_brain.data.joining import NO_IMAGE, join_subjects
from pgmpy_brain.exceptions import InputError, check_known, collected_warnings, listing

CODES_NOTE = "Cells with a code for a missing value"
_UNMET = "does not meet"


@dataclass(frozen=True, eq=False)
class Subjects:
    """Every row of a table, and which are still in the analysis. `choose_subjects` makes one."""

    rows: pd.DataFrame  # all of them, indexed by IDs that may repeat
    reasons: pd.Series  # by position, why each row is out; missing for those that are in
    waiting: tuple[str, ...]  # conditions on columns that have yet to be measured
    not_missing: Codes
    n_error_cells: int
    notes: list[str]  # these name no subject
    other_ids: list[Hashable]  # columns that may be the real IDs, where those in use may only count the rows
    unmatched: Mapping[str, list[Hashable]]  # the names of files that have no row

    @cached_property
    def table(self) -> pd.DataFrame:
        """The chosen rows, indexed by ID. Without IDs, the index is named "row"."""
        return self.rows[self.reasons.isna().to_numpy()]

    @property
    def left_out(self) -> dict[str, list[Hashable]]:
        """The subjects who have no chosen row, by reason. Each is listed once."""
        reasons = self.reasons.set_axis(self.rows.index)
        reasons = reasons[~reasons.index.isin(self.table.index) & ~reasons.index.duplicated(keep="last")]
        return {**self.unmatched, **{reason: list(reasons.index[reasons == reason]) for reason in reasons.unique()}}

    @property
    def eligible(self) -> pd.DataFrame:
        """The rows that meet the conditions, whether or not they have all that the analysis needs."""
        rows = self.rows[~self.reasons.astype(str).str.startswith(_UNMET, na=False).to_numpy(bool)]
        return rows[~rows.index.duplicated()]

    def check_codes(self, columns: Iterable[Hashable]) -> None:
        """Refuse a code for a missing value in the chosen rows of the columns that are used. Others are skipped."""
        check_missing_codes(
            self.table[[name for name in dict.fromkeys(columns) if name in self.rows]], self.not_missing
        )

    def join[Item](
        self, named: Mapping[Hashable, Item], absent: str = NO_IMAGE, in_order: bool = False
    ) -> tuple[dict[Hashable, Item], Self]:
        """Key named items, such as files, by the IDs of the chosen rows, and leave out the rows that have none.

        With ``in_order``, the items follow all the table's rows or, if subjects have several, the chosen ones.
        """
        everyone = self.rows[~self.rows.index.duplicated() & self.rows.index.notna()].iloc[:, :0]
        if in_order and len(named) == len(self.rows):
            items = [item for item, is_in in zip(named.values(), self.reasons.isna(), strict=True) if is_in]
            return dict(zip(self.table.index, items, strict=True)), self
        if in_order:
            return join_subjects(named, self.table if len(self.table) == len(everyone) else self.rows, absent, True)[
                0
            ], self
        self._check_other_ids(named)
        joined, unmatched = join_subjects(named, everyone, absent)
        unmatched.pop(absent, None)
        chosen = self._without(~self.rows.index.isin(list(joined)), absent)
        if chosen.table.empty:
            raise InputError(f"Every subject who meets the conditions has {absent}. Check --where and the names.")
        chosen = replace(chosen, unmatched={**self.unmatched, **unmatched})
        return {subject: joined[subject] for subject in chosen.table.index}, chosen

    def with_measures(self, measures: pd.DataFrame) -> Self:
        """Add the columns that the table lacks from one that is indexed by ID, and apply the waiting conditions."""
        new = measures[[name for name in measures if name not in self.rows]].reindex(self.rows.index)
        chosen = replace(self, rows=pd.concat([self.rows, new], axis=1), waiting=())
        for text in self.waiting:
            chosen = replace(chosen, reasons=_after(text, chosen.rows, chosen.reasons))
        return chosen

    def without(self, left_out: Mapping[str, Collection[Hashable]]) -> Self:
        """Leave out these subjects, by reason."""
        chosen = self
        for reason, subjects in left_out.items():
            if reason not in self.unmatched:
                chosen = chosen._without(self.rows.index.isin(list(subjects)), reason)
        return chosen

    def _without(self, is_out: Iterable[bool], reason: str) -> Self:
        return replace(self, reasons=self.reasons.mask(self.reasons.isna() & pd.Series(list(is_out)), reason))

    def _check_other_ids(self, named: Mapping[Hashable, object]) -> None:
        """Refuse to join by numbers that may count the rows, where another column fits the names as well."""

        def rows_by_name(ids: pd.Index) -> dict[Hashable, int]:
            try:
                with collected_warnings():
                    joined, _ = join_subjects({name: name for name in named}, pd.DataFrame(index=ids))
            except InputError:
                return {}
            return {name: ids.get_loc(subject) for subject, name in joined.items()}

        by_number = rows_by_name(self.table.index) if self.other_ids else {}
        for name in self.other_ids:
            by_other = rows_by_name(pd.Index(self.table[name]))
            if by_other != by_number and 2 * len(by_other) > len(by_number):
                raise InputError(
                    f"{self.rows.index.name!r} may only count the rows, and {name!r} fits the files' names too. "
                    "Name the column of subject IDs with --id."
                )


def choose_subjects(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    id_column: str | int | None = None,
    sheet: str | None = None,
    where: str | Iterable[str] = (),
    missing: Codes = (),
    not_missing: Codes = (),
    variables: Iterable[Hashable] = (),
    measured: Collection[Hashable] = (),
) -> Subjects:
    """Read a table, and choose one row for each subject. Every command starts here.

    Then call, as far as they apply: `Subjects.join` with the files, `Subjects.check_codes` with the columns that are
    used, and `Subjects.with_measures` once the images are measured. ``join`` and ``with_measures`` give a new object,
    whose ``table``, ``left_out``, ``notes`` and ``n_error_cells`` cover all the steps so far.

    Parameters
    ----------
    source : path or pandas.DataFrame
        A DataFrame's index holds the IDs if it is named or is not whole numbers.
    id_column : str or int, optional
        The name or position of the subject IDs (``--id``). By default they are found.
    sheet : str, optional
        The sheet of a workbook (``--sheet``).
    where : list of str
        Conditions such as ``visit==1``, on the ID or any other column (``--where``). IDs may repeat until then.
    missing : list of numbers or str
        Codes for a missing value (``--missing``): ``999`` in every column but the ID, ``"nihss=99"`` in one.
    not_missing : list of numbers or str
        Values that look like such codes and are real (``--not-missing``), written in the same two ways.
    variables : list of str
        The functions and covariates as the user wrote them, such as ``Severe=nihss>=10``. Their columns are not
        taken for IDs, and are checked for codes, as are those of the conditions.
    measured : list of str
        Columns that the images will give, such as ``lesion_volume``. Conditions on them wait for ``with_measures``.

    Returns
    -------
    Subjects
    """
    conditions = [where] if isinstance(where, str) else list(where)
    if not isinstance(source, str | PathLike):
        if sheet is not None:
            raise InputError("A DataFrame has no sheets. Leave out sheet.")
        table, id_name = _from_frame(source, id_column)
        return _choose(table, None, id_name, conditions, missing, not_missing, variables, measured)
    try:
        table, notation = read_file(Path(source), sheet, id_column)
        return _choose(table, notation, id_column, conditions, missing, not_missing, variables, measured)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _from_frame(table: pd.DataFrame, id_column: str | int | None) -> tuple[pd.DataFrame, Hashable | None]:
    """Give the rows under an index named "row", with an index of IDs turned into a column."""
    check_frame(table)
    index = table.index
    if index.nlevels > 1:
        return table.reset_index().rename_axis("row"), id_column
    if pd.api.types.is_integer_dtype(index) and index.name in (None, "row"):
        return (table if index.is_unique else table.reset_index(drop=True)).rename_axis("row"), id_column
    if index.name is None and (named := identifiers.named_id(table)) is not None:
        return table.reset_index(drop=True).rename_axis("row"), named if id_column is None else id_column
    name = "ID" if index.name is None else index.name
    if isinstance(id_column, int) and -table.shape[1] <= id_column < table.shape[1]:
        id_column = table.columns[id_column]
    # A copy joins the blocks of a wide table, about which pandas would warn.
    table = table.copy().rename_axis(name).reset_index(drop=name in table).rename_axis("row")
    return table, name if id_column is None else id_column


def _choose(
    table: pd.DataFrame,
    notation: Notation | None,
    id_column: Hashable | None,
    conditions: list[str],
    missing: Codes,
    not_missing: Codes,
    variables: Iterable[Hashable],
    measured: Collection[Hashable],
) -> Subjects:
    if isinstance(id_column, int) and -table.shape[1] <= id_column < table.shape[1]:
        id_column = table.columns[id_column]
    if id_column == "ID" and "ID" not in table and UNNAMED in table:
        id_column = UNNAMED
    check_known([] if id_column is None else [id_column], table.columns)
    as_written = table.copy(deep=False)
    for name, column in table.items():
        if notation and not is_number(column):
            as_written[name] = tidied(column)
    id_name = identifiers.named_id(as_written) if id_column is None else id_column
    if id_name == UNNAMED and "ID" not in table:
        as_written, id_name = as_written.rename(columns={UNNAMED: "ID"}), "ID"
    table, n_errors, notes = _values(as_written, id_name, missing, notation)

    known = list(dict.fromkeys([*table.columns, *measured]))
    waiting = tuple(text for text in conditions if column_of(text, known) in known[table.shape[1] :])
    for text in waiting:  # A mistake shows before any image is read.
        condition(pd.DataFrame(columns=known, dtype=float), text)
    reasons = pd.Series(index=range(len(table)), dtype=object)
    for text in conditions:
        reasons = reasons if text in waiting else _after(text, table, reasons)
    if notation and reasons.notna().any():  # A word in a row that is left out must not keep its column text.
        table = _with_numbers_among(table, reasons.isna().to_numpy(), id_name, notation)
    chosen, used = table[reasons.isna().to_numpy()], [column_of(text, known) for text in variables]

    if id_name is None:
        id_name = identifiers.unnamed_id(chosen, used)
    others = chosen.drop(columns=[] if id_name is None else [id_name])
    rivals = [] if id_column is not None else identifiers.rival_ids(others, as_written.get(id_name))
    other_ids = [name for name in rivals if name not in used and not identifiers.counts_rows(table[name])]
    ids = table.index
    if id_name is not None:
        ids = pd.Index(as_written[id_name].mask(error_cells(as_written[id_name])))
        ids = ids.rename("ID") if id_name == UNNAMED and "ID" not in table else ids
        identifiers.check_ids(chosen_ids := ids.to_series(table.index)[reasons.isna().to_numpy()])
        notes += identifiers.note_on_sessions(chosen_ids)
    # Bare numbers tell people apart only if they are too large to be row numbers with gaps.
    identified = id_name is not None or any(table[name].min() > len(table) for name in other_ids)
    notes += identifiers.note_on_repeats(others, identified, used)

    has_row_numbers = UNNAMED in table and identifiers.holds_row_numbers(as_written[UNNAMED])
    rows = table.drop(columns=[name for name in table if name == id_name or (name == UNNAMED and has_row_numbers)])
    subjects = Subjects(rows.set_axis(ids), reasons, waiting, not_missing, n_errors, notes, other_ids, {})
    subjects.check_codes([*used, *(column_of(text, known) for text in conditions)])
    return subjects


def _values(
    table: pd.DataFrame, id_name: Hashable, missing: Codes, notation: Notation | None
) -> tuple[pd.DataFrame, int, list[str]]:
    """Empty the cells that hold errors or codes, and parse the numbers. Give the count of errors, and notes."""
    texts = [name for name, column in table.items() if name != id_name and not is_number(column)]
    errors = {name: found for name in texts if (found := error_cells(table[name])).any()}
    coded = {name: found for name, found in coded_cells(table, missing).items() if name != id_name}
    table, notes = table.copy(deep=False), []
    for kind, marked in (("Cells with a spreadsheet's error", errors), (CODES_NOTE, coded)):
        for name, found in marked.items():
            table[name] = table[name].mask(found)
        if marked:
            count = sum(int(found.sum()) for found in marked.values())
            notes.append(f"{kind} were taken as missing: {count}, in {listing(marked)}.")
    if notation is None:  # A DataFrame keeps its types, but for columns that only such cells had made text.
        texts = [name for name in texts if (name in errors or name in coded) and table[name].dtype != "category"]
        table = table.astype(dict.fromkeys(texts, "str"))
    return with_numbers(table, texts, notation or Notation()), sum(int(found.sum()) for found in errors.values()), notes


def _with_numbers_among(table: pd.DataFrame, is_in: np.ndarray, id_name: Hashable, notation: Notation) -> pd.DataFrame:
    texts = [name for name, column in table.items() if name != id_name and not is_number(column)]
    parsed, table = with_numbers(table.loc[is_in, texts], texts, notation), table.copy(deep=False)
    for name, column in parsed.items():
        if is_number(column):
            table[name] = column
    return table


def _after(text: str, rows: pd.DataFrame, reasons: pd.Series) -> pd.Series:
    """Give the reasons with those rows added that were still in, and do not meet a condition."""
    is_in = reasons.isna().to_numpy()
    meets = condition(rows, text, is_in).fillna(False).to_numpy(bool)
    if not meets.any():
        raise InputError(f"No subject is left after the condition {text!r}.")
    return reasons.mask(is_in & ~meets, f"{_UNMET} {text}")

"""The account of how a study was made: its sources, who and what was left out, and what the inputs warned of."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pgmpy_brain.exceptions import BrainWarning, InputError, listing, warn
from pgmpy_brain.report.sections import Section

_MOST_WARNINGS = 12


@dataclass(kw_only=True)
class Account:
    """What each step from the files to the model's table adds to."""

    sources: dict[str, Any] = field(default_factory=dict)  # files and options, for results.json
    subjects_left_out: dict[str, list[Hashable]] = field(default_factory=dict)  # by reason
    columns_left_out: dict[str, list[Hashable]] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)  # sentences for the summary and the methods paragraph
    sections: list[Section] = field(default_factory=list)  # further parts of the report
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # to write beside the results, by file name

    def leave_out(self, reasons: Mapping[str, Iterable[Hashable]]) -> None:
        """Add subjects to those who are left out."""
        for reason, subjects in reasons.items():
            if subjects := list(subjects):
                self.subjects_left_out.setdefault(reason, []).extend(subjects)

    def complete(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the subjects who have every column, so that thresholds and testability are judged on those analysed."""
        missing = table.isna()
        first = missing[missing.any(axis=1)].idxmax(axis=1)
        self.leave_out({f"no value for {name}": first.index[first == name] for name in first.unique()})
        if len(kept := table.dropna()) < 2:
            raise InputError(
                f"Only {len(kept)} subjects are left to analyse. The others: {listing(self.subjects_left_out)}."
            )
        return kept

    def record(self) -> dict[str, Any]:
        """Give what results.json and the report keep of this."""
        kept = {name: getattr(self, name) for name in ("sources", "subjects_left_out", "columns_left_out", "notes")}
        return kept | {"warnings": [text for section in self.sections for text in section.warnings]}

    def summary(self, *findings: str) -> str:
        """Say what was done and left out, and then what was found."""
        subjects = [
            f"Subjects left out, {why}: {len(ids)} ({listing(ids, 3)})" for why, ids in self.subjects_left_out.items()
        ]
        columns = [f"Columns left out, {why}: {listing(names)}" for why, names in self.columns_left_out.items()]
        return "\n".join([*self.notes, *subjects, *columns, *findings])


class RecordedWarnings:
    """Give each warning about the inputs once, and add them to an account, since the report must repeat them.

    It is a class because the warnings of a generator would point at contextlib, and not at the caller.
    """

    def __init__(self, account: Account) -> None:
        self._account = account
        self._catcher = warnings.catch_warnings(record=True, action="always", category=BrainWarning)

    def __enter__(self) -> None:
        self._caught = self._catcher.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._catcher.__exit__(*error)
        if error[0] is not None:
            return
        said = {str(warning.message): warning.category for warning in self._caught}
        for message in list(said)[:_MOST_WARNINGS]:
            warn(message, said[message])
        if len(said) > _MOST_WARNINGS:
            warn(f"{len(said) - _MOST_WARNINGS} more warnings about the inputs are in report.html.")
        if said:
            self._account.sections.append(Section("Warnings about the inputs", warnings=list(said)))

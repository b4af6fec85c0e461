"""The account of how a study was made: its sources, who and what was left out, and what the inputs warned of."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.exceptions import listing, warn, warn_again
from pgmpy_brain.results.privacy import WITHHELD, Redactor

_MOST_WARNINGS = 12


@dataclass(kw_only=True)
class Account:
    """What each step from the files to the model's table adds to. Only `shareable` gives what may be passed on."""

    sources: dict[str, Any] = field(default_factory=dict)  # the names of files, and options
    subjects_left_out: dict[str, list[Hashable]] = field(default_factory=dict)  # by reason
    subject_notes: list[tuple[Hashable, str]] = field(default_factory=list)  # for the private table of subjects
    columns_left_out: dict[str, list[Hashable]] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)  # sentences for the summary and the methods paragraph
    remarks: list[str] = field(default_factory=list)  # sentences for the summary alone, which may name subjects
    warnings: list[str] = field(default_factory=list)
    compared: dict[Hashable, list[str]] = field(default_factory=dict)  # the states of text that defines a covariate
    names: set[str] = field(default_factory=set)  # of columns and regions, which a warning may quote
    private: set[str] = field(default_factory=set)  # subjects' IDs, and paths
    reworded: dict[str, str] = field(default_factory=dict)  # what to say for a condition that names a subject
    eligible: pd.DataFrame = field(default_factory=pd.DataFrame)  # the variables of all who meet the conditions
    inputs: set[Path] = field(default_factory=set)  # files that saving must not replace

    def leave_out(self, reasons: Mapping[str, Iterable[Hashable]]) -> None:
        """Add subjects to those who are left out."""
        for reason, subjects in reasons.items():
            if subjects := list(subjects):
                self.subjects_left_out.setdefault(reason, []).extend(subjects)

    def add_table(self, table: pd.DataFrame) -> None:
        """Note that a table's IDs are private, and that the names of its columns are not."""
        self.private.update(map(str, table.index))
        self.names.update(map(str, [table.index.name, *table.columns]))

    def add_inputs(self, sources: Iterable[Any], used: bool = True) -> list[Path]:
        """Note those sources that are files or were read from one, and give their paths."""
        opened = (getattr(source, "series", source) for source in sources)
        given = (source.get_filename() if hasattr(source, "get_filename") else source for source in opened)
        paths = list(dict.fromkeys(path for path in given if isinstance(path, str | os.PathLike)))
        for path in filter(os.path.exists, paths):
            self.inputs.update([Path(path).resolve()] if used else [])
            spellings = map(str, (path, Path(path), Path(path).absolute(), Path(path).resolve()))
            self.private.update(spelling for spelling in spellings if spelling != Path(path).name)
        return list(map(Path, paths))

    def add_files(self, **roles: Any) -> None:
        """Note the files that serve the whole study, one or several for each role, and name them without folders."""
        for role, given in roles.items():
            if paths := self.add_inputs(given if isinstance(given, list | tuple) else [given]):
                redact = Redactor(self.private, self.names)
                self.sources[role] = ", ".join(redact(path.name) for path in paths)

    def add_warnings(self, caught: Iterable[Warning]) -> None:
        """Keep the warnings about the inputs, since the report must repeat them, and pass the first few on."""
        distinct = {str(warning): warning for warning in caught}
        self.warnings += distinct
        warn_again(list(distinct.values())[:_MOST_WARNINGS])
        if len(distinct) > _MOST_WARNINGS:
            warn(f"{len(distinct) - _MOST_WARNINGS} more warnings about the inputs are saved with the results.")

    def shareable(self) -> dict[str, Any]:
        """Give what results.json and the report keep of this: counts of subjects, and text with no ID or path."""
        subjects = [subject for subjects in self.subjects_left_out.values() for subject in subjects]
        redact = Redactor([*self.private, *subjects], self.names)
        counts = Counter[str]()
        for reason, own in self.subjects_left_out.items():
            counts[self._reworded(reason)] += len(own)
        warnings = list(dict.fromkeys(redact(self._reworded(text)) for text in self.warnings))
        if any(WITHHELD in text for text in warnings):
            warnings[-1] += f" (What is marked {WITHHELD} in these warnings is in private_warnings.tsv.)"
        return {
            "sources": {name: self._reworded(value) for name, value in self.sources.items()},
            "subjects_left_out": counts,
            "columns_left_out": self.columns_left_out,
            "notes": self.notes,
            "warnings": warnings,
        }

    def _reworded(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(self._reworded, value))
        for condition in sorted(self.reworded, key=len, reverse=True) if isinstance(value, str) else ():
            value = value.replace(condition, self.reworded[condition])
        return value

    def summary(self) -> list[str]:
        """Say what was done and left out, to the user alone."""
        subjects = [
            f"Subjects left out, {why}: {len(ids)} ({listing(ids, 3)})" for why, ids in self.subjects_left_out.items()
        ]
        columns = [f"Columns left out, {why}: {listing(names)}" for why, names in self.columns_left_out.items()]
        return [*self.notes, *self.remarks, *subjects, *columns]

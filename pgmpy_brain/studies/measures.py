"""What the studies of lesions and of volumes share: from a table of measures to the model's regions, and to files."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.exceptions import BrainWarning, InputError, listing, warn
from pgmpy_brain.imaging.states import RegionStates, parse_thresholds
from pgmpy_brain.report.sections import Section
from pgmpy_brain.storage.folder import staged
from pgmpy_brain.studies.analysis import analyse, summary
from pgmpy_brain.studies.table import Design, Study, assemble
from pgmpy_brain.tables.writing import write_table

_MOST_WARNINGS = 12


@dataclass(frozen=True)
class Registration:
    """How to register native-space scans. ``cache`` outlives the run, so that the next one resumes."""

    cache: Path
    template: Path | None = None
    seed: int = 0


@dataclass(frozen=True)
class Cutting:
    """Whether and where measures are cut into states. With no thresholds they are analysed as they are."""

    thresholds: Sequence[str] = ()
    min_subjects: int | None = None

    def __post_init__(self) -> None:
        if self.thresholds:  # Before any image is read.
            parse_thresholds(self.thresholds)

    def states(self, default: str, **options: Any) -> RegionStates:
        """Give the unfitted transformer."""
        chosen = self.thresholds or [default]
        return RegionStates(list(chosen) if chosen[1:] else chosen[0], min_subjects=self.min_subjects, **options)


@dataclass
class MeasuredStudy:
    """A study, with the tables to write beside its results, by file name."""

    study: Study
    tables: dict[str, pd.DataFrame]

    def run(self, settings: Mapping[str, Any], out: Path) -> str:
        """Analyse the study into the folder ``out``, and give the summary."""
        with staged(out) as folder:
            for name, table in self.tables.items():
                write_table(table, folder / name)
            if self.study.overlap is not None:
                self.study.overlap.to_filename(folder / "lesion_overlap.nii.gz")
            model = analyse(self.study, settings, folder)
        return f"{summary(self.study, model)}\nResults are in {out}"


def leave_out(left_out: dict[str, list[Hashable]], reasons: Mapping[str, Iterable[Hashable]]) -> None:
    """Add subjects to the account of those who are left out."""
    for reason, subjects in reasons.items():
        if subjects := list(subjects):
            left_out.setdefault(reason, []).extend(subjects)


def complete(table: pd.DataFrame, left_out: dict[str, list[Hashable]]) -> pd.DataFrame:
    """Keep the subjects who have every column, so that thresholds and testability are judged on those analysed."""
    missing = table.isna()
    first_missing = missing[missing.any(axis=1)].idxmax(axis=1)
    leave_out(
        left_out,
        {f"no value for {name}": first_missing.index[first_missing == name] for name in first_missing.unique()},
    )
    if len(kept := table.dropna()) < 2:
        raise InputError(f"Only {len(kept)} subjects are left to analyse. The others: {listing(left_out)}.")
    return kept


def measured_study(
    measures: pd.DataFrame,
    variables: pd.DataFrame,
    design: Design,
    cutting: Cutting,
    states: RegionStates,
    too_rare: Iterable[Hashable] = (),
    **account: Any,
) -> tuple[Study, pd.DataFrame]:
    """Give the study, and every region's states. ``too_rare`` regions are untestable if the measures are not cut."""
    fitted = RegionStates(**states.get_params()).fit(measures)
    cut = fitted.all_states(measures)
    untestable = {*(fitted.untestable_ if cutting.thresholds else too_rare), *measures.columns[measures.isna().any()]}
    if len(untestable) == measures.shape[1]:
        raise InputError(
            f"No region is both damaged and spared in enough of the {len(measures)} subjects to be tested. "
            "Check the inputs, or change --threshold or --min-subjects (or, for lesions, --min-load)."
        )
    # The model lists a constant region as untestable, so that it keeps its row in the results.
    regions = (cut if cutting.thresholds else measures).copy()
    for name in untestable:
        constant = pd.Series(fitted.states_[0] if cutting.thresholds else 0, regions.index)
        regions[name] = constant.astype(regions[name].dtype)
    study = assemble(regions, variables, design, damage=states.damage, measures=measures.dropna(axis=1), **account)
    side, where = (
        "from" if states.damage == "high" else "below",
        " and ".join(map(_in_words, pd.Series(states.threshold))),
    )
    rule = f"damaged {side} {where}{'' if states.controls is None else ' of the controls'}"
    if cutting.thresholds:
        study.states = states
        study.notes.append(f"A region counted as {rule}.")
    else:
        study.notes.append(f"Regions were analysed without a threshold; only in states.tsv do they count as {rule}.")
    return study, cut


def _in_words(threshold: str) -> str:
    (rule,) = parse_thresholds(threshold)
    if not rule["number"]:
        return f"the {rule[0]}"
    return {"%": "percentile {}", "sd": "{} SD off the mean", None: "{}"}[rule["unit"]].format(rule["number"])


class RecordedWarnings:
    """Give each warning about the inputs once, and keep them in a section for the report.

    It is a class because the warnings of a generator would point at contextlib, and not at the caller.
    """

    def __enter__(self) -> list[Section]:
        self._sections: list[Section] = []
        self._catcher = warnings.catch_warnings(record=True, action="always", category=BrainWarning)
        self._caught = self._catcher.__enter__()
        return self._sections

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
            self._sections.append(Section("Warnings about the inputs", warnings=list(said)))

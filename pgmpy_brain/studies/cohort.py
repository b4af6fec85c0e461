"""What the studies of images share: joining them to the table, and choosing subjects before any image is read."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from pgmpy_brain.data.conditions import define
from pgmpy_brain.data.joining import join_subjects
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import cohort
from pgmpy_brain.imaging.images import Frame, Source, describe
from pgmpy_brain.studies.account import Account
from pgmpy_brain.studies.table import Design, behaviour

if TYPE_CHECKING:
    from pgmpy_brain.studies.native import NativeCohort


@dataclass(frozen=True)
class Registration:
    """How to register native-space scans. ``cache`` outlives the run, so that the next one resumes."""

    cache: Path
    template: Path | None = None
    seed: int = 0


def joined_images(
    sources: Sequence[str], table: pd.DataFrame, in_order: bool, account: Account, atlas: Atlas | None = None
) -> dict[Hashable, Source]:
    """Key a command's images, still unread, by the table's IDs. The atlas may lie among them."""
    images = cohort(sources if sources[1:] else sources[0], but=atlas.image if atlas else None)
    joined, unmatched = join_subjects(images, table, in_order=in_order)
    account.leave_out(unmatched)
    if in_order:
        first, last = (list(images.values())[end] for end in (0, -1))
        ends = "" if isinstance(first, Frame) else f", from {Path(describe(first)).name} to {Path(describe(last)).name}"
        account.notes.append(f"Images were taken in the order of the table's rows{ends}.")
    return joined


def with_placeholders(table: pd.DataFrame, measured: Collection[Hashable]) -> pd.DataFrame:
    """Add zeros for the columns that the images will give, so that options which name them can be checked now."""
    return table.reindex(columns=list(dict.fromkeys([*table.columns, *measured])), fill_value=0.0)


def eligible(
    images: dict[Hashable, Source], table: pd.DataFrame, design: Design, measured: Collection[str], account: Account
) -> dict[Hashable, Source]:
    """Choose the subjects as far as the table alone can, so that a mistake shows now and the others are never read."""
    padded = with_placeholders(table.loc[list(images)], measured)
    later = padded.columns.difference(table.columns)
    design = replace(design, where=[text for text in design.where if define(padded, text)[1] not in later])
    return {subject: images[subject] for subject in account.complete(behaviour(padded, design, account)[0]).index}


def add_registration(account: Account, native: NativeCohort) -> None:
    """Say how the scans were registered, and whose failed."""
    account.leave_out(native.subjects_left_out)
    account.notes += native.notes
    account.sections.append(native.section)
    account.tables["registration.tsv"] = native.quality


def file_names(**paths: str | Path | None) -> dict[str, str]:
    """Name the files that were given, without their folders, since results are passed on."""
    return {role: Path(path).name for role, path in paths.items() if path}

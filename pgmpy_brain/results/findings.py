"""What a study found, as data: all that its folder and its report are made from."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd
from nibabel import Nifti1Image

from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.report.sections import Section
from pgmpy_brain.results.account import Account

if TYPE_CHECKING:
    from pgmpy_brain.estimator import BlanketEstimator

_MAX_NAME = 50  # characters of up to 4 bytes, where a file's name may have 255


def file_stems(functions: Iterable[Hashable]) -> list[str]:
    """Give each function a distinct name that can be part of a file's."""
    stems: list[str] = []
    for number, function in enumerate(functions, 1):
        stem = re.sub(r"[^\w-]+", "_", str(function))[:_MAX_NAME]
        while stem.casefold() in map(str.casefold, stems):  # Some file systems ignore case.
            stem += f"_{number}"
        stems.append(stem)
    return stems


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """What one step adds to a result, beside the model: a check, the measures, a map.

    Only ``tables`` and ``images`` may hold subjects' IDs. The rest goes into files that people pass on.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # NAME.tsv, with the index if that has a name
    images: dict[str, Nifti1Image] = field(default_factory=dict)  # NAME.nii.gz
    values: dict[str, Any] = field(default_factory=dict)  # entries of results.json
    sections: list[Section] = field(default_factory=list)  # of the report
    finding: list[str] = field(default_factory=list)  # paragraphs that open the report, after any of the model's
    summary: list[str] = field(default_factory=list)  # lines for the terminal


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings:
    """A fitted model, if there is one, with the other parts of the study."""

    model: BlanketEstimator | None = None
    account: Account = field(default_factory=Account)
    parts: Sequence[Part] = ()
    subjects: Sequence[Hashable] = ()  # those analysed, where no model lists them
    title: str = "Regions and functions"  # of a report that has no model
    atlas: Atlas | None = None  # whose names are the regions
    template: Nifti1Image | None = None  # the brain in whose space the images lie, where that is not MNI152

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables of every part, by the names of their files."""
        return {name: table for part in self.parts for name, table in part.tables.items()}

    @property
    def images(self) -> dict[str, Nifti1Image]:
        """The images of every part, by the names of their files."""
        return {name: image for part in self.parts for name, image in part.images.items()}

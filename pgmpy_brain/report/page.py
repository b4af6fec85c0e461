"""The report: one HTML file that needs nothing else."""

import html
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgmpy_brain.report.sections import Section

if TYPE_CHECKING:
    from nibabel import Nifti1Image

    from pgmpy_brain.imaging import Atlas
    from pgmpy_brain.model import BrainBehaviorModel


def write_page(folder: Path, title: str, finding: list[str], sections: Sequence[Section], methods: str) -> None:
    """Write ``report.html`` into ``folder``."""
    texts = [title, *finding, *(text for section in sections for text in (section.title, *section.text)), methods]
    (folder / "report.html").write_text("".join(f"<p>{html.escape(text)}</p>" for text in texts), encoding="utf-8")


def write_report(
    folder: Path,
    model: "BrainBehaviorModel",
    account: Mapping[str, Any],
    sections: Sequence[Section] = (),
    atlas: "Atlas | None" = None,
    overlap: "Nifti1Image | None" = None,
) -> None:
    """Write a fitted model's ``report.html`` into ``folder``."""
    write_page(folder, "Regions and functions", model.summary().splitlines(), sections, "")


def summary_html(model: "BrainBehaviorModel") -> str:
    """Give a short summary for a notebook."""
    return f"<pre>{html.escape(model.summary())}</pre>"

"""The report: one HTML file that needs nothing else."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgmpy_brain.data.variables import encode, look_like_loads
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.report.contents import (
    findings_section,
    function_section,
    left_out_section,
    network_section,
    regions_section,
)
from pgmpy_brain.report.drawing import Drawing
from pgmpy_brain.report.finding import CAVEAT, PASSING_FIBRES, finding
from pgmpy_brain.report.markup import render
from pgmpy_brain.report.methods import anatomy, methods, software
from pgmpy_brain.report.references import cited
from pgmpy_brain.report.sections import Section
from pgmpy_brain.report.wording import counted, joined

if TYPE_CHECKING:
    from nibabel import Nifti1Image

    from pgmpy_brain.imaging import Atlas
    from pgmpy_brain.imaging.images import Source


def write_page(
    folder: Path,
    title: str,
    finding: list[str],
    sections: Sequence[Section],
    methods: str,
    *,
    about: str = "",
    caveat: str = "",
    warnings: Sequence[str] = (),
    drawing: Drawing | None = None,
) -> None:
    """Write ``report.html`` from plain text and sections, for a run that has no model.

    Parameters
    ----------
    folder : pathlib.Path
        An existing folder.
    title : str
        The page's heading.
    finding : list of str
        The opening paragraphs. The first line is set large, as is the first of any paragraph that has two.
    sections : list of Section
        What follows.
    methods : str
        The closing paragraph, to which the software's versions are added.
    about, caveat : str, optional
        Small print under the heading, and under the finding.
    warnings : list of str, optional
        What qualifies the finding.
    drawing : Drawing, optional
        The views of the brain, and whether each figure is also saved as a file.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_page(Path(folder), "Pilot", ["Nothing was found."], [], "We looked.")
    ...     [path.name for path in Path(folder).iterdir()]
    ['report.html']
    """
    if finding and "\n" not in finding[0]:
        finding = [f"{finding[0]}\n", *finding[1:]]
    finding = [*finding, " ".join(section.finding for section in sections if section.finding)]
    methods = " ".join(filter(None, [methods, *(section.methods for section in sections), software()]))
    texts = {"title": title, "about": about, "finding": filter(None, finding), "caveat": caveat, "methods": methods}
    warnings = [*(warning for section in sections for warning in section.warnings), *warnings]
    drawn = (drawing or Drawing()).drawn(sections, Path(folder))
    shown = [(section, figures) for section, figures in drawn if section.text or figures or section.tables]
    page = render("page.html", **texts, sections=shown, warnings=list(dict.fromkeys(warnings)), sources=cited(methods))
    Path(folder, "report.html").write_text(page, encoding="utf-8")


def write_report(
    folder: Path,
    model: BlanketEstimator,
    account: Mapping[str, Any],
    sections: Sequence[Section] = (),
    atlas: Atlas | None = None,
    overlap: Nifti1Image | None = None,
    template: Source | None = None,
    *,
    drawing: Drawing | None = None,
) -> None:
    """Write a fitted model's ``report.html``.

    Parameters
    ----------
    folder : pathlib.Path
        An existing folder.
    model : BlanketEstimator
        A fitted model.
    account : dict
        How its table was made. It may hold ``notes`` and ``warnings``, which are lists of sentences, and
        ``subjects_left_out`` and ``columns_left_out``, which list names by reason. Subjects are only counted.
    sections : list of Section, optional
        Further parts, which follow those of the functions.
    atlas : Atlas, optional
        For a figure of the blankets.
    overlap : nibabel image, optional
        For a figure of how many subjects have each voxel lesioned.
    template : nibabel image or path, optional
        The brain that those two are drawn on, and whose space they are in; by default the MNI template.
    drawing : Drawing, optional
        The views of the brain, and whether each figure is also saved as a file.

    Examples
    --------
    >>> import tempfile
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(functions=["Fa"]).fit(simulate.study("a").table.drop(columns="Fb"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(Path(folder), model, {"notes": ["The data are simulated."]})
    ...     "Fa is associated with R1" in Path(folder, "report.html").read_text(encoding="utf-8")
    True
    """
    notes, drawing = account.get("notes", []), drawing or Drawing.of(template)
    parts = [
        findings_section(model, atlas, template),
        regions_section(model, overlap, template, drawing.slices),
        *(function_section(model, function) for function in model.posteriors_),
        *sections,
        network_section(model),
        left_out_section(model, account),
    ]
    of_lesions = overlap is not None or look_like_loads(encode(model.table_[list(model.regions_)]).variables)
    if of_lesions and not (atlas and atlas.bundles):
        parts.append(Section("", finding=PASSING_FIBRES))
    write_page(
        folder,
        f"Brain regions associated with {joined(model.posteriors_, 3)}",
        finding(model),
        parts,
        methods(model, [*notes, *anatomy(atlas, template, account.get("sources", {}))]),
        about=f"{counted(model.n_subjects_, 'subject')}, {counted(len(model.regions_), 'region')}.",
        caveat=CAVEAT,
        warnings=[*account.get("warnings", []), *model.warnings_],
        drawing=drawing,
    )

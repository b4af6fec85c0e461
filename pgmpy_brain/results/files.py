"""The one writer: a study's findings as the files of its folder."""

import json
from collections.abc import Collection, Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain import report
from pgmpy_brain.data.writing import write_table
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.network.files import write_network
from pgmpy_brain.network.parameters import NoNetworkError
from pgmpy_brain.report.findings_table import findings_table
from pgmpy_brain.results.findings import Findings
from pgmpy_brain.results.folder import staged
from pgmpy_brain.results.results import results_json
from pgmpy_brain.results.saved_model import FORMAT_VERSION, write_model
from pgmpy_brain.results.values import dump

STUDY_FILE, ATLAS_FILE, TRACTS_FILE = "study.json", "saved_atlas.npz", "saved_tracts.npz"


def save(
    findings: Findings,
    out: str | PathLike[str],
    study: Mapping[str, Any] | None = None,
    kept: Mapping[str, Atlas | Tracts | None] | None = None,
    slices: Sequence[float] | None = None,
    surface: bool = False,
) -> None:
    """Write the findings into a folder. ``study``, and what is ``kept`` by its file's name, serve to load them."""
    model, account = findings.model, findings.account.shareable()
    drawing = report.Drawing.of(findings.template, slices, surface, files=True)
    with staged(out, findings.account.inputs) as folder:
        for name, table in (findings.tables | _private_tables(findings)).items():
            _write(table, folder / f"{name}.tsv")
        for name, image in findings.images.items():
            image.to_filename(folder / f"{name}.nii.gz")
        if model is not None:
            _write_model(model, folder)
            _write(findings_table(model, findings.atlas), folder / "findings.tsv")
        for name, own in (kept or {}).items():
            if own is not None:
                own.save(folder / name)
        if study is not None:
            text = json.dumps({"format_version": FORMAT_VERSION, "study": dump(study)})
            (folder / STUDY_FILE).write_text(text + "\n", encoding="utf-8")
        _write_report(findings, account, folder, drawing)
        names = sorted(["results.json", *(path.name for path in folder.iterdir())])
        (folder / "results.json").write_text(results_json(findings, account, names), encoding="utf-8")


def save_again(files: Mapping[str, bytes], out: str | PathLike[str], inputs: Collection[Path] = ()) -> None:
    """Write what was loaded from a folder as it was. Its report names the software that gave its numbers."""
    with staged(out, inputs) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
    if "report.html" in files and files.get("results.json", b"").startswith(b'{\n "format_version": 1,'):
        warn(
            "These results are in format 1, whose report.html and results.json list subjects. "
            "Run the analysis again before you pass those on."
        )


def _write(table: pd.DataFrame, path: Path) -> None:
    table = table.copy()
    for place, dtype in enumerate(table.dtypes):
        if pd.api.types.is_object_dtype(dtype):
            table.isetitem(place, table.iloc[:, place].map(_listed))
    write_table(table, path, index=any(name is not None for name in table.index.names))


def _listed(cell: Any) -> Any:
    return "; ".join(map(str, cell)) if isinstance(cell, tuple) else cell


def _private_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    model, account = findings.model, findings.account
    groups: list[tuple[str, Collection[Hashable]]] = [
        ("analysed", findings.subjects if model is None else model.table_.index),
        *account.subjects_left_out.items(),
        ("a value is missing", [] if model is None else model.left_out_),
    ]
    rows = [(subject, status) for status, subjects in groups for subject in subjects]
    tables = {"private_subjects": pd.DataFrame(rows, columns=["subject", "status"], dtype=object)}
    if account.subject_notes:
        notes = pd.DataFrame(account.subject_notes, dtype=object).groupby(0, sort=False)[1].agg("; ".join)
        tables["private_subjects"]["note"] = tables["private_subjects"]["subject"].map(notes).fillna("")
    return tables | ({"private_warnings": pd.DataFrame({"warning": account.warnings})} if account.warnings else {})


def _write_model(model: BlanketEstimator, folder: Path) -> None:
    write_model(model, folder)
    write_table(model.inclusion_, folder / "inclusion.tsv")
    write_table(model.effects_, folder / "effects.tsv", index=False)
    write_table(model.edge_probabilities_.rename_axis("parent"), folder / "edge_probabilities.tsv")
    if model.diagnostics_ and len(model.diagnostics_.undetermined):
        _write(model.diagnostics_.undetermined, folder / "undetermined_edges.tsv")
    try:
        write_network(model.network_, folder)
    except NoNetworkError:
        edges = [(*edge, model.edge_probabilities_.at[edge]) for edge in model.causal_graph_.edges]
        _write(pd.DataFrame(edges, columns=["parent", "child", "probability"]), folder / "edges.tsv")


def _write_report(findings: Findings, account: Mapping[str, Any], folder: Path, drawing: report.Drawing) -> None:
    sections = [section for part in findings.parts for section in part.sections]
    finding = [paragraph for part in findings.parts for paragraph in part.finding]
    if findings.model is not None:
        sections += [report.Section("", finding=paragraph) for paragraph in finding]
        overlap = findings.images.get("lesion_overlap")
        report.write_report(
            folder, findings.model, account, sections, findings.atlas, overlap, findings.template, drawing=drawing
        )
        return
    if counts := [f"{reason}: {count:,}" for reason, count in account["subjects_left_out"].items()]:
        sections.append(report.Section("Subjects left out", [*counts, "private_subjects.tsv lists them."]))
    report.write_page(
        folder,
        findings.title,
        finding,
        sections,
        " ".join(account["notes"]),
        warnings=account["warnings"],
        drawing=drawing,
    )

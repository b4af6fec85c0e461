"""Reading regional volumes, from tables, FreeSurfer or images."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeIs

import pandas as pd

from pgmpy_brain.data.subjects import Subjects
from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.imaging.anatomy import read_header
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import is_image_name
from pgmpy_brain.imaging.freesurfer import is_stats_file, read_freesurfer, stats_folders
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.imaging.volumes import regional_volumes
from pgmpy_brain.results.account import Account
from pgmpy_brain.studies.cohort import cache_folder
from pgmpy_brain.studies.design import Design, Table

if TYPE_CHECKING:
    from pgmpy_brain.studies.native import NativeCohort

NO_VOLUMES = "no volumes"
_CAT12_ID = "names"
# The usual table of gray matter, Vgm, keeps its headers.
_CAT12_MEASURES = ("Vwm", "Vcsf", "thickness", "area", "gyrification", "depth", "sqrtsulc", "fractaldimension")


def as_tables(sources: Any) -> list[Table]:
    """List the sources if they are tables or FreeSurfer's folders, and nothing if they are images."""
    first, *_ = sources = list(sources) if isinstance(sources, list | tuple) and sources else [sources]
    if not isinstance(first, str | PathLike):
        return sources if isinstance(first, pd.DataFrame) else []
    path = Path(first)
    is_table = stats_folders(path) if path.is_dir() else path.is_file() and not is_image_name(path.name)
    return sources if is_table else []


def from_tables(
    sources: Sequence[Table], behavior: Table | None, design: Design, steps: Mapping[str, Any], account: Account
) -> tuple[Subjects, pd.DataFrame]:
    """Read tables of measures as one, beside any table of behaviours. Both are then keyed by the subjects' IDs."""
    account.add_inputs(sources)
    options = {name: steps[name] for name in ("parcellation", "measures") if name in steps}
    tables = [read_freesurfer(source, **options) if is_freesurfer(source) else source for source in sources]
    if behavior is None and not tables[1:]:
        subjects = _with_measure_named(design.read(tables[0], account), tables[0])
        return subjects, subjects.table
    parts = [_with_measure_named(_read_part(table, design, account), table) for table in tables]
    measures = _as_one([part.table for part in parts])
    if any(map(_is_workbook, tables)) and not _is_workbook(behavior):
        design = replace(design, sheet=None)
    own = design.restricted(source := measures if behavior is None else behavior)
    subjects = own.read(source, account)
    for part in parts:
        subjects = subjects.without(part.left_out)
    if behavior is not None:
        rows, subjects = subjects.join({subject: subject for subject in measures.index}, absent=NO_VOLUMES)
        measures = measures.loc[list(rows.values())].set_axis(subjects.table.index)
    waiting = tuple(text for text in design.where if text not in own.where)
    return replace(subjects, waiting=waiting).with_measures(measures), measures


def is_freesurfer(source: Any) -> TypeIs[str | PathLike[str]]:
    """Tell FreeSurfer's folders and stats files from tables."""
    return not isinstance(source, pd.DataFrame) and (Path(source).is_dir() or is_stats_file(Path(source)))


def _is_workbook(source: Table | None) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() in (".xlsx", ".xlsm")


def _read_part(source: Table, design: Design, account: Account) -> Subjects:
    own = replace(design, sheet=design.sheet if _is_workbook(source) else None).restricted(source)
    try:
        subjects = replace(own, where=()).read(source, account)
    except InputError:  # It may have several rows for a subject, of which the conditions pick one.
        subjects = own.read(source, account)
    if subjects.table.index.name == "row":
        name = "A table" if isinstance(source, pd.DataFrame) else source
        raise InputError(f"{name} has no column of subject IDs. Call it participant_id, or name it with --id.")
    account.notes += subjects.notes
    return subjects


def _with_measure_named(subjects: Subjects, source: Table) -> Subjects:
    """CAT12's tables all have the same headers, and only the name of the file says what they measure."""
    measure = "" if isinstance(source, pd.DataFrame) else Path(source).stem.rpartition("_")[2]
    if subjects.rows.index.name != _CAT12_ID or measure not in _CAT12_MEASURES:
        return subjects
    names = {name: f"{name}_{measure}" for name in subjects.rows.columns if read_header(name).structure}
    return replace(subjects, rows=subjects.rows.rename(columns=names))


def _as_one(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables that hold other columns, other subjects or both."""
    stacked = pd.concat(tables).rename_axis(tables[0].index.name)
    if stacked.index.is_unique:  # As with volBrain, which writes a file for each subject.
        return stacked
    joined = stacked.groupby(level=0, sort=False).first()
    for number, table in enumerate(tables, 1):
        earlier = joined.loc[table.index, table.columns]
        if len(clash := table.columns[((earlier != table) & table.notna()).any()]):
            raise InputError(f"Table {number} disagrees with an earlier one on {listing(clash)}. Rename or remove one.")
    return joined


def from_images(
    images: Mapping[Hashable, Source], atlas: Atlas | None, steps: Mapping[str, Any], account: Account, **options: Any
) -> tuple[pd.DataFrame, NativeCohort | None]:
    """Measure density maps, label images or, if the steps name a tissue, scans. ``options`` are for registration."""
    if atlas and steps["tissue"]:
        from pgmpy_brain.studies.native import native_volumes

        with cache_folder(options.pop("cache")) as cache:
            measures, native = native_volumes(images, atlas, cache=cache, tissue=steps["tissue"], **options)
        return measures.assign(ICV=native.icv), native
    account.notes.append(f"Volumes were {'summed from tissue-density maps' if atlas else 'counted in label images'}.")
    return regional_volumes(images, atlas, steps["labels"], options["n_jobs"]), None

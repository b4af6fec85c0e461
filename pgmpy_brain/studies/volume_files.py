"""Reading regional volumes, from tables, FreeSurfer or images, beside the table of behaviours."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from pgmpy_brain.data.conditions import define, matching
from pgmpy_brain.data.joining import join_subjects
from pgmpy_brain.data.reading import read_table
from pgmpy_brain.exceptions import InputError, check_known, listing
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import cohort, is_image_name
from pgmpy_brain.imaging.freesurfer import read_volume_table, stats_folders
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.imaging.labels import named, read_labels
from pgmpy_brain.imaging.sides import pair_sides
from pgmpy_brain.imaging.volumes import regional_volumes
from pgmpy_brain.studies.account import Account
from pgmpy_brain.studies.cohort import Registration, add_registration, eligible, joined_images, with_placeholders
from pgmpy_brain.studies.table import Design


@dataclass(frozen=True)
class VolumeFiles:
    """Where the volumes and behaviours are. With ``tissue``, the sources are native-space scans."""

    sources: Sequence[str]
    behavior: Path | None = None
    atlas: str | None = None
    labels: Path | None = None
    parcellation: str = "aparc"
    tissue: str | None = None
    in_order: bool = False


@dataclass(frozen=True)
class Volumes:
    """The measures beside the behaviours, both indexed by subject ID."""

    measures: pd.DataFrame
    table: pd.DataFrame
    from_images: bool = False
    atlas: Atlas | None = None


def read_volumes(
    files: VolumeFiles,
    design: Design,
    also_named: Sequence[str],
    registration: Registration,
    account: Account,
    n_jobs: int | None,
) -> Volumes:
    """Read the sources. The design, and the columns or conditions ``also_named``, are checked before images are."""
    first = Path(files.sources[0])
    if stats_folders(first) if first.is_dir() else first.is_file() and not is_image_name(first.name):
        return _from_tables(files, design, account)
    if files.behavior is None:
        cohort(files.sources[0])  # A mistyped table is no image either.
        raise InputError("Images hold no behaviours. Give a table of them with --behavior.")
    if files.tissue and files.atlas is None:
        raise InputError("Scans have no regions of their own. Give an atlas in the template's space with --atlas.")
    table = read_table(files.behavior, design.id_column)
    atlas = None if files.atlas is None else Atlas.load(files.atlas, files.labels)
    images = joined_images(files.sources, table, files.in_order, account, atlas)

    names = list(atlas.names.values()) if atlas else _label_names(next(iter(images.values())), files.labels)
    matching([*names, *pair_sides(names)], design.regions)
    names += ["ICV"] if files.tissue else []
    for text in also_named:
        define(with_placeholders(table, names), text)
    images = eligible(images, table, design, names, account)

    if atlas and files.tissue:
        from pgmpy_brain.studies.native import native_volumes

        measures, native = native_volumes(images, atlas, **asdict(registration), n_jobs=n_jobs, tissue=files.tissue)
        measures = measures.assign(ICV=native.icv)
        add_registration(account, native)
    else:
        measures = regional_volumes(images, atlas, None if atlas else files.labels, n_jobs)
        account.notes.append(
            f"Volumes were {'summed from tissue-density maps' if atlas else 'counted in label images'}."
        )
    table = table.loc[list(measures.index)]
    return Volumes(measures.set_axis(table.index), table, True, atlas)


def _label_names(first: Source, labels: Path | None) -> list[str]:
    """Give the names that the regions of a cohort's label images can have, from one subject's and the label table."""
    names, values = read_labels(labels), regional_volumes([first]).columns
    return list(dict.fromkeys([*names.values(), *named(names, names).values(), *values]))


def _from_tables(files: VolumeFiles, design: Design, account: Account) -> Volumes:
    if files.atlas or files.labels or files.tissue or files.in_order:
        raise InputError(
            f"{files.sources[0]} holds volumes already. --atlas, --labels, --native and --in-order are for images."
        )
    tables = [read_volume_table(Path(source), design.id_column, files.parcellation) for source in files.sources]
    measures = tables[0]
    for source, table in zip(files.sources, tables, strict=True):
        if table.index.name == "row" and (tables[1:] or files.behavior):
            raise InputError(f"{source} has no column of subject IDs. Call it participant_id, or name it with --id.")
    for source, table in zip(files.sources[1:], tables[1:], strict=True):
        ours, theirs = measures.align(table, join="inner")
        if len(clash := ours.columns[((ours != theirs) & ours.notna() & theirs.notna()).any()]):
            raise InputError(f"{source} disagrees with an earlier table on {listing(clash)}. Rename or remove one.")
        order = {
            "index": measures.index.union(table.index, sort=False),
            "columns": measures.columns.union(table.columns, sort=False),
        }
        measures = measures.combine_first(table).reindex(**order)
    if files.behavior is None:
        check_known(filter(None, [design.id_column]), [measures.index.name, *measures.columns])
        return Volumes(measures, measures)
    table = read_table(files.behavior, design.id_column)
    rows, left_out = join_subjects({subject: subject for subject in measures.index}, table, absent="no volumes")
    account.leave_out(left_out)
    table = table.loc[list(rows)]
    measures = measures.loc[list(rows.values())].set_axis(table.index)
    return Volumes(measures, table)

"""Regional volumes, from tables, FreeSurfer or images, and a table of behaviours as a study."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging import anatomy
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import cohort, is_image_name
from pgmpy_brain.imaging.freesurfer import read_volume_table, stats_folders
from pgmpy_brain.imaging.sides import bilateral_sums, pair_sides
from pgmpy_brain.imaging.subjects import join_subjects, order_note
from pgmpy_brain.imaging.volumes import correct_for_icv, regional_volumes
from pgmpy_brain.studies.measures import (
    Cutting,
    MeasuredStudy,
    RecordedWarnings,
    Registration,
    complete,
    leave_out,
    measured_study,
)
from pgmpy_brain.studies.table import Design, behaviour
from pgmpy_brain.tables.columns import numbers, why_not_a_variable
from pgmpy_brain.tables.conditions import condition, define, matching
from pgmpy_brain.tables.reading import read_table

UNRECOGNISED = "not recognised as a brain region (name it with --regions)"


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
class Preparation:
    """What is done to the volumes before they are analysed. ``icv=None`` looks for a column of a usual name."""

    icv: str | None = None
    icv_method: str = "ratio"
    sum_sides: bool = True
    controls: str | None = None


@dataclass
class _Volumes:
    """The measures beside the behaviours, both indexed by subject ID."""

    measures: pd.DataFrame
    table: pd.DataFrame
    from_images: bool = False
    atlas: Atlas | None = None
    account: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


def volume_study(
    files: VolumeFiles,
    design: Design,
    cutting: Cutting,
    preparation: Preparation,
    registration: Registration,
    n_jobs: int | None = None,
) -> MeasuredStudy:
    """Read the files of the ``volumes`` command. A region is damaged where its volume is low."""
    with RecordedWarnings() as warned:
        first = Path(files.sources[0])
        in_tables = bool(stats_folders(first)) if first.is_dir() else first.is_file() and not is_image_name(first.name)
        read = _from_tables(files, design) if in_tables else _from_images(files, design, registration, n_jobs)
        # The behaviours may be defined on either table, and the volumes' own column gives way to the other's.
        table = read.table.join(read.measures.drop(columns=read.table.columns, errors="ignore"))
        account = {"subjects_left_out": {}, "columns_left_out": {}, "notes": [], "sections": [], **read.account}
        variables, used, unmet = behaviour(table, design)
        leave_out(account["subjects_left_out"], unmet)
        variables = complete(variables, account["subjects_left_out"])

        icv = _icv_column(table, preparation, used, account["notes"])
        choosers = {define(table, text)[1] for text in (*design.where, *filter(None, [preparation.controls]))}
        volumes = _regions(read, variables.index, design, preparation, {*used, icv}, choosers, account)
        needed = volumes if icv is None else volumes.join(table[icv])
        subjects = complete(needed, account["subjects_left_out"]).index
        volumes, variables, table = volumes.loc[subjects], variables.loc[subjects], table.loc[subjects]
        volumes = _corrected(volumes, None if icv is None else table[icv], preparation.icv_method, account["notes"])

        controls = None
        if preparation.controls:
            controls = list(subjects[condition(table, preparation.controls).fillna(False).astype(bool)])
        states = cutting.states("median", damage="low", controls=controls)
        atlas = read.atlas.merge_sides() if read.atlas and preparation.sum_sides else read.atlas
        study, cut = measured_study(volumes, variables, design, cutting, states, atlas=atlas, **account)
    named = {
        "behavior": files.behavior,
        "atlas": files.atlas,
        "labels": files.labels,
        "template": registration.template,
    }
    study.sources = {
        "volumes": listing(Path(source).name for source in files.sources),
        **{name: Path(path).name for name, path in named.items() if path},
        **{**vars(design), **vars(cutting), **vars(preparation), "icv": icv},
    }
    study.sections += warned
    return MeasuredStudy(study, {"volumes.tsv": volumes, "states.tsv": cut, **read.tables})


def _from_tables(files: VolumeFiles, design: Design) -> _Volumes:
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
        return _Volumes(measures, measures)
    table = read_table(files.behavior, design.id_column)
    rows, left_out = join_subjects({subject: subject for subject in measures.index}, table, absent="no volumes")
    table = table.loc[list(rows)]
    measures = measures.loc[list(rows.values())].set_axis(table.index)
    return _Volumes(measures, table, account={"subjects_left_out": left_out})


def _from_images(files: VolumeFiles, design: Design, registration: Registration, n_jobs: int | None) -> _Volumes:
    atlas = None if files.atlas is None else Atlas.load(files.atlas, files.labels)
    images = cohort(files.sources if files.sources[1:] else files.sources[0], but=atlas.image if atlas else None)
    if files.behavior is None:
        raise InputError("Images hold no behaviours. Give a table of them with --behavior.")
    table = read_table(files.behavior, design.id_column)
    notes = [order_note(images)] if files.in_order else []
    images, left_out = join_subjects(images, table, in_order=files.in_order)
    account: dict[str, Any] = {"subjects_left_out": left_out, "notes": notes}
    tables = {}
    if files.tissue is None:
        measures = regional_volumes(images, atlas, None if atlas else files.labels, n_jobs)
        notes.append("Volumes were " + ("summed from tissue-density maps." if atlas else "counted in label images."))
    elif atlas is None:
        raise InputError("Scans have no regions of their own. Give an atlas in the template's space with --atlas.")
    else:
        from pgmpy_brain.studies.native import native_volumes

        # Registration takes minutes a scan, so a mistake in the design has to show first.
        variables, _, unmet = behaviour(
            table.loc[list(images)].assign(**dict.fromkeys({"ICV"} - {*table}, 1.0)), design
        )
        leave_out(left_out, unmet)
        scans = {subject: images[subject] for subject in complete(variables, left_out).index}
        measures, native = native_volumes(scans, atlas, **asdict(registration), n_jobs=n_jobs, tissue=files.tissue)
        measures, tables["registration.tsv"] = measures.assign(ICV=native.icv), native.quality
        leave_out(left_out, native.subjects_left_out)
        account |= {"notes": [*notes, *native.notes], "sections": [native.section]}
    table = table.loc[list(measures.index)]
    return _Volumes(measures.set_axis(table.index), table, True, atlas, account, tables)


def _icv_column(table: pd.DataFrame, preparation: Preparation, used: set[str], notes: list[str]) -> str | None:
    if preparation.icv_method == "none":
        return None
    if preparation.icv is not None:
        check_known([preparation.icv], table.columns)
        return preparation.icv
    found = [name for name in table.columns if anatomy.is_intracranial(name) and table[name].notna().any()]
    if not found:
        warn("No intracranial volume was found, so small heads look atrophic. Give --icv, or --icv-method none.")
    return found[0] if found and not used.intersection(found) else None


def _regions(
    read: _Volumes,
    subjects: pd.Index,
    design: Design,
    preparation: Preparation,
    used: set[Any],
    choosers: set[str],
    account: dict[str, Any],
) -> pd.DataFrame:
    """Choose the columns that are regions, and sum their sides."""
    measures = read.measures.loc[subjects].drop(columns=list(used), errors="ignore")
    groups = pair_sides(measures.columns) if preparation.sum_sides else {name: [name] for name in measures.columns}
    for pattern in design.regions:
        if pattern in measures.columns and pattern not in groups:
            raise InputError(f"{pattern!r} is summed with its other side. Leave out the side, or add --separate-sides.")
    kept = []
    for name in matching(list(groups), design.regions) if design.regions else groups:
        own, reason = measures[groups[name]], anatomy.why_not_atrophy(name)
        if name in design.regions:
            if reason:
                warn(f"{name!r} is {reason}, yet was analysed as asked: its low values count as damage.")
            kept.append(name)
            continue
        if own.isna().any(axis=1).mean() > 0.5:
            reason = reason or "missing in most subjects"
        elif choosers.intersection(groups[name]):
            reason = reason or "used to choose subjects"
        elif not read.from_images:
            known = design.regions or any(map(anatomy.is_structure, groups[name]))
            reason = reason or _why_no_volume(own.iloc[:, 0]) or (None if known else UNRECOGNISED)
        if reason:
            account["columns_left_out"].setdefault(reason, []).append(name)
        else:
            kept.append(name)
    if not kept:
        raise InputError(f"None of {listing(groups)} was recognised as a regional volume. Name them with --regions.")
    volumes = measures[[column for name in kept for column in groups[name]]].apply(numbers).astype(float)
    if len(negative := volumes.columns[(volumes < 0).any() & (volumes > 0).mean().gt(0.8)]):
        subject = volumes[negative[0]].idxmin()
        raise InputError(f"Subject {subject} has a negative {negative[0]!r}. Empty the cell of a missing value.")
    # FreeSurfer's tables hold 0 for a structure that it failed to label, which would pass for the worst atrophy.
    zero = (volumes == 0) & (volumes > 0).mean().gt(0.8)
    if zero.any(axis=None):
        subjects, names = zero.index[zero.any(axis=1)], zero.columns[zero.any()]
        warn(
            f"{listing(names, 3)} is exactly 0 in {listing(subjects, 3)}, which counts as severe atrophy. "
            "If the measurement failed, empty that cell or leave the subject out."
        )
    if any(groups[name][1:] for name in kept):
        account["notes"].append("Left and right were summed.")
    return bilateral_sums(volumes).set_axis(kept, axis=1) if preparation.sum_sides else volumes


def _why_no_volume(column: pd.Series) -> str | None:
    if 2 * pd.to_numeric(column, errors="coerce").count() <= column.count():
        return "not numbers"
    return "only two values" if column.nunique() == 2 < column.count() else why_not_a_variable(column)


def _corrected(volumes: pd.DataFrame, icv: pd.Series | None, method: str, notes: list[str]) -> pd.DataFrame:
    scaling = [name for name in volumes.columns if not anatomy.is_thickness(name)]
    if icv is None or not scaling:
        notes.append("The measures were not scaled by intracranial volume.")
        return volumes
    how = "divided by" if method == "ratio" else "adjusted by regression on"
    notes.append(
        f"Volumes{'' if len(scaling) == volumes.shape[1] else ', but not thicknesses,'} were {how} {icv.name}."
    )
    corrected = volumes.copy()
    corrected[scaling] = correct_for_icv(volumes[scaling], icv, method)
    return corrected

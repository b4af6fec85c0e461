"""Regional volumes and behaviours as a study: which columns are regions, and their correction for head size."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from pgmpy_brain.data.columns import numbers, why_not_a_variable
from pgmpy_brain.data.conditions import condition, define, matching
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging import anatomy
from pgmpy_brain.imaging.atlas import merge_regions
from pgmpy_brain.imaging.sides import pair_sides, sum_groups, warn_unpaired
from pgmpy_brain.imaging.volumes import correct_for_icv
from pgmpy_brain.studies.account import Account, RecordedWarnings
from pgmpy_brain.studies.cohort import Registration, file_names
from pgmpy_brain.studies.measures import Cutting, measured_study
from pgmpy_brain.studies.table import Design, Study, behaviour
from pgmpy_brain.studies.volume_files import VolumeFiles, read_volumes

UNRECOGNISED = "not recognised as a brain region (name it with --regions)"


@dataclass(frozen=True)
class Preparation:
    """What is done to the volumes before they are analysed. ``icv=None`` looks for a column of a usual name."""

    icv: str | None = None
    icv_method: str = "ratio"
    sum_sides: bool = True
    controls: str | None = None


def volume_study(
    files: VolumeFiles,
    design: Design,
    cutting: Cutting,
    preparation: Preparation,
    registration: Registration,
    n_jobs: int | None = None,
) -> Study:
    """Read the files of the ``volumes`` command. A region is damaged where its volume is low."""
    named = file_names(behavior=files.behavior, atlas=files.atlas, labels=files.labels, template=registration.template)
    sources = {"volumes": listing(Path(source).name for source in files.sources), **named}
    account = Account(sources=sources | vars(design) | vars(cutting) | vars(preparation))
    with RecordedWarnings(account):
        also_named = list(filter(None, [preparation.icv, preparation.controls]))
        read = read_volumes(files, design, also_named, registration, account, n_jobs)
        # The behaviours may be defined on either table, and the volumes' own column gives way to the other's.
        table = read.table.join(read.measures.drop(columns=read.table.columns, errors="ignore"))
        variables, used = behaviour(table, design, account)
        variables = account.complete(variables)

        account.sources["icv"] = icv = _icv_column(table, preparation, used)
        choosers = {define(table, text)[1] for text in (*design.where, *filter(None, [preparation.controls]))}
        measures = read.measures.loc[variables.index].drop(columns=[*used, icv], errors="ignore")
        groups = _regions(measures, design, preparation.sum_sides, choosers, read.from_images, account)
        volumes = sum_groups(_checked(measures[[name for group in groups.values() for name in group]]), groups)
        subjects = account.complete(volumes if icv is None else volumes.join(table[icv])).index
        volumes, variables, table = volumes.loc[subjects], variables.loc[subjects], table.loc[subjects]
        volumes = _corrected(volumes, None if icv is None else table[icv], preparation.icv_method, account.notes)
        account.tables["volumes.tsv"] = volumes

        controls = None
        if preparation.controls:
            controls = list(subjects[condition(table, preparation.controls).fillna(False).astype(bool)])
        states = cutting.states("median", damage="low", controls=controls)
        atlas = merge_regions(read.atlas, groups) if read.atlas else None
        study = measured_study(volumes, variables, design, cutting, states, account)
    return replace(study, atlas=atlas, template=registration.template)


def _icv_column(table: pd.DataFrame, preparation: Preparation, used: set[str]) -> str | None:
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
    measures: pd.DataFrame, design: Design, sum_sides: bool, choosers: set[str], from_images: bool, account: Account
) -> dict[Hashable, list[Hashable]]:
    """Choose the regions, and give the one or two columns that make up each."""
    groups = pair_sides(measures.columns) if sum_sides else {name: [name] for name in measures.columns}
    for pattern in design.regions:
        if pattern in measures.columns and pattern not in groups:
            raise InputError(f"{pattern!r} is summed with its other side. Leave out the side, or add --separate-sides.")
    kept = {}
    for name in matching(list(groups), design.regions) if design.regions else groups:
        own, reason = measures[groups[name]], anatomy.why_not_atrophy(name)
        if name in design.regions:
            if reason:
                warn(f"{name!r} is {reason}, yet was analysed as asked: its low values count as damage.")
            kept[name] = groups[name]
            continue
        if own.isna().any(axis=1).mean() > 0.5:
            reason = reason or "missing in most subjects"
        elif choosers.intersection(groups[name]):
            reason = reason or "used to choose subjects"
        elif not from_images:
            known = design.regions or any(map(anatomy.is_structure, groups[name]))
            reason = reason or _why_no_volume(own.iloc[:, 0]) or (None if known else UNRECOGNISED)
        if reason:
            account.columns_left_out.setdefault(reason, []).append(name)
        else:
            kept[name] = groups[name]
    if not kept:
        raise InputError(f"None of {listing(groups)} was recognised as a regional volume. Name them with --regions.")
    if sum_sides:
        warn_unpaired(kept)
    if any(group[1:] for group in kept.values()):
        account.notes.append("Left and right were summed.")
    return kept


def _checked(columns: pd.DataFrame) -> pd.DataFrame:
    """Give the columns as numbers, and speak up about codes for a missing value."""
    volumes = columns.apply(numbers).astype(float)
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
    return volumes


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

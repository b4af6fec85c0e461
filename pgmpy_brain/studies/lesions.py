"""Lesion masks and a table of behaviours as a study."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.exceptions import warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import cohort
from pgmpy_brain.imaging.images import Source, as_image, voxels
from pgmpy_brain.imaging.lesions import measure_lesions
from pgmpy_brain.imaging.states import fewest_subjects, parse_thresholds
from pgmpy_brain.imaging.subjects import NO_ROW, join_subjects, order_note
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
from pgmpy_brain.tables.conditions import define, matching
from pgmpy_brain.tables.reading import read_table

VOLUME, MIN_LOAD, PAPER_THRESHOLD = "lesion_volume", 0.1, "0.3"


def lesion_files_study(
    masks: Sequence[str],
    atlas_source: str,
    labels: Path | None,
    behavior: Path,
    design: Design,
    cutting: Cutting,
    *,
    min_load: float = MIN_LOAD,
    merge_sides: bool = False,
    scans: str | None = None,
    in_order: bool = False,
    registration: Registration,
    n_jobs: int | None = None,
) -> MeasuredStudy:
    """Read the files of the ``lesions`` command. With ``scans``, the masks lie in the space of those."""
    with RecordedWarnings() as warned:
        table, atlas = read_table(behavior, design.id_column), Atlas.load(atlas_source, labels)
        images = cohort(masks if masks[1:] else masks[0], but=atlas.image)
        joined, left_out = join_subjects(images, table, in_order=in_order)
        atlas = atlas.merge_sides() if merge_sides else atlas
        matching(list(atlas.names.values()), design.regions)  # A mistake shows before any image is read.
        chosen = {subject: joined[subject] for subject in _eligible(table.loc[list(joined)], design, left_out)}
        account: dict[str, Any] = {"subjects_left_out": left_out, "sections": []}
        account["notes"] = [order_note(images)] if in_order else []
        tables = {}
        if scans is not None:
            from pgmpy_brain.studies.native import native_lesions

            scanned, unmatched = join_subjects(cohort(scans), table, in_order=in_order)
            leave_out(left_out, {f"a scan with {NO_ROW}": unmatched.get(NO_ROW, [])})
            native = native_lesions(scanned, chosen, **asdict(registration), n_jobs=n_jobs)
            leave_out(left_out, native.subjects_left_out)
            chosen, tables["registration.tsv"] = dict(native.images), native.quality
            account |= {"notes": [*account["notes"], *native.notes], "sections": [native.section]}
        measured = lesion_study(chosen, atlas, table, design, cutting, min_load, n_jobs, **account)
    files = {"masks": masks[0] if not masks[1:] else f"{len(masks)} files", "atlas": atlas_source, "labels": labels}
    files |= {"behavior": behavior, "scans": scans, "template": registration.template}
    options = {**vars(design), **vars(cutting), "min_load": min_load, "merge_sides": merge_sides}
    measured.study.sources = {name: Path(str(path)).name for name, path in files.items() if path} | options
    measured.study.sections += warned
    measured.tables |= tables
    return measured


def _eligible(table: pd.DataFrame, design: Design, left_out: dict[str, list[Hashable]]) -> pd.Index:
    """Choose the subjects as far as the table alone can, so that the others' images are never read."""
    if VOLUME not in table:
        table = table.assign(**{VOLUME: 0.0})
        design = replace(design, where=[text for text in design.where if define(table, text)[1] != VOLUME])
    variables, _, unmet = behaviour(table, design)
    leave_out(left_out, unmet)
    return complete(variables, left_out).index


def lesion_study(
    masks: Mapping[Hashable, Source],
    atlas: Atlas,
    table: pd.DataFrame,
    design: Design,
    cutting: Cutting,
    min_load: float = MIN_LOAD,
    n_jobs: int | None = None,
    **account: Any,
) -> MeasuredStudy:
    """Measure masks that are keyed by the table's IDs, and put their loads beside its behaviours."""
    left_out, notes = account.setdefault("subjects_left_out", {}), account.setdefault("notes", [])
    lesions, table = measure_lesions(masks, atlas, n_jobs), table.loc[list(masks)]
    own_volume = VOLUME in table
    variables, used, unmet = behaviour(table if own_volume else table.assign(**{VOLUME: lesions.volumes}), design)
    leave_out(left_out, unmet)
    variables = complete(variables, left_out)
    overlap = lesions.overlap
    if dropped := {subject: mask for subject, mask in masks.items() if subject not in variables.index}:
        overlap = as_image(voxels(overlap) - voxels(measure_lesions(dropped, atlas, n_jobs).overlap), overlap.affine)

    notes.append(
        f"A region's load is the share of its voxels that are lesioned; the atlas has {len(atlas.names)} regions."
    )
    if VOLUME in used | {define(table.assign(**{VOLUME: 0.0}), text)[1] for text in design.where}:
        notes.append(f"{VOLUME} is " + ("the table's own column." if own_volume else "the whole mask's volume in mm³."))
    loads = lesions.loads.loc[variables.index].set_axis(variables.index)
    regions = loads[matching(list(loads.columns), design.regions)] if design.regions else loads
    fewest = fewest_subjects(cutting.min_subjects, len(loads))
    damaged, spared = ((regions >= min_load) & (regions > 0)).sum(), (regions <= 1 - min_load).sum()
    too_rare = regions.columns[(damaged < fewest) | (spared < fewest)]
    for rule in parse_thresholds(cutting.thresholds or PAPER_THRESHOLD):
        if rule["unit"] == "%":
            share = float(rule["number"]) / 100
            warn(
                f"The threshold {rule[0]} is a percentile of the subjects. For that share of a region, give {share:g}."
            )
    states = cutting.states(PAPER_THRESHOLD)
    study, cut = measured_study(
        regions, variables, design, cutting, states, too_rare, atlas=atlas, overlap=overlap, **account
    )
    if not cutting.thresholds:
        notes.append(
            f"A region was tested only if at least {fewest} subjects had a load of {min_load:g} or more in it, "
            f"and as many had {1 - min_load:g} or less."
        )
    volumes = lesions.volumes.loc[variables.index].set_axis(variables.index).to_frame()
    return MeasuredStudy(study, {"loads.tsv": loads, "states.tsv": cut, "lesion_volumes.tsv": volumes})

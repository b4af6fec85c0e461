"""Lesion masks and a table of behaviours as a study."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from pgmpy_brain.data.columns import fewest_subjects
from pgmpy_brain.data.conditions import define, matching
from pgmpy_brain.data.joining import NO_ROW, join_subjects
from pgmpy_brain.data.reading import read_table
from pgmpy_brain.exceptions import warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import cohort
from pgmpy_brain.imaging.images import Source, as_image, voxels
from pgmpy_brain.imaging.lesions import measure_lesions
from pgmpy_brain.imaging.states import parse_thresholds
from pgmpy_brain.studies.account import Account, RecordedWarnings
from pgmpy_brain.studies.cohort import Registration, add_registration, eligible, file_names, joined_images
from pgmpy_brain.studies.measures import Cutting, measured_study
from pgmpy_brain.studies.table import Design, Study, behaviour

VOLUME, MIN_LOAD, PAPER_THRESHOLD = "lesion_volume", 0.1, "0.3"


def lesion_files_study(
    masks: Sequence[str],
    atlas: str,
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
) -> Study:
    """Read the files of the ``lesions`` command. With ``scans``, the masks lie in the space of those."""
    files = {"masks": f"{len(masks)} files" if masks[1:] else masks[0], "atlas": atlas, "labels": labels}
    named = file_names(**files, behavior=behavior, scans=scans, template=registration.template)
    options = {**vars(design), **vars(cutting), "min_load": min_load, "merge_sides": merge_sides}
    account = Account(sources=named | options)
    with RecordedWarnings(account):
        table, regions = read_table(behavior, design.id_column), Atlas.load(atlas, labels)
        images = joined_images(masks, table, in_order, account, regions)
        regions = _merged(regions, account) if merge_sides else regions
        matching(list(regions.names.values()), design.regions)  # A mistake shows before any image is read.
        images = eligible(images, table, design, [VOLUME], account)
        if scans is not None:
            from pgmpy_brain.studies.native import native_lesions

            scanned, unmatched = join_subjects(cohort(scans), table, in_order=in_order)
            account.leave_out({f"a scan with {NO_ROW}": unmatched.get(NO_ROW, [])})
            native = native_lesions(scanned, images, **asdict(registration), n_jobs=n_jobs)
            add_registration(account, native)
            images = dict(native.images)
        study = lesion_study(images, regions, table, design, cutting, account, min_load, n_jobs)
    return replace(study, template=registration.template)


def _merged(atlas: Atlas, account: Account) -> Atlas:
    merged = atlas.merge_sides()
    if n_pairs := len(atlas.names) - len(merged.names):
        account.notes.append(f"Left and right were taken as one region, in {n_pairs} pairs.")
    else:
        warn("--merge-sides found no pair. The names in --labels must hold the side as a word, such as Left or L.")
    return merged


def lesion_study(
    masks: Mapping[Hashable, Source],
    atlas: Atlas,
    table: pd.DataFrame,
    design: Design,
    cutting: Cutting,
    account: Account,
    min_load: float = MIN_LOAD,
    n_jobs: int | None = None,
) -> Study:
    """Measure masks that are keyed by the table's IDs, and put their loads beside its behaviours."""
    lesions, own_volume = measure_lesions(masks, atlas, n_jobs), VOLUME in table
    table = table.loc[list(masks)].assign(**{} if own_volume else {VOLUME: lesions.volumes})
    variables, used = behaviour(table, design, account)
    variables = account.complete(variables)
    overlap = lesions.overlap
    if dropped := {subject: mask for subject, mask in masks.items() if subject not in variables.index}:
        overlap = as_image(voxels(overlap) - voxels(measure_lesions(dropped, atlas, n_jobs).overlap), overlap.affine)

    account.notes.append(
        f"A region's load is the share of its voxels that are lesioned; the atlas has {len(atlas.names)} regions."
    )
    if VOLUME in used | {define(table, text)[1] for text in design.where}:
        meaning = "the table's own column" if own_volume else "the whole mask's volume in mm³"
        account.notes.append(f"{VOLUME} is {meaning}.")
    loads, volumes = (
        found.loc[variables.index].set_axis(variables.index) for found in (lesions.loads, lesions.volumes)
    )
    account.tables |= {"loads.tsv": loads, "lesion_volumes.tsv": volumes.to_frame()}
    regions = loads[matching(list(loads.columns), design.regions)] if design.regions else loads
    fewest = fewest_subjects(cutting.min_subjects, len(loads))
    damaged, spared = ((regions >= min_load) & (regions > 0)).sum(), (regions <= 1 - min_load).sum()
    too_rare = regions.columns[(damaged < fewest) | (spared < fewest)]
    if not cutting.thresholds:
        account.notes.append(
            f"A region was tested only if at least {fewest} subjects had a load of {min_load:g} or more in it, "
            f"and as many had {1 - min_load:g} or less."
        )
    for rule in parse_thresholds(cutting.thresholds or PAPER_THRESHOLD):
        if rule["unit"] == "%":
            share = float(rule["number"]) / 100
            warn(
                f"The threshold {rule[0]} is a percentile of the subjects. For that share of a region, give {share:g}."
            )
    study = measured_study(regions, variables, design, cutting, cutting.states(PAPER_THRESHOLD), account, too_rare)
    return replace(study, atlas=atlas, overlap=overlap)

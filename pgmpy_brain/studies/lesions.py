"""Lesion masks and a table of behaviours as a study."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmpy_brain.data.columns import Names
from pgmpy_brain.data.conditions import column_of, matching
from pgmpy_brain.data.subjects import Subjects
from pgmpy_brain.exceptions import InputError, collected_warnings, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import Images
from pgmpy_brain.imaging.images import Source, as_image, load_image, voxels
from pgmpy_brain.imaging.lesions import measure_lesions
from pgmpy_brain.imaging.masks import VOLUME
from pgmpy_brain.imaging.registration.programs import require_ants
from pgmpy_brain.imaging.states import RegionStates, parse_thresholds
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.imaging.tracts.picture import with_bundles
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies.cohort import (
    cache_folder,
    joined_images,
    listed_images,
    load_atlas,
    one_or_all,
    registration_part,
)
from pgmpy_brain.studies.design import Design, Order, Table, chosen, eligible, with_placeholders
from pgmpy_brain.studies.docstrings import with_shared_parameters
from pgmpy_brain.studies.measuring import measure
from pgmpy_brain.studies.study import Preparation, Study, thresholds

if TYPE_CHECKING:
    from pgmpy_brain.studies.result import Result

MIN_LOAD, PAPER_THRESHOLD = 0.1, "0.3"


@with_shared_parameters
def analyze_lesions(
    masks: Images,
    behavior: Table,
    functions: Names,
    covariates: Names = (),
    *,
    atlas: Any = None,
    labels: Any = None,
    tracts: Any = None,
    map: bool = False,
    where: Names = (),
    order: Order | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    missing: Names = (),
    not_missing: Names = (),
    regions: Names = (),
    overall: Hashable = None,
    threshold: Any = None,
    min_load: float = MIN_LOAD,
    merge_sides: bool = False,
    in_order: bool = False,
    scans: Images | None = None,
    template: Source | None = None,
    cache: Any = None,
    **parameters: Any,
) -> Result:
    """Analyse lesion masks and behaviours, as ``pgmpy-brain lesions`` does.

    ``lesion_volume``, in mm³, can be used as if it were a column of the table. Unless regions are cut at a threshold,
    it is the default for ``overall``.

    Parameters
    ----------
    masks : folder, pattern, list, dict or 4D image
        One mask a subject. A file's name, or a dict's key, holds the subject's ID.
    behavior : path or pandas.DataFrame
        One row a subject.
    %(variables)s
    %(atlas)s
    tracts : Tracts, path or list, optional
        Bundles of streamlines, as `Tracts.load` takes them. They compete with any atlas's regions.
    map : bool, default False
        Add each function's `LesionMap` to the regions. Without an atlas or tracts, the maps are the whole result.
    %(regions)s
    %(threshold)s
    min_load : float, default 0.1
        Without a threshold, the load from which a subject counts towards a region's ``min_subjects``.
    merge_sides : bool, default False
        Take each left region and its right one as one.
    %(images)s
    scans : folder, pattern, list or dict, optional
        The scans that the masks were drawn on, to register them by.
    %(registration)s
    %(parameters)s

    Returns
    -------
    Result

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> table, atlas = simulate.study("a").table.rename(index="sub-{}".format), simulate.parcellation(2, resolution=8)
    >>> masks = simulate.lesion_masks(table, atlas)
    >>> analyze_lesions(masks, table[["Fa"]], "Fa", atlas=atlas, threshold=0.3).model.markov_blankets_
    {'Fa': {'R1'}}
    """
    design = Design.of(functions, covariates, where, order, id_column, sheet, missing, not_missing, regions, overall)
    threshold, n_jobs = thresholds(threshold), parameters.get("n_jobs")
    if scans is None and (template is not None or cache is not None):
        raise InputError("--template and --cache apply only with --scans.")
    if scans is not None:
        require_ants()
    options = {"threshold": threshold, "min_load": min_load, "merge_sides": merge_sides}
    account = Account(sources=vars(design) | options, names={VOLUME})
    with collected_warnings() as caught, cache_folder(cache) as folder:
        subjects = design.read(behavior, account, [VOLUME])
        atlas = load_atlas(atlas, labels, account)
        only_maps = atlas is None and one_or_all(tracts) is None
        if (merge_sides and atlas is None) or (
            only_maps and (design.regions or threshold is not None or min_load != MIN_LOAD)
        ):
            raise InputError("--regions, --threshold, --min-load and --merge-sides need regions. Give --atlas too.")
        images, subjects = joined_images(listed_images(masks, account, atlas), subjects, in_order, account)
        account.add_files(behavior=behavior, template=template)
        atlas, tracts = _merged(atlas, account) if atlas and merge_sides else atlas, _loaded(tracts, account)
        if shown := with_bundles(atlas, tracts) if tracts else atlas:
            matching(list(shown.names.values()), design.regions)  # A mistake shows before any image is read.
        subjects = eligible(subjects, design, [VOLUME])
        images = {subject: images[subject] for subject in subjects.table.index}
        from pgmpy_brain.studies.analysis import analyse, check_parameters  # Slow, so not before a mistake is named.
        from pgmpy_brain.studies.lesion_maps import map_estimator, maps_alone, with_maps
        from pgmpy_brain.studies.tracts import tracts_part

        check_parameters(parameters)
        estimator = map_estimator(parameters, atlas, tracts, len(design.functions)) if map or only_maps else None
        parts = []
        if scans is not None:
            from pgmpy_brain.studies.native import native_lesions

            scanned, with_scans = replace(subjects, unmatched={}).join(listed_images(scans, account), in_order=in_order)
            account.leave_out({f"a scan with {reason}": names for reason, names in with_scans.unmatched.items()})
            account.add_inputs(scanned.values())
            seed = parameters.get("seed", 0)
            native = native_lesions(scanned, images, cache=folder, template=template, seed=seed, n_jobs=n_jobs)
            parts, images = [registration_part(native, account)], dict(native.images)
            subjects = subjects.without(native.subjects_left_out)
        study, coarse = _measured(
            images, atlas, tracts, estimator is not None, subjects, design, threshold, account, n_jobs
        )
        study.preparation.steps["native"] = scans is not None
        brain = None if template is None else load_image(template)
        study = replace(study, parts=[*parts, *study.parts], atlas=shown, template=brain)
        if estimator is not None:
            estimator.set_params(overall=_overall_for_map(study, subjects))
            study = with_maps(study, estimator, coarse, parameters.get("higher_is_better"))
        if not only_maps:
            study = study.cut(_states(threshold), threshold is not None)
    account.add_warnings(caught)
    settings = ({"min_load": min_load} if threshold is None else {}) | parameters
    result = maps_alone(study) if only_maps else analyse(study, settings)
    if result.model is None or tracts is None:
        return result
    return replace(result, parts=[*result.parts, tracts_part(result.model, tracts)])


def _loaded(source: Any, account: Account) -> Tracts | None:
    if one_or_all(source) is None:
        return None
    tracts = Tracts.load(one_or_all(source))
    account.names.update(tracts.names)
    account.add_inputs(tracts.files.values())
    account.add_files(tracts=source)
    account.notes.append(
        f"A tract's load is the share of its streamlines that pass through the lesion; there are "
        f"{len(tracts.names)} bundles of {tracts.firsts[-1]:,} streamlines in all."
    )
    return tracts


def _merged(atlas: Atlas, account: Account) -> Atlas:
    merged = atlas.merge_sides()
    if n_pairs := len(atlas.names) - len(merged.names):
        account.notes.append(f"Left and right were taken as one region, in {n_pairs} pairs.")
    else:
        warn("--merge-sides found no pair. The names in --labels must hold the side as a word, such as Left or L.")
    return merged


def _with_volumes(
    volumes: pd.Series, subjects: Subjects, design: Design, competes: bool, account: Account
) -> tuple[pd.DataFrame, Preparation]:
    """Give the variables, of which lesion volume may be one."""
    padded = with_placeholders(subjects.table, [VOLUME])
    outcomes, others = (design.variables(padded, specs)[1] for specs in (design.functions, design.covariates))
    named = VOLUME in {*outcomes, *others, design.overall, *(column_of(text, padded.columns) for text in design.where)}
    own_volume = named and VOLUME in subjects.table
    if competes and design.overall is None and VOLUME not in outcomes:
        design = replace(design, overall=VOLUME)
    if not own_volume:
        subjects = replace(subjects, rows=subjects.rows.drop(columns=VOLUME, errors="ignore"))
    variables = chosen(subjects.with_measures(volumes.to_frame(VOLUME)), design, account)[0]
    if named or design.overall == VOLUME:
        meaning = "the table's own column" if own_volume else "the whole mask's volume in mm³"
        account.notes.append(f"{VOLUME} is {meaning}.")
    return variables, Preparation("lesions", design, {"own_volume": own_volume})


def _overall_for_map(study: Study, subjects: Subjects) -> Hashable:
    """Give the column that competes with the sites: None for the masks' volume, even where regions are cut."""
    roles, design = study.roles(), study.preparation.design
    if roles["overall"] is not None:
        return roles["overall"] not in roles["covariates"] and roles["overall"]
    outcomes = design.variables(with_placeholders(subjects.table, [VOLUME]), design.functions)[1]
    return False if VOLUME in outcomes else None


def _measured(
    masks: Mapping[Hashable, Source],
    atlas: Atlas | None,
    tracts: Tracts | None,
    for_map: bool,
    subjects: Subjects,
    design: Design,
    threshold: Any,
    account: Account,
    n_jobs: int | None,
) -> tuple[Study, Any]:
    """Measure masks that are keyed by the table's IDs, beside its behaviours. Also give them as a map needs them."""
    tables, volumes, overlap, coarse = measure(masks, atlas, tracts, for_map, n_jobs)
    variables, preparation = _with_volumes(volumes, subjects, design, threshold is None, account)
    kept = volumes.index.get_indexer(variables.index)
    coarse = coarse and replace(coarse.take(kept), subjects=variables.index)
    tables = {name: table.iloc[kept].set_axis(variables.index) for name, table in tables.items()}
    loads = pd.concat([variables[[]], *tables.values()], axis=1)
    tables["lesion_volumes"] = volumes.iloc[kept].set_axis(variables.index).to_frame()
    if overlap is None:
        overlap = as_image(coarse.overlap(), coarse.grid.affine)
    elif dropped := {subject: mask for subject, mask in masks.items() if subject not in variables.index}:
        overlap = as_image(voxels(overlap) - voxels(measure_lesions(dropped, atlas, n_jobs).overlap), overlap.affine)
    if atlas is not None:
        account.notes.append(
            f"A region's load is the share of its voxels that are lesioned; the atlas has {len(atlas.names)} regions."
        )
    loads = loads[matching(list(loads.columns), design.regions)] if design.regions else loads
    if len(unseen := loads.columns[loads.isna().all()]):
        account.columns_left_out["too small to have a voxel on the masks' grid"] = list(unseen)
    study = Study(
        measures=loads.drop(columns=unseen),
        variables=variables,
        preparation=replace(preparation, atlas=atlas, tracts=tracts),
        account=account,
        parts=[Part(tables=tables, images={"lesion_overlap": overlap})],
    )
    return study, coarse


def _states(threshold: Any) -> RegionStates:
    states = RegionStates(PAPER_THRESHOLD if threshold is None else threshold)
    for rule in parse_thresholds(states.threshold):
        if rule["unit"] == "%":
            share = float(rule["number"]) / 100
            warn(
                f"The threshold {rule[0]} is a percentile of the subjects. For that share of a region, give {share:g}."
            )
    return states

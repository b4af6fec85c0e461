"""Lesion masks and a table of behaviours as a study."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pgmpy_brain.data.columns import Names
from pgmpy_brain.data.conditions import column_of, matching
from pgmpy_brain.data.subjects import Subjects
from pgmpy_brain.exceptions import InputError, collected_warnings, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import Images
from pgmpy_brain.imaging.images import Source, as_image, load_image, voxels
from pgmpy_brain.imaging.lesions import measure_lesions
from pgmpy_brain.imaging.registration.programs import require_ants
from pgmpy_brain.imaging.states import RegionStates, parse_thresholds
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies.cohort import cache_folder, joined_images, listed_images, load_atlas, registration_part
from pgmpy_brain.studies.design import Design, Order, Table, chosen, eligible, with_placeholders
from pgmpy_brain.studies.docstrings import with_shared_parameters
from pgmpy_brain.studies.study import VOLUME, Preparation, Study, thresholds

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
        if (atlas := load_atlas(atlas, labels, account)) is None:
            raise InputError("Give an atlas in the masks' space with --atlas.")
        images, subjects = joined_images(listed_images(masks, account, atlas), subjects, in_order, account)
        account.add_files(behavior=behavior, template=template)
        atlas = _merged(atlas, account) if merge_sides else atlas
        matching(list(atlas.names.values()), design.regions)  # A mistake shows before any image is read.
        subjects = eligible(subjects, design, [VOLUME])
        images = {subject: images[subject] for subject in subjects.table.index}
        from pgmpy_brain.studies.analysis import analyse, check_parameters  # Slow, so not before a mistake is named.

        check_parameters(parameters)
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
        study = _measured(images, atlas, subjects, design, threshold is None, account, n_jobs)
        study.preparation.steps["native"] = scans is not None
        study = replace(
            study, parts=[*parts, *study.parts], template=None if template is None else load_image(template)
        )
        study = study.cut(_states(threshold), threshold is not None)
    account.add_warnings(caught)
    return analyse(study, ({"min_load": min_load} if threshold is None else {}) | parameters)


def _merged(atlas: Atlas, account: Account) -> Atlas:
    merged = atlas.merge_sides()
    if n_pairs := len(atlas.names) - len(merged.names):
        account.notes.append(f"Left and right were taken as one region, in {n_pairs} pairs.")
    else:
        warn("--merge-sides found no pair. The names in --labels must hold the side as a word, such as Left or L.")
    return merged


def _measured(
    masks: Mapping[Hashable, Source],
    atlas: Atlas,
    subjects: Subjects,
    design: Design,
    uncut: bool,
    account: Account,
    n_jobs: int | None,
) -> Study:
    """Measure masks that are keyed by the table's IDs, and put their loads beside its behaviours."""
    padded = with_placeholders(subjects.table, [VOLUME])
    outcomes, others = (design.variables(padded, specs)[1] for specs in (design.functions, design.covariates))
    named = VOLUME in {*outcomes, *others, design.overall, *(column_of(text, padded.columns) for text in design.where)}
    own_volume = named and VOLUME in subjects.table
    if uncut and design.overall is None and VOLUME not in outcomes:
        design = replace(design, overall=VOLUME)

    lesions = measure_lesions(masks, atlas, n_jobs)
    if not own_volume:
        subjects = replace(subjects, rows=subjects.rows.drop(columns=VOLUME, errors="ignore"))
    variables = chosen(subjects.with_measures(lesions.volumes.to_frame()), design, account)[0]
    overlap = lesions.overlap
    if dropped := {subject: mask for subject, mask in masks.items() if subject not in variables.index}:
        overlap = as_image(voxels(overlap) - voxels(measure_lesions(dropped, atlas, n_jobs).overlap), overlap.affine)
    loads, volumes = (own.loc[variables.index].set_axis(variables.index) for own in (lesions.loads, lesions.volumes))

    account.notes.append(
        f"A region's load is the share of its voxels that are lesioned; the atlas has {len(atlas.names)} regions."
    )
    if named or design.overall == VOLUME:
        meaning = "the table's own column" if own_volume else "the whole mask's volume in mm³"
        account.notes.append(f"{VOLUME} is {meaning}.")
    measures = loads[matching(list(loads.columns), design.regions)] if design.regions else loads
    if len(unseen := measures.columns[measures.isna().all()]):
        account.columns_left_out["too small to have a voxel on the masks' grid"] = list(unseen)
    return Study(
        measures=measures.drop(columns=unseen),
        variables=variables,
        preparation=Preparation("lesions", design, {"own_volume": own_volume}, atlas),
        account=account,
        parts=[Part(tables={"loads": loads, "lesion_volumes": volumes.to_frame()}, images={"lesion_overlap": overlap})],
        atlas=atlas,
    )


def _states(threshold: Any) -> RegionStates:
    states = RegionStates(PAPER_THRESHOLD if threshold is None else threshold)
    for rule in parse_thresholds(states.threshold):
        if rule["unit"] == "%":
            share = float(rule["number"]) / 100
            warn(
                f"The threshold {rule[0]} is a percentile of the subjects. For that share of a region, give {share:g}."
            )
    return states

"""Regional volumes and behaviours as a study, and which columns are regions."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmpy_brain.data.columns import Names, why_not_a_variable
from pgmpy_brain.data.conditions import column_of, condition, define, matching
from pgmpy_brain.exceptions import InputError, check_known, collected_warnings, listing, warn
from pgmpy_brain.imaging import anatomy
from pgmpy_brain.imaging.atlas import Atlas, merge_regions
from pgmpy_brain.imaging.images import Source, load_image
from pgmpy_brain.imaging.labels import named, read_labels
from pgmpy_brain.imaging.registration.programs import require_ants
from pgmpy_brain.imaging.sides import pair_sides, warn_unpaired
from pgmpy_brain.imaging.states import RegionStates
from pgmpy_brain.imaging.volumes import regional_volumes
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies.cohort import joined_images, listed_images, load_atlas, one_or_all, registration_part
from pgmpy_brain.studies.design import Design, Order, Table, chosen, eligible, having, hide_subjects, with_placeholders
from pgmpy_brain.studies.docstrings import with_shared_parameters
from pgmpy_brain.studies.study import Preparation, Study, thresholds
from pgmpy_brain.studies.volume_files import as_tables, from_images, from_tables
from pgmpy_brain.studies.volume_steps import corrected, learn_correction, summed

if TYPE_CHECKING:
    from pgmpy_brain.studies.result import Result

UNRECOGNISED = "not recognised as a brain region (name it with --regions)"


@with_shared_parameters
def analyze_volumes(
    sources: Any,
    behavior: Table | None = None,
    functions: Names = (),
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
    icv: str | None = None,
    icv_method: str = "ratio",
    sum_sides: bool = True,
    parcellation: str = "aparc",
    threshold: Any = None,
    controls: str | None = None,
    in_order: bool = False,
    native: bool = False,
    tissue: str | None = None,
    template: Source | None = None,
    cache: Any = None,
    **parameters: Any,
) -> Result:
    """Analyse regional volumes and behaviours, as ``pgmpy-brain volumes`` does. Low volumes count as damage.

    Parameters
    ----------
    sources : path, pandas.DataFrame, list or dict
        Tables of volumes, a FreeSurfer subjects directory, or images: tissue-density maps with an atlas, and each
        subject's own label image without.
    behavior : path or pandas.DataFrame, optional
        One row a subject. By default the table of volumes holds the behaviours too.
    %(variables)s
    %(atlas)s
    %(regions)s
    icv : str, optional
        The column of intracranial volume; by default one such as eTIV, TIV or ICV.
    icv_method : {"ratio", "residual", "none"}, default "ratio"
        How to correct for it.
    sum_sides : bool, default True
        Add each left region to its right one.
    parcellation : str, default "aparc"
        Which of FreeSurfer's cortical stats files to read.
    %(threshold)s
    controls : str, optional
        Learn the threshold from the subjects who meet this condition, such as ``"CDR==0"``.
    %(images)s
    native : bool, default False
        The sources are T1 scans, to be registered and segmented.
    tissue : {"brain", "gray", "white"}, optional
        What is counted in those scans; by default gray and white matter.
    %(registration)s
    %(parameters)s

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np
    >>> sizes = np.random.default_rng(0).normal([3500, 1500, 1.5e6, 0], [400, 200, 5e4, 1], (80, 4))
    >>> table = pd.DataFrame(sizes, columns=["Hippocampus", "Amygdala", "eTIV", "memory"])
    >>> table["memory"] += table["Hippocampus"] / 200
    >>> analyze_volumes(table, functions="memory").model.markov_blankets_
    {'memory': {'Hippocampus'}}
    """
    design = Design.of(functions, covariates, where, order, id_column, sheet, missing, not_missing, regions, overall)
    check_known([icv_method], ["ratio", "residual", "none"], "correction")
    if not native and any(option is not None for option in (template, cache, tissue)):
        raise InputError("--template, --cache and --tissue apply only with --native.")
    if native:
        require_ants()
    threshold, atlas, labels = thresholds(threshold), one_or_all(atlas), one_or_all(labels)
    options = {"icv": icv, "icv_method": icv_method, "sum_sides": sum_sides, "controls": controls}
    account = Account(sources=vars(design) | options | {"threshold": threshold})
    steps: dict[str, Any] = {"tissue": (tissue or "brain") if native else None, "parcellation": parcellation}
    with collected_warnings() as caught:
        parts = []
        if tables := as_tables(sources):
            if atlas is not None or labels is not None or native or in_order:
                raise InputError(
                    "A table holds volumes already. --atlas, --labels, --native and --in-order are for images."
                )
            subjects, measures = from_tables(tables, behavior, design, parcellation, account)
        else:
            if native and atlas is None:
                raise InputError(
                    "Scans have no regions of their own. Give an atlas in the template's space with --atlas."
                )
            steps["labels"] = read_labels(labels) if atlas is None and labels is not None else None
            atlas = None if atlas is None else load_atlas(atlas, labels, account)
            images = listed_images(sources, account, atlas)
            if behavior is None:
                raise InputError("Images hold no behaviours. Give a table of them with --behavior.")
            names = _names(images, atlas, steps["labels"]) + (["ICV"] if native else [])
            images, subjects = joined_images(images, design.read(behavior, account, names), in_order, account)
            matching([*names, *pair_sides(names)], design.regions)  # A mistake shows before any image is read.
            for text in filter(None, [icv, controls]):
                define(with_placeholders(subjects.table, names), text)
            subjects = eligible(subjects, design, names)
            images = {subject: images[subject] for subject in subjects.table.index}
            running = {"seed": parameters.get("seed", 0), "n_jobs": parameters.get("n_jobs")}
            measures, scans = from_images(images, atlas, steps, account, template=template, cache=cache, **running)
            if scans is not None:
                parts, subjects = [registration_part(scans, account)], subjects.without(scans.subjects_left_out)
            subjects = subjects.with_measures(measures)
        account.add_files(volumes=tables, behavior=behavior, labels=labels, template=template)

        # The behaviours may be defined on either table, and the volumes' own column gives way to the other's.
        account.add_table(table := subjects.table)
        variables, used = chosen(subjects, design, account)
        adjusted = design.variables(table, [*design.functions, *design.covariates])[1]
        account.sources["icv"] = icv = None if icv_method == "none" else _icv_column(table, icv, set(adjusted))
        choosers = {column_of(text, table.columns) for text in (*design.where, *filter(None, [controls]))}
        measures = measures.loc[variables.index].set_axis(variables.index).drop(columns=[*used, icv], errors="ignore")
        steps["groups"] = _regions(measures, design, sum_sides, choosers, not tables, account)
        if tables:
            subjects.check_codes([icv, *used, *choosers, *(name for own in steps["groups"].values() for name in own)])
        volumes = summed(measures, steps["groups"])
        if icv is not None:
            volumes = having(volumes, table.loc[volumes.index, icv].notna(), icv, account)
        volumes = having(volumes, volumes.notna().any(axis=1), "any region", account)
        account.add_table(volumes)
        table = table.loc[volumes.index]
        steps["correction"], note = learn_correction(volumes, None if icv is None else table[icv], icv_method)
        account.notes.append(note)
        volumes = corrected(volumes, table, steps["correction"])

        states = RegionStates("median" if threshold is None else threshold, damage="low")
        if controls:
            hide_subjects(table, controls, account)
            states.set_params(controls=list(table.index[condition(table, controls).fillna(False).astype(bool)]))
        study = Study(
            measures=volumes,
            variables=variables.loc[volumes.index],
            preparation=Preparation("volumes", design, steps, atlas),
            account=account,
            parts=[*parts, Part(tables={"volumes": volumes})],
            atlas=merge_regions(atlas, steps["groups"]) if atlas else None,
            template=None if template is None else load_image(template),
        ).cut(states, threshold is not None)
    account.add_warnings(caught)
    from pgmpy_brain.studies.analysis import analyse, check_parameters  # Slow, so not before a mistake is named.

    check_parameters(parameters)
    return analyse(study, {"damage": "low"} | parameters)


def _names(images: dict[Hashable, Source], atlas: Atlas | None, labels: dict[int, str] | None) -> list[str]:
    """Give the names that the regions can have: the atlas's, or those of one label image and of the label table."""
    if atlas:
        return list(atlas.names.values())
    names, values = labels or {}, regional_volumes([next(iter(images.values()))]).columns
    return list(dict.fromkeys([*names.values(), *named(names, names).values(), *values]))


def _icv_column(table: pd.DataFrame, given: str | None, adjusted: set[Hashable]) -> str | None:
    if given is not None:
        check_known([given], table.columns)
        return given
    found = [name for name in table.columns if anatomy.is_intracranial(name) and table[name].notna().any()]
    if not found:
        warn("No intracranial volume was found, so small heads look atrophic. Give --icv, or --icv-method none.")
    return found[0] if found and not adjusted.intersection(found) else None


def _regions(
    measures: pd.DataFrame, design: Design, sum_sides: bool, choosers: set[Hashable], measured: bool, account: Account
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
        elif not measured:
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


def _why_no_volume(column: pd.Series) -> str | None:
    if 2 * pd.to_numeric(column, errors="coerce").count() <= column.count():
        return "not numbers"
    return "only two values" if column.nunique() == 2 < column.count() else why_not_a_variable(column)

"""Regional volumes, areas or thicknesses and behaviours as a study."""

import re
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmpy_brain.data.columns import Names, as_names
from pgmpy_brain.data.conditions import column_of, condition, define, matching
from pgmpy_brain.exceptions import InputError, check_known, collected_warnings, warn
from pgmpy_brain.imaging import anatomy
from pgmpy_brain.imaging.atlas import Atlas, merge_regions
from pgmpy_brain.imaging.freesurfer import DEFAULT_PARCELLATION, common_parcellation
from pgmpy_brain.imaging.images import Source, load_image
from pgmpy_brain.imaging.labels import named, read_labels
from pgmpy_brain.imaging.registration.programs import require_ants
from pgmpy_brain.imaging.states import RegionStates
from pgmpy_brain.imaging.volumes import correct_for_icv, join_sides, regional_volumes
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies.cohort import joined_images, listed_images, load_atlas, one_or_all, registration_part
from pgmpy_brain.studies.design import Design, Order, Table, chosen, eligible, having, hide_subjects, with_placeholders
from pgmpy_brain.studies.docstrings import with_shared_parameters
from pgmpy_brain.studies.study import Preparation, Study, thresholds
from pgmpy_brain.studies.volume_columns import choose_regions
from pgmpy_brain.studies.volume_failures import FAILED, failed_cells, record_failed_heads, record_failures, record_zeros
from pgmpy_brain.studies.volume_files import as_tables, from_images, from_tables, is_freesurfer
from pgmpy_brain.studies.volume_steps import (
    as_numbers,
    corrected,
    head_size_power,
    head_sizes,
    learn_correction,
    members,
    sizes_among,
    spellings,
    with_spellings_merged,
    without_zeros,
)
from pgmpy_brain.studies.volume_totals import diffuse_totals

if TYPE_CHECKING:
    from pgmpy_brain.studies.result import Result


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
    parcellation: str = DEFAULT_PARCELLATION,
    measures: Names = (),
    keep_outliers: bool = False,
    threshold: Any = None,
    controls: str | None = None,
    in_order: bool = False,
    native: bool = False,
    tissue: str | None = None,
    template: Source | None = None,
    cache: Any = None,
    **parameters: Any,
) -> Result:
    """Analyse regional volumes and behaviours, as ``pgmpy-brain volumes`` does. Low values count as damage.

    Parameters
    ----------
    sources : path, pandas.DataFrame, list or dict
        Tables of volumes, areas or thicknesses; a FreeSurfer or FastSurfer subjects directory; or images:
        tissue-density maps with an atlas, and each subject's own label image without.
    behavior : path or pandas.DataFrame, optional
        One row a subject. By default the table of volumes holds the behaviours too.
    %(variables)s
    %(atlas)s
    %(regions)s
    icv : str, optional
        The column of intracranial volume; by default one such as eTIV, TIV or ICV.
    icv_method : {"ratio", "residual", "none"}, default "ratio"
        How to correct for it. A ratio divides volumes by it, and areas by its 2/3 power. Thicknesses are never scaled.
    sum_sides : bool, default True
        Add each left region to its right one. Two thicknesses are averaged.
    parcellation : str, default "aparc"
        Which of FreeSurfer's cortical stats files to read.
    measures : {"volume", "thickness", "area"} or a list of them, optional
        What to read for each cortical parcel from those files; by default its volume.
    keep_outliers : bool, default False
        Analyse the values that look like failures of segmentation. By default they count as missing.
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
    choices = {"threshold": threshold, "measures": as_names(measures), "keep_outliers": keep_outliers}
    account = Account(sources=vars(design) | options | choices)
    tables = as_tables(sources)
    steps = _stats_options(tables, parcellation, measures, account)
    steps["tissue"] = (tissue or "brain") if native else None
    with collected_warnings() as caught:
        parts = []
        if tables:
            if atlas is not None or labels is not None or native or in_order:
                raise InputError(
                    "A table holds volumes already. --atlas, --labels, --native and --in-order are for images."
                )
            subjects, read = from_tables(tables, behavior, design, steps, account)
            subjects, read = replace(subjects, rows=with_spellings_merged(subjects.rows)), with_spellings_merged(read)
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
            # A mistake shows before any image is read.
            matching([*names, *anatomy.pair_columns(names)], design.regions)
            for text in filter(None, [icv, controls]):
                define(with_placeholders(subjects.table, names), text)
            subjects = eligible(subjects, design, names)
            images = {subject: images[subject] for subject in subjects.table.index}
            running = {"seed": parameters.get("seed", 0), "n_jobs": parameters.get("n_jobs")}
            read, scans = from_images(images, atlas, steps, account, template=template, cache=cache, **running)
            if scans is not None:
                parts, subjects = [registration_part(scans, account)], subjects.without(scans.subjects_left_out)
            subjects = subjects.with_measures(read)
        account.add_files(volumes=tables, behavior=behavior, labels=labels, template=template)

        # The behaviours may be defined on either table, and the volumes' own column gives way to the other's.
        account.add_table(table := subjects.table)
        variables, used = chosen(subjects, design, account)
        adjusted = design.variables(table, [*design.functions, *design.covariates])[1]
        icv = None if icv_method == "none" else _icv_column(table, icv, set(adjusted))
        choosers = {column_of(text, table.columns) for text in (*design.where, *filter(None, [controls]))}
        read = read.loc[variables.index].set_axis(variables.index).drop(columns=spellings(read, [*used, icv]))
        # In a density map, 0 is a measured absence of tissue.
        steps["sizes"] = [] if atlas else sizes_among(read)
        present = without_zeros(read, steps["sizes"])
        steps["groups"] = groups = choose_regions(present, design.regions, sum_sides, choosers, bool(tables), account)
        if not any(map(head_size_power, members(groups))):
            icv = None
        elif icv_method != "none" and icv is None and not any(map(anatomy.is_intracranial, adjusted)):
            warn("No intracranial volume was found, so small heads look atrophic. Give --icv, or --icv-method none.")
        account.sources["icv"] = icv
        if tables:
            subjects.check_codes([icv, *used, *choosers, *members(groups)])
        values = as_numbers(present, groups)
        record_zeros(values.isna() & read[members(groups)].eq(0), account)
        # A median or a fixed value cuts a failure like any other low value, so there it can do no harm.
        set_aside = not keep_outliers and (threshold is None or bool(re.search("mean|sd", str(threshold).lower())))
        measured, volumes = _regions(values, table.loc[values.index], icv, icv_method, set_aside, steps, account)
        table = table.loc[volumes.index]

        states = RegionStates("median" if threshold is None else threshold, damage="low")
        if controls:
            hide_subjects(table, controls, account)
            states.set_params(controls=list(table.index[condition(table, controls).fillna(False).astype(bool)]))
        study = Study(
            measures=volumes,
            variables=variables.loc[volumes.index],
            preparation=Preparation("volumes", design, steps, atlas),
            account=account,
            parts=[*parts, Part(tables={"volumes": measured})],
            atlas=merge_regions(atlas, steps["groups"]) if atlas else None,
            template=None if template is None else load_image(template),
        ).cut(states, threshold is not None)
    account.add_warnings(caught)
    from pgmpy_brain.studies.analysis import analyse, check_parameters  # Slow, so not before a mistake is named.

    check_parameters(parameters)
    totals = diffuse_totals(volumes, groups, read) if overall is None and threshold is None else {}
    return analyse(study, {"damage": "low"} | ({"overall": totals} if totals else {}) | parameters)


def _stats_options(tables: list[Table], parcellation: str, measures: Names, account: Account) -> dict[str, Any]:
    """Settle what to read from FreeSurfer's stats files, for this study and for any new subjects."""
    stats = [Path(source) for source in tables if is_freesurfer(source)]
    if as_names(measures) and not stats:
        raise InputError("--measure is for FreeSurfer's stats files. Choose among a table's columns with --regions.")
    if (common := common_parcellation(stats, parcellation)) != parcellation:
        account.notes.append(f"The cortex was read from the stats files of {common}.")
    return {"parcellation": common, "measures": as_names(measures) or [anatomy.VOLUME]}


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
    return found[0] if found and not adjusted.intersection(found) else None


def _regions(
    values: pd.DataFrame,
    table: pd.DataFrame,
    icv: str | None,
    method: str,
    set_aside: bool,
    steps: dict[str, Any],
    account: Account,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Join the sides and take out head size. Give the regions as measured, and as they are to be analysed."""
    groups, size = steps["groups"], None if icv is None else head_sizes(table, icv)
    if size is not None:
        correct_for_icv(values[[]], size)  # for its refusals
        record_failed_heads(size.isna() & table[icv].notna(), account)
        if all(map(head_size_power, values.columns)):
            values = having(values, size.notna(), icv, account)
    values = having(values, join_sides(values, groups).notna().any(axis=1), "any region", account)
    failed = failed_cells(values, None if size is None else size[values.index])
    record_failures(failed, set_aside, account)
    regions = join_sides(values.mask(failed) if set_aside else values, groups)
    account.leave_out({FAILED: regions.index[(gone := regions.isna().all(axis=1))]})
    regions, table = regions[~gone], table.loc[regions.index[~gone]]
    account.add_table(regions)

    if pairs := {
        anatomy.read_header(first).measure == anatomy.THICKNESS for first, *others in groups.values() if others
    }:
        how = "summed, and thicknesses averaged" if len(pairs) > 1 else "averaged" if pairs.pop() else "summed"
        account.notes.append(f"Left and right were {how}.")
    steps["correction"], note = learn_correction(regions, groups, None if size is None else size[table.index], method)
    account.notes.append(note)
    measured = join_sides(values.loc[table.index], groups)
    return corrected(measured, table, steps["correction"]), corrected(regions, table, steps["correction"])

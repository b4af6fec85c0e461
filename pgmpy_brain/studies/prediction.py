"""New subjects' inputs as a table for a study's model, by the steps that the study's own went through."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import is_number
from pgmpy_brain.data.conditions import column_of
from pgmpy_brain.data.subjects import choose_subjects
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.imaging.lesion_map.coarse import read_masks
from pgmpy_brain.imaging.lesion_map.problem import Predictor
from pgmpy_brain.imaging.masks import VOLUME
from pgmpy_brain.results.account import Account
from pgmpy_brain.studies.cohort import cache_folder, joined_images, listed_images
from pgmpy_brain.studies.cuboids import new_means
from pgmpy_brain.studies.design import Design, Table
from pgmpy_brain.studies.measuring import measure
from pgmpy_brain.studies.study import Preparation
from pgmpy_brain.studies.volume_files import as_tables, from_images, from_tables, is_freesurfer
from pgmpy_brain.studies.volume_steps import prepared


def read_new(
    preparation: Preparation,
    inputs: Any,
    behavior: Table | None,
    reading: Design,
    in_order: bool,
    scans: Any,
    registration: dict[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give new subjects' measures, and those beside their other columns. ``reading`` has the options for tables."""
    steps, account, tables = preparation.steps, Account(), as_tables(inputs)
    main = behavior if behavior is not None else next((own for own in tables if not is_freesurfer(own)), None)
    if main is not None:
        earlier = replace(preparation.design, sheet=reading.sheet).restricted(main)
        codes: Any = {name: [*getattr(earlier, name), *getattr(reading, name)] for name in ("missing", "not_missing")}
        reading = replace(earlier, functions=(), where=(), id_column=reading.id_column or earlier.id_column, **codes)
    if tables and preparation.only_maps:
        raise InputError("These results are maps, which have no regions. Give the new patients' masks, not a table.")
    if tables:
        subjects, measures = from_tables(tables, behavior, reading, steps, account)
    else:
        images = listed_images(inputs, account, preparation.atlas)
        if behavior is None:
            subjects = choose_subjects(pd.DataFrame({"subject": list(images)}), id_column="subject")
        else:
            images, subjects = joined_images(images, reading.read(behavior, account), in_order, account)
        if scans is not None:
            scans = subjects.join(listed_images(scans, account), in_order=in_order)[0]
        measures = _measured(images, scans, preparation, account, registration)
        if not steps.get("own_volume"):
            subjects = replace(subjects, rows=subjects.rows.drop(columns=VOLUME, errors="ignore"))
        subjects = subjects.with_measures(measures)
    for reason, unmatched in subjects.unmatched.items():
        warn(f"No prediction for {listing(unmatched)}: {reason}.")
    table = subjects.table.loc[list(measures.index)]
    return measures.set_axis(table.index), table


def model_table(
    model: BlanketEstimator,
    preparation: Preparation,
    measures: pd.DataFrame,
    table: pd.DataFrame,
    compared: Mapping[Hashable, list[str]],
) -> pd.DataFrame:
    """Give the model's regions, covariates and overall damage. ``compared`` has the study's states of text columns."""
    steps = preparation.steps
    if preparation.kind == "volumes":
        measures = prepared(measures, table, steps)
    if preparation.states is not None:
        measures = preparation.states.all_states(measures)
    regions = measures[measures.columns.intersection(model.regions_)]
    for name, column in regions.items():
        known = model.table_[name]
        if not is_number(known) and is_number(column) and not column.dropna().isin(known.astype(object)).all():
            raise InputError(f"The model took {name!r} as the states {listing(known.dropna().unique())}. Give those.")
    return pd.concat([regions, _variables(table, preparation.design, compared)], axis=1)


def from_maps(
    preparation: Preparation, measures: pd.DataFrame, table: pd.DataFrame, compared: Mapping[Hashable, list[str]]
) -> pd.DataFrame:
    """Predict each function from its lesion map, given the output of `read_new`."""
    predictors, variables = _predictors(preparation), _variables(table, preparation.design, compared)
    loads = np.split(measures.to_numpy(), np.cumsum([len(own.shapes) for own in predictors]), axis=1)
    return pd.concat([own.predict(x, variables, True) for own, x in zip(predictors, loads, strict=False)], axis=1)


def _predictors(preparation: Preparation) -> list[Predictor]:
    return [Predictor.restored(plain) for plain in preparation.steps["maps"]]


def _variables(table: pd.DataFrame, design: Design, compared: Mapping[Hashable, list[str]]) -> pd.DataFrame:
    # A condition such as sex==M is judged among the study's states, of which a few new subjects may lack some.
    known = {name: pd.Series(states) for name, states in compared.items() if name in table}
    for name, states in known.items():
        check_known(table[name].dropna().astype(str), states, f"value of {name!r} in the study named")
    if column_of(design.overall, table.columns) not in table:  # The model asks for it if it matters.
        design = replace(design, overall=None)
    padded = pd.concat([table, pd.DataFrame(known)]) if known else table
    try:
        return design.variables(padded, design.others)[0].iloc[: len(table)].set_axis(table.index)
    except InputError as error:
        raise InputError(f"The model needs {listing(design.others)}, which --behavior can give. {error}") from None


def _measured(
    images: Mapping[Hashable, Source],
    scans: Mapping[Hashable, Source] | None,
    preparation: Preparation,
    account: Account,
    options: dict[str, Any],
) -> pd.DataFrame:
    kind, steps, atlas = preparation.kind, preparation.steps, preparation.atlas
    if kind == "maps":
        return new_means(images, steps, options["n_jobs"])
    if kind == "volumes" and "labels" in steps:
        return from_images(images, atlas, steps, account, **options)[0]
    if kind != "lesions":
        raise InputError("These results do not say how to measure images. Give a table that has the study's regions.")
    if steps["native"] and scans is None:
        raise InputError("The study's masks were registered by their scans. Give the new subjects' with --scans.")
    with cache_folder(options["cache"]) as cache:
        if scans is not None:
            from pgmpy_brain.studies.native import native_lesions

            options = options | {"cache": cache}
            images = native_lesions(scans, images, **options).images
        if preparation.only_maps:
            predictors = _predictors(preparation)
            masks = read_masks(images, predictors[0].empty_grid(), options["n_jobs"])
            loads = pd.DataFrame(np.hstack([own.measured(masks) for own in predictors]), masks.subjects)
            loads, volumes = loads.add_prefix("the load on shape "), pd.Series(masks.volumes, masks.subjects)
        else:
            tables, volumes, *_ = measure(images, atlas, preparation.tracts, False, options["n_jobs"])
            loads = pd.concat(tables.values(), axis=1)
    return loads.assign(**{} if steps["own_volume"] else {VOLUME: volumes})

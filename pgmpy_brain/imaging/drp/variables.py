"""Match groups and covariates to maps: by subject ID where both sides have one, else by position."""

from collections.abc import Hashable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage

from pgmpy_brain.data.columns import check_spelling, complete_rows
from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.imaging.cohorts import Images, cohort
from pgmpy_brain.imaging.drp.cells import Cells
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.imaging.subjects import join_subjects

MISSING_VALUE = "a missing value"


def as_table(values: Any, name: str) -> pd.DataFrame:
    """Take a table, a Series, a dict by subject, or an array with one row a subject."""
    if isinstance(values, pd.DataFrame):
        return values
    if isinstance(values, Mapping):
        if all(isinstance(column, Mapping) or np.ndim(column) for column in values.values()):
            return pd.DataFrame(values)
        values = pd.Series(values).rename_axis("subject")
    if np.ndim(values) not in (1, 2):
        raise InputError(f"{name} must hold a value for each subject, not {values!r}.")
    if np.ndim(values) == 2:
        return pd.DataFrame(values).infer_objects().add_prefix(f"{name} ")
    series = pd.Series(values).infer_objects()
    return series.to_frame(name if series.name is None else series.name)


def matched(
    maps: Images | Cells, variables: pd.DataFrame, covariates: Any = None
) -> tuple[dict[Hashable, Source] | Cells, pd.DataFrame, dict[str, list[Hashable]]]:
    """Give the maps that have every variable, their rows of the tables, and who is left out and why."""
    tables = [variables]
    if covariates is not None and np.size(covariates):
        tables.append(as_table(covariates, "covariate"))
    sources = maps if isinstance(maps, Cells) else cohort(maps)
    subjects = list(sources.subjects if isinstance(sources, Cells) else sources)
    named = isinstance(maps, Mapping) or subjects != list(range(len(subjects)))
    numbered = isinstance(maps, Mapping) and pd.api.types.is_integer_dtype(pd.Index(subjects))
    left_out: dict[str, list[Hashable]] = {}
    parts, kept = [], np.ones(len(subjects), bool)
    ids = next((table.index for table in tables if _has_ids(table)), None)
    _check_order(maps, subjects, named, tables)
    for table in tables:
        for _, column in table.items():
            check_spelling(column)
        keyed = _has_ids(table) or (numbered and not table.index.equals(pd.RangeIndex(len(table))))
        if keyed and len(repeated := table.index[table.index.duplicated()].unique()):
            raise InputError(f"The subject ID {listing(repeated)} is repeated. Keep one row for each subject.")
        if named and keyed and list(table.index) != subjects:
            places, absent = join_subjects({subject: place for place, subject in enumerate(subjects)}, table)
            left_out |= absent
            part = table.loc[list(places)].set_axis(list(places.values()))
            kept &= np.isin(np.arange(len(subjects)), part.index)
        elif len(table) != len(subjects):
            raise InputError(
                f"There are {len(subjects)} maps but {len(table)} values of {listing(table.columns)}. "
                "Give one for each map, or key both by subject ID."
            )
        else:  # Even beside unnamed maps, tables that have IDs are lined up with one another.
            part = (table.reindex(ids) if _has_ids(table) and not named else table).reset_index(drop=True)
        parts.append(part)
    rows = np.flatnonzero(kept)
    table = pd.concat([part.loc[rows] for part in parts], axis=1).set_axis(pd.Index(subjects, name="subject")[rows])
    complete = table.notna().all(axis=1).to_numpy()
    if not complete.all():
        left_out[MISSING_VALUE] = list(table.index[~complete])
    table, rows = complete_rows(table), rows[complete]
    chosen = sources.take(rows) if isinstance(sources, Cells) else {name: sources[name] for name in table.index}
    return chosen, table, left_out


def _check_order(maps: Images | Cells, subjects: list[Hashable], named: bool, tables: list[pd.DataFrame]) -> None:
    """Speak up where maps and values go by position, though the caller may think that they go by ID."""
    is_path = isinstance(maps, str | PathLike)
    if not named and any(_has_ids(table) and list(table.index) != subjects for table in tables):
        remedy = "Give the maps in a dict by subject ID or, if the order is the same, the values with .to_numpy()."
        if is_path or isinstance(maps, SpatialImage):
            raise InputError(f"A 4D image holds no subject IDs to join the values to. {remedy}")
        warn(f"The maps have no subject IDs, so they were taken in the order of the values. {remedy}")
    elif named and is_path and not all(map(_has_ids, tables)):
        warn(f"The values have no subject IDs, so they were taken in the order of the files: {listing(subjects, 3)}.")


def warn_left_out(left_out: Mapping[str, list[Hashable]]) -> None:
    """Say who was left out."""
    for reason, subjects in left_out.items():
        warn(f"Subjects left out, {reason}: {len(subjects)} ({listing(subjects, 3)}).")


def _has_ids(table: pd.DataFrame) -> bool:
    """Whole numbers are row numbers, as after slicing a table, unless the index has a name."""
    return not pd.api.types.is_integer_dtype(table.index) or table.index.name not in (None, "row")

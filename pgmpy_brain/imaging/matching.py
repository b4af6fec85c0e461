"""Match scores, groups and covariates to images: a list goes by position, and a Series or a table by subject ID."""

from collections.abc import Hashable, Mapping
from os import PathLike
from typing import Any, Protocol, Self, overload, runtime_checkable

import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage

from pgmpy_brain.data.columns import check_spelling, complete_rows
from pgmpy_brain.data.joining import join_subjects
from pgmpy_brain.exceptions import InputError, collected_warnings, listing, warn
from pgmpy_brain.imaging.cohorts import Images, cohort
from pgmpy_brain.imaging.images import Source

MISSING_VALUE = "a missing value"
type LeftOut = dict[str, list[Hashable]]


@runtime_checkable
class Measured(Protocol):
    """A cohort whose images have already been read."""

    @property
    def subjects(self) -> pd.Index:
        """The subjects, in order."""

    def take(self, rows: np.ndarray) -> Self:
        """Keep the subjects at these positions."""


def as_table(values: Any, name: str) -> pd.DataFrame:
    """Take a table, a Series, a dict by subject, or an array. The index of values without IDs is named "row"."""
    if isinstance(values, pd.DataFrame):
        return values
    if isinstance(values, Mapping):
        if all(isinstance(column, Mapping) or np.ndim(column) for column in values.values()):
            table = pd.DataFrame(values)
            if any(isinstance(column, Mapping | pd.Series) for column in values.values()):
                return table
            return table.rename_axis("row")
        values = pd.Series(values).rename_axis("subject")
    if np.ndim(values) not in (1, 2):
        raise InputError(f"{name} must hold a value for each subject, not {values!r}.")
    if np.ndim(values) == 2:
        return pd.DataFrame(values).infer_objects().add_prefix(f"{name} ").rename_axis("row")
    series = pd.Series(values).infer_objects()
    table = series.to_frame(name if series.name is None else series.name)
    return table if isinstance(values, pd.Series) else table.rename_axis("row")


@overload
def matched[Read: Measured](
    images: Read, variables: pd.DataFrame, covariates: Any = None
) -> tuple[Read, pd.DataFrame, LeftOut]: ...
@overload
def matched(
    images: Images, variables: pd.DataFrame, covariates: Any = None
) -> tuple[dict[Hashable, Source], pd.DataFrame, LeftOut]: ...
def matched(images: Any, variables: pd.DataFrame, covariates: Any = None) -> tuple[Any, pd.DataFrame, LeftOut]:
    """Give the images that have every variable, their rows of the tables, and who is left out and why.

    ``variables`` comes from `as_table`. The table that is returned has its columns first, and then the covariates.
    """
    tables = [variables]
    if covariates is not None and np.size(covariates):
        tables.append(as_table(covariates, "covariate"))
    sources = images if isinstance(images, Measured) else cohort(images)
    subjects = list(sources.subjects if isinstance(sources, Measured) else sources)
    named = isinstance(images, Mapping) or subjects != list(range(len(subjects)))
    left_out: LeftOut = {}
    parts, kept = [], np.ones(len(subjects), bool)
    ids = next((table.index for table in tables if _has_ids(table)), None)
    _check_order(images, subjects, named, tables)
    for table in tables:
        for _, column in table.items():
            check_spelling(column)
        keyed = _has_ids(table) or (named and _numbers_are_ids(table, subjects))
        if keyed and len(repeated := table.index[table.index.duplicated()].unique()):
            raise InputError(f"The subject ID {listing(repeated)} is repeated. Keep one row for each subject.")
        if named and keyed and list(table.index) != subjects:
            places, absent = _places(subjects, table)
            left_out |= absent
            part = table.loc[list(places)].set_axis(list(places.values()))
            kept &= np.isin(np.arange(len(subjects)), part.index)
        elif len(table) != len(subjects):
            raise InputError(
                f"There are {len(subjects)} maps but {len(table)} values of {listing(table.columns)}. "
                "Give one for each map, or key both by subject ID."
            )
        else:  # Even beside unnamed images, tables that have IDs are lined up with one another.
            part = (table.reindex(ids) if _has_ids(table) and not named else table).reset_index(drop=True)
        parts.append(part)
    rows = np.flatnonzero(kept)
    table = pd.concat([part.loc[rows] for part in parts], axis=1).set_axis(pd.Index(subjects, name="subject")[rows])
    complete = table.notna().all(axis=1).to_numpy()
    if not complete.all():
        left_out[MISSING_VALUE] = list(table.index[~complete])
    table, rows = complete_rows(table), rows[complete]
    chosen = sources.take(rows) if isinstance(sources, Measured) else {name: sources[name] for name in table.index}
    return chosen, table, left_out


def warn_left_out(left_out: Mapping[str, list[Hashable]]) -> None:
    """Say who was left out."""
    for reason, subjects in left_out.items():
        warn(f"Subjects left out, {reason}: {len(subjects)} ({listing(subjects, 3)}).")


def _places(subjects: list[Hashable], table: pd.DataFrame) -> tuple[dict[Hashable, int], LeftOut]:
    return join_subjects({str(subject): place for place, subject in enumerate(subjects)}, table)


def _has_ids(table: pd.DataFrame) -> bool:
    """Say whether the index is sure to hold IDs. Whole numbers without a name may be left over from slicing a table."""
    return not pd.api.types.is_integer_dtype(table.index) or table.index.name not in (None, "row")


def _numbers_are_ids(table: pd.DataFrame, subjects: list[Hashable]) -> bool:
    """Say whether an index of whole numbers holds IDs or positions, and refuse one that could hold either."""
    if table.index.name == "row":
        return False
    is_default = table.index.equals(pd.RangeIndex(len(table)))
    if not is_default and pd.api.types.is_integer_dtype(pd.Index(subjects)):
        return True
    try:
        with collected_warnings():
            places, left_out = _places(subjects, table)
    except InputError:
        places, left_out = {}, {}
    one_to_one = bool(places) and not left_out
    if one_to_one and not is_default:
        return True
    if is_default and (not one_to_one or list(places.values()) == list(table.index)):
        return False
    raise InputError(
        f"The index of {listing(table.columns)} ({listing(table.index, 3)}) could hold subject IDs or row numbers. "
        "To join by ID, name it with .rename_axis('subject'). If the values follow the images, give .to_numpy()."
    )


def _check_order(images: Any, subjects: list[Hashable], named: bool, tables: list[pd.DataFrame]) -> None:
    """Speak up where images and values go by position, though the caller may think that they go by ID."""
    is_path = isinstance(images, str | PathLike)
    if not named and any(_has_ids(table) and list(table.index) != subjects for table in tables):
        remedy = "Give the maps in a dict by subject ID or, if the order is the same, the values with .to_numpy()."
        if is_path or isinstance(images, SpatialImage):
            raise InputError(f"A 4D image holds no subject IDs to join the values to. {remedy}")
        warn(f"The maps have no subject IDs, so they were taken in the order of the values. {remedy}")
    elif named and is_path and not all(_has_ids(table) or _numbers_are_ids(table, subjects) for table in tables):
        warn(f"The values have no subject IDs, so they were taken in the order of the files: {listing(subjects, 3)}.")

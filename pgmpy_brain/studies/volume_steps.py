"""From measures as they were read to the model's regions, alike for a study's subjects and for new ones."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import is_number, numbers
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging import anatomy
from pgmpy_brain.imaging.outliers import failed_heads
from pgmpy_brain.imaging.volumes import HEAD_SIZE_POWERS, icv_slopes, join_sides

type Groups = Mapping[Hashable, list[Hashable]]
_PLURALS = {anatomy.VOLUME: "volumes", anatomy.AREA: "areas", anatomy.THICKNESS: "thicknesses"}


def members(groups: Groups) -> list[Hashable]:
    """List the columns that make up the regions."""
    return [name for group in groups.values() for name in group]


def spellings(table: pd.DataFrame, names: Collection[Hashable]) -> list[Hashable]:
    """List the table's columns that have one of these names, in any spelling."""
    identities = {anatomy.read_header(name).identity for name in names} - {None}
    return [name for name in table.columns if name in names or anatomy.read_header(name).identity in identities]


def with_spellings_merged(table: pd.DataFrame, wanted: Iterable[Hashable] = ()) -> pd.DataFrame:
    """Fill each column's gaps from its other spellings, such as Thalamus from Thalamus-Proper, unless they disagree.

    A ``wanted`` column that the table has under another spelling is added.
    """
    alike = defaultdict(list)
    for name in dict.fromkeys([*table.columns, *wanted]):
        if (identity := anatomy.read_header(name).identity) and (name not in table or is_number(table[name])):
            alike[identity].append(name)
    table = table.copy(deep=False)
    for names in alike.values():
        if len(names) > 1 and len(present := table.columns.intersection(names)):
            values = table[present].astype(float).replace(0, np.nan)  # asegstats2table writes 0 for the other spelling.
            if not (values.max(axis=1) - values.min(axis=1) > 1e-3 * values.max(axis=1)).any():
                table[names] = pd.DataFrame(dict.fromkeys(names, values.max(axis=1)))
    return table


def sizes_among(measures: pd.DataFrame) -> list[Hashable]:
    """List the columns in which 0 cannot be a measurement. In a z-score, or a volume of lesions, it can."""
    return [
        name
        for name, column in measures.items()
        if is_number(column) and not anatomy.read_header(name).reason and not (column < 0).any()
        if column[column > 0].nunique() != 1 or anatomy.read_header(name).structure  # A 0/1 column is a code.
    ]


def without_zeros(measures: pd.DataFrame, sizes: Collection[Hashable]) -> pd.DataFrame:
    """Take 0 for missing. Programs write it for a structure that they failed to label."""
    return measures.mask(measures.eq(0) & measures.columns.isin(list(sizes)))


def as_numbers(measures: pd.DataFrame, groups: Groups, sizes: Collection[Hashable] = ()) -> pd.DataFrame:
    """Give the regions' columns, and refuse a negative code for a missing value. ``sizes`` are never negative."""
    check_known(members(groups), measures.columns)
    values = measures[members(groups)].apply(numbers).astype(float)
    is_size = (values > 0).mean().gt(0.8) | values.columns.isin(list(sizes))
    if len(negative := values.columns[(values < 0).any() & is_size]):
        subject = values[negative[0]].idxmin()
        raise InputError(f"Subject {subject} has a negative {negative[0]!r}. Empty the cell of a missing value.")
    return values


def head_size_power(name: Hashable) -> float:
    """Give the power of intracranial volume that a column grows with."""
    header = anatomy.read_header(name)
    is_size = header.reason not in (anatomy.RELATIVE, anatomy.NO_SIZE, anatomy.NOT_BRAIN)
    return HEAD_SIZE_POWERS[header.measure] if is_size else 0.0


def head_sizes(table: pd.DataFrame, column: Hashable) -> pd.Series:
    """Give the intracranial volumes as numbers, of which those that failed are missing."""
    check_known([column], table.columns)
    size = numbers(table[column]).astype(float).replace(0, np.nan)
    return size.mask(failed_heads(size))


def learn_correction(
    regions: pd.DataFrame, groups: Groups, icv: pd.Series | None, method: str
) -> tuple[dict[str, Any] | None, str]:
    """Give what `corrected` needs to take out head size, and a sentence that says how."""
    powers = {name: power for name, (first, *_) in groups.items() if (power := head_size_power(first))}
    if icv is None or not powers:
        return None, "The measures were not scaled by intracranial volume."
    slopes = icv_slopes(regions[list(powers)], icv).tolist() if method == "residual" else None
    kinds = {anatomy.read_header(first).measure for first, *_ in groups.values()}
    ratios = {anatomy.VOLUME: f"divided by {icv.name}", anatomy.AREA: f"divided by {icv.name} to the power 2/3"}
    how = ratios if method == "ratio" else dict.fromkeys(ratios, f"adjusted by regression on {icv.name}")
    note = ", ".join(f"{_PLURALS[kind]} were {how.get(kind, 'not scaled')}" for kind in _PLURALS if kind in kinds)
    correction = {"column": icv.name, "regions": list(powers), "powers": list(powers.values())}
    return correction | {"mean": icv.mean(), "slopes": slopes}, f"{note[0].upper()}{note[1:]}."


def corrected(regions: pd.DataFrame, table: pd.DataFrame, correction: Mapping[str, Any] | None) -> pd.DataFrame:
    """Take out the head size that ``table`` holds."""
    if correction is None:
        return regions
    size, scaled = head_sizes(table, correction["column"]), regions[correction["regions"]]
    if len(odd := size[~(size / correction["mean"]).fillna(1).between(0.1, 10)]):
        raise InputError(
            f"The intracranial volume of {listing(odd.index)} is {odd.iloc[0]:g}, where the study's mean is "
            f"{correction['mean']:g}. Use the study's unit."
        )
    regions = regions.copy()
    if correction["slopes"] is None:
        regions[scaled.columns] = scaled / np.power.outer(size.to_numpy(), correction["powers"])
    else:
        regions[scaled.columns] = scaled - np.outer(size - correction["mean"], correction["slopes"])
    return regions


def prepared(measures: pd.DataFrame, table: pd.DataFrame, steps: Mapping[str, Any]) -> pd.DataFrame:
    """Give new subjects' regions, by the steps that a study learnt."""
    groups, correction = steps["groups"], steps["correction"]
    read = as_numbers(with_spellings_merged(measures, members(groups)), groups, steps["sizes"])
    values = without_zeros(read, steps["sizes"])
    if len(failed := read.index[(read.notna() & values.isna()).any(axis=1)]):
        warn(f"Measures of exactly 0 were taken as missing. Check the segmentation of {listing(failed)}.")
    table = with_spellings_merged(table, [correction["column"]] if correction else [])
    return corrected(join_sides(values, groups), table, correction)

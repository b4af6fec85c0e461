"""Which columns of a table of measurements are regions, and why each of the others is not."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

import pandas as pd

from pgmpy_brain.data.columns import why_not_a_variable
from pgmpy_brain.data.conditions import matching
from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.imaging import anatomy
from pgmpy_brain.imaging.anatomy import read_header
from pgmpy_brain.imaging.sides import warn_unpaired
from pgmpy_brain.results.account import Account
from pgmpy_brain.studies.volume_steps import Groups, members

UNRECOGNISED = "not recognised as a brain region (name it with --regions)"
REPEATED, TOTAL = "another column holds the same region", "a total of other columns"
_THICKNESSES = (1, 5)  # mm
_ENOUGH_TO_TELL = 16  # columns. A few volumes in cm³ may all lie in that range too.


def choose_regions(
    measures: pd.DataFrame,
    patterns: Sequence[str],
    sum_sides: bool,
    choosers: Collection[Hashable],
    is_table: bool,
    account: Account,
) -> dict[Hashable, list[Hashable]]:
    """Give each region's one or two columns. ``choosers`` served to pick subjects.

    Whatever images measured is a region, unless its label shows otherwise. A table may hold anything.
    """
    groups = anatomy.pair_columns(measures.columns) if sum_sides else {name: [name] for name in measures.columns}
    for pattern in patterns:
        if pattern in measures.columns and pattern not in groups:
            raise InputError(f"{pattern!r} is summed with its other side. Leave out the side, or add --separate-sides.")
    matched = {name: groups[name] for name in matching(list(groups), patterns)} if patterns else groups
    asked = _asked_for(matched, patterns)
    reasons = {
        name: reason
        for name, columns in matched.items()
        if name not in asked and (reason := _why_not(measures[columns], choosers, is_table, bool(patterns)))
    }
    if is_table:
        redundant = _redundant({name: columns for name, columns in matched.items() if name not in reasons}, asked)
        reasons |= {name: reason for name, reason in redundant.items() if name not in asked}
    for name, reason in reasons.items():
        account.columns_left_out.setdefault(reason, []).append(name)
    if not (kept := {name: columns for name, columns in matched.items() if name not in reasons}):
        raise InputError(f"None of {listing(groups)} was recognised as a regional volume. Name them with --regions.")

    for name, (first, *_) in kept.items():
        if reason := read_header(first).reason:
            warn(f"{name!r} is {reason}, yet was analysed as asked: its low values count as damage.")
    if len(pairs := [name for name, reason in reasons.items() if reason == UNRECOGNISED and groups[name][1:]]) > 1:
        warn(f"{listing(pairs)} have two sides, but are no known headers. If they are regions, give --regions '*'.")
    if sum_sides:
        warn_unpaired(kept)
    if is_table:
        _warn_of_unnamed_thicknesses(measures[members(kept)])
    return kept


def _asked_for(groups: Groups, patterns: Iterable[str]) -> set[Hashable]:
    """Give what is named exactly, or by a pattern such as ``*Ventricle`` that can mean nothing else."""
    asked: set[Hashable] = set()
    for pattern in patterns:
        found = matching(list(groups), [pattern])
        if pattern in groups or all(read_header(groups[name][0]).reason for name in found):
            asked.update(found)
    return asked


def _why_not(own: pd.DataFrame, choosers: Collection[Hashable], is_table: bool, by_pattern: bool) -> str | None:
    header, column = read_header(own.columns[0]), own.iloc[:, 0]
    if header.reason:
        return header.reason
    if own.isna().any(axis=1).mean() > 0.5:
        return "missing in most subjects"
    if any(name in choosers for name in own.columns):
        return "used to choose subjects"
    if not is_table:
        return None
    if 2 * pd.to_numeric(column, errors="coerce").count() <= column.count():
        return "not numbers"
    if column.nunique() == 2 < column.count():
        return "only two values"
    return why_not_a_variable(column) or (None if by_pattern or header.structure else UNRECOGNISED)


def _redundant(groups: Groups, asked: Collection[Hashable]) -> dict[Hashable, str]:
    """Find the regions that repeat another or add others up. Either would share the evidence that is due to those."""
    headers = {name: read_header(first) for name, (first, *_) in groups.items()}
    sides, parts = defaultdict(set), defaultdict(set)
    for header in map(read_header, members(groups)):
        sides[header.structure, header.measure].add(header.side)
        for whole in header.part_of:
            parts[whole, header.measure].add(header.structure)
    reasons, seen = {}, set[object]()
    for name in sorted(groups, key=lambda name: (name not in asked, headers[name].is_former_spelling)):
        if (header := headers[name]).structure is None:
            continue
        kind, identities = (header.structure, header.measure), {read_header(own).identity for own in groups[name]}
        if len(parts[kind]) > 1 or (not header.side and sides[kind] >= {-1, 1}):
            reasons[name] = TOTAL
        elif identities & seen:
            reasons[name] = REPEATED
        seen |= identities
    return reasons


def _warn_of_unnamed_thicknesses(measures: pd.DataFrame) -> None:
    volumes = measures.loc[:, [read_header(name).measure == anatomy.VOLUME for name in measures.columns]]
    medians = volumes.select_dtypes("number").median()
    medians = medians[["vol" not in str(name).lower() for name in medians.index]]
    if len(medians) >= _ENOUGH_TO_TELL and medians.between(*_THICKNESSES).all():
        warn(
            f"{listing(medians.index, 3)} were taken for volumes, but all lie between 1 and 5, as thicknesses in mm "
            "do. If they are thicknesses, end each name with _thickness."
        )

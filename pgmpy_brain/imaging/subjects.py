"""Join files to the rows of a table by the subject ID in their names."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

import pandas as pd

from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.imaging.images import Frame

Item = TypeVar("Item")
NO_ROW, NO_IMAGE = "no row in the table", "no image"
_BIDS_LABEL = re.compile(r"sub-([A-Za-z0-9]+)")
_WORD_END = re.compile(r"(?<=[^\W_])(?![^\W_])|(?<=\d)(?=[^\W\d_]{3})")  # In P01lesion, but not in P01b.


def join_subjects(
    images: Mapping[Hashable, Item], table: pd.DataFrame, absent: str = NO_IMAGE
) -> tuple[dict[Hashable, Item], dict[str, list[Hashable]]]:
    """Key the output of `cohort` by the table's IDs, in the table's order, and say who is left out and why.

    A name holds an ID if it equals it, has it as its BIDS label (``bwsrsub-1_lesion`` for ``sub-1`` or ``1``), or has
    it at the place where the other names have theirs. Only the volumes of a 4D file, which have no names, are taken
    in the order of the rows.
    """
    if all(isinstance(source, Frame) for source in images.values()):
        if len(images) != len(table):
            raise InputError(
                f"The 4D image has {len(images)} volumes and the table {len(table)} rows. Give one row for each volume."
            )
        warn("A 4D image holds no subject IDs, so its volumes were taken in the order of the table's rows.")
        return dict(zip(table.index, images.values(), strict=True)), {}
    if table.index.name == "row":
        raise InputError("The table has no column of subject IDs. Call it participant_id, or name it with --id.")

    ids = {str(subject): subject for subject in table.index}
    found = _ids_in([str(name) for name in images], ids)
    named: dict[Hashable, Hashable] = {}
    for name in images:
        if str(name) in found and named.setdefault(subject := ids[found[str(name)]], name) != name:
            raise InputError(
                f"Subject {subject!r} has more than one file: {listing([named[subject], name])}. "
                "Keep one, or choose the files with a pattern such as 'folder/*_lesion.nii.gz'."
            )
    if not named:
        raise InputError(
            f"None of the names ({listing(images, 3)}) holds one of the table's IDs ({listing(ids, 3)}). "
            "Rename one or the other, or name the column of IDs with --id."
        )
    left_out = {
        NO_ROW: [name for name in images if str(name) not in found],
        absent: [subject for subject in table.index if subject not in named],
    }
    joined = {subject: images[named[subject]] for subject in table.index if subject in named}
    return joined, {reason: subjects for reason, subjects in left_out.items() if subjects}


def _ids_in(names: Iterable[str], ids: Mapping[str, Hashable]) -> dict[str, str]:
    found: dict[str, str] = {}
    places: dict[tuple[int, str], dict[str, str]] = defaultdict(dict)
    for name in names:
        label = _BIDS_LABEL.search(name)
        if name in ids:
            found[name] = name
        elif label:
            # The longest wins, since an ID may go on to name the session.
            whole = [subject for start, subject in _occurrences(name, ids) if start in (label.start(), label.start(1))]
            if whole:
                found[name] = max(whole, key=len)
        else:
            for start, subject in _occurrences(name, ids):
                *words, prefix = re.split(r"[\W_]+", name[:start])
                places[len(words), prefix][name] = subject
    if not places:
        return found
    # The 1 of T1 or of run-1 is an ID too, but only where the IDs really stand do they differ from name to name.
    best, *others = sorted(places.values(), key=lambda at: (len(set(at.values())), sum(map(len, at.values()))))[::-1]
    for other in others:
        disputed = [name for name in best if other.get(name, best[name]) not in best[name]]
        if disputed and len(set(other.values())) == len(set(best.values())):
            name = disputed[0]
            raise InputError(f"{name!r} could be subject {best[name]!r} or {other[name]!r}. Rename the files.")
    # Beside names that need no guessing, a lone match is more likely a template than a subject.
    return found | best if len(best) > 1 or not found else found


def _occurrences(name: str, ids: Mapping[str, Hashable]) -> Iterator[tuple[int, str]]:
    """Yield where each ID starts in a name, shorter IDs first. No ID starts or ends inside a number."""
    for end in (match.start() for match in _WORD_END.finditer(name)):
        for start in range(end):
            if name[start:end] in ids and not (start and name[start - 1 : start + 1].isdigit()):
                yield start, name[start:end]

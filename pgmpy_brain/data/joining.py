"""Join files to the rows of a table by the subject ID in their names."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

import pandas as pd

from pgmpy_brain.exceptions import InputError, listing, warn

NO_ROW, NO_IMAGE = "no row in the table", "no image"
_BIDS_LABEL = re.compile(r"sub-([A-Za-z0-9]+)")
_PADDING = re.compile(r"(?<!\d)0+(?=\d)")
_WORD_END = re.compile(r"(?<=[^\W_])(?![^\W_])|(?<=\d)(?=[^\W\d_]{3})")  # In P01lesion, but not in P01b.


def join_subjects[Item](
    images: Mapping[Hashable, Item], table: pd.DataFrame, absent: str = NO_IMAGE, in_order: bool = False
) -> tuple[dict[Hashable, Item], dict[str, list[Hashable]]]:
    """Key named items, such as files, by the table's IDs, in the table's order, and say who is left out and why.

    A name holds an ID if it equals it, has it as its BIDS label (``bwsrsub-1_lesion`` for ``sub-1`` or ``1``), or has
    it at the place where the other names have theirs. With ``in_order``, the rows follow the images instead.
    """
    if in_order:
        if len(images) != len(table):
            raise InputError(f"--in-order needs a row for each image: there are {len(images)} and {len(table)} rows.")
        return dict(zip(table.index, images.values(), strict=True)), {}
    if list(images) == list(range(len(images))):
        raise InputError(
            "A 4D image, or a list of images in memory, holds no subject IDs. "
            "Give --in-order if the table's rows follow the images."
        )
    if table.index.name == "row":
        remedy = ", or give --in-order if its rows follow the images" if absent == NO_IMAGE else ""
        raise InputError(
            f"The table has no column of subject IDs. Call it participant_id or name it with --id{remedy}."
        )

    ids = {str(subject): subject for subject in table.index}
    found = _ids_in([str(name) for name in images], ids)
    _check_zeros([str(name) for name in images], ids, found)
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


def _check_zeros(names: list[str], ids: Mapping[str, Hashable], found: Mapping[str, str]) -> None:
    """Point out IDs that a spreadsheet has stripped of their zeros: of 001 to 120, only the last 21 would be joined."""
    joined = set(found.values())
    bare = {_PADDING.sub("", subject): subject for subject in ids}
    if len(bare) < len(ids):  # The zeros tell these IDs apart.
        return
    bare_names = {_PADDING.sub("", name): name for name in names}
    if list(bare) == list(ids) and list(bare_names) == names:
        return
    try:
        unpadded = _ids_in(bare_names, bare)
    except InputError:
        return
    if missed := {name: bare[key] for name, key in unpadded.items() if bare[key] not in joined}:
        name, subject = next(iter(missed.items()))
        message = (
            f"{len(missed)} names and IDs differ only in leading zeros, such as {bare_names[name]!r} and {subject!r}, "
            "and cannot be joined. Write the IDs as the names do; a spreadsheet keeps zeros only in a column of text."
        )
        if len(missed) >= len(joined):
            raise InputError(message)
        warn(message)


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

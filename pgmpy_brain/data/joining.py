"""Join files to the rows of a table by the subject ID in their names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

import pandas as pd

from pgmpy_brain.exceptions import InputError, listing, warn

NO_ROW, NO_IMAGE = "no row in the table", "no image"
_BIDS_LABEL = re.compile(r"sub-([A-Za-z0-9]+)")
_EXTENSION = re.compile(r"\.((nii|img|hdr)(\.gz)?|mg[hz]|voi)$", re.IGNORECASE)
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

    ids = _by_text(table.index)
    names = [_text(name) for name in images]
    found = _ids_in(names, ids)
    _check_zeros(names, ids, found)
    named: dict[Hashable, Hashable] = {}
    for name in images:
        if _text(name) in found and named.setdefault(subject := ids[found[_text(name)]], name) != name:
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
        NO_ROW: [name for name in images if _text(name) not in found],
        absent: [subject for subject in table.index if subject not in named],
    }
    joined = {subject: images[named[subject]] for subject in table.index if subject in named}
    return joined, {reason: subjects for reason, subjects in left_out.items() if subjects}


def _text(name: Hashable) -> str:
    """Give one spelling for 3 and 3.0, and for the two ways in which systems store an accent."""
    return unicodedata.normalize("NFC", str(int(name) if isinstance(name, float) and name.is_integer() else name))


def _by_text(subjects: pd.Index) -> dict[str, Hashable]:
    """Key IDs by the text to look for. That of a file's name has no extension, and as few folders as tell it apart."""
    paths = [_text(subject) for subject in subjects]
    parts = [re.split(r"[/\\]", _EXTENSION.sub("", path)) if _EXTENSION.search(path) else [path] for path in paths]
    for depth in range(1, max(map(len, parts), default=0) + 1):
        if len(ids := {"/".join(part[-depth:]): one for part, one in zip(parts, subjects, strict=True)}) == len(parts):
            return ids
    return dict(zip(paths, subjects, strict=True))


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
        if (stem := name if name in ids else _EXTENSION.sub("", name)) in ids:
            found[name] = stem
        elif label:
            # The longest wins, since an ID may go on to name the session.
            whole = [
                subject
                for start, subject in _occurrences(name, ids)
                if start <= label.start(1) and start + len(subject) >= label.end() and not 0 < start - label.start() < 4
            ]
            if whole:
                found[name] = max(whole, key=len)
        else:
            for start, subject in _occurrences(name, ids):
                *words, prefix = re.split(r"[\W_]+", name[:start])
                places[len(words), prefix][name] = subject
    if not places:
        return found
    # The 1 of T1 or of run-1 is an ID too, but only where the IDs really stand do they differ from name to name.
    ranked = sorted(places, key=lambda at: (len(set(places[at].values())), sum(map(len, places[at].values()))))[::-1]
    (n_words, prefix), best, others = ranked[0], places[ranked[0]], [places[at] for at in ranked[1:]]
    for other in others:
        disputed = [name for name in best if other.get(name, best[name]) not in best[name]]
        if disputed and len(set(other.values())) == len(set(best.values())):
            name = disputed[0]
            raise InputError(f"{name!r} could be subject {best[name]!r} or {other[name]!r}. Rename the files.")
    if found and len(best) == 1:  # Beside names that need no guessing, a lone match may be a template.
        n_words, prefix, best = 0, "", {}
    for at in ranked:
        if at[0] == n_words:
            best = {name: one for name, one in places[at].items() if _same_but_for_steps(prefix, at[1], one)} | best
    return found | best


def _same_but_for_steps(prefix: str, other: str, subject: str) -> bool:
    """Say whether two prefixes differ only by the small letters that steps of processing add, as bws and bwsr do.

    Before a bare number, letters may name a group instead (p1 and c1), so one prefix must then hold the other.
    """
    shorter, longer = sorted((prefix, other), key=len)
    if re.sub("[a-z]", "", shorter) != re.sub("[a-z]", "", longer):
        return False
    return not subject[0].isdigit() or bool(shorter and re.search(".*".join(map(re.escape, shorter)), longer))


def _occurrences(name: str, ids: Mapping[str, Hashable]) -> Iterator[tuple[int, str]]:
    """Yield where each ID starts in a name, shorter IDs first. No ID starts or ends inside a number."""
    for end in (match.start() for match in _WORD_END.finditer(name)):
        for start in range(end):
            if name[start:end] in ids and not (start and name[start - 1 : start + 1].isdigit()):
                yield start, name[start:end]

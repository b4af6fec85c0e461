"""What a column's header says it measures. The headers of each segmentation program are data, in headers.toml."""

import re
import tomllib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from pgmpy_brain.imaging.sides import pair_sides, side_of, without_side

VOLUME, AREA, THICKNESS = MEASURES = ("volume", "area", "thickness")
WHOLE_HEAD, NOT_TISSUE, NOT_BRAIN = "a measure of the whole head", "not brain tissue", "not a measure of the brain"
RELATIVE, NO_SIZE = "a percentage or an asymmetry", "not a volume, area or thickness"
INTRACRANIAL = "intracranial"

_DATA = tomllib.loads(files(__package__).joinpath("headers.toml").read_text(encoding="utf-8"))
_ENDINGS = {word: kind for kind, words in _DATA["endings"].items() for word in words}
_LEFT_OUT = {kind: re.compile("|".join(patterns)) for kind, patterns in _DATA["left_out"].items()}
_REASONS = {"not_tissue": NOT_TISSUE, "whole_head": WHOLE_HEAD, "not_brain": NOT_BRAIN}
_FILLERS = {"total", "t", "bothside", "ctx"}  # volBrain's and CAT12's words for both sides, and FreeSurfer's for cortex


@dataclass(frozen=True)
class Header:
    """The meaning of a column's name."""

    structure: str | None = None  # the same for every spelling; None if no program has such a header
    side: int = 0  # -1 is left, and 1 right
    measure: str = VOLUME
    reason: str | None = None  # why a small value would not be regional atrophy
    part_of: frozenset[str] = frozenset()
    is_former_spelling: bool = False

    @property
    def identity(self) -> tuple[str, int, str] | None:
        """What two columns share if they hold the same thing."""
        return None if self.structure is None else (self.structure, self.side, self.measure)


class _Group(NamedTuple):
    names: set[str]
    abbreviations: set[str]
    forms: list[str]
    part_of: set[str]
    surface: bool


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+|%", text.replace("&", "_and_"))


def _key(words: Iterable[str]) -> str:
    spelt = _DATA["spellings"]
    joined = "".join(spelt.get(word, word) for word in map(str.lower, words) if word not in _FILLERS)
    return spelt.get(joined, joined)


_GROUPS = [
    _Group(
        {_key(_words(name)) for name in group.get("names", ())},
        {"".join(_words(name)) for name in group.get("abbreviations", ())},
        group.get("forms", ()),
        {_key(_words(name)) for name in group.get("part_of", ())},
        group.get("surface", False),
    )
    for group in _DATA["regions"]
]
_NAMES = set().union(*(group.names for group in _GROUPS))
_PARCELS = set().union(*(group.names for group in _GROUPS if group.surface))


def read_header(name: Hashable) -> Header:
    """Say which structure, side and measure a column's name stands for, or why it is no region."""
    text = str(name).strip()
    header = _parsed(_with_side_apart(text))
    # CAT12 names its parcels so, and measures their thickness unless asked for more.
    return replace(header, measure=THICKNESS) if text[:1] in ("l", "r") and text[1:] in _PARCELS else header


def is_intracranial(name: Hashable) -> bool:
    """Say whether a name is one of those for intracranial volume."""
    return read_header(name).structure == INTRACRANIAL


def pair_columns(names: Iterable[Hashable]) -> dict[Hashable, list[Hashable]]:
    """Group each left column with its right one, also where the side is joined to the name, as in ``Lhippo``."""
    spelt: dict[Hashable, Hashable] = {}
    for name in (names := list(names)):
        apart = _with_side_apart(name) if isinstance(name, str) else name
        spelt[name if apart in names else apart] = name
    return {
        joint if members[1:] else spelt[joint]: [spelt[member] for member in members]
        for joint, members in pair_sides(spelt).items()
    }


def _with_side_apart(text: str) -> str:
    apart = f"{text[:1]}_{text[1:]}"
    is_joined = text[:1] in ("l", "r", "L", "R") and _parsed(text) == Header(measure=_parsed(text).measure)
    return apart if is_joined and _parsed(apart).structure and not _parsed(apart).reason else text


@lru_cache(maxsize=2**14)
def _parsed(text: str) -> Header:
    words, endings = _split(without_side(text))
    kinds, key = {_ENDINGS[word] for word in endings}, _key(words)
    measure = THICKNESS if "thick" in text.lower() else AREA if AREA in kinds else VOLUME
    header = Header(side=side_of(text), measure=measure)
    if kinds & {"relative", "other"}:
        return replace(header, reason=RELATIVE if "relative" in kinds else NO_SIZE)
    if _LEFT_OUT[INTRACRANIAL].search(key):
        return Header(INTRACRANIAL, reason=WHOLE_HEAD)
    for kind, reason in _REASONS.items():
        if key not in _NAMES and any(map(_LEFT_OUT[kind].search, [key, "".join(_words(text)).lower()])):
            return replace(header, reason=reason)
    groups = [
        group
        for group in _GROUPS
        if key in group.names
        or (header.side and "".join(words) in group.abbreviations)
        or any(re.fullmatch(form, text) for form in group.forms)
    ]
    if not groups:
        return header
    wholes = frozenset().union(*(group.part_of for group in groups))
    structure = f"{key} white matter" if "vwm" in endings else key
    is_former = "".join(words).lower() in _DATA["spellings"]
    return replace(header, structure=structure, part_of=wholes, is_former_spelling=is_former)


def _split(text: str) -> tuple[list[str], list[str]]:
    """Part a name's words into the structure, and its measure with what follows that."""
    words, endings = _words(text), list[str]()
    while words[1:] and words[-1].lower() in _ENDINGS and not any(_ENDINGS[word] in MEASURES for word in endings):
        if _key(words) in _NAMES and _key(words[:-1]) not in _PARCELS:
            break  # Accumbens-area is a structure, and lh_entorhinal_area is the area of one.
        endings.append(words.pop().lower())
    return words, endings

"""Left and right, as the names of regions spell them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from pgmpy_brain.exceptions import listing, warn

# In order of trust: a single letter in the middle of a name may be something else. Punctuation after the side goes with
# it, except for %, which tells a percentage from a volume.
_SIDES = [
    re.compile(r"(?<![^\W_])(?P<side>(?i:left|right|lh|rh))(?:(?:[^\w%]|_)+|$|(?=%|[A-Z][a-z]))"),
    re.compile(r"^(?P<side>[LRlr])[\W_]+"),
    re.compile(r"(?<=[\W_])(?P<side>[LRlr])[^\w%]*(?=$|%)"),
    re.compile(r"(?<=[\W_])(?P<side>[LR])[\W_]+"),
]


def pair_sides(names: Iterable[Hashable]) -> dict[Hashable, list[Hashable]]:
    """Group each left region with its right one, under their name less the side. Any other region stays alone."""
    names = list(names)
    merged = {name: name for name in names}
    for pattern in _SIDES:
        found: dict[str, list[tuple[str, Hashable]]] = defaultdict(list)
        for name in names:
            if merged[name] == name and (side := pattern.search(text := str(name))):
                rest = (text[: side.start()] + text[side.end() :]).strip(" _-.,(")
                found[rest].append((side["side"][0].lower(), name))
        taken = set(merged.values())
        for rest, members in found.items():
            if rest and sorted(side for side, _ in members) == ["l", "r"]:
                merged |= {name: f"{rest} (left + right)" if rest in taken else rest for _, name in members}
    groups = defaultdict(list)
    for name in names:
        groups[merged[name]].append(name)
    return dict(groups)


def side_of(name: str) -> int:
    """Give -1 for a name that says left, 1 for one that says right, and else 0."""
    side = _side_in(name)
    return 0 if side is None else -1 if side["side"][0] in "Ll" else 1


def without_side(name: str) -> str:
    """Take the word for the side out of a name."""
    side = _side_in(name)
    return name if side is None else name[: side.start()] + name[side.end() :]


def _side_in(name: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(name) for pattern in _SIDES)), None)


def warn_unpaired(groups: Mapping[Hashable, list[Hashable]]) -> None:
    """Name the regions that have a side and yet stay alone. A near match is never guessed at."""
    alone = [name for name, *others in groups.values() if not others and any(side.search(str(name)) for side in _SIDES)]
    if alone:
        warn(
            f"No single region of the other side has the same name as {listing(alone, 12)}, so each stays one-sided. "
            "To pair two, give them names that differ only in the side."
        )

"""Left and right, as the names of regions spell them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

import pandas as pd

from pgmpy_brain.exceptions import listing, warn

# In order of trust: a single letter in the middle of a name may be something else.
_SIDES = [
    re.compile(r"(?<![^\W_])(?P<side>(?i:left|right|lh|rh))(?:[\W_]+|$|(?=[A-Z][a-z]))"),
    re.compile(r"^(?P<side>[LRlr])[\W_]+"),
    re.compile(r"(?<=[\W_])(?P<side>[LRlr])\W*$"),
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
    side = next(filter(None, (pattern.search(name) for pattern in _SIDES)), None)
    return 0 if side is None else -1 if side["side"][0] in "Ll" else 1


def warn_unpaired(groups: Mapping[Hashable, list[Hashable]]) -> None:
    """Name the regions that have a side and yet stay alone. A near match is never guessed at."""
    alone = [name for name, *others in groups.values() if not others and any(side.search(str(name)) for side in _SIDES)]
    if alone:
        warn(
            f"No single region of the other side has the same name as {listing(alone, 12)}, so each stays one-sided. "
            "To pair two, give them names that differ only in the side."
        )


def sum_groups(volumes: pd.DataFrame, groups: Mapping[Hashable, list[Hashable]]) -> pd.DataFrame:
    """Add up the columns of each group from `pair_sides`."""
    sums = {
        name: volumes[first] + volumes[others[0]] if others else volumes[first]
        for name, (first, *others) in groups.items()
    }
    return pd.DataFrame(sums, volumes.index)


def bilateral_sums(volumes: pd.DataFrame) -> pd.DataFrame:
    """Add each left region's volume to its right one's.

    Parameters
    ----------
    volumes : pandas.DataFrame
        Subjects x regions. The side is a word of the name: ``Left``, ``lh`` or ``L``, and their opposites.

    Returns
    -------
    pandas.DataFrame
        A pair is named without its side, and is missing where either side is. Other columns are kept as they are,
        with a warning for those that have a side.

    Examples
    --------
    >>> bilateral_sums(pd.DataFrame({"Left-Amygdala": [1500], "Brain-Stem": [21000], "Right-Amygdala": [1400]}))
       Amygdala  Brain-Stem
    0      2900       21000
    """
    groups = pair_sides(volumes.columns)
    warn_unpaired(groups)
    return sum_groups(volumes, groups)

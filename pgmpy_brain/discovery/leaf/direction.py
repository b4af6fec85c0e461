"""Which of two states is damage, and which outcome is the better one."""

import re
from typing import Any

import numpy as np

_HEALTHY = re.compile(r"normal|intact|spared|healthy|control|preserved|good")
_HARM = r"(lesion|damage|injur|atroph|impair|affect|infarct|dement|aphasi|deficit)[a-z]*|abnormal|severe|poor"
_HARMED, _UNHARMED = re.compile(_HARM), re.compile(rf"(un|non|not|no)[ _-]?({_HARM})")
# These say whether a region is damaged. Of a function they say nothing: "yes" may be "fluent" as well as "severe".
_ABSENT, _PRESENT = {"no", "n", "none", "absent", "false"}, {"yes", "y", "present", "true"}
_LOWER, _HIGHER = {"low", "small", "below"}, {"high", "large", "above"}

States = tuple[Any, ...] | None


def damage_sign(states: States, damage: str | None) -> int:
    """Give 1 if a region's higher value or last state is damage, -1 if its first is, and 0 if nothing says."""
    rising = {"high": 1, "low": -1, None: 0}[damage]
    if states is None or not all(isinstance(state, str) for state in states):
        return rising
    words = _words(states)
    by_name = _harm_order(words) or _order([(word in _PRESENT) - (word in _ABSENT) for word in words])
    by_size = _order([(word in _HIGHER) - (word in _LOWER) for word in words])
    # Text is put in alphabetical order, which means nothing. Any other order is one that the user declared.
    meant = list(states) != sorted(states) or all(word.isdigit() for word in words)
    return by_name or rising * (by_size or int(meant))


def is_higher_better(states: States, values: np.ndarray, overall_damage: np.ndarray) -> bool | None:
    """Read a function's direction from its state names, or else take the way that goes with damage as the worse."""
    if harm := _harm_order(_words(states or ())):
        return harm < 0
    return bool(values @ overall_damage < 0) if overall_damage.any() else None


def _words(states: tuple[Any, ...]) -> list[str]:
    return [str(state).strip().lower() for state in states]


def _harm_order(words: list[str]) -> int:
    healthy = [bool(_HEALTHY.fullmatch(word) or _UNHARMED.fullmatch(word)) for word in words]
    return _order([bool(_HARMED.fullmatch(word)) - well for word, well in zip(words, healthy, strict=True)])


def _order(ranks: list[int]) -> int:
    return int(np.sign(ranks[-1] - ranks[0])) if ranks else 0

"""The overlap of two sets of regions."""

from collections.abc import Hashable, Set


def dice(first: Set[Hashable], second: Set[Hashable]) -> float:
    """Give the Dice coefficient, from 0 (disjoint) to 1 (the same); NaN if both sets are empty."""
    size = len(first) + len(second)
    return 2 * len(first & second) / size if size else float("nan")

"""Numbers and lists as a reader expects them."""

import math
import re
from collections.abc import Iterable, Set
from numbers import Integral, Real

import numpy as np
import pandas as pd

MISSING = "\N{EN DASH}"


def probability(value: float) -> str:
    """Round a probability, but never to certainty."""
    return MISSING if math.isnan(value) else ">0.99" if value > 0.99 else "<0.01" if value < 0.01 else f"{value:.2f}"


def bayes_factor(log: float) -> str:
    """Give a Bayes factor from its logarithm, to two digits."""
    if math.isnan(log):
        return MISSING
    if abs(log) > math.log(1000):
        return ">1,000" if log > 0 else "<0.001"
    return f"{float(f'{math.exp(log):.2g}'):g}"


def intervals(table: pd.DataFrame, places: int | None = None) -> list[str]:
    """Show rows of an estimate and its bounds, by default to the second digit of the interval's half width."""
    texts = []
    for estimate, low, high in table.to_numpy(float):
        half = (high - low) / 2
        if not 0 <= half < math.inf:
            texts.append(cell(estimate))
            continue
        digits = places or max(1 - math.floor(math.log10(half or 1)), 0)
        style = f"z,.{digits}f" if digits < 7 else ".2e"
        texts.append(f"{estimate:{style}} ({low:{style}} to {high:{style}})")
    return texts


def counted(number: int, noun: str) -> str:
    """Put a number before a regular noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(items: Iterable[object], most: int = 12, last: str = "and") -> str:
    """List the first few items in a sentence."""
    texts = [str(item) for item in items]
    if len(texts) > most + 1:
        texts[most:] = [f"{len(texts) - most:,} more"]
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def rounded(states: object) -> str:
    """Shorten the long decimals in a state or a contrast. A load that has only two values has them as its states."""
    return re.sub(r"(?<!\S)-?\d+\.\d{5,}(e[+-]\d+)?(?!\S)", lambda number: cell(float(number[0])), str(states))


def cell(value: object) -> str:
    """Show any value of a table."""
    if isinstance(value, Set | tuple | list):
        return ", ".join(map(cell, sorted(value, key=str) if isinstance(value, Set) else value)) or "none"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return MISSING
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{value:,.0f}" if 999.5 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    return str(value)

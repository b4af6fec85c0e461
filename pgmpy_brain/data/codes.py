"""Codes such as 999 and -9999, which stand for a missing value and would be analysed as a measurement."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import is_number, mostly_numbers
from pgmpy_brain.exceptions import InputError, check_known, listing

type Codes = str | float | Iterable[str | float]
# One digit over and over, or nines with another last digit: 9, 88, 777, 998, 999.9.
_CODE = re.compile(r"-?(9|77|88|99|([1-9])\2{2,}|9+[5-8])(\.9+)?")


def check_missing_codes(table: pd.DataFrame, not_missing: Codes = ()) -> None:
    """Refuse a number that looks like a code for a missing value and lies far outside the rest of its column.

    ``not_missing`` lists the values that are real, each as ``999`` for every column or as ``"column=999"``.
    """
    real = _parsed(not_missing, None)
    for name, column in table.items():
        if not is_number(column):
            if not pd.api.types.is_string_dtype(column.dtype) or not mostly_numbers(column.dropna()):
                continue
            column = pd.to_numeric(column, errors="coerce")
        settled = pd.to_numeric(pd.Series(_for_column(real, name)), errors="coerce").tolist() if real else []
        values = column.to_numpy(float, na_value=np.nan)
        for code in _far_codes(values[np.isfinite(values)]):
            if code not in settled:
                cells, text = table.index[values == code], f"{code:.15g}"
                raise InputError(
                    f"Column {name!r} has {text}, far outside its other values, for {table.index.name or 'row'} "
                    f"{listing(cells, 10)}. If it stands for a missing value, give --missing {text} (missing= in "
                    f"Python) or empty those cells. If it is real, give --not-missing {text} (not_missing=)."
                )


def coded_cells(table: pd.DataFrame, missing: Codes) -> dict[Hashable, pd.Series]:
    """Mark, in each column that has any, the cells that hold a code: ``999``, ``"unknown"`` or ``"column=999"``."""
    codes, marked = _parsed(missing, table.columns), {}
    for name, column in table.items() if codes else ():
        texts = _for_column(codes, name)
        numbers = pd.to_numeric(pd.Series(texts), errors="coerce").dropna().tolist()
        if is_number(column):
            found = column.isin(numbers)
        else:
            cells = column.astype(str)
            found = cells.isin(texts) | pd.to_numeric(cells, errors="coerce").isin(numbers)
        if found.any():
            marked[name] = found
    return marked


def _parsed(codes: Codes, columns: pd.Index | None) -> list[tuple[str, str]]:
    """Give each code's column, which is empty where it holds for all, and its text."""
    listed = codes if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    pairs = [(name.strip(), code.strip()) for name, _, code in (str(one).rpartition("=") for one in listed)]
    if columns is not None:
        check_known([name for name, _ in pairs if name], map(str, columns))
    return pairs


def _for_column(codes: list[tuple[str, str]], name: Hashable) -> list[str]:
    return [code for column, code in codes if column in ("", str(name))]


def _far_codes(cells: np.ndarray) -> list[float]:
    """Give the values at either end that have the form of a code, and that a wide gap parts from the others."""
    values, counts = np.unique(cells, return_counts=True)
    # Set aside, from each end, what has the form of a code, so that 888 does not hide 999.
    low, high = 0, len(values)
    while high - low > 1 and _CODE.fullmatch(f"{values[high - 1]:.15g}"):
        high -= 1
    while high - low > 1 and _CODE.fullmatch(f"{values[low]:.15g}"):
        low += 1
    codes = []
    for cut in range(min(high, len(values) - 1), len(values)):
        if cut > low and _is_far(values[cut], counts[cut], values[low:cut], counts[low:cut]):
            codes += values[cut:].tolist()
            break
    for cut in range(max(low, 1), 0, -1):
        if cut < high and _is_far(values[cut - 1], counts[cut - 1], values[cut:high], counts[cut:high]):
            return values[:cut].tolist() + codes
    return codes


def _is_far(value: float, count: int, others: np.ndarray, counts: np.ndarray) -> bool:
    has_form = _CODE.fullmatch(f"{value:.15g}") is not None
    edge = others[-1] if value > others[-1] else others[0]
    gap, spread = abs(value - edge), others[-1] - others[0]
    if value < 0 <= others[0]:  # The only negative value of a scale that has none.
        is_measured = counts.sum() >= 10 and spread > 0
        return (has_form and (is_measured or value <= -99)) or (is_measured and value % 1 == 0 and gap > spread)
    # Where most cells are 0, as in lesion loads, or there are few, one large value is no surprise.
    is_sparse = 2 * counts[others == 0].sum() > counts.sum() and (others[-1] > 1 or counts[others != 0].sum() < 5)
    if is_sparse or counts.sum() < 10 or spread == 0:
        is_plain = count > 2 or f"{abs(value):.15g}".startswith("999")
        return has_form and abs(value) >= 77 and is_plain and gap > 2 * max(spread, abs(edge))
    if has_form:
        return gap > max(spread, abs(edge)) * (2 if abs(value) < 10 else 1)
    return count > 1 and value % 1 == 0 and gap > 20 * max(spread, abs(edge))  # Real extremes do not tie.

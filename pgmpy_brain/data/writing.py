"""Tables whose text stays text in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def guarded(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def unguarded(cell: str) -> str:
    """Undo `guarded`."""
    return cell[1:] if cell.startswith("'") and cell.lstrip("'").startswith(_FORMULA_STARTS) else cell


def write_table(table: pd.DataFrame, path: Path, index: bool = True) -> None:
    """Write a TSV file, with ``n/a`` for missing values as BIDS has it."""
    table = table.reset_index(allow_duplicates=True) if index else table.copy()
    for place, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(place, table.iloc[:, place].astype(object).map(guarded))
    table.rename(columns=guarded).to_csv(path, sep="\t", na_rep="n/a", index=False, lineterminator="\n")

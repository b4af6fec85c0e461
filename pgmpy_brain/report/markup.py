"""Text and tables as HTML. Everything that is put into a template is escaped."""

import re
from typing import Any

import jinja2
import pandas as pd

from pgmpy_brain.report.wording import MISSING, cell

MAX_ROWS = 40
_NUMBER = re.compile(rf"{MISSING}|[<>-]?[\d.,]+(e[+-]\d+)?%?( \(.*\))?")


def render(template: str, **content: Any) -> str:
    """Fill one of the package's templates."""
    return _TEMPLATES.get_template(template).render(content)


def _grid(table: pd.DataFrame) -> dict[str, Any]:
    shown = table.head(MAX_ROWS)
    if any(name is not None for name in table.index.names):
        shown = shown.reset_index(allow_duplicates=True)
    columns = [[cell(value) for value in column] for _, column in shown.items()]
    return {
        "headings": [cell(name) for name in shown.columns],
        "numeric": [all(map(_NUMBER.fullmatch, column)) for column in columns],
        "rows": list(zip(*columns, strict=True)),
        "n_hidden": len(table) - len(shown),
    }


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pgmpy_brain.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(grid=_grid)

"""Text, tables and figures as HTML. Everything that is put into a template is escaped."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from pgmpy_brain.report.wording import MISSING, cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROWS = 40
_NUMBER = re.compile(rf"{MISSING}|[<>-]?[\d.,]+(e[+-]\d+)?%?( \(.*\))?")


def render(template: str, **content: Any) -> str:
    """Fill one of the package's templates."""
    return _TEMPLATES.get_template(template).render(content)


def _data_uri(figure: Figure | Callable[[], Figure]) -> str:
    import matplotlib as mpl  # A notebook's summary has no figures.

    figure, svg = figure() if callable(figure) else figure, io.BytesIO()
    # Text stays text, so the browser draws it, in any script. The salt makes the same figure the same bytes.
    with (
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "svg.image_inline": True}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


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
_TEMPLATES.filters.update(data_uri=_data_uri, grid=_grid)

"""What every figure shares."""

import functools
import io
from collections.abc import Callable, Hashable

import matplotlib as mpl
import matplotlib.figure

from pgmpy_brain.estimator import BlanketEstimator

# Okabe and Ito's palette, which people with colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_OF_FUNCTIONS = ("#009E73", "#CC79A7", "#332288", "#999933")  # Blue and orange are kept for the direction of an effect.
INK, GREY, PALE = "#1F2933", "#66727F", "#C5CCD3"
WIDTH = 8.5  # inches
_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "text.color": INK,
    "text.parse_math": True,  # `label` escapes for it. Ticks are made at drawing time, so turning it off would not do.
    "text.usetex": False,
}


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook shows even if pyplot, which would keep every figure alive, was never imported."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def styled[**Arguments](plot: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Build a figure in the package's style, and leave matplotlib's own settings as they were."""

    @functools.wraps(plot)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(_SETTINGS):  # type: ignore[arg-type]
            return plot(*args, **kwargs)

    return wrapper


def label(name: object, most: int = 44) -> str:
    """Make a user's name safe to draw. A long one loses its middle, because its end often tells left from right."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) > most:
        text = f"{text[: most * 2 // 3 - 1]}…{text[-(most // 3) :]}"
    return text.replace("$", r"\$")


def colour_of(model: BlanketEstimator, function: Hashable) -> str:
    """Give a function the same colour in every figure."""
    return _OF_FUNCTIONS[list(model.posteriors_).index(function) % len(_OF_FUNCTIONS)]

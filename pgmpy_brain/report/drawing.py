"""Which views of the brain a report draws, and its figures as images in the page and as files."""

import base64
import io
import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pgmpy_brain.report.sections import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAGE_DPI, _PRINT_DPI = 160, 300
_CAPTIONS = {
    "glass": "The same through a glass brain, which shows the strongest value along each line of sight.",
    "surface": "The same on the inflated cortex, which hides deep structures.",
}


@dataclass(frozen=True)
class Drawing:
    """How a report draws its figures.

    Attributes
    ----------
    views : tuple of str
        The views of each finding on the brain: any of "slices", "glass" and "surface".
    slices : list of float, optional
        The heights of the slices, in mm. By default they pass through the findings.
    files : bool
        Whether Figure 1 is also saved as ``figure_1.png`` at 300 dpi and, if it is a chart, as ``figure_1.svg``.

    Examples
    --------
    >>> Drawing(slices=[-10, 0, 20], files=True).views
    ('slices', 'glass')
    """

    views: tuple[str, ...] = ("slices", "glass")
    slices: Sequence[float] | None = None
    files: bool = False

    @classmethod
    def of(
        cls, template: Any, slices: Sequence[float] | None = None, surface: bool = False, files: bool = False
    ) -> Self:
        """Give the views that suit a template, which is None for MNI's, and refuse what cannot be drawn."""
        views = ("slices", *["glass"] * (template is None), *["surface"] * surface)
        if surface or slices is not None:
            from pgmpy_brain.report.views import check_view  # Slow to import.

            check_view(views[-1], slices, template)
        return cls(views, slices, files)

    def drawn(self, sections: Sequence[Section], folder: Path) -> Iterator[tuple[Section, list[tuple[int, str, str]]]]:
        """Give each section with its figures, each as its number, an image for the page, and its caption."""
        numbers = itertools.count(1)
        for section in sections:
            yield (
                section,
                [
                    (number, self._saved(figure, folder / f"figure_{number}"), caption)
                    for (figure, caption), number in zip(self._figures(section), numbers, strict=False)
                ],
            )

    def _figures(self, section: Section) -> Iterator[tuple[Figure, str]]:
        for (plot, caption), view in itertools.product(section.brains, self.views):
            yield plot(view=view, slices=self.slices), _CAPTIONS.get(view, f"{caption} L is the subject's left.")
        for figure, caption in section.figures:
            yield figure() if callable(figure) else figure, caption

    def _saved(self, figure: Figure, stem: Path) -> str:
        import matplotlib as mpl
        from PIL import Image

        is_chart = not any(axes.images or axes.name == "3d" for axes in figure.axes)
        png, shown = io.BytesIO(), io.BytesIO()
        # Text stays text, so the browser draws it, in any script. The salt makes the same figure the same bytes.
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            if self.files or not is_chart:
                figure.savefig(png, format="png", dpi=_PRINT_DPI, pil_kwargs={"compress_level": 2})
            if is_chart:
                figure.savefig(shown, format="svg", metadata={"Date": None})
        if not is_chart:  # Drawn once, since a brain takes long, and made small enough to mail.
            Image.open(png).convert("RGB").reduce(round(_PRINT_DPI / _PAGE_DPI)).save(shown, "png")
        if self.files:
            stem.with_suffix(".png").write_bytes(png.getvalue())
            if is_chart:
                stem.with_suffix(".svg").write_bytes(shown.getvalue())
        return f"data:image/{'svg+xml' if is_chart else 'png'};base64,{base64.b64encode(shown.getvalue()).decode()}"

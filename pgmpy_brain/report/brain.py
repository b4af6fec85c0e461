"""Regions and maps on a brain."""

from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator
from nibabel import Nifti1Image
from scipy import ndimage

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import check_known
from pgmpy_brain.imaging.images import Source, load_image
from pgmpy_brain.report.finding import reported
from pgmpy_brain.report.slices import ROW_HEIGHT, Background, positive_values
from pgmpy_brain.report.style import INK, PALETTE, WIDTH, Figure, colour_of, label, styled
from pgmpy_brain.report.wording import probability

if TYPE_CHECKING:
    from pgmpy_brain.imaging import Atlas

_LINE = 0.19  # the height of a line of text, in inches
MAX_NUMBERED = 20
# Blankets are marked by letters, since numbers would be mistaken for those of cuboids or of an atlas's labels.
_LETTERS, _NUMBERS = tuple(ascii_lowercase[:MAX_NUMBERED]), tuple(map(str, range(1, MAX_NUMBERED + 1)))


@styled
def plot_blankets(model: BlanketEstimator, atlas: Atlas, template: Source | None = None) -> Figure:
    """Draw each function's blanket on a template, in a colour that is paler the less probable a region is.

    Parameters
    ----------
    model : BlanketEstimator
        A fitted model.
    atlas : Atlas
        In the template's space, with the model's regions among its names.
    template : nibabel image or path, optional
        The brain to draw on; by default the MNI template.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> from pgmpy_brain.imaging import Atlas
    >>> image = Nifti1Image(np.arange(1, 3, dtype="uint8").reshape(2, 1, 1), np.diag([20, 20, 20, 1]))
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("a").table)
    >>> plot_blankets(model, Atlas.load(image, {1: "R1", 2: "R2"}))
    <Figure ...>
    """
    blankets = {name: reported(found) for name, found in model.posteriors_.items()}
    check_known(set().union(*blankets.values()), atlas.names.values(), "region of the atlas named")
    heights = [0.3 + bool(regions) * ROW_HEIGHT + _LINE * ((len(regions) + 1) // 2) for regions in blankets.values()]
    figure, top, background = Figure((WIDTH, sum(heights))), sum(heights), Background.load(template)
    for (function, regions), height in zip(blankets.items(), heights, strict=True):
        colour, inclusion = colour_of(model, function), model.posteriors_[function].inclusion
        title = label(function) + ("" if regions else ": no region found")
        figure.text(0.05, top - 0.2, title, color=colour, weight="bold", size=10, transform=figure.dpi_scale_trans)
        if regions:
            numbers = pd.Series(range(1, len(regions) + 1), pd.Index(regions, tupleize_cols=False))
            strengths = inclusion.loc[regions].to_numpy()
            _draw_regions(figure, top - 0.25, background, atlas.paint(numbers), colour, strengths, _LETTERS)
        for place, region in enumerate(regions):
            x, y = 0.05 + place % 2 * WIDTH / 2, top - 0.35 - ROW_HEIGHT - _LINE * (place // 2)
            mark = f"{_LETTERS[place]}: " if place < MAX_NUMBERED else ""
            text = f"{mark}{label(region, 52)} ({probability(inclusion.at[region])})"
            figure.text(x, y, text, transform=figure.dpi_scale_trans)
        top -= height
    return figure


@styled
def plot_cuboids(label_image: Nifti1Image, template: Source | None = None) -> Figure:
    """Draw DRP's cuboids, or any other labels, on a template. Those up to 20 show their number.

    Parameters
    ----------
    label_image : nibabel image or path
        In the template's space, and 0 outside the cuboids.
    template : nibabel image or path, optional
        The brain to draw on; by default the MNI template.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_cuboids(Nifti1Image(np.ones((2, 2, 2), "uint8"), np.diag([10, 10, 10, 1])))
    <Figure ...>
    """
    figure, background = Figure((WIDTH, ROW_HEIGHT)), Background.load(template)
    _draw_regions(figure, ROW_HEIGHT, background, load_image(label_image), PALETTE[1], np.ones(1), _NUMBERS)
    return figure


@styled
def plot_overlap(image: Nifti1Image, template: Source | None = None) -> Figure:
    """Draw how many subjects have a lesion in each voxel, on a template.

    Parameters
    ----------
    image : nibabel image or path
        The counts, in the template's space.
    template : nibabel image or path, optional
        The brain to draw on; by default the MNI template.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_overlap(Nifti1Image(np.arange(8, dtype="uint8").reshape(2, 2, 2), np.diag([10, 10, 10, 1])))
    <Figure ...>
    """
    image, figure = load_image(image), Figure((WIDTH, ROW_HEIGHT + 0.55))
    counts, background = positive_values(image, np.float32), Background.load(template)
    points, weights = background.in_view(counts, image.affine)
    cuts = background.cuts(points, np.zeros(len(points), int), weights**2)
    for axes, cut in background.draw(figure, ROW_HEIGHT + 0.55, cuts):
        plane = np.ma.masked_less_equal(cut.of(counts, image.affine), 0)
        drawn = axes.imshow(plane, "viridis", vmin=0, vmax=max(counts.max(), 1), alpha=0.75, **cut.placement)
    scale = figure.colorbar(drawn, figure.add_axes((0.35, 0.16, 0.3, 0.035)), orientation="horizontal")
    scale.set_ticks(MaxNLocator(5, integer=True))
    scale.set_label("Subjects with a lesion")
    return figure


def _draw_regions(
    figure: Figure,
    top: float,
    background: Background,
    image: Nifti1Image,
    colour: str,
    strengths: np.ndarray,
    marks: tuple[str, ...],
) -> None:
    """Fill the labels 1, 2, ... as strongly as given. The last strength serves for all higher labels."""
    labels = positive_values(image, np.int32)
    points, regions = background.in_view(labels, image.affine)
    for axes, cut in background.draw(figure, top, background.cuts(points, regions, np.ones(len(points)))):
        plane = cut.of(labels, image.affine)
        inside = (plane > 0) & (ndimage.grey_erosion(plane, 3) == ndimage.grey_dilation(plane, 3))
        paint = np.tile(to_rgba(colour), (*plane.shape, 1))
        paint[..., 3] = np.where(inside, 0.7 * strengths.take(plane - 1, mode="clip"), plane > 0)
        axes.imshow(paint, **cut.placement)
        for number in np.unique(plane[(plane > 0) & (plane <= MAX_NUMBERED)]):
            depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(plane == number), 1) * (plane == number)
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            if depth.max() >= 2:  # A number would hide a sliver.
                place = (x + cut.extent[0], y + cut.extent[2])
                roomy, dark = depth.max() > 6, strengths.take(number - 1, mode="clip") > 0.7
                style: dict[str, Any] = {"size": 8 if roomy else 6, "color": "white" if roomy and dark else INK}
                axes.annotate(marks[number - 1], place, ha="center", va="center", weight="bold", **style)

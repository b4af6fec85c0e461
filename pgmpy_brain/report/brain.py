"""Regions and maps on a brain."""

from collections.abc import Hashable, Sequence
from string import ascii_lowercase

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.ticker import MaxNLocator
from nibabel import Nifti1Image

from pgmpy_brain.checks.associations import effects_of_damage
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import check_known
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import Source, load_image
from pgmpy_brain.report.finding import directions, reported
from pgmpy_brain.report.style import PALETTE, WIDTH, Figure, label, styled
from pgmpy_brain.report.views import BAR_HEIGHT, ROW_HEIGHT, Painting, draw, upright
from pgmpy_brain.report.wording import probability

type Slices = Sequence[float] | None

MAX_NUMBERED = 20
_LINE = 0.19  # the height of a line of text, in inches
# Blankets are marked by letters, since numbers would be mistaken for those of cuboids or of an atlas's labels.
_LETTERS, _NUMBERS = tuple(ascii_lowercase[:MAX_NUMBERED]), tuple(map(str, range(1, MAX_NUMBERED + 1)))
_BOTH_WAYS = LinearSegmentedColormap.from_list("both ways", [PALETTE[0], "white", PALETTE[1]])
_NO_WAY = LinearSegmentedColormap.from_list("no way", ["white", "#7B3294"])
_SHARES = {0.0: "0", 0.5: "0.5", 1.0: "1"}


@styled
def plot_blankets(
    model: BlanketEstimator,
    atlas: Atlas,
    template: Source | None = None,
    *,
    view: str = "slices",
    slices: Slices = None,
) -> Figure:
    """Draw each function's blanket on a brain, paler the less probable a region is.

    A region is orange if damage to it goes with a worse or higher score, and blue if with a better or lower one. A
    blanket whose effects have no direction is purple.

    Parameters
    ----------
    model : BrainBehaviorModel
        A fitted model.
    atlas : Atlas
        In the template's space, with the model's regions among its names.
    template : nibabel image or path, optional
        The brain to draw slices of; by default the MNI template.
    view : {"slices", "glass", "surface"}, default "slices"
        Axial slices, a glass brain, or the inflated cortex, which takes seconds and hides deep structures.
    slices : list of float, optional
        The heights of the slices, in mm. By default they pass through the regions.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> from pgmpy_brain.imaging import Atlas
    >>> image = Nifti1Image(np.arange(1, 3, dtype="uint8").reshape(2, 1, 1), np.diag([20, 20, 20, 1]))
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("a").table)
    >>> plot_blankets(model, Atlas.load(image, {1: "R1", 2: "R2"}), view="glass")
    <Figure ...>
    """
    blankets = {name: reported(found) for name, found in model.posteriors_.items()}
    check_known(set().union(*blankets.values()), atlas.names.values(), "region of the atlas named")
    row = ROW_HEIGHT + BAR_HEIGHT
    heights = [0.4 + bool(regions) * row + _LINE * ((len(regions) + 1) // 2) for regions in blankets.values()]
    figure, top = Figure((WIDTH, sum(heights))), sum(heights)
    for (function, regions), height in zip(blankets.items(), heights, strict=True):
        title = label(function) + ("" if regions else ": no region found")
        figure.text(0.05, top - 0.2, title, weight="bold", size=10, transform=figure.dpi_scale_trans)
        if regions:
            draw(figure, top - 0.28, _blanket(model, function, regions, atlas), view, slices, template)
        for place, region in enumerate(regions):
            x, y = 0.05 + place % 2 * WIDTH / 2, top - 0.45 - row - _LINE * (place // 2)
            mark = f"{_LETTERS[place]}: " if place < MAX_NUMBERED and view == "slices" else ""
            text = f"{mark}{label(region, 52)} ({probability(model.inclusion_.at[region, function])})"
            figure.text(x, y, text, transform=figure.dpi_scale_trans)
        top -= height
    return figure


def _blanket(model: BlanketEstimator, function: Hashable, regions: list[Hashable], atlas: Atlas) -> Painting:
    found, effects = model.posteriors_[function], effects_of_damage(model, function, regions)
    signs = np.sign(effects["effect"]) * (-1 if found.higher_is_better else 1)
    values, directed = found.inclusion.loc[regions].to_numpy(), (effects["directed"] & signs.notna()).all()
    # Where regions overlap the highest number shows, so the most probable region is painted with that.
    ranks = upright(atlas.paint(pd.Series(range(len(regions), 0, -1), pd.Index(regions, tupleize_cols=False))))
    numbers, image = (
        Nifti1Image(np.array([0, *own[::-1]], np.float32)[np.asarray(ranks.dataobj).astype(np.int16)], ranks.affine)
        for own in (range(1, len(regions) + 1), values * (signs.to_numpy() if directed else 1))
    )
    if not directed:
        return Painting(image, _NO_WAY, (0, 1), "Probability", _SHARES, numbers, _LETTERS)
    blue, orange = directions(found)[:: -1 if found.higher_is_better else 1]
    meaning = f"Probability. Blue: {label(blue)} with damage. Orange: {label(orange)} with damage."
    return Painting(image, _BOTH_WAYS, (-1, 1), meaning, {-1.0: "1", -0.5: "0.5"} | _SHARES, numbers, _LETTERS)


def plot_cuboids(
    label_image: Source, template: Source | None = None, *, view: str = "slices", slices: Slices = None
) -> Figure:
    """Draw DRP's cuboids, or any other labels, on a brain. On slices, those up to 20 show their number.

    Parameters
    ----------
    label_image : nibabel image or path
        In the template's space, and 0 outside the cuboids.
    template : nibabel image or path, optional
        The brain to draw slices of; by default the MNI template.
    view : {"slices", "glass", "surface"}, default "slices"
        Axial slices, a glass brain, or the inflated cortex.
    slices : list of float, optional
        The heights of the slices, in mm. By default they pass through the cuboids.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_cuboids(Nifti1Image(np.ones((2, 2, 2), "uint8"), np.diag([10, 10, 10, 1])))
    <Figure ...>
    """
    labels = upright(load_image(label_image))
    count = max(int(np.max(labels.dataobj)), 1)
    colours = ListedColormap(colormaps["plasma"](np.linspace(0.65, 0.1, count)))
    painting = Painting(labels, colours, (0.5, count + 0.5), "Number", _whole(1, count), labels, _NUMBERS)
    return _single(painting, view, slices, template)


def plot_overlap(
    image: Source, template: Source | None = None, *, view: str = "slices", slices: Slices = None
) -> Figure:
    """Draw how many subjects have a lesion in each voxel, on a brain.

    Parameters
    ----------
    image : nibabel image or path
        The counts, in the template's space.
    template : nibabel image or path, optional
        The brain to draw slices of; by default the MNI template.
    view : {"slices", "glass", "surface"}, default "slices"
        Axial slices, a glass brain, or the inflated cortex.
    slices : list of float, optional
        The heights of the slices, in mm. By default they pass through the highest counts.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_overlap(Nifti1Image(np.arange(8, dtype="uint8").reshape(2, 2, 2), np.diag([10, 10, 10, 1])))
    <Figure ...>
    """
    counts = upright(load_image(image))
    most = max(float(np.max(counts.dataobj)), 1)
    painting = Painting(counts, colormaps["viridis"], (0, most), "Subjects with a lesion", _whole(0, most))
    return _single(painting, view, slices, template)


def plot_map(
    probabilities: Source,
    sites: Source | None = None,
    template: Source | None = None,
    *,
    view: str = "slices",
    slices: Slices = None,
) -> Figure:
    """Draw a probability for every voxel on a brain. Slices outline the sites, and tint what is unknown.

    Parameters
    ----------
    probabilities : nibabel image or path
        From 0 to 1, in the template's space, and NaN where nothing is known. Values under 0.05 are not drawn.
    sites : nibabel image or path, optional
        The sites, numbered from 1.
    template : nibabel image or path, optional
        The brain to draw slices of; by default the MNI template.
    view : {"slices", "glass", "surface"}, default "slices"
        Axial slices, a glass brain, or the inflated cortex.
    slices : list of float, optional
        The heights of the slices, in mm. By default they pass through the sites.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_map(Nifti1Image(np.linspace(0, 1, 8).reshape(2, 2, 2), np.diag([10, 10, 10, 1])), slices=[0, 10])
    <Figure ...>
    """
    image = load_image(probabilities)
    values, regions = np.asarray(image.dataobj), None if sites is None else upright(load_image(sites))
    shown, unknown = (
        upright(Nifti1Image(own, image.affine)) for own in (values * (values >= 0.05), 1.0 * np.isnan(values))
    )
    painting = Painting(shown, colormaps["YlOrRd"], (0, 1), "Probability", _SHARES, regions, _NUMBERS, unknown)
    return _single(painting, view, slices, template)


def _whole(low: float, high: float) -> dict[float, str]:
    ticks = np.asarray(MaxNLocator(6, integer=True).tick_values(low, high + 0.01))
    return {tick: f"{tick:g}" for tick in ticks[(ticks >= low) & (ticks <= high)].tolist()}


@styled
def _single(painting: Painting, view: str, slices: Slices, template: Source | None) -> Figure:
    figure = Figure((WIDTH, ROW_HEIGHT + BAR_HEIGHT + 0.05))
    draw(figure, figure.get_figheight() - 0.05, painting, view, slices, template)
    return figure

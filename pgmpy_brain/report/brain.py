"""Regions and maps on a brain."""

import functools
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.ticker import MaxNLocator
from nibabel import Nifti1Image
from nibabel.affines import voxel_sizes
from nilearn import datasets, plotting
from nilearn.image import crop_img, reorder_img
from scipy import ndimage

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import Source, describe, load_image
from pgmpy_brain.report.finding import reported
from pgmpy_brain.report.style import INK, PALETTE, WIDTH, Figure, colour_of, label, styled
from pgmpy_brain.report.wording import probability

ROW_HEIGHT = 2.1  # inches
_WHITE = 1.1  # on the template's scale of brightness
_N_SLICES, _APART = 5, 8  # in a row, and the least distance between two in mm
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
    heights = [0.36 + bool(regions) * ROW_HEIGHT + _LINE * ((len(regions) + 1) // 2) for regions in blankets.values()]
    figure, top, background = Figure((WIDTH, sum(heights))), sum(heights), _background(template)
    for (function, regions), height in zip(blankets.items(), heights, strict=True):
        colour, inclusion = colour_of(model, function), model.posteriors_[function].inclusion
        title = label(function) + ("" if regions else ": no region found")
        figure.text(0.05, top - 0.2, title, color=colour, weight="bold", size=10, transform=figure.dpi_scale_trans)
        if regions:
            numbers = pd.Series(range(1, len(regions) + 1), pd.Index(regions, tupleize_cols=False))
            strengths = inclusion.loc[regions].to_numpy()
            _draw_regions(figure, top - 0.25, background, atlas.paint(numbers), colour, strengths, _LETTERS)
        for place, region in enumerate(regions):
            x, y = 0.05 + place % 2 * WIDTH / 2, top - 0.42 - ROW_HEIGHT - _LINE * (place // 2)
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
    figure, background = Figure((WIDTH, ROW_HEIGHT)), _background(template)
    _draw_regions(figure, ROW_HEIGHT, background, load_image(label_image), PALETTE[1], np.ones(1), _NUMBERS)
    return figure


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
    return plot_values(image, "Subjects with a lesion", template)


@styled
def plot_values(image: Source, meaning: str, template: Source | None = None, highest: float | None = None) -> Figure:
    """Draw an image's positive values on a template, with a colour bar that says their ``meaning``."""
    image, figure, background = _upright(load_image(image)), Figure((WIDTH, ROW_HEIGHT + 0.55)), _background(template)
    values = np.asarray(image.dataobj)
    scale = ScalarMappable(Normalize(0, highest or max(values.max(), 1)), "viridis")
    profile = np.square(values, dtype=float).sum(axis=(0, 1))[None]
    style = {"cmap": scale.cmap, "vmax": scale.norm.vmax, "transparency": 0.75}
    _draw_row(figure, ROW_HEIGHT + 0.55, background, image, _heights(profile, image, background), style)
    bar = figure.colorbar(scale, figure.add_axes((0.35, 0.16, 0.3, 0.035)), orientation="horizontal", label=meaning)
    bar.set_ticks(MaxNLocator(5, integer=values.max() > 1))
    return figure


def _draw_regions(
    figure: Figure,
    top: float,
    background: Nifti1Image,
    image: Nifti1Image,
    colour: str,
    strengths: np.ndarray,
    marks: tuple[str, ...],
) -> None:
    """Fill the labels 1, 2, ... as strongly as given. The last strength serves for all higher labels."""
    image = _upright(image)
    labels = np.asarray(image.dataobj).astype(np.int32)
    planes = [labels[..., plane] for plane in range(labels.shape[2])]
    areas = np.transpose(
        [np.bincount(plane.ravel().clip(max=MAX_NUMBERED + 1), minlength=MAX_NUMBERED + 2) for plane in planes]
    )
    colours = ListedColormap([to_rgba(colour, 0.1 + 0.5 * strength) for strength in strengths])
    style = {"cmap": colours, "vmin": 0.5, "vmax": len(strengths) + 0.5}
    shades = Nifti1Image(labels.clip(max=len(strengths)).astype(np.float32), image.affine)
    display = _draw_row(figure, top, background, shades, _heights(areas[1:], image, background), style)
    for height, view in display.axes.items():
        index = round((height - image.affine[2, 3]) / image.affine[2, 2])
        plane = planes[index] if 0 <= index < len(planes) else np.zeros((1, 1), int)
        axes = [
            image.affine[axis, 3] + image.affine[axis, axis] * np.arange(-1, plane.shape[axis] + 1) for axis in (0, 1)
        ]
        for number in np.unique(plane[(plane > 0) & (plane <= MAX_NUMBERED)]):
            inside = np.pad(plane == number, 1)
            view.ax.contour(*axes, inside.T, [0.5], colors=[colour], linewidths=0.9)
            depth = ndimage.distance_transform_edt(inside, voxel_sizes(image.affine)[:2])
            if depth.max() >= 3:  # A mark would hide a sliver.
                x, y = np.unravel_index((ndimage.gaussian_filter(depth, 1) * inside).argmax(), depth.shape)
                place = axes[0][x], axes[1][y]
                view.ax.annotate(marks[number - 1], place, ha="center", va="center", weight="bold", size=7, color=INK)


def _draw_row(
    figure: Figure, top: float, background: Nifti1Image, image: Nifti1Image, heights: list[float], style: dict[str, Any]
) -> Any:
    """Draw axial slices below a height in inches, with the subject's left on the left."""
    box = (0, (top - ROW_HEIGHT) / figure.get_figheight(), 1, ROW_HEIGHT / figure.get_figheight())
    look = {"black_bg": False, "threshold": None, "vmin": -0.15, "vmax": _WHITE, "colorbar": False, "annotate": False}
    display = plotting.plot_anat(background, heights, display_mode="z", axes=figure.add_axes(box), **look)
    if np.any(image.dataobj):
        display.add_overlay(image, threshold=1e-6, interpolation="nearest", **{"vmin": 0} | style)
    display.annotate(size=8)
    return display


def _heights(areas: np.ndarray, image: Nifti1Image, background: Nifti1Image) -> list[float]:
    """Choose slices one by one, each through the thick of the regions that the earlier ones show least.

    ``areas`` is regions x the image's axial planes. nilearn's own choice follows peaks, and so misses small regions.
    """
    low, high = background.affine[2, 3] + background.affine[2, 2] * np.array([1, background.shape[2] - 2])
    heights, planes = (
        np.arange(np.ceil(low), high + 0.5),
        image.affine[2, 3] + image.affine[2, 2] * np.arange(areas.shape[1]),
    )
    shares = ndimage.gaussian_filter1d([np.interp(heights, planes, row, 0, 0) for row in areas], 3, axis=1)
    shares /= shares.max(axis=1, keepdims=True).clip(1e-12)
    need, chosen = 1 / np.sqrt(np.arange(len(shares)) + 4), list[float]()
    for _ in range(_N_SLICES):
        gain = need @ shares - 1e-9 * abs(heights - heights.mean())
        for height in chosen:
            gain[abs(heights - height) < _APART] = -np.inf
        chosen.append(float(heights[gain.argmax()]))
        need *= 1 - 0.95 * np.sqrt(shares[:, gain.argmax()])
    return sorted(set(chosen))


def _upright(image: Nifti1Image) -> Nifti1Image:
    """Give an image whose axes run along the world's, with 0 for NaN and anything negative."""
    values = np.asarray(image.dataobj)
    return reorder_img(Nifti1Image(np.where(values > 0, values, 0).astype(np.float32), image.affine), "nearest")


def _background(template: Source | None) -> Nifti1Image:
    """Give a template's brightness from 0 to about 1, cropped to the brain and on white."""
    if template is None:
        return _mni()
    image = _upright(load_image(template))
    values = np.asarray(image.dataobj)
    if not values.any():
        raise InputError(f"{describe(template)} is empty, so it is no template. Give an image of a brain.")
    values = values / np.quantile(values[values > 0], 0.999)  # A few bright vessels must not darken the rest.
    brain = crop_img(Nifti1Image(values, image.affine), rtol=0.05)
    return Nifti1Image(np.where(np.asarray(brain.dataobj) < 0.02, _WHITE, brain.dataobj), brain.affine)


@functools.cache
def _mni() -> Nifti1Image:
    return _background(datasets.MNI152_FILE_PATH)

"""Regions and maps on slices of the MNI template, with the subject's left on the left."""

import functools
from collections.abc import Iterator, Mapping
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator
from nibabel import Nifti1Image
from nibabel.affines import apply_affine
from scipy import ndimage

from pgmpy_brain.exceptions import check_known
from pgmpy_brain.imaging.images import load_image
from pgmpy_brain.report.finding import ranked
from pgmpy_brain.report.style import GREY, INK, PALETTE, WIDTH, Figure, colour_of, label, styled
from pgmpy_brain.report.wording import probability

if TYPE_CHECKING:
    from pgmpy_brain.imaging import Atlas
    from pgmpy_brain.model import BrainBehaviorModel

_BOUNDS = ((-78, 78), (-110, 78), (-74, 86))  # of the view along x, y and z, in mm
_AXES = (2, 2, 2, 1, 0)  # three axial slices, a coronal one and a sagittal one
_SLICES, _LINE = 2.25, 0.19  # the heights of a row of slices and of a line of text, in inches
_APART = 10  # mm between parallel slices
MAX_NUMBERED = 20
# Blankets are marked by letters, since numbers would be mistaken for those of cuboids or of an atlas's labels.
_LETTERS, _NUMBERS = tuple(ascii_lowercase[:MAX_NUMBERED]), tuple(map(str, range(1, MAX_NUMBERED + 1)))


class _Cut(NamedTuple):
    axis: int
    position: int

    @property
    def extent(self) -> tuple[int, int, int, int]:
        across, up = (bounds for axis, bounds in enumerate(_BOUNDS) if axis != self.axis)
        return (*across, *up)

    def of(self, values: np.ndarray, affine: np.ndarray) -> np.ndarray:
        """Sample a volume every millimetre, in world coordinates, so that the order of its axes does not matter."""
        lines = [[self.position] if axis == self.axis else np.arange(*bounds) for axis, bounds in enumerate(_BOUNDS)]
        world = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).squeeze(self.axis)
        voxels = apply_affine(np.linalg.inv(affine), world).T
        return ndimage.map_coordinates(values, voxels, order=0, mode="grid-constant")


@styled
def plot_blankets(model: "BrainBehaviorModel", atlas: "Atlas") -> Figure:
    """Draw each function's blanket on the MNI template, in a colour that is paler the less probable a region is.

    Parameters
    ----------
    model : BrainBehaviorModel
        A fitted model.
    atlas : Atlas
        In MNI space, with the model's regions among its names.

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
    blankets = {name: ranked(found)[: len(found.blanket)] for name, found in model.posteriors_.items()}
    check_known(set().union(*blankets.values()), atlas.names.values(), "region of the atlas named")
    heights = [0.3 + bool(regions) * _SLICES + _LINE * ((len(regions) + 1) // 2) for regions in blankets.values()]
    figure, top = Figure((WIDTH, sum(heights))), sum(heights)
    for (function, regions), height in zip(blankets.items(), heights, strict=True):
        colour, inclusion = colour_of(model, function), model.posteriors_[function].inclusion
        title = label(function) + ("" if regions else ": no region found")
        figure.text(0.05, top - 0.2, title, color=colour, weight="bold", size=10, transform=figure.dpi_scale_trans)
        if regions:
            numbers = pd.Series(range(1, len(regions) + 1), pd.Index(regions, tupleize_cols=False))
            _draw_regions(figure, top - 0.25, atlas.paint(numbers), colour, inclusion.loc[regions].to_numpy(), _LETTERS)
        for place, region in enumerate(regions):
            x, y = 0.05 + place % 2 * WIDTH / 2, top - 0.35 - _SLICES - _LINE * (place // 2)
            mark = f"{_LETTERS[place]}: " if place < MAX_NUMBERED else ""
            text = f"{mark}{label(region, 52)} ({probability(inclusion.at[region])})"
            figure.text(x, y, text, transform=figure.dpi_scale_trans)
        top -= height
    return figure


@styled
def plot_cuboids(label_image: Nifti1Image) -> Figure:
    """Draw DRP's cuboids, or any other labels, on the MNI template. Those up to 20 show their number.

    Parameters
    ----------
    label_image : nibabel image or path
        In MNI space, and 0 outside the cuboids.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_cuboids(Nifti1Image(np.ones((2, 2, 2), "uint8"), np.diag([10, 10, 10, 1])))
    <Figure ...>
    """
    figure = Figure((WIDTH, _SLICES))
    _draw_regions(figure, _SLICES, load_image(label_image), PALETTE[1], np.ones(1), _NUMBERS)
    return figure


@styled
def plot_overlap(image: Nifti1Image) -> Figure:
    """Draw how many subjects have a lesion in each voxel, on the MNI template.

    Parameters
    ----------
    image : nibabel image or path
        The counts, in MNI space.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_overlap(Nifti1Image(np.arange(8, dtype="uint8").reshape(2, 2, 2), np.diag([10, 10, 10, 1])))
    <Figure ...>
    """
    image, figure = load_image(image), Figure((WIDTH, _SLICES + 0.55))
    counts = _values(image, np.float32)
    points, weights = _voxels(counts, image.affine)
    for axes, cut in _slices(figure, _SLICES + 0.55, _cuts(points, np.zeros(len(points), int), weights**2)):
        plane = np.ma.masked_less_equal(cut.of(counts, image.affine), 0)
        drawn = axes.imshow(plane, "viridis", vmin=0, vmax=max(counts.max(), 1), alpha=0.75, **_placed(cut))
    scale = figure.colorbar(drawn, figure.add_axes((0.35, 0.16, 0.3, 0.035)), orientation="horizontal")
    scale.set_ticks(MaxNLocator(5, integer=True))
    scale.set_label("Subjects with a lesion")
    return figure


@functools.cache
def _template() -> tuple[np.ndarray, np.ndarray]:
    from nilearn.datasets import MNI152_FILE_PATH  # Importing nilearn takes half a second.

    image = load_image(MNI152_FILE_PATH)
    values = np.asarray(image.dataobj, np.float32)
    return values / values.max(), image.affine


def _values(image: Nifti1Image, dtype: type) -> np.ndarray:
    values = np.asarray(image.dataobj)
    return np.where(values > 0, values, 0).astype(dtype)


def _voxels(values: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the positions in mm and the values of the voxels in view, thinned to about 2 mm."""
    step = max(int(2.01 / np.linalg.norm(affine[:3, :3], axis=0).max()), 1) if np.count_nonzero(values) > 1e5 else 1
    indices = step * np.argwhere(values[::step, ::step, ::step])
    points, (low, high) = apply_affine(affine, indices).round().astype(int), np.transpose(_BOUNDS)
    in_view = ((points >= low) & (points < high)).all(axis=1)
    return points[in_view], values[tuple(indices[in_view].T)]


def _cuts(points: np.ndarray, regions: np.ndarray, weights: np.ndarray) -> list[_Cut]:
    """Choose slices one by one, each through the thick of the regions that the earlier ones show least."""
    regions = np.unique(regions, return_inverse=True)[1]
    need, cuts = 1 / np.sqrt(np.arange(regions.max(initial=0) + 1) + 4), list[_Cut]()
    for axis in _AXES:
        positions, areas = np.arange(*_BOUNDS[axis]), np.zeros((len(need), np.ptp(_BOUNDS[axis])))
        np.add.at(areas, (regions, points[:, axis] - positions[0]), weights)
        areas = ndimage.gaussian_filter1d(areas, 3, axis=1)  # so that a slice through a box goes through its middle
        areas /= areas.max(axis=1, keepdims=True).clip(1e-12)
        # With nothing left to show, a slice goes near the middle of the brain.
        gain = need @ areas - 1e-9 * abs(positions - 10)
        for cut in cuts:
            gain[(cut.axis == axis) & (abs(positions - cut.position) < _APART)] = -np.inf
        cuts.append(_Cut(axis, int(positions[gain.argmax()])))
        need *= 1 - 0.95 * np.sqrt(areas[:, gain.argmax()])
    return sorted(cuts, key=lambda cut: (-cut.axis, cut.position))


def _placed(cut: _Cut) -> Mapping[str, Any]:
    return {"origin": "lower", "extent": np.subtract(cut.extent, 0.5).tolist(), "interpolation": "none"}


def _slices(figure: Figure, top: float, cuts: list[_Cut]) -> Iterator[tuple[Axes, _Cut]]:
    """Draw a row of the template's slices at one scale, below a height in inches."""
    millimetres = [(cut.extent[1] - cut.extent[0], cut.extent[3] - cut.extent[2]) for cut in cuts]
    inch, left, bottom = sum(width for width, _ in millimetres) / WIDTH, 0.0, top - _SLICES
    for cut, (width, height) in zip(cuts, np.divide(millimetres, inch), strict=True):
        box = np.array([left, bottom + 0.25 + (_SLICES - 0.3 - height) / 2, width, height])
        axes = figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2)))
        axes.set_axis_off()
        anatomy = np.ma.masked_less(cut.of(*_template()), 0.02)
        axes.imshow(anatomy, "gray", vmin=-0.15, vmax=1.05, **_placed(cut))
        small: dict[str, Any] = {"size": 8, "ha": "center", "transform": figure.dpi_scale_trans}
        side = "" if cut.axis or not cut.position else " (left)" if cut.position < 0 else " (right)"
        figure.text(left + width / 2, bottom + 0.1, f"{'xyz'[cut.axis]} = {cut.position}{side}", color=GREY, **small)
        for x, letter in zip((0.12, 0.88), "LR" if cut.axis else "PA", strict=True):
            figure.text(left + x * width, top - 0.22, letter, weight="bold", **small)
        yield axes, cut
        left += width


def _draw_regions(
    figure: Figure, top: float, image: Nifti1Image, colour: str, strengths: np.ndarray, marks: tuple[str, ...]
) -> None:
    """Fill the labels 1, 2, ... as strongly as given. The last strength serves for all higher labels."""
    labels = _values(image, np.int32)
    points, regions = _voxels(labels, image.affine)
    for axes, cut in _slices(figure, top, _cuts(points, regions, np.ones(len(points)))):
        plane = cut.of(labels, image.affine)
        inside = (plane > 0) & (ndimage.grey_erosion(plane, 3) == ndimage.grey_dilation(plane, 3))
        paint = np.tile(to_rgba(colour), (*plane.shape, 1))
        paint[..., 3] = np.where(inside, 0.7 * strengths.take(plane - 1, mode="clip"), plane > 0)
        axes.imshow(paint, **_placed(cut))
        for number in np.unique(plane[(plane > 0) & (plane <= MAX_NUMBERED)]):
            depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(plane == number), 1) * (plane == number)
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            if depth.max() >= 2:  # A number would hide a sliver.
                place = (x + cut.extent[0], y + cut.extent[2])
                roomy, dark = depth.max() > 6, strengths.take(number - 1, mode="clip") > 0.7
                style: dict[str, Any] = {"size": 8 if roomy else 6, "color": "white" if roomy and dark else INK}
                axes.annotate(marks[number - 1], place, ha="center", va="center", weight="bold", **style)

"""One painted image as a row of slices, a glass brain or a cortical surface, with its colour bar."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from nibabel import Nifti1Image
from nibabel.affines import voxel_sizes
from nilearn import datasets, plotting, surface
from nilearn.image import crop_img, reorder_img
from scipy import ndimage

from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.imaging.images import Source, describe, load_image, resample
from pgmpy_brain.report.style import INK, Figure

ROW_HEIGHT, BAR_HEIGHT = 2.1, 0.6  # inches
_WHITE = 1.1  # on the template's scale of brightness
_N_SLICES, _MOST_SLICES, _APART = 5, 12, (3, 8)  # The least distance between two, in mm, is less for a small region.
_UNKNOWN = "#56B4E9"


@dataclass(frozen=True)
class Painting:
    """Values to draw in colour, with 0 for nothing, and what the colours mean."""

    image: Nifti1Image  # from `upright`, as are the others
    colours: Colormap
    limits: tuple[float, float]
    meaning: str
    ticks: dict[float, str] = field(default_factory=dict)
    regions: Nifti1Image | None = None  # numbered from 1, to outline on slices and to choose those by
    marks: Sequence[str] = ()  # of the first regions
    unknown: Nifti1Image | None = None  # to tint on slices

    @property
    def style(self) -> dict[str, Any]:
        """The colours, as nilearn takes them."""
        return {"cmap": self.colours, "vmin": self.limits[0], "vmax": self.limits[1], "threshold": 1e-6}


def draw(
    figure: Figure, top: float, painting: Painting, view: str, slices: Sequence[float] | None, template: Source | None
) -> None:
    """Draw a row and then its colour bar, below a height in inches."""
    check_view(view, slices, template)
    height = figure.get_figheight()
    box = (0, (top - ROW_HEIGHT) / height, 1, ROW_HEIGHT / height)
    if view == "slices":
        _slices(figure, box, painting, slices, _background(template))
    else:
        (_glass if view == "glass" else _surface)(figure, box, painting)
    place = figure.add_axes((0.3, (top - ROW_HEIGHT - 0.15) / height, 0.4, 0.09 / height))
    scale = ScalarMappable(Normalize(*painting.limits), painting.colours)
    bar = figure.colorbar(scale, place, orientation="horizontal", label=painting.meaning)
    bar.set_ticks(list(painting.ticks), labels=list(painting.ticks.values()))


def check_view(view: str, slices: Sequence[float] | None, template: Source | None) -> None:
    """Refuse a view that cannot be drawn."""
    check_known([view], ["slices", "glass", "surface"], "view")
    if view != "slices" and template is not None:
        raise InputError(f"The {view} view shows MNI space, so it cannot be drawn with a template of your own.")
    if slices is not None:
        (low, high), heights = _extent(_background(template)), np.ravel(slices)
        if not 0 < len(heights) <= _MOST_SLICES or not ((low <= heights) & (heights <= high)).all():
            raise InputError(f"Give 1 to {_MOST_SLICES} slices, each a height (z) from {low:.0f} to {high:.0f} mm.")


def upright(image: Nifti1Image) -> Nifti1Image:
    """Give an image whose axes run along the world's, with 0 for NaN."""
    values = np.nan_to_num(np.asarray(image.dataobj, np.float32), posinf=0, neginf=0)
    return reorder_img(Nifti1Image(values, image.affine), "nearest")


def _slices(
    figure: Figure, box: Any, painting: Painting, slices: Sequence[float] | None, background: Nifti1Image
) -> None:
    """Draw axial slices, with the subject's left on the left."""
    heights = _heights(painting, *_extent(background)) if slices is None else np.unique(slices).tolist()
    look = {"black_bg": False, "threshold": None, "vmin": -0.15, "vmax": _WHITE, "colorbar": False, "annotate": False}
    display = plotting.plot_anat(background, heights, display_mode="z", axes=figure.add_axes(box), **look)
    if painting.unknown is not None and np.any(painting.unknown.dataobj):
        unknown = resample(painting.unknown, background, fill=1)
        unknown = Nifti1Image(unknown.dataobj * (np.asarray(background.dataobj) < _WHITE), unknown.affine)
        display.add_overlay(unknown, threshold=0.5, cmap=ListedColormap([_UNKNOWN]), transparency=0.25)
    if np.any(painting.image.dataobj):
        display.add_overlay(painting.image, interpolation="nearest", transparency=0.8, **painting.style)
    display.annotate(size=8)
    for height, view in display.axes.items() if painting.regions is not None else ():
        _outline(view.ax, painting.regions, height, painting.marks)


def _outline(axes: Any, regions: Any, height: float, marks: Sequence[str]) -> None:
    affine, index = regions.affine, round((height - regions.affine[2, 3]) / regions.affine[2, 2])
    if not 0 <= index < regions.shape[2]:
        return
    plane = np.asarray(regions.dataobj)[..., index].astype(int)
    xs, ys = (affine[axis, 3] + affine[axis, axis] * np.arange(-1, plane.shape[axis] + 1) for axis in (0, 1))
    for number in np.unique(plane[(plane > 0) & (plane <= len(marks))]):
        inside = np.pad(plane == number, 1)
        axes.contour(xs, ys, inside.T, [0.5], colors=[INK], linewidths=0.6)
        depth = ndimage.distance_transform_edt(inside, voxel_sizes(affine)[:2])
        if depth.max() >= 3:  # A mark would hide a sliver.
            x, y = np.unravel_index((ndimage.gaussian_filter(depth, 1) * inside).argmax(), depth.shape)
            plate = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.8}
            axes.annotate(marks[number - 1], (xs[x], ys[y]), ha="center", va="center", size=6.5, bbox=plate)


def _heights(painting: Painting, low: float, high: float) -> list[float]:
    """Choose slices one by one, each through the thick of the regions that the earlier ones show least.

    nilearn's own choice follows peaks, and so misses small regions.
    """
    image, most = painting.image, len(painting.marks) + 1
    areas = np.square(image.dataobj, dtype=float).sum(axis=(0, 1))[None]
    if painting.regions is not None and np.any(painting.regions.dataobj):
        image = painting.regions
        planes = np.moveaxis(np.asarray(image.dataobj), 2, 0)
        areas = np.transpose(
            [np.bincount(own[own > 0].astype(int).clip(max=most), minlength=most + 1) for own in planes]
        )[1:]
    heights, levels = np.arange(np.ceil(low), high), image.affine[2, 3] + image.affine[2, 2] * np.arange(image.shape[2])
    shares = ndimage.gaussian_filter1d([np.interp(heights, levels, row, 0, 0) for row in areas], 3, axis=1)
    shares /= shares.max(axis=1, keepdims=True).clip(1e-12)
    need, chosen = 1 / np.sqrt(np.arange(len(shares)) + 4), list[float]()
    apart = np.clip((shares.max(axis=0) > 0.4).sum() / _N_SLICES, *_APART)
    for _ in range(_N_SLICES):
        gain = need @ shares - 1e-9 * abs(heights - heights.mean())
        for height in chosen:
            gain[abs(heights - height) < apart] = -np.inf
        chosen.append(float(heights[gain.argmax()]))
        need *= 1 - 0.95 * np.sqrt(shares[:, gain.argmax()])
    return sorted(set(chosen))


def _glass(figure: Figure, box: Any, painting: Painting) -> None:
    display = plotting.plot_glass_brain(
        None, display_mode="lyrz", axes=figure.add_axes(box), plot_abs=False, annotate=False, colorbar=False, alpha=0.5
    )
    if np.any(painting.image.dataobj):
        display.add_overlay(painting.image, interpolation="nearest", **painting.style)
    display.annotate(size=8)
    for side in "lr":  # nilearn marks the sides only where one view has both.
        axes = display.axes[side].ax
        axes.text(0.5, 1.02, side.upper(), transform=axes.transAxes, ha="center", va="bottom", size=8)


def _surface(figure: Figure, box: Any, painting: Painting) -> None:
    meshes, folds = datasets.load_fsaverage(), datasets.load_fsaverage_data(data_type="sulcal")
    sides = [("left", "lateral"), ("left", "medial"), ("right", "medial"), ("right", "lateral")]
    for place, (side, aspect) in enumerate(sides):
        pial, white, inflated = (meshes[name].parts[side] for name in ("pial", "white_matter", "inflated"))
        values = surface.vol_to_surf(painting.image, pial, interpolation="nearest_most_frequent", inner_mesh=white)
        axes = figure.add_axes((place / 4, box[1], 1 / 4, box[3]), projection="3d")
        look = {"hemi": side, "view": aspect, "colorbar": False, "axes": axes, "figure": figure}
        plotting.plot_surf(inflated, np.nan_to_num(values), folds.data.parts[side], **look, **painting.style)
        figure.text((place + 0.5) / 4, box[1] + 0.88 * box[3], f"{side[0].upper()}, {aspect}", ha="center", size=8)


def _extent(background: Nifti1Image) -> np.ndarray:
    return background.affine[2, 3] + background.affine[2, 2] * np.array([1, background.shape[2] - 2])


def _background(template: Source | None) -> Nifti1Image:
    """Give a template's brightness from 0 to about 1, cropped to the brain and on white."""
    if template is None:
        return _mni()
    image = upright(load_image(template))
    values = np.asarray(image.dataobj).clip(0)
    if not values.any():
        raise InputError(f"{describe(template)} is empty, so it is no template. Give an image of a brain.")
    values = values / np.quantile(values[values > 0], 0.999)  # A few bright vessels must not darken the rest.
    brain = crop_img(Nifti1Image(values, image.affine), rtol=0.05)
    return Nifti1Image(np.where(np.asarray(brain.dataobj) < 0.02, _WHITE, brain.dataobj), brain.affine)


@functools.cache
def _mni() -> Nifti1Image:
    return _background(datasets.MNI152_FILE_PATH)

"""A row of slices through a template, with the subject's left on the left."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from nibabel import Nifti1Image
from nibabel.affines import apply_affine
from scipy import ndimage

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import Source, describe, load_image
from pgmpy_brain.report.style import GREY, WIDTH, Figure

ROW_HEIGHT = 2.25  # inches
_SLICE_HEIGHT = ROW_HEIGHT - 0.28  # which leaves room for a slice's labels
_AXES = (2, 2, 2, 1, 0)  # three axial slices, a coronal one and a sagittal one
_APART, _MARGIN = 10, 5  # mm between parallel slices, and around the brain


class Cut(NamedTuple):
    """A slice across one axis of the world, within the ``bounds`` of the view. All in mm."""

    axis: int
    position: int
    bounds: np.ndarray

    @property
    def extent(self) -> np.ndarray:
        """The left, right, bottom and top."""
        return np.delete(self.bounds, self.axis, axis=0).ravel()

    @property
    def placement(self) -> Mapping[str, Any]:
        """The arguments that make ``imshow`` put a plane in its place."""
        return {"origin": "lower", "extent": (self.extent - 0.5).tolist(), "interpolation": "none"}

    def of(self, values: np.ndarray, affine: np.ndarray) -> np.ndarray:
        """Sample a volume every millimetre, in world coordinates, so that the order of its axes does not matter."""
        lines = [[self.position] if axis == self.axis else np.arange(*ends) for axis, ends in enumerate(self.bounds)]
        world = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).squeeze(self.axis)
        voxels = apply_affine(np.linalg.inv(affine), world).T
        return ndimage.map_coordinates(values, voxels, order=0, mode="grid-constant")


class Background(NamedTuple):
    """A template's brightness from 0 to about 1, and the view's two ends along x, y and z in mm."""

    values: np.ndarray
    affine: np.ndarray
    bounds: np.ndarray

    @staticmethod
    def load(template: Source | None) -> Background:
        """Read a template, or with None the MNI template that comes with nilearn, and frame its brain."""
        if template is None:
            return _mni()
        image = load_image(template)
        values = positive_values(image, np.float32)
        sample = values[::2, ::2, ::2]
        if not sample.any():
            raise InputError(f"{describe(template)} is empty, so it is no template. Give an image of a brain.")
        values /= np.quantile(sample[sample > 0], 0.999)  # A few bright vessels must not darken the rest.
        [box] = ndimage.find_objects((values > 0.1).view(np.uint8))
        corners = apply_affine(image.affine, list(itertools.product(*((side.start, side.stop - 1) for side in box))))
        bounds = np.column_stack([corners.min(axis=0) - _MARGIN, corners.max(axis=0) + _MARGIN])
        return Background(values, image.affine, bounds.round().astype(int))

    def in_view(self, values: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the positions in mm and the values of a volume's voxels in view, thinned to about 2 mm."""
        voxel = np.linalg.norm(affine[:3, :3], axis=0).max()
        step = max(int(2.01 / voxel), 1) if np.count_nonzero(values) > 1e5 else 1
        indices = step * np.argwhere(values[::step, ::step, ::step])
        points, (low, high) = apply_affine(affine, indices).round().astype(int), self.bounds.T
        seen = ((points >= low) & (points < high)).all(axis=1)
        return points[seen], values[tuple(indices[seen].T)]

    def cuts(self, points: np.ndarray, regions: np.ndarray, weights: np.ndarray) -> list[Cut]:
        """Choose slices one by one, each through the thick of the regions that the earlier ones show least."""
        regions = np.unique(regions, return_inverse=True)[1]
        need, cuts = 1 / np.sqrt(np.arange(regions.max(initial=0) + 1) + 4), list[Cut]()
        for axis in _AXES:
            positions = np.arange(*self.bounds[axis])
            areas = np.zeros((len(need), len(positions)))
            np.add.at(areas, (regions, points[:, axis] - positions[0]), weights)
            areas = ndimage.gaussian_filter1d(areas, 3, axis=1)  # so that a slice through a box goes through its middle
            areas /= areas.max(axis=1, keepdims=True).clip(1e-12)
            # With nothing left to show, a slice goes near the middle of the brain, but not between its halves.
            gain = need @ areas - 1e-9 * abs(positions - positions.mean() - 10)
            for cut in cuts:
                gain[(cut.axis == axis) & (abs(positions - cut.position) < _APART)] = -np.inf
            cuts.append(Cut(axis, int(positions[gain.argmax()]), self.bounds))
            need *= 1 - 0.95 * np.sqrt(areas[:, gain.argmax()])
        return sorted(cuts, key=lambda cut: (-cut.axis, cut.position))

    def draw(self, figure: Figure, top: float, cuts: list[Cut]) -> Iterator[tuple[Axes, Cut]]:
        """Draw a row of slices at one scale, below a height in inches."""
        sizes = np.array([cut.extent[1::2] - cut.extent[::2] for cut in cuts], float)
        sizes /= max(sizes[:, 0].sum() / WIDTH, sizes[:, 1].max() / _SLICE_HEIGHT)
        left, bottom = (WIDTH - sizes[:, 0].sum()) / 2, top - ROW_HEIGHT
        small: dict[str, Any] = {"size": 8, "ha": "center", "transform": figure.dpi_scale_trans}
        for cut, (width, height) in zip(cuts, sizes, strict=True):
            box = np.array([left, bottom + 0.24 + (_SLICE_HEIGHT - height) / 2, width, height])
            axes = figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2)))
            axes.set_axis_off()
            anatomy = np.ma.masked_less(cut.of(self.values, self.affine), 0.02)
            axes.imshow(anatomy, "gray", vmin=-0.15, vmax=1.1, **cut.placement)
            place = f"{'xyz'[cut.axis]} = {cut.position}{self._side(cut)}"
            figure.text(left + width / 2, bottom + 0.1, place, color=GREY, **small)
            for x, letter in zip((0.12, 0.88), "LR" if cut.axis else "PA", strict=True):
                figure.text(left + x * width, top - 0.22, letter, weight="bold", **small)
            yield axes, cut
            left += width

    def _side(self, cut: Cut) -> str:
        # Not every template has its midline at x = 0.
        offset = cut.position - self.bounds[0].mean()
        return "" if cut.axis or abs(offset) <= 1 else " (left)" if offset < 0 else " (right)"


def positive_values(image: Nifti1Image, dtype: type) -> np.ndarray:
    """Give a copy of an image's values, with 0 for NaN and anything negative."""
    values = np.asarray(image.dataobj)
    return np.where(values > 0, values, 0).astype(dtype, copy=False)


@functools.cache
def _mni() -> Background:
    from nilearn.datasets import MNI152_FILE_PATH  # Importing nilearn takes half a second.

    return Background.load(MNI152_FILE_PATH)

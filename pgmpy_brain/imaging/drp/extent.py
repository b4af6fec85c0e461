"""Where the effect that the cuboids detected lies, at the maps' own resolution.

A cuboid passes as soon as its mean differs, so the cuboids of a large study are large. Here each site is grown from
the smallest cuboids that discriminate, over the connected voxels whose effect is above half of the site's plateau.
Half is where a blurred edge lay before the blur, so unlike a significance threshold it does not move with the sample.
"""

from functools import cache, cached_property
from itertools import batched

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import voxel_sizes
from scipy import ndimage

from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.drp.cells import Cells
from pgmpy_brain.imaging.drp.search import Partition
from pgmpy_brain.imaging.drp.target import Target, bases
from pgmpy_brain.imaging.drp.tree import Box, Tree
from pgmpy_brain.imaging.images import as_image
from pgmpy_brain.imaging.sites import site_table

_FWHM = 4.0  # in mm: enough to hold a site together in maps that were never smoothed
_PLATEAU = 0.85  # The quantile of a site's effects. Most of its voxels lie on the slope, so the median is too low.
_HALF = 0.46  # Blur draws the contour at one half a little inside a convex site.
_ABOVE_NOISE = 2.0  # In standard errors. Below it noise joins up, and a weak site would spread through the brain.
_MAX_STEPS = 10
_BATCH = 8


def find_extent(
    cells: Cells, target: Target, found: Partition, cuboids: np.ndarray, atlas: Atlas | None
) -> tuple[nib.Nifti1Image, pd.DataFrame]:
    """Give the sites' label image and table. ``cuboids`` are those reported, in the order of their labels."""
    tree = cells.reader.tree
    labels, peaks, effects, origins = np.zeros_like(tree.mask, np.int32), list[np.ndarray](), [], []
    if len(cuboids):
        slopes, spread, errors = _voxel_effects(cells, target)
        # Dividing by no less than the typical spread keeps out both noisy voxels and those that hardly vary.
        scale = np.maximum(spread, np.median(spread))
        scale[scale == 0] = 1
        whole, owners = tree.box(0), tree.cell_labels(cuboids)

        @cache
        def relief(column: int, sign: float) -> _Relief:
            return _Relief(tree, sign * slopes[column] / scale, errors[column])

        cell_slopes = np.array([np.bincount(tree.voxel_cells, slope) for slope in slopes])
        for seed in _seeds(tree, found):
            sums = cell_slopes[:, tree.start[seed] : tree.stop[seed]].sum(axis=1)
            column = int(np.abs(sums).argmax())
            heights, box = relief(column, np.sign(sums[column])), _within(tree.box(seed), whole)
            if (site := heights.grow(box, labels[whole] > 0)) is None:
                continue
            labels[whole][site] = len(peaks) + 1
            peaks.append(np.argwhere(site)[heights.values[site].argmax()] + [side.start for side in whole])
            effects.append(slopes[column][tree.masked(labels) == len(peaks)].mean())
            origins.append(f"cuboid_{owners[tree.start[seed]]}")
    image = as_image(labels, tree.affine)
    table = site_table(image, np.array(peaks), atlas)
    return image, table.assign(effect=np.array(effects, float), cuboid=np.array(origins, str))


def _voxel_effects(cells: Cells, target: Target) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress each voxel on the target, a few maps at a time. A missing value counts as the mean of the others.

    Give columns x voxels of slopes, the residual SD, and each column's standard error in units of that.
    """
    fixed, tested = bases(target.nuisance, target.columns)
    basis, n_voxels = np.hstack([tested, fixed]), cells.reader.tree.n_voxels[0]
    products, of_missing = np.zeros((2, basis.shape[1], n_voxels), np.float32)
    sums, squares, n_missing, origin = np.zeros((4, n_voxels), np.float32)
    for first, batch in zip(range(0, len(basis), _BATCH), batched(cells.voxels(), _BATCH, strict=False), strict=True):
        values, rows = np.array(batch, np.float32), basis[first : first + _BATCH].T.astype(np.float32)
        if not first:  # Single precision is enough once values are measured from one of their own.
            origin = np.where(np.isfinite(reference := np.fmax.reduce(values)), reference, origin)
        values -= origin
        if (missing := ~np.isfinite(values)).any():
            values[missing] = 0
            of_missing += rows @ missing
            n_missing += missing.sum(axis=0)
        products += rows @ values
        sums += values.sum(axis=0)
        squares += np.einsum("ij,ij->j", values, values)
    if n_missing.any():
        means = sums / np.maximum(len(basis) - n_missing, 1)
        products += of_missing * means
        squares += n_missing * means**2
    inverse = np.linalg.inv(tested.T @ target.columns).astype(np.float32)
    slopes = inverse @ products[: tested.shape[1]]
    unexplained = np.maximum(squares - np.einsum("ij,ij->j", products, products), 0)
    return slopes, np.sqrt(unexplained / (len(basis) - basis.shape[1])), np.linalg.norm(inverse, axis=1)


def _seeds(tree: Tree, found: Partition) -> np.ndarray:
    """List the cuboids that discriminate and have no part that does, the best first."""
    above = np.zeros(len(tree.depth) + 1, bool)  # The root's parent is the last.
    for _ in range(tree.max_depth):
        above[tree.parent[found.discriminates | above[:-1]]] = True
    seeds = np.flatnonzero(found.discriminates & ~above[:-1])
    return seeds[np.argsort(-found.criterion.effects(seeds)["effect_sd"].abs().to_numpy().round(8), kind="stable")]


def _within(box: Box, whole: Box) -> Box:
    return tuple(slice(side.start - at.start, side.stop - at.start) for side, at in zip(box, whole, strict=True))


class _Relief:
    """An effect's smoothed heights in the mask's bounding box, 0 outside the mask."""

    def __init__(self, tree: Tree, heights: np.ndarray, error: float) -> None:
        sigmas, box = _FWHM / np.sqrt(8 * np.log(2)) / voxel_sizes(tree.affine), tree.box(0)
        inside = np.ascontiguousarray(tree.mask[box])
        values, weights = (
            ndimage.gaussian_filter(part, sigmas, output=np.float32, mode="constant", truncate=2.5)
            for part in (tree.unmasked(heights)[box], inside)
        )
        self.values = np.divide(values, weights, out=np.zeros(inside.shape, np.float32), where=inside)
        # Both overstate the noise: the first where smoothing has lessened it, the second where effects are widespread.
        self._floor = _ABOVE_NOISE * min(error, 1.48 * float(np.median(np.abs(self.values[inside]))))

    @cached_property
    def summits(self) -> np.ndarray:
        """The flat index of the local maximum that steepest ascent leads to from each voxel."""
        places = np.arange(self.values.size, dtype=np.int32).reshape(self.values.shape)
        best, uphill = self.values.copy(), places.copy()
        for axis in range(3):
            lower, upper = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
            for here, there in ((lower, upper), (upper, lower)):
                np.copyto(uphill[here], places[there], where=self.values[there] > best[here])
                np.maximum(best[here], self.values[there], out=best[here])
        while ((further := uphill.take(uphill)) != uphill).any():
            uphill = further
        return uphill

    def grow(self, box: Box, taken: np.ndarray) -> np.ndarray | None:
        """Mark the site around a cuboid's highest voxel, or give None if an earlier site accounts for the cuboid."""
        if (self.values[box][taken[box]] > 0).any():
            return None
        top = np.unravel_index(self.values[box].argmax(), self.values[box].shape)
        seed = tuple(int(place + side.start) for place, side in zip(top, box, strict=True))
        if self.values[seed] <= 0 or self._climbs_into(seed, taken):
            return None
        # The slopes of a stronger site are its own, though they may rise above half of this one.
        free = np.where(taken | taken.take(self.summits), 0, self.values) if taken.any() else self.values
        if not free[seed]:
            return None
        level, site = free[seed] / 2, np.zeros_like(taken)
        for _ in range(_MAX_STEPS):
            parts = ndimage.label(free >= min(max(level, self._floor), free[seed]))[0]
            site, before = parts == parts[seed], site
            heights = free[site]
            if abs(len(heights) - np.count_nonzero(before)) <= 0.01 * len(heights):
                break
            level, seed = _HALF * np.quantile(heights, _PLATEAU), np.unravel_index((free * site).argmax(), free.shape)
        return site

    def _climbs_into(self, place: tuple[int, ...], taken: np.ndarray) -> bool:
        while not taken[place]:
            near = tuple(slice(max(index - 1, 0), index + 2) for index in place)
            if self.values[near].max() <= self.values[place]:
                return False
            step = np.unravel_index(self.values[near].argmax(), self.values[near].shape)
            place = tuple(int(index + side.start) for index, side in zip(step, near, strict=True))
        return True

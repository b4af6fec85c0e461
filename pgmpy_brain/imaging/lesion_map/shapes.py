"""Soft-edged ellipsoids: the voxels that one covers, and each patient's load on it.

A shape is a row of numbers: its centre in voxels, the logarithms of its three radii in mm, a unit quaternion that
turns it, and whether its load acts by its square root. It covers a voxel by the share of three nested ellipsoids that
hold the voxel, and stays on its centre's side of the midline. An ellipsoid meets a line of voxels in one run, so with
running sums along the lines a load costs the shape's cross-section and not its volume.

A shape whose last number is above 0 is that bundle of streamlines, and its load is the share of them that is cut.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.lesion_map.coarse import FULL, Bundles, CoarseMasks

RADII, QUATERNION, ROOTED, BUNDLE, WIDTH = 3, 6, 10, 11, 12  # where the parts of a shape begin, and its length
SHELLS = (0.75, 1.0, 1.25)  # in radii
_LATTICE_RADII = (6.0, 9.0, 13.5, 20.0)  # mm
_FEWEST_VOXELS = 8
_CUT = 0.1  # the share of a bundle from which a patient counts towards min_subjects
_WHOLE = 2**24  # a bundle that is wholly cut


class Space(NamedTuple):
    """The grid that shapes lie on."""

    shape: tuple[int, ...]
    step: float  # a voxel's side in mm
    midline: int  # the first slice of the right hemisphere
    bundles: Bundles


class Lines(NamedTuple):
    """Running sums of the masks from back to front, kept only for the part of each line that any lesion reaches."""

    sums: np.ndarray  # places x subjects
    spans: np.ndarray  # x, z -> the line's first voxel, the one past its last, and its first place in ``sums``
    cut: np.ndarray  # bundles x subjects; if there are none, a bundle's load is the lesion within its voxels


class Cohort:
    """Patients' masks as the sampler reads them, and the voxels that enough lesions reach and enough spare."""

    def __init__(self, masks: CoarseMasks, min_subjects: int) -> None:
        self.overlap = masks.overlap()
        self.known = np.minimum(self.overlap, len(masks.subjects) - self.overlap) >= min_subjects
        if np.count_nonzero(self.known) < _FEWEST_VOXELS:
            raise InputError(
                f"Hardly a voxel is lesioned in {min_subjects} of the {len(masks.subjects)} patients and spared in as "
                "many, so there is nothing to map. Check the masks, add patients, or lower min_subjects."
            )
        self.space, self.lines = space_of(masks), running_sums(masks)
        cut = masks.cut.to_numpy(float)
        self.bundles = np.flatnonzero(
            np.minimum((cut >= _CUT).sum(axis=0), (cut <= 1 - _CUT).sum(axis=0)) >= min_subjects
        )

    def loads(self, shapes: np.ndarray) -> np.ndarray:
        """Give shapes x subjects of the lesion within each shape, in arbitrary units."""
        return shape_loads(shapes, self.space, self.lines)

    @cached_property
    def lattice(self) -> tuple[np.ndarray, np.ndarray]:
        """Spheres of several sizes, about a radius apart in the known voxels, then the bundles; and their loads."""
        places, levels = np.argwhere(self.known), []
        for radius in _LATTICE_RADII:
            spacing = max(round(radius / self.space.step), 1)
            cells = np.asarray(np.ravel_multi_index(tuple((places // spacing).T), self.known.shape))
            order = np.argsort(np.abs(places % spacing - (spacing - 1) / 2).sum(axis=1), kind="stable")
            centres = places[order[np.unique(cells[order], return_index=True)[1]]]
            spheres = np.zeros((len(centres), WIDTH))
            spheres[:, :RADII], spheres[:, RADII:QUATERNION], spheres[:, QUATERNION] = centres, math.log(radius), 1
            levels.append(spheres)
        levels.append(np.zeros((len(self.bundles), WIDTH)))
        levels[-1][:, BUNDLE] = self.bundles + 1
        return (shapes := np.vstack(levels)), self.loads(shapes)


def lesioned_shares(shapes: np.ndarray, masks: CoarseMasks) -> np.ndarray:
    """Give subjects x shapes of the share of each shape that is lesioned."""
    space = space_of(masks)
    runs = run_buffer(space)
    lengths = np.array([np.diff(_runs(shape, space, runs)[:, 2:]).clip(0).sum() for shape in shapes])
    return shape_loads(shapes, space, running_sums(masks)).T / np.where(
        shapes[:, BUNDLE], _WHOLE, FULL * lengths.clip(1)
    )


def space_of(masks: CoarseMasks) -> Space:
    """Describe the masks' grid."""
    step, left = masks.grid.affine[0, [0, 3]]
    return Space(masks.grid.shape, float(step), math.ceil(-left / step - 1e-6), masks.bundles)


def running_sums(masks: CoarseMasks) -> Lines:
    """Sum the masks along each line."""
    reached = np.zeros(masks.grid.shape, bool)
    reached.ravel()[masks.shares.indices] = True
    first = reached.argmax(axis=1)
    stop = np.where(reached.any(axis=1), reached.shape[1] - reached[:, ::-1].argmax(axis=1), 0)
    lengths = stop - first + 1
    starts = lengths.cumsum().reshape(lengths.shape) - lengths
    sums = np.zeros((lengths.sum(), len(masks.subjects)), np.uint16)
    x, y, z = np.indices(reached.shape, sparse=True)
    places = ((starts - first + 1)[x, z] + y).ravel()
    sums[places[masks.shares.indices], np.repeat(np.arange(sums.shape[1]), np.diff(masks.shares.indptr))] = (
        masks.shares.data
    )
    for place in range(1, lengths.max()):
        rows = starts[lengths > place] + place
        sums[rows] += sums[rows - 1]
    return Lines(sums, np.stack([first, stop, starts], axis=-1), np.array(_WHOLE * masks.cut.T, np.int32, order="C"))


@helper
def direction(shape: np.ndarray, axis: int) -> tuple[float, float, float]:
    """Give the unit vector along one of a shape's axes."""
    w, x, y, z = shape[QUATERNION], shape[QUATERNION + 1], shape[QUATERNION + 2], shape[QUATERNION + 3]
    if axis == 0:
        return 1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)
    if axis == 1:
        return 2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)
    return 2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)


@kernel
def _runs(shape: np.ndarray, space: Space, runs: np.ndarray) -> np.ndarray:
    """Give x, z, the first y and the one past the last, for each shell's lines. ``runs`` is room for them."""
    bundle = int(shape[BUNDLE])
    if bundle:
        return space.bundles.runs[space.bundles.starts[bundle - 1] : space.bundles.starts[bundle]]
    xx = xy = xz = yy = yz = zz = 0.0  # the ellipsoid's covariance, in voxels
    for axis in range(3):
        u, v, w = direction(shape, axis)
        square = math.exp(2 * shape[RADII + axis]) / space.step**2
        xx, xy, xz = xx + square * u * u, xy + square * u * v, xz + square * u * w
        yy, yz, zz = yy + square * v * v, yz + square * v * w, zz + square * w * w
    # The distance in radii splits into that of x, of z given x, and of y given both.
    z_on_x, y_on_x = xz / xx, xy / xx
    zz -= z_on_x * xz
    y_on_z = (yz - z_on_x * xy) / zz
    yy -= y_on_x * xy + y_on_z * y_on_z * zz
    low, high = 0, space.shape[0]
    if shape[0] < space.midline - 0.5:
        high = min(high, space.midline)
    else:
        low = max(low, space.midline)
    n_runs = 0
    for shell in SHELLS:
        reach = shell * math.sqrt(xx)
        for x in range(max(math.ceil(shape[0] - reach), low), min(math.floor(shape[0] + reach) + 1, high)):
            left = max(shell * shell - (x - shape[0]) ** 2 / xx, 0.0)
            middle, half = shape[2] + z_on_x * (x - shape[0]), math.sqrt(left * zz)
            for z in range(max(math.ceil(middle - half), 0), min(math.floor(middle + half) + 1, space.shape[2])):
                centre = shape[1] + y_on_x * (x - shape[0]) + y_on_z * (z - middle)
                length = math.sqrt(max(left - (z - middle) ** 2 / zz, 0.0) * yy)
                runs[n_runs, 0], runs[n_runs, 1] = x, z
                runs[n_runs, 2] = max(math.ceil(centre - length), 0)
                runs[n_runs, 3] = min(math.floor(centre + length) + 1, space.shape[1])
                n_runs += 1
    return runs[:n_runs]


@kernel
def run_buffer(space: Space) -> np.ndarray:
    """Give an array that holds the runs of any ellipsoid."""
    return np.empty((len(SHELLS) * space.shape[0] * space.shape[2], 4), np.int64)


@kernel
def fill_load(shape: np.ndarray, space: Space, lines: Lines, runs: np.ndarray, totals: np.ndarray) -> None:
    """Fill ``totals`` with each subject's lesion within a shape, in arbitrary units."""
    sums, spans, cut = lines
    bundle = int(shape[BUNDLE]) if len(cut) else 0
    for subject in range(len(totals)):
        totals[subject] = cut[bundle - 1, subject] if bundle else 0
    runs = _runs(shape, space, runs)
    for run in range(0 if bundle else len(runs)):
        x, z = runs[run, 0], runs[run, 1]
        first, stop = max(runs[run, 2], spans[x, z, 0]), min(runs[run, 3], spans[x, z, 1])
        if first < stop:
            offset = spans[x, z, 2] - spans[x, z, 0]
            before, after = np.uint64(offset + first), np.uint64(offset + stop)
            for subject in range(len(totals)):
                totals[subject] += np.uint16(sums[after, subject] - sums[before, subject])


@kernel
def shape_loads(shapes: np.ndarray, space: Space, lines: Lines) -> np.ndarray:
    """Give shapes x subjects of the lesion within each shape, in arbitrary units."""
    loads = np.empty((len(shapes), lines.sums.shape[1]), np.float32)
    runs, totals = run_buffer(space), np.empty(loads.shape[1], np.int32)
    for row in range(len(shapes)):
        fill_load(shapes[row], space, lines, runs, totals)
        for subject in range(len(totals)):
            loads[row, subject] = totals[subject]
    return loads


@kernel
def summed_cover(shapes: np.ndarray, draws: np.ndarray, weights: np.ndarray, space: Space) -> np.ndarray:
    """Add up the weighted cover of sets of shapes. ``draws`` numbers each shape's set, and a set covers as its best."""
    total, own, best = np.zeros(space.shape), np.zeros(space.shape, np.uint8), np.zeros(space.shape, np.uint8)
    room, painted = run_buffer(space), np.full(space.shape, -1, np.int32)
    for row in range(len(shapes)):
        runs = _runs(shapes[row], space, room)
        for run in range(len(runs)):
            x, z = runs[run, 0], runs[run, 1]
            for y in range(runs[run, 2], runs[run, 3]):
                if painted[x, y, z] != draws[row]:
                    painted[x, y, z], best[x, y, z] = draws[row], 0
                own[x, y, z] += 1
                if own[x, y, z] > best[x, y, z]:
                    best[x, y, z] += 1
                    total[x, y, z] += weights[row] / len(SHELLS)
        for run in range(len(runs)):
            for y in range(runs[run, 2], runs[run, 3]):
                own[runs[run, 0], y, runs[run, 1]] = 0
    return total

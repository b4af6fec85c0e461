"""Following streamlines through a grid, voxel by voxel, however far apart their points are.

The world is cut into cells, each of which lists the stretches of streamline that pass it. A mask on any grid then costs
only the stretches in the cells that its lesion touches.
"""

import math
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.imaging.tracts.files import STEPS_PER_MM

_CELL = 8 * STEPS_PER_MM
_GRAZE = 1e-9  # share of a segment, below which it only touches a voxel's edge


class Cells(NamedTuple):
    """An index of streamlines by place. Cells and voxels are counted flat, in the order of a NIfTI file."""

    matrix: np.ndarray  # from a point to its cell
    shape: tuple[int, int, int]
    offsets: np.ndarray  # each cell's first row of ``stretches``
    stretches: np.ndarray  # a streamline, the first point of its stretch, and the last


def to_voxels(affine: np.ndarray) -> np.ndarray:
    """Give the matrix from a point to coordinates on a grid, in which a voxel reaches from i to i + 1."""
    return from_matvec(np.eye(3), np.full(3, 0.5)) @ np.linalg.inv(affine) @ from_matvec(np.eye(3) / STEPS_PER_MM)


def index_cells(points: np.ndarray, starts: np.ndarray) -> Cells:
    """Index the streamlines, of which each begins at one of ``starts`` among the points."""
    low, high = (np.array([end(column) for column in points.T], float) for end in (np.min, np.max))
    matrix, (x, y, z) = from_matvec(np.eye(3) / _CELL, (0.5 - low) / _CELL), map(int, (high - low + 1) // _CELL + 1)
    counts = np.zeros(x * y * z, np.int64)
    _list_stretches(points, starts, matrix, (x, y, z), counts, np.empty((0, 3), np.int32))
    offsets = np.append(0, counts.cumsum())
    cells = Cells(matrix, (x, y, z), offsets, np.empty((offsets[-1], 3), np.int32))
    _list_stretches(points, starts, matrix, cells.shape, offsets[:-1].copy(), cells.stretches)
    return cells


@helper
def _along(points: np.ndarray, point: int, matrix: np.ndarray, axis: int, size: int) -> tuple[float, ...]:
    """Give a segment's start and length along one axis, and the shares of it between which it is in the grid."""
    start, length = matrix[axis, 3], 0.0
    for other in range(3):
        start += matrix[axis, other] * points[point, other]
        length += matrix[axis, other] * (float(points[point + 1, other]) - points[point, other])
    if length == 0:
        return start, length, 0.0, 1.0 if 0 <= start < size else 0.0
    first, second = -start / length, (size - start) / length
    return start, length, min(first, second), max(first, second)


@helper
def _exit(start: float, length: float, voxel: int) -> float:
    return (voxel + (length > 0) - start) / length if length else math.inf


@kernel
def _crossed(points: np.ndarray, point: int, matrix: np.ndarray, shape: tuple[int, ...], voxels: np.ndarray) -> int:
    """Fill ``voxels`` with those that the segment from this point to the next passes through. Give their number."""
    x, dx, x_in, x_out = _along(points, point, matrix, 0, shape[0])
    y, dy, y_in, y_out = _along(points, point, matrix, 1, shape[1])
    z, dz, z_in, z_out = _along(points, point, matrix, 2, shape[2])
    done, end, count = max(0.0, x_in, y_in, z_in), min(1.0, x_out, y_out, z_out), 0
    if done >= end:
        return 0
    i, j, k = math.floor(x + done * dx), math.floor(y + done * dy), math.floor(z + done * dz)
    x_exit, y_exit, z_exit = _exit(x, dx, i), _exit(y, dy, j), _exit(z, dz, k)
    while done < end:
        until = min(x_exit, y_exit, z_exit, end)
        if until > done + _GRAZE and 0 <= i < shape[0] and 0 <= j < shape[1] and 0 <= k < shape[2]:
            voxels[count] = i + shape[0] * (j + shape[1] * k)
            count += 1
        done = until
        if until == x_exit:
            i += 1 if dx > 0 else -1
            x_exit = _exit(x, dx, i)
        elif until == y_exit:
            j += 1 if dy > 0 else -1
            y_exit = _exit(y, dy, j)
        else:
            k += 1 if dz > 0 else -1
            z_exit = _exit(z, dz, k)
    return count


@kernel
def _list_stretches(
    points: np.ndarray,
    starts: np.ndarray,
    matrix: np.ndarray,
    shape: tuple[int, ...],
    ends: np.ndarray,
    stretches: np.ndarray,
) -> None:
    """Add each stretch at its cell's end, and move that on. With no room for stretches, they are only counted."""
    cells, reached = np.empty(sum(shape), np.int64), np.full(len(ends), -1)
    for line in range(len(starts) - 1):
        for point in range(starts[line], starts[line + 1] - 1):
            for place in range(_crossed(points, point, matrix, shape, cells)):
                cell = cells[place]
                is_new, reached[cell] = reached[cell] != point, point + 1
                ends[cell] += is_new
                if len(stretches):
                    row = ends[cell] - 1
                    stretches[row, 2] = point + 1
                    if is_new:
                        stretches[row, 0], stretches[row, 1] = line, point


@kernel
def _touched(lesioned: np.ndarray, shape: tuple[int, ...], matrix: np.ndarray, cells: Cells) -> np.ndarray:
    """List the cells that these voxels reach into. ``matrix`` leads from a voxel's coordinates to a cell's."""
    touched, low, high = np.zeros(len(cells.offsets) - 1, np.bool_), np.empty(3, np.int64), np.empty(3, np.int64)
    for voxel in lesioned:
        rest, x = divmod(voxel, shape[0])
        z, y = divmod(rest, shape[1])
        for axis in range(3):
            a, b, c = matrix[axis, 0], matrix[axis, 1], matrix[axis, 2]
            centre = a * (x + 0.5) + b * (y + 0.5) + c * (z + 0.5) + matrix[axis, 3]
            half = (abs(a) + abs(b) + abs(c)) / 2 + 1e-6
            low[axis] = max(math.floor(centre - half), 0)
            high[axis] = min(math.floor(centre + half) + 1, cells.shape[axis])
        for k in range(low[2], high[2]):
            for j in range(low[1], high[1]):
                for i in range(low[0], high[0]):
                    touched[i + cells.shape[0] * (j + cells.shape[1] * k)] = True
    return np.flatnonzero(touched)


@kernel
def _mark_cut(
    points: np.ndarray,
    cells: Cells,
    touched: np.ndarray,
    matrix: np.ndarray,
    shape: tuple[int, ...],
    mask: np.ndarray,
    cut: np.ndarray,
) -> None:
    voxels = np.empty(sum(shape), np.int64)
    for cell in touched:
        for row in range(cells.offsets[cell], cells.offsets[cell + 1]):
            line, point = cells.stretches[row, 0], np.int64(cells.stretches[row, 1])
            while point < cells.stretches[row, 2] and not cut[line]:
                for place in range(_crossed(points, point, matrix, shape, voxels)):
                    cut[line] |= mask[voxels[place]]
                point += 1


def cut_streamlines(points: np.ndarray, cells: Cells, count: int, mask: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Say which of the ``count`` streamlines pass through a mask's voxels."""
    flat, matrix, cut = mask.ravel("F").view(), to_voxels(affine), np.zeros(count, bool)
    flat.flags.writeable = False  # So that numba compiles once, for files and arrays alike.
    touched = _touched(np.flatnonzero(flat), mask.shape, cells.matrix @ np.linalg.inv(matrix), cells)
    _mark_cut(points, cells, touched, matrix, mask.shape, flat, cut)
    return cut


@kernel
def density(points: np.ndarray, starts: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Count the streamlines that pass through each voxel of a grid."""
    counts, voxels = np.zeros(shape[0] * shape[1] * shape[2], np.int32), np.empty(sum(shape), np.int64)
    latest = np.zeros_like(counts)
    for line in range(1, len(starts)):
        for point in range(starts[line - 1], starts[line] - 1):
            for place in range(_crossed(points, point, matrix, shape, voxels)):
                counts[voxels[place]] += latest[voxels[place]] != line
                latest[voxels[place]] = line
    return counts

"""Displacement fields, in voxels, with their three components first."""

import math

import numpy as np

from pgmpy_brain.compiled import helper, kernel

_MOST_STEPS, _TOLERANCE = 80, 0.005  # voxels
_PIECE = 0.4  # voxels: the side of a piece where it lands. A wider one would blur thin cortex into its neighbours.


@helper
def _interpolated(values: np.ndarray, x: float, y: float, z: float) -> float:
    x, y = min(max(x, 0), values.shape[0] - 1), min(max(y, 0), values.shape[1] - 1)
    z = min(max(z, 0), values.shape[2] - 1)
    i, j, k = min(int(x), values.shape[0] - 2), min(int(y), values.shape[1] - 2), min(int(z), values.shape[2] - 2)
    total = 0.0
    for di in range(2):
        for dj in range(2):
            low, high = values[i + di, j + dj, k], values[i + di, j + dj, k + 1]
            total += abs(1 - di - (x - i)) * abs(1 - dj - (y - j)) * (low + (z - k) * (high - low))
    return total


@kernel(fastmath=True)
def pulled(images: np.ndarray, field: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Interpolate each of a stack of images at ``matrix @ (x + field(x))``. Past its edge it keeps the edge's value."""
    result = np.empty((len(images), *field.shape[1:]), np.float32)
    for i, j, k in np.ndindex(field.shape[1:]):
        u, v, w = i + field[0, i, j, k], j + field[1, i, j, k], k + field[2, i, j, k]
        x = matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2] * w + matrix[0, 3]
        y = matrix[1, 0] * u + matrix[1, 1] * v + matrix[1, 2] * w + matrix[1, 3]
        z = matrix[2, 0] * u + matrix[2, 1] * v + matrix[2, 2] * w + matrix[2, 3]
        for image in range(len(images)):
            result[image, i, j, k] = _interpolated(images[image], x, y, z)
    return result


@helper
def _overlap(offset: float) -> float:
    """Give the share of a piece that lies in a voxel, along one axis."""
    return min(max(0.5 + (0.5 - abs(offset)) / _PIECE, 0.0), 1.0)


@kernel(fastmath=True)
def pushed(masses: np.ndarray, targets: np.ndarray, cuts: np.ndarray, totals: np.ndarray) -> None:
    """Cut each voxel into ``cuts`` pieces a side, and share each piece among the voxels of ``totals`` around its place.

    ``targets`` holds the places of the voxels' centres.
    """
    for i, j, k in np.ndindex(masses.shape):
        piece = masses[i, j, k] / (cuts[0] * cuts[1] * cuts[2])
        for a, b, c in np.ndindex(cuts[0] * (piece != 0), cuts[1], cuts[2]):
            u, v, w = i + (a + 0.5) / cuts[0] - 0.5, j + (b + 0.5) / cuts[1] - 0.5, k + (c + 0.5) / cuts[2] - 0.5
            x, y = _interpolated(targets[0], u, v, w), _interpolated(targets[1], u, v, w)
            z = _interpolated(targets[2], u, v, w)
            for p in range(max(math.floor(x), 0), min(math.floor(x) + 2, totals.shape[0])):
                for q in range(max(math.floor(y), 0), min(math.floor(y) + 2, totals.shape[1])):
                    for r in range(max(math.floor(z), 0), min(math.floor(z) + 2, totals.shape[2])):
                        totals[p, q, r] += piece * _overlap(x - p) * _overlap(y - q) * _overlap(z - r)


@kernel(fastmath=True)
def inverted(field: np.ndarray) -> np.ndarray:
    """Give the field that undoes this one. Half steps converge even where it stretches space threefold."""
    result = np.empty_like(field)
    for i, j, k in np.ndindex(field.shape[1:]):
        # The last voxel's answer is the best first guess.
        u, v, w = (result[0, i, j, k - 1], result[1, i, j, k - 1], result[2, i, j, k - 1]) if k else (0.0, 0.0, 0.0)
        for _ in range(_MOST_STEPS):
            du = u + _interpolated(field[0], i + u, j + v, k + w)
            dv = v + _interpolated(field[1], i + u, j + v, k + w)
            dw = w + _interpolated(field[2], i + u, j + v, k + w)
            if du**2 + dv**2 + dw**2 < _TOLERANCE**2:
                break
            u, v, w = u - du / 2, v - dv / 2, w - dw / 2
        result[0, i, j, k], result[1, i, j, k], result[2, i, j, k] = u, v, w
    return result


def jacobian(field: np.ndarray) -> np.ndarray:
    """Give the volume that each voxel takes up once it is displaced."""
    (a, b, c), (d, e, f), (g, h, i) = (np.gradient(component) for component in field)
    a, e, i = a + 1, e + 1, i + 1
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)

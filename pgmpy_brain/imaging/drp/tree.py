"""The full oct-tree over a mask's bounding box."""

from collections.abc import Iterator
from typing import Literal

import nibabel as nib
import numpy as np

from pgmpy_brain.imaging.images import as_image

MAX_DEPTH = 6
Box = tuple[slice, ...]


class Tree:
    """Every cuboid that holds a voxel of the mask, shallowest first.

    The finest cuboids are the cells. They are numbered along a Z-order curve in world axes, so that each cuboid is a
    run of cells, ``start`` to ``stop``, and nothing depends on how the voxels are stored. A cuboid that holds all of
    its parent's voxels would repeat its parent's test, and is left out.
    """

    def __init__(self, mask: np.ndarray, affine: np.ndarray, max_depth: int) -> None:
        self.mask, self.affine, self.max_depth = mask, affine, max_depth
        self.mask_image = as_image(mask, affine)
        self.order: Literal["C", "F"] = "F" if mask.flags.f_contiguous else "C"
        self.inside = mask.ravel(self.order)
        self.axis_codes = [self._axis_codes(axis) for axis in range(3)]
        x, y, z = np.meshgrid(*self.axis_codes, indexing="ij", sparse=True)
        voxel_codes = np.add(x + y, z, order=self.order).ravel(self.order)[self.inside]
        sizes = np.bincount(voxel_codes)
        self.cell_codes = np.flatnonzero(sizes)
        self.cell_sizes = sizes[self.cell_codes]
        self.voxel_cells = (np.cumsum(sizes > 0) - 1)[voxel_codes]

        n_cells = len(self.cell_codes)
        levels, owners, n_cuboids = [], np.full(n_cells, -1), 0
        ends = np.zeros(n_cells + 1, bool)  # where the cuboids of the level above begin and end
        for depth in range(max_depth + 1):
            edges = np.flatnonzero(np.diff(self.cell_codes >> 3 * (max_depth - depth), prepend=-1, append=-1))
            starts, stops = edges[:-1], edges[1:]
            new = ~(ends[starts] & ends[stops])
            levels.append((starts[new], stops[new], np.full(new.sum(), depth), owners[starts[new]]))
            owners = np.repeat(np.where(new, n_cuboids + np.cumsum(new) - 1, owners[starts]), stops - starts)
            ends[edges], n_cuboids = True, n_cuboids + int(new.sum())
        self.start, self.stop, self.depth, self.parent = map(np.concatenate, zip(*levels, strict=True))
        self.n_voxels = self.pool(self.cell_sizes[None])[0]

    def _axis_codes(self, axis: int) -> np.ndarray:
        """Give each slice's bits of the Z-order code, or -1 outside the bounding box."""
        world_axis, direction = nib.io_orientation(self.affine)[axis].astype(int)
        filled = np.flatnonzero(self.mask.any(axis=tuple({0, 1, 2} - {axis})))
        place = np.arange(filled[-1] + 1 - filled[0])
        length, bits = np.full_like(place, len(place)), np.zeros_like(place)
        for _ in range(self.max_depth):  # An odd slice goes to the right, anterior or superior half.
            lower = length // 2
            upper = place >= lower
            place, length, bits = place - upper * lower, np.where(upper, length - lower, lower), 8 * bits + upper
        codes = np.full(self.mask.shape[axis], -1, np.int32)
        codes[filled[0] : filled[-1] + 1] = bits[::direction] << world_axis
        return codes

    def masked(self, volume: np.ndarray) -> np.ndarray:
        """List the values of the mask's voxels."""
        return volume.ravel(self.order)[self.inside]

    def unmasked(self, values: np.ndarray) -> np.ndarray:
        """Put the values of the mask's voxels back on its grid, with 0 outside."""
        voxels = np.zeros(self.mask.size, values.dtype)
        voxels[self.inside] = values
        return voxels.reshape(self.mask.shape, order=self.order)

    def cell_totals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the sum and the number of each cell's finite voxels, from the values of the mask's voxels."""
        missing, n_cells = np.flatnonzero(~np.isfinite(values)), len(self.cell_sizes)
        if len(missing):
            values = np.nan_to_num(values, posinf=0, neginf=0)
        counts = self.cell_sizes - np.bincount(self.voxel_cells[missing], minlength=n_cells)
        return np.bincount(self.voxel_cells, values, n_cells), counts

    def pool(self, cells: np.ndarray) -> np.ndarray:
        """Add up a subjects x cells array into subjects x cuboids."""
        padded = np.pad(cells, [(0, 0), (0, 1)])
        runs = np.column_stack([self.start, self.stop])
        return np.hstack([np.add.reduceat(padded, runs[level].ravel(), axis=1)[:, ::2] for level in self._levels()])

    def reached(self, discriminates: np.ndarray) -> np.ndarray:
        """Mark the cuboids that the recursion tests: those below no cuboid that discriminates."""
        reached = np.ones(len(self.depth), bool)
        for level in list(self._levels())[1:]:
            reached[level] = (reached & ~discriminates)[self.parent[level]]
        return reached

    def _levels(self) -> Iterator[slice]:
        edges = np.flatnonzero(np.diff(self.depth, prepend=-1, append=-1))
        return map(slice, edges[:-1], edges[1:], strict=False)

    def box(self, cuboid: int) -> Box:
        """Give a cuboid's extent on the mask's grid."""
        shift = 3 * (self.max_depth - self.depth[cuboid])
        code, box = self.cell_codes[self.start[cuboid]] >> shift, []
        for codes in self.axis_codes:
            own_bits = np.bitwise_or.reduce(codes[codes >= 0]) >> shift
            places = np.flatnonzero(codes >> shift == code & own_bits)
            box.append(slice(places[0], places[-1] + 1))
        return tuple(box)

    def cell_labels(self, cuboids: np.ndarray) -> np.ndarray:
        """Label cells 1, 2, ... by cuboid, and 0 elsewhere. Where cuboids nest, the inner one keeps its cells."""
        labels = np.zeros(len(self.cell_sizes), np.int32)
        for place in np.argsort(cuboids):
            labels[self.start[cuboids[place]] : self.stop[cuboids[place]]] = place + 1
        return labels

    def image(self, cell_labels: np.ndarray) -> nib.Nifti1Image:
        """Paint labels of cells on the mask's grid."""
        return as_image(self.unmasked(cell_labels.astype(np.int32)[self.voxel_cells]), self.affine)

"""Named bundles of streamlines in a template's space."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.imaging.tracts.files import is_path, named_sources, packed
from pgmpy_brain.imaging.tracts.tracing import Cells, density, index_cells, to_voxels

MAX_BUNDLES, MAX_POINTS = 2000, 2**30


@dataclass(frozen=True, eq=False, repr=False)
class Tracts:
    """Named bundles of streamlines. Make one with `Tracts.load`.

    Attributes
    ----------
    names : list of str
        The bundles, in order.
    points : numpy.ndarray
        Every streamline's points in the world's coordinates, in steps of 1/64 mm.
    starts, firsts : numpy.ndarray
        Each streamline's first point, and each bundle's first streamline. Both end with the total.
    files : dict
        The path of each bundle that was read from a file.

    Examples
    --------
    >>> tracts = Tracts.load({"upward": [[[0, 0, 0], [0, 0, 30]], [[2, 0, 0], [2, 0, 30]]]})
    >>> tracts.n_streamlines.to_dict()
    {'upward': 2}
    """

    names: list[str]
    points: np.ndarray
    starts: np.ndarray
    firsts: np.ndarray
    files: dict[str, Path]

    @classmethod
    def load(cls, source: Any) -> Tracts:
        """Read and check bundles.

        Parameters
        ----------
        source : path, list, dict or Tracts
            ``.tck``, ``.trk`` or ``.trk.gz`` files, a bundle each, which is named by the file's stem. A folder stands
            for all those in it and below it, and a pattern for those that match. A dict gives each name a file, or a
            list of streamlines, each an array of points x 3 in mm.

        Returns
        -------
        Tracts
        """
        if isinstance(source, Tracts):
            return source
        sources = named_sources(source)
        if len(sources) > MAX_BUNDLES:
            raise InputError(f"{len(sources):,} bundles are past the limit of {MAX_BUNDLES:,}. Give fewer.")
        # A bytearray grows in place, where joining arrays would hold everything twice.
        points, lengths, firsts = bytearray(), list[int](), [0]
        for name, own in sources.items():
            what = str(own) if is_path(own) else f"The bundle {name!r}"
            for batch, sizes in packed(own, what):
                points += batch.tobytes()
                lengths += sizes.tolist()
                if len(points) > 6 * MAX_POINTS:
                    raise InputError(f"{what} passes the limit of {MAX_POINTS:,} points in all. Thin the streamlines.")
            if len(lengths) == firsts[-1]:
                raise InputError(f"{what} is empty: it has no streamline. Remove it.")
            firsts.append(len(lengths))
        files = {name: Path(own) for name, own in sources.items() if is_path(own)}
        unpacked = np.frombuffer(points, np.int16).reshape(-1, 3)
        return cls(list(sources), unpacked, np.cumsum([0, *lengths]), np.array(firsts), files)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all the bundles to one file, which `Tracts.open` reads. It holds no pickle and no path.

        Parameters
        ----------
        path : path
            The file, in NumPy's format, such as ``folder / "tracts.npz"``.
        """
        with open(path, "wb") as file:
            np.savez(file, names=self.names, points=self.points, starts=self.starts, firsts=self.firsts)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Tracts:
        """Read bundles that `Tracts.save` wrote.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        Tracts
        """
        try:
            with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
                names, points, starts, firsts = (arrays[name] for name in ("names", "points", "starts", "firsts"))
            # The compiled code trusts these.
            ends = (starts[0], firsts[0], starts[-1], firsts[-1], len(firsts), points.shape[1:], points.dtype)
            sound = ends == (0, 0, len(points), len(starts) - 1, len(names) + 1, (3,), np.int16)
            if not sound or np.diff(starts).min() < 2 or np.diff(firsts).min() < 1:
                raise ValueError("its parts do not fit together")
            return cls(names.tolist(), points, starts.astype(np.int64), firsts.astype(np.int64), {})
        except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is missing, damaged or holds no saved tracts ({error}). Save it again.") from None

    def __repr__(self) -> str:
        return f"Tracts of {len(self.names)} bundles and {len(self.starts) - 1:,} streamlines: {listing(self.names, 3)}"

    @property
    def n_streamlines(self) -> pd.Series:
        """Each bundle's number of streamlines."""
        return pd.Series(np.diff(self.firsts), self.names)

    @cached_property
    def cells(self) -> Cells:
        """The index of the streamlines by place."""
        return index_cells(self.points, self.starts)

    def densities(self, grid: nib.Nifti1Image) -> Iterator[np.ndarray]:
        """Yield, for each bundle, how many of its streamlines pass through each voxel.

        Parameters
        ----------
        grid : nibabel image
            Any image in the bundles' space. Only its shape and affine are used.
        """
        shape, matrix = grid.shape[:3], to_voxels(grid.affine)
        for first, stop in pairwise(self.firsts):
            yield density(self.points, self.starts[first : stop + 1], matrix, shape).reshape(shape, order="F")

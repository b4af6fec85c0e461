"""From maps to the sums of the tree's finest cells: masking, smoothing and background subtraction."""

import hashlib
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

from pgmpy_brain.exceptions import InputError, collected_warnings, listing, warn
from pgmpy_brain.imaging.cohorts import each_image
from pgmpy_brain.imaging.drp.tree import Tree
from pgmpy_brain.imaging.images import Source, describe, load_image, open_image, resample, voxels
from pgmpy_brain.parallel import progress

MAX_MEANS = 50_000_000  # subjects x cuboids
_MOST_SPOOLED_VOXELS = 2**28
_LEAST_COVERAGE = 0.1
Sources = Mapping[Hashable, Source]


@dataclass(frozen=True)
class Reader:
    """The tree and the preprocessing, which new maps must go through as the first ones did."""

    tree: Tree
    fwhm: float | None
    background: np.ndarray | None

    def prepare(self, volume: np.ndarray, name: str) -> np.ndarray:
        """List the mask's voxels of a map on the tree's grid, smoothed and less the background."""
        values = self.tree.masked(self._smoothed(volume) if self.fwhm else volume)
        if self.background is None:
            return values
        background = volume[self.background & np.isfinite(volume)]
        if not background.size:
            raise InputError(f"{name} has no finite voxel in the background. Leave background out, or move it.")
        return values - background.mean(dtype=float)

    def prepare_image(self, image: nib.Nifti1Image) -> np.ndarray:
        """List the mask's voxels of a loaded map on any grid, smoothed and less the background."""
        return self.prepare(_on_grid(image, self.tree.mask_image), describe(image))

    def _smoothed(self, volume: np.ndarray) -> np.ndarray:
        """Average over finite voxels of the mask alone, so that neither NaN nor the outside bleeds in."""
        sigmas = self.fwhm / np.sqrt(8 * np.log(2)) / voxel_sizes(self.tree.affine)
        box, smoothed = self.tree.box(0), np.full_like(self.tree.mask, np.nan, float)
        valid = self.tree.mask[box] & np.isfinite(volume[box])
        values, weights = (
            ndimage.gaussian_filter(part, sigmas, output=float, mode="constant")
            for part in (np.where(valid, volume[box], 0), valid)
        )
        np.divide(values, weights, out=smoothed[box], where=valid)
        return smoothed

    def read(self, sources: Sources, n_jobs: int | None) -> Cells:
        """Read each map once."""
        return self.collect(sources, each_image(self.prepare_image, sources, n_jobs))

    def collect(self, sources: Sources, prepared: Iterable[np.ndarray]) -> Cells:
        """Sum the prepared maps into cells, and refuse a map that lies elsewhere."""
        index = pd.Index(list(sources))
        if len(index) * len(self.tree.depth) > MAX_MEANS:
            raise InputError(
                f"{len(index):,} maps x {len(self.tree.depth):,} cuboids is past the limit of {MAX_MEANS:,} means. "
                "Lower max_depth."
            )
        sums, counts = (np.empty((len(index), len(self.tree.cell_sizes)), kind) for kind in (float, np.int32))
        maps, shape = list(sources.values()), (len(index), int(self.tree.n_voxels[0]))
        spool = not all(map(_in_memory, maps)) and math.prod(shape) <= _MOST_SPOOLED_VOXELS
        with tempfile.TemporaryFile() if spool else nullcontext() as file:
            for row, values in enumerate(prepared):
                sums[row], counts[row] = self.tree.cell_totals(values)
                if file:
                    values.astype(np.float32).tofile(file)
            if file:
                maps = list(np.memmap(file, np.float32, "r", shape=shape))
        covered = counts.sum(axis=1)
        if len(astray := index[covered <= _LEAST_COVERAGE * covered.max()]):
            raise InputError(
                f"The map of {listing(astray)} has finite values in hardly any of the mask. "
                "Check that the maps and the mask are in one space."
            )
        _check_distinct(index, sums)
        return Cells(self, index, sums, counts, maps)


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """All that DRP needs of a cohort's maps.

    The tests use subjects x cells of the sums and counts of finite voxels. The extent of an effect needs the ``maps``
    themselves: their prepared voxels in a temporary file, or their sources if those are in memory or too many.
    """

    reader: Reader
    subjects: pd.Index
    sums: np.ndarray
    counts: np.ndarray
    maps: list[Any]

    def take(self, rows: np.ndarray) -> Self:
        """Keep these subjects, in this order."""
        maps = [self.maps[row] for row in np.arange(len(self.maps))[rows]]
        return replace(self, subjects=self.subjects[rows], sums=self.sums[rows], counts=self.counts[rows], maps=maps)

    def voxels(self) -> Iterator[np.ndarray]:
        """Yield each subject's prepared voxels."""
        for kept in self.maps:
            with collected_warnings():  # They came when the map was first read.
                values = kept if isinstance(kept, np.ndarray) else self.reader.prepare_image(load_image(kept))
            yield values

    def means(self) -> np.ndarray:
        """Give subjects x cuboids, NaN where a subject has no finite voxel."""
        with np.errstate(invalid="ignore"):
            return self.reader.tree.pool(self.sums) / self.reader.tree.pool(self.counts)

    def region_means(self, cell_labels: np.ndarray, names: Iterable[Hashable]) -> pd.DataFrame:
        """Give the means of the regions that are labelled 1, 2, ... and have these names."""
        columns = pd.Index(names)
        means = np.empty((len(self.subjects), len(columns)))
        with np.errstate(invalid="ignore"):
            for place in range(len(columns)):
                cells = np.flatnonzero(cell_labels == place + 1)
                means[:, place] = self.sums[:, cells].sum(axis=1) / self.counts[:, cells].sum(axis=1)
        return pd.DataFrame(means, self.subjects, columns)

    def canonical_order(self, *ties: np.ndarray) -> np.ndarray:
        """Order subjects by their maps, so that nothing drawn at random depends on the order they came in."""
        weights = np.random.default_rng(0).standard_normal(self.sums.shape[1])
        return np.lexsort([*ties, (self.sums * weights).sum(axis=1)])


def read_cells(
    sources: Sources, max_depth: int, mask: Any, fwhm: float | None, background: Any, n_jobs: int | None
) -> Cells:
    """Build the tree on the grid that most maps have, and sum each map into its cells."""
    grid = _commonest_grid(sources)
    outside = isinstance(background, str) and background == "outside"
    background = None if background is None or outside else _nonzero(background, grid)

    def reader_for(inside: np.ndarray) -> Reader:
        return Reader(Tree(inside, grid.affine, max_depth), fwhm, ~inside if outside else background)

    if mask is not None:
        return reader_for(_nonzero(mask, grid)).read(sources, n_jobs)
    volumes = each_image(lambda image: _on_grid(image, grid), sources, n_jobs)
    if all(map(_in_memory, sources.values())) or len(sources) * math.prod(grid.shape[:3]) > _MOST_SPOOLED_VOXELS:
        return reader_for(_varying_voxels(volumes)).read(sources, n_jobs)
    return _spooled(sources, volumes, reader_for, n_jobs)


def _spooled(
    sources: Sources, volumes: Iterable[np.ndarray], reader_for: Callable[[np.ndarray], Reader], n_jobs: int | None
) -> Cells:
    """The mask is known only after the last map, so the unpacked maps wait on disk and not in memory."""
    names = [describe(source) for source in sources.values()]
    with tempfile.TemporaryDirectory(prefix="pgmpy-brain-") as folder:

        def saved() -> Iterator[np.ndarray]:
            for row, volume in enumerate(volumes):
                np.save(Path(folder, f"{row}.npy"), volume)
                yield volume

        reader = reader_for(_varying_voxels(saved()))
        # Unlike a thread pool, joblib keeps only a few results waiting.
        prepared = joblib.Parallel(n_jobs or -1, require="sharedmem", return_as="generator")(
            joblib.delayed(reader.prepare)(np.load(Path(folder, f"{row}.npy")), name) for row, name in enumerate(names)
        )
        return reader.collect(sources, progress(prepared, "Summing maps", total=len(names)))


def _check_distinct(subjects: pd.Index, sums: np.ndarray) -> None:
    """A copied map counts one person twice, and puts a held-out subject among those who train the classifier."""
    blank = ~sums.any(axis=1)
    if blank.any():
        warn(f"The map of {listing(subjects[blank], 3)} is 0 throughout the mask. Check that it was made properly.")
    copies = pd.Index([hashlib.sha256(row).digest() for row in sums]).duplicated(keep=False) & ~blank
    if copies.any():
        warn(f"The maps of {listing(subjects[copies])} are not all different. Check that none is a copy of another.")


def _in_memory(source: Source) -> bool:
    return isinstance(getattr(source, "dataobj", None), np.ndarray)


def _on_grid(image: nib.Nifti1Image, grid: Any) -> np.ndarray:
    return voxels(resample(image, grid, fill=np.nan))


def _nonzero(source: Source, grid: Any) -> np.ndarray:
    inside = np.nan_to_num(voxels(resample(load_image(source), grid))) != 0
    if not inside.any():
        raise InputError(f"{describe(source)} marks no voxel of the maps. Check that it is a mask in their space.")
    return inside


def _commonest_grid(sources: Sources) -> Any:
    """Give a map with the commonest field of view and voxel size, the finest in a tie."""
    grids, subjects = dict[tuple[float, ...], Any](), defaultdict[tuple[float, ...], list[Hashable]](list)
    for subject, source in sources.items():
        with collected_warnings():  # They come when the map is read.
            image = open_image(source)
        centre = apply_affine(image.affine, (np.array(image.shape[:3]) - 1) / 2)
        key = tuple(np.round([*np.sort(voxel_sizes(image.affine)), *sorted(image.shape[:3]), *centre], 2))
        grids.setdefault(key, image)
        subjects[key].append(subject)
    chosen = min(subjects, key=lambda key: (-len(subjects[key]), key))
    if others := [name for key, names in subjects.items() if not np.allclose(key, chosen, atol=0.05) for name in names]:
        warn(
            f"{len(others)} of {len(sources)} maps have another grid than the rest, and were resampled to theirs: "
            f"{listing(others, 3)}. Check that they are in the same space."
        )
    return grids[chosen]


def _varying_voxels(volumes: Iterable[np.ndarray]) -> np.ndarray:
    """Mark the voxels that are finite in more than half of the maps, and not the same in all of those."""
    for n_maps, volume in enumerate(volumes, 1):
        if n_maps == 1:
            first, varies = np.full_like(volume, np.nan, np.float32), np.zeros_like(volume, bool)
            n_missing, unseen = np.zeros_like(volume, np.int32), np.ones_like(volume, bool)
        finite = np.isfinite(volume)
        first = first.astype(np.result_type(first, volume), copy=False)
        if (new := unseen & finite).any():
            np.copyto(first, volume, where=new)
            unseen &= ~finite
        varies |= (volume != first) & finite
        if not finite.all():
            n_missing += ~finite
    mask = varies & (n_missing < (n_maps + 1) // 2)
    if not mask.any():
        raise InputError(
            "No voxel is finite in most maps and differs between them. Check that the maps are not copies."
        )
    return mask

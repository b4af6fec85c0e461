"""Finding tractograms, and reading their streamlines through nibabel a few at a time."""

import glob
import os
import re
import struct
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import streamlines
from nibabel.streamlines.tractogram_file import DataError, HeaderError, HeaderWarning

from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.imaging.cohorts import natural_order

STEPS_PER_MM = 64  # Points are kept as 16-bit integers, which halves the memory of a large tractogram.
_REACH = np.iinfo(np.int16).max // STEPS_PER_MM
_SUFFIX = re.compile(r"\.(tck|trk)(\.gz)?$", re.IGNORECASE)
_BATCH = 4096
_UNREADABLE = (OSError, EOFError, ValueError, TypeError, LookupError, struct.error, zlib.error, DataError, HeaderError)


def is_path(source: Any) -> bool:
    """Say whether a bundle is given as a file."""
    return isinstance(source, str | os.PathLike)


def named_sources(source: Any) -> dict[str, Any]:
    """Key each bundle's file, or its streamlines, by the bundle's name."""
    if isinstance(source, Mapping):
        pairs = [(str(name), own) for name, own in source.items()]
    else:
        places = list(source) if isinstance(source, list | tuple) else [source]
        if not all(map(is_path, places)):
            raise InputError("Give tracts as .tck or .trk files, a folder of them, or a dict of streamlines by name.")
        pairs = [(_SUFFIX.sub("", path.name), path) for place in places for path in _files(Path(place))]
    if not pairs:
        raise InputError("There are no tracts. Give at least one bundle.")
    named: dict[str, Any] = {}
    for name, own in pairs:
        if name in named:
            raise InputError(f"{listing([str(named[name]), str(own)])} name the same bundle. Keep one, or rename it.")
        named[name] = own
    return named


def _files(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    pattern = f"{glob.escape(str(place))}/**/*" if place.is_dir() else str(place)
    if names := [name for name in glob.glob(pattern, recursive=True) if _SUFFIX.search(name)]:
        return list(map(Path, sorted(names, key=natural_order)))
    raise InputError(f"There are no tractograms (.tck, .trk, .trk.gz) at {place}. Check the path.")


def packed(source: Any, what: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of a bundle's points, in steps, and of its streamlines' lengths. Messages call it ``what``."""
    n_found = 0
    try:
        lines, n_declared = _opened(source, what) if is_path(source) else (source, 0)
        for batch in batched(lines, _BATCH, strict=False):
            n_found += len(batch)
            # A lone point is a segment of no length.
            kept = [np.repeat(line, 2, axis=0) if len(line) == 1 else line for line in batch if len(line)]
            points = np.concatenate(kept or [np.empty((0, 3))], dtype=np.float32)
            if points.shape[1:] != (3,) or not np.isfinite(points).all():
                raise ValueError("a point is not three finite numbers")
            if (far := np.abs(points).max(initial=0)) > _REACH:
                raise InputError(f"{what} reaches {far:,.0f} mm from the origin, so it is not in the masks' space.")
            yield np.rint(points * STEPS_PER_MM).astype(np.int16), np.fromiter(map(len, kept), np.int32)
    except InputError:
        raise
    except _UNREADABLE as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{what} is empty, cut short or no tractogram ({reason}). Replace or remove it.") from None
    if n_found < n_declared:
        raise InputError(f"{what} is cut short: it has {n_found:,} of its {n_declared:,} streamlines. Replace it.")


def _opened(path: Any, what: str) -> tuple[Iterable[np.ndarray], int]:
    """Give a file's streamlines in the world's coordinates, still unread, and the number that its header declares."""
    reader = streamlines.detect_format(os.fspath(path))
    if reader is None:
        raise ValueError("it is neither .tck nor .trk")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Field 'vox_to_ras'", HeaderWarning)
        try:
            # A loaded file's own count is overwritten as soon as nibabel has looked through a short one.
            header = reader._read_header(os.fspath(path))
        except HeaderWarning:
            raise InputError(
                f"The header of {what} has no affine, so its place in the brain is unknown. Save it again with its "
                "template as the reference image."
            ) from None
    # A .tck file has a mark at its end, which nibabel checks, and its count includes streamlines of no points.
    declared = int(header[streamlines.Field.NB_STREAMLINES]) if reader is streamlines.TrkFile else 0
    return reader.load(os.fspath(path), lazy_load=True).streamlines, declared

"""A cohort's images: finding their files, keying them by subject, and working through them in parallel."""

import glob
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage

from pgmpy_brain.exceptions import InputError, collected_warnings, listing, warn
from pgmpy_brain.imaging.bids import check_sessions, check_spaces
from pgmpy_brain.imaging.images import Frame, Source, describe, load_image, n_volumes, open_image
from pgmpy_brain.parallel import progress

_SUFFIX = re.compile(r"\.(nii|img|hdr)(\.gz)?$|\.(mg[hz]|voi)$", re.IGNORECASE)
type Images = "Source | Iterable[Source] | Mapping[Any, Source]"


def cohort(images: Images, but: SpatialImage | None = None) -> dict[Hashable, Source]:
    """Key a cohort's unread images by subject, in the order given.

    A dict keeps its keys. Files (a list, a folder or a pattern with ``*``) are keyed by their names without the
    extension, with their folders in front where they lie in several. Other images, and the volumes of a 4D image, are
    keyed by position from 0. The files that ``but`` came from, such as an atlas's image, are no part of a folder.
    Files whose BIDS names declare different spaces are refused.
    """
    if isinstance(images, str | os.PathLike) and not Path(images).is_file():
        others = [] if but is None else but.extra.get("files", [os.path.realpath(describe(but))])
        images = [path for path in _image_files(Path(images)) if os.path.realpath(path) not in others]
    elif isinstance(images, str | os.PathLike | SpatialImage):
        series = open_image(images)
        if n_volumes(series) > 1:
            # Left open, a compressed file is not unpacked from its start for every volume.
            series = open_image(images, keep_file_open=True)
            return {position: Frame(series, position) for position in range(n_volumes(series))}
        images = [images]
    if (isinstance(images, np.ndarray) and images.dtype.kind not in "OU") or not isinstance(images, Iterable):
        raise InputError(f"Expected images or their paths, not {type(images).__name__}.")
    if isinstance(images, pd.Series) and len(repeated := images.index[images.index.duplicated()].unique()):
        raise InputError(f"The subject ID {listing(repeated)} is repeated. Keep one image for each subject.")
    sources = dict(images.items()) if hasattr(images, "items") else _keyed(list(images))
    if not sources:
        raise InputError("There are no images. Give at least one.")
    check_spaces(sources.values())
    return sources


def measured_cohort(images: Images, but: SpatialImage | None, atlas_space: str | None) -> dict[Hashable, Source]:
    """Give `cohort` for images that become rows as they are, with no table to pick among them."""
    sources = cohort(images, but)
    if not hasattr(images, "items"):
        check_sessions(sources.values())
    check_spaces(sources.values(), atlas_space)
    return sources


def subject_index(sources: Iterable[Hashable]) -> pd.Index:
    """Give the index of a table with a row for each of a cohort's subjects."""
    return pd.Index(list(sources), name="subject", tupleize_cols=False)


def is_image_name(name: str) -> bool:
    """Say whether a file's name ends as an image's does."""
    return _SUFFIX.search(name) is not None


def without_extension(name: str) -> str:
    """Give a file's name without the ending of an image."""
    return _SUFFIX.sub("", name)


def _image_files(place: Path) -> list[Path]:
    """List a folder's images, or else those of its subfolders, or a pattern's: sub-2 before sub-10."""
    folder = glob.escape(str(place))
    for pattern in [f"{folder}/*", f"{folder}/**/*"] if place.is_dir() else [str(place)]:
        names = [name for name in glob.glob(pattern, recursive=True) if is_image_name(name)]
        # An Analyze pair is one image.
        pairs = {re.sub(r"\.img(\.gz)?$", r".hdr\1", name): name for name in sorted(names)}
        if pairs:
            return [Path(name) for name in sorted(pairs.values(), key=natural_order)]
    if not place.exists() and glob.escape(str(place)) == str(place):
        raise InputError(f"{place} does not exist. Check the path.")
    raise InputError(f"There are no images (.nii, .nii.gz, .img, .mgz, .voi) at {place}. Check the path.")


def natural_order(name: object) -> str:
    """Give a sorting key under which numbers count up."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name))


def _keyed(sources: list[Any]) -> dict[Hashable, Source]:
    if not sources or not all(isinstance(source, str | os.PathLike) for source in sources):
        return dict(enumerate(sources))
    paths = [Path(os.path.abspath(source)) for source in sources]
    root = os.path.commonpath([path.parent for path in paths])
    keyed: dict[Hashable, Source] = {}
    for path, source in zip(paths, sources, strict=True):
        key = without_extension(path.relative_to(root).as_posix())
        if key in keyed:
            raise InputError(f"{listing([keyed[key], source])} name the same subject. Keep one image for each.")
        keyed[key] = source
    return keyed


def each_image[Result](
    work: Callable[[nib.Nifti1Image], Result],
    sources: Mapping[Hashable, Source],
    n_jobs: int | None = None,
    description: str = "Reading images",
    show_progress: bool = True,
) -> Iterator[Result]:
    """Yield ``work(load_image(source))`` in order, holding only a few images at a time.

    Threads do the work, unless a joblib backend such as Dask's is active.
    """
    shared, folder = _Shared(work), Path.cwd()
    tasks = (
        joblib.delayed(_load_and)(shared, subject, _portable(source, folder)) for subject, source in sources.items()
    )
    n_workers = 1 if len(sources) < 2 else -1 if n_jobs is None else n_jobs
    results = joblib.Parallel(n_workers, prefer="threads", return_as="generator")(tasks)
    said = set()
    for result, notices in progress(results, description, show_progress, total=len(sources), unit="image"):
        for message in map(str, notices):
            if message not in said:
                said.add(message)
                warn(message)
        yield result


@dataclass(frozen=True, eq=False)
class _Shared[Result]:
    """The work, with the atlas that it holds. joblib sends a Dask cluster an argument only once if it is large."""

    work: Callable[[nib.Nifti1Image], Result]

    def __sizeof__(self) -> int:
        return 2**20


@dataclass(frozen=True)
class _Absolute(os.PathLike[str]):
    """A path that opens from any working directory, and that messages spell as it was given."""

    folder: Path
    given: str

    def __fspath__(self) -> str:
        return str(self.folder / os.path.expanduser(self.given))

    def __str__(self) -> str:
        return self.given


def _portable(source: Source, folder: Path) -> Source:
    """Give a source that a worker can read, wherever it was started."""
    if isinstance(source, str | os.PathLike):
        return _Absolute(folder, os.fspath(source))
    # The volumes of one file are read here, in order: a compressed file can only be read forwards.
    file = getattr(getattr(source, "dataobj", None), "file_like", None)
    relative = isinstance(file, str) and not os.path.isabs(file)
    return load_image(source) if isinstance(source, Frame) or relative else source


def _load_and[Result](shared: _Shared[Result], subject: Hashable, source: Source) -> tuple[Result, list[Warning]]:
    with collected_warnings() as notices:
        image = load_image(source)
        if image.extra["source"] == "The image":
            image.extra["source"] = f"The image of subject {subject!r}"
        return shared.work(image), notices

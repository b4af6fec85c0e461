"""The one door for images: finding a cohort's files, checking and reading them, and moving them between grids."""

import glob
import itertools
import math
import os
import re
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip, isal_zlib
from nibabel.affines import apply_affine, voxel_sizes
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from scipy import ndimage

from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.parallel import progress

MAX_VOXELS = 2**29  # A whole head at 0.3 mm.
_SUFFIX = re.compile(r"\.(nii|img|hdr)(\.gz)?$|\.mg[hz]$", re.IGNORECASE)
_ROUNDING = 0.01  # In voxels: grids that are closer than this are the same.
_UNREADABLE: Any = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    TypeError,
    zlib.error,
    isal_zlib.error,
    ImageFileError,
    HeaderDataError,
    MGHError,
)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Frame:
    """One subject's volume in a 4D image, not yet read."""

    series: Any
    position: int


Source: TypeAlias = "str | os.PathLike[str] | SpatialImage | Frame"
Images: TypeAlias = "Source | Iterable[Source] | Mapping[Any, Source]"


def describe(source: Source) -> str:
    """Name an image for a message."""
    if isinstance(source, Frame):
        return f"Volume {source.position + 1} of {source.series.get_filename() or 'the 4D image'}"
    if isinstance(source, SpatialImage):
        return source.extra.get("source") or source.get_filename() or "The image"
    return str(source)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or describe(source)} does not exist. Check the path.") from None
    except _UNREADABLE as error:
        raise InputError(
            f"{describe(source)} is damaged, or is no NIfTI, Analyze or MGZ image ({' '.join(str(error).split())}). "
            "Replace or remove it."
        ) from None


def open_image(source: Source, **options: Any) -> Any:
    """Open and check an image's header, without reading its voxels. The image may be 4D."""
    if isinstance(source, Frame):
        return source.series
    if not isinstance(source, SpatialImage | str | os.PathLike):
        raise InputError(f"Expected an image or its path, not {type(source).__name__}.")
    with _reading(source):
        image: Any = source if isinstance(source, SpatialImage) else nib.load(source, **options)
        name = describe(source)
        if not isinstance(image, SpatialImage) or not 3 <= len(image.shape) <= 5 or min(image.shape) < 1:
            raise InputError(f"{name} is not a 3D image. Give a volume, not a slice or a surface.")
        if math.prod(map(int, image.shape[:3])) > MAX_VOXELS:
            raise InputError(f"{name} is past the limit of {MAX_VOXELS:,} voxels. Resample it to a coarser grid.")
        _check_position(image, name)
    return image


def _check_position(image: Any, name: str) -> None:
    affine, header = image.affine, image.header
    if affine is None or not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise InputError(f"{name} has no usable affine, so its place in the brain is unknown. Mend its header.")
    if not isinstance(header, nib.Nifti1Header):
        if isinstance(header, nib.AnalyzeHeader):
            side = "right (radiological order)" if affine[0, 0] < 0 else "left (neurological order)"
            warn(f"Analyze headers store no handedness. The first voxel of a row was taken to be on the {side}.")
    elif not header["qform_code"] and not header["sform_code"]:
        warn(f"{name} has neither a qform nor an sform. It was taken to be centred, with its first voxel on the right.")
    elif header["qform_code"] and header["sform_code"]:
        qform, sform = header.get_qform(), header.get_sform()
        if _distance(qform, sform, image.shape) < 0.5:
            return
        unsheared = nib.Nifti1Header()  # A qform cannot hold a shear, so it is compared with as much as it can hold.
        unsheared.set_qform(sform)
        if _distance(qform, unsheared.get_qform(), image.shape) < 0.5:
            return
        if header["qform_code"] == header["sform_code"] or np.linalg.det(qform) * np.linalg.det(sform) < 0:
            raise InputError(f"The qform and sform of {name} contradict each other. Copy the right one over the other.")
        warn(f"The qform and sform of {name} place it in different spaces. The sform was used.")


def corners(shape: tuple[int, ...]) -> np.ndarray:
    """Give the indices of a grid's eight corner voxels."""
    return np.array(list(itertools.product(*[(0, size - 1) for size in shape[:3]])))


def _distance(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> float:
    """Give, in voxels, how far apart two affines put any voxel."""
    return float(np.abs(apply_affine(first - second, corners(shape))).max() / voxel_sizes(second).min())


def as_image(values: np.ndarray, affine: np.ndarray, source: str | None = None) -> nib.Nifti1Image:
    """Wrap an array without copying it. ``source`` is what messages call the image."""
    values = values.view(np.uint8) if values.dtype == bool else values
    image = nib.Nifti1Image(values, affine, extra={"source": source}, dtype=values.dtype)
    image.header.set_xyzt_units("mm")
    return image


def empty_grid(shape: tuple[int, ...], affine: np.ndarray) -> nib.Nifti1Image:
    """Give an image that stands for a grid, and takes no memory."""
    return as_image(np.broadcast_to(np.uint8(0), shape), affine)


def voxel_volume(image: SpatialImage) -> float:
    """Give the volume of one voxel in mm3."""
    first, second, third = image.affine[:3, :3]
    return abs(float(first @ np.cross(second, third)))  # Unlike a determinant by LU, exact for whole sizes.


def voxels(image: SpatialImage) -> np.ndarray:
    """Give an image's values in their own type and memory order. For the output of `load_image` this is free."""
    return np.asanyarray(image.dataobj)


def load_image(source: Source) -> nib.Nifti1Image:
    """Read and check one 3D image, whatever its format. Its values are in memory, in the file's own type."""
    image, name = open_image(source), describe(source)
    if not isinstance(source, Frame) and math.prod(image.shape[3:]) > 1:
        raise InputError(f"{name} holds {math.prod(image.shape[3:])} volumes where one is expected. Split it.")
    with _reading(source):
        values = _read(source, image)
    if values.dtype.kind not in "buif":
        raise InputError(f"{name} holds colours or complex numbers. Give an image with one number a voxel.")
    values = values.reshape(values.shape[:3]).astype(values.dtype.newbyteorder("="), copy=False)
    return as_image(values, image.affine, name)


def _read(source: Source, image: Any) -> np.ndarray:
    if isinstance(source, Frame):
        return np.asarray(image.dataobj[..., source.position])
    if image is source or not str(source).endswith(".nii.gz"):
        return np.asarray(image.dataobj)
    # Unpacking is nearly the whole cost of a mask, and ISA-L does it three times as fast as zlib.
    with igzip.open(source) as file:
        values = np.asarray(type(image).from_stream(file).dataobj)
        file.read(1)  # The checksum is tested only at the end.
    return values


def cohort(images: Images, but: SpatialImage | None = None) -> dict[Hashable, Source]:
    """Key a cohort's unread images by subject, in the order given.

    A dict keeps its keys. Files (a list, a folder or a pattern with ``*``) are keyed by their names without the
    extension, with their folders in front where they lie in several. Other images, and the volumes of a 4D image, are
    keyed by position from 0. The file that ``but`` came from, such as an atlas among the masks, is no part of a folder.
    """
    if isinstance(images, str | os.PathLike) and not Path(images).is_file():
        other = None if but is None else os.path.realpath(describe(but))
        images = [path for path in _image_files(Path(images)) if os.path.realpath(path) != other]
    elif isinstance(images, str | os.PathLike | SpatialImage):
        series = open_image(images)
        if len(series.shape) == 4 and series.shape[3] > 1:
            # Left open, a compressed file is not unpacked from its start for every volume.
            series = open_image(images, keep_file_open=True)
            return {position: Frame(series, position) for position in range(series.shape[3])}
        images = [images]
    if (isinstance(images, np.ndarray) and images.dtype.kind not in "OU") or not isinstance(images, Iterable):
        raise InputError(f"Expected images or their paths, not {type(images).__name__}.")
    sources = dict(images.items()) if hasattr(images, "items") else _keyed(list(images))
    if not sources:
        raise InputError("There are no images. Give at least one.")
    return sources


def subject_index(sources: Iterable[Hashable]) -> pd.Index:
    """Give the index of a table with a row for each of a cohort's subjects."""
    return pd.Index(list(sources), name="subject", tupleize_cols=False)


def is_image_name(name: str) -> bool:
    """Say whether a file's name ends as an image's does."""
    return _SUFFIX.search(name) is not None


def _image_files(place: Path) -> list[Path]:
    """List a folder's images, or else those of its subfolders, or a pattern's: sub-2 before sub-10."""
    folder = glob.escape(str(place))
    for pattern in [f"{folder}/*", f"{folder}/**/*"] if place.is_dir() else [str(place)]:
        names = [name for name in glob.glob(pattern, recursive=True) if is_image_name(name)]
        # An Analyze pair is one image.
        pairs = {re.sub(r"\.img(\.gz)?$", r".hdr\1", name): name for name in sorted(names)}
        if pairs:
            return [Path(name) for name in sorted(pairs.values(), key=natural_order)]
    raise InputError(f"There are no images (.nii, .nii.gz, .img, .mgz) at {place}. Check the path.")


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
        key = _SUFFIX.sub("", path.relative_to(root).as_posix())
        if key in keyed:
            raise InputError(f"{listing([keyed[key], source])} name the same subject. Keep one image for each.")
        keyed[key] = source
    return keyed


def each_image(
    work: Callable[[nib.Nifti1Image], Result],
    sources: Mapping[Hashable, Source],
    n_jobs: int | None = None,
    description: str = "Reading images",
    show_progress: bool = True,
) -> Iterator[Result]:
    """Yield ``work(load_image(source))`` in order, holding only a few images at a time.

    Threads do the work, unless a joblib backend such as Dask's is active.
    """
    # The volumes of one file are read here, in order: a compressed file can only be read forwards.
    tasks = (
        joblib.delayed(_load_and)(work, subject, load_image(source) if isinstance(source, Frame) else source)
        for subject, source in sources.items()
    )
    n_workers = 1 if len(sources) < 2 else -1 if n_jobs is None else n_jobs
    results = joblib.Parallel(n_workers, prefer="threads", return_as="generator")(tasks)
    yield from progress(results, description, show_progress, total=len(sources), unit="image")


def _load_and(work: Callable[[nib.Nifti1Image], Result], subject: Hashable, source: Source) -> Result:
    image = load_image(source)
    if image.extra["source"] == "The image":
        image.extra["source"] = f"The image of subject {subject!r}"
    return work(image)


def same_grid(first: SpatialImage, second: SpatialImage) -> bool:
    """Say whether two images have the same voxels in the same order, but for rounding."""
    return first.shape[:3] == second.shape[:3] and _distance(first.affine, second.affine, first.shape) < _ROUNDING


def resample(image: SpatialImage, like: SpatialImage, linear: bool = False, fill: float = 0) -> nib.Nifti1Image:
    """Put a loaded image on the grid of another, in world coordinates, with ``fill`` outside its field of view.

    Each voxel takes its nearest neighbour's value, or with ``linear`` an interpolated one, which is NaN next to a NaN.
    """
    name = describe(image)
    if same_grid(image, like):
        return as_image(voxels(image), like.affine, name)
    turn = nib.orientations.ornt_transform(nib.io_orientation(image.affine), nib.io_orientation(like.affine))
    if same_grid(turned := image.as_reoriented(turn), like):
        return as_image(voxels(turned), like.affine, name)
    image = nib.as_closest_canonical(image)
    matrix, values = np.linalg.inv(image.affine) @ like.affine, voxels(image)
    if linear or math.isnan(fill):
        values = values.astype(np.result_type(values.dtype, np.float32))
    # On parallel grids whole planes can lie halfway between two others. They take the same one, however the image is
    # stored or its affine rounded.
    parallel = np.count_nonzero(np.abs(matrix[:3, :3]) > 1e-3) == 3
    nudged = nib.affines.from_matvec(matrix[:3, :3], matrix[:3, 3] + _ROUNDING * parallel)
    moved = ndimage.affine_transform(values, nudged, 0, like.shape[:3], order=0, mode="grid-constant", cval=fill)
    if linear:
        inside = ndimage.affine_transform(
            np.ones(values.shape, bool), nudged, 0, like.shape[:3], order=0, mode="grid-constant"
        )
        moved[inside] = ndimage.affine_transform(values, matrix, 0, like.shape[:3], order=1, mode="nearest")[inside]
    return as_image(moved, like.affine, name)


def lesion_mask(image: SpatialImage) -> np.ndarray:
    """Say which voxels of a loaded mask are lesioned. Each file is judged on its own, and NaN is not lesioned.

    With one positive value, or only whole numbers up to 10 (numbered lesions), every positive voxel is lesioned.
    Otherwise the edges are interpolated, and a voxel is lesioned from half of the full value: 1 if the file's largest
    is at most 1.5, 255 if it is within half of that, and else the largest itself.
    """
    values = voxels(image)
    if values.dtype == np.uint8 and values.max() <= 1:
        return values.view(bool)
    lesioned = values > 0
    positive = values.ravel("K")[lesioned.ravel("K")]
    if not positive.size or (top := float(positive.max())) == positive.min():
        return lesioned
    if top <= 10 and (positive == np.round(positive)).all():
        return lesioned
    if math.isinf(top):
        raise InputError(f"{describe(image)} holds infinite values, which no lesion mask does. Mend or remove it.")
    full = 1 if top <= 1.5 else 255 if 127.5 < top < 382.5 else top
    if np.count_nonzero((positive > 0.1 * full) & (positive < 0.9 * full)) > 0.1 * values.size:
        warn(f"{describe(image)} looks like a scan or a label image, not a lesion mask. It was cut at {full / 2:g}.")
    return values >= full / 2

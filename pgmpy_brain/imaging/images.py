"""Checking and reading an image, and moving it between grids."""

import itertools
import math
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.affines import apply_affine, voxel_sizes
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError, SpatialImage
from scipy import ndimage

from pgmpy_brain.exceptions import InputError, warn
from pgmpy_brain.imaging.numbering import coding

MAX_VOXELS = 2**29  # A whole head at 0.3 mm.
_ROUNDING = 0.01  # In voxels: grids that are closer than this are the same.
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # In NIfTI's other units of length: metres and microns.
ImageOpener.compress_ext_map.setdefault(".voi", ImageOpener.gz_def)  # MRIcron's drawings are gzipped NIfTI.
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


@dataclass(frozen=True)
class Frame:
    """One subject's volume in a 4D image, not yet read."""

    series: Any
    position: int


type Source = "str | os.PathLike[str] | SpatialImage | Frame"


def describe(source: Source) -> str:
    """Name an image for a message."""
    if isinstance(source, Frame):
        return f"Volume {source.position + 1} of {describe(source.series).replace('The image', 'the 4D image')}"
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


def open_image(source: Source, by_sform: bool = False, **options: Any) -> Any:
    """Open and check an image's header, without reading its voxels. The image may be 4D, and its affine is in mm."""
    if isinstance(source, Frame):
        return source.series
    if not isinstance(source, SpatialImage | str | os.PathLike):
        raise InputError(f"Expected an image or its path, not {type(source).__name__}.")
    with _reading(source):
        image: Any = source
        if not isinstance(source, SpatialImage):
            if (path := os.fspath(source)).lower().endswith(".voi"):
                image = nib.Nifti1Image.from_file_map({"image": nib.FileHolder(path)}, **options)
            else:
                image = nib.load(path, **options)
        name = describe(source)
        if not isinstance(image, SpatialImage) or len(image.shape) < 3 or min(image.shape) < 1:
            raise InputError(f"{name} is not a 3D image. Give a volume, not a slice or a surface.")
        if math.prod(map(int, image.shape[:3])) > MAX_VOXELS:
            raise InputError(f"{name} is past the limit of {MAX_VOXELS:,} voxels. Resample it to a coarser grid.")
        _check_position(image, name, by_sform)
        return _in_millimetres(image, name)


def n_volumes(image: SpatialImage) -> int:
    """Give the number of 3D volumes in an image."""
    return math.prod(map(int, image.shape[3:]))


def _check_position(image: Any, name: str, by_sform: bool) -> None:
    affine, header = image.affine, image.header
    if affine is None or not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise InputError(f"{name} has no usable affine, so its place in the brain is unknown. Mend its header.")
    if not isinstance(header, nib.Nifti1Header):
        if isinstance(header, nib.AnalyzeHeader):
            side = "right (radiological order)" if affine[0, 0] < 0 else "left (neurological order)"
            centred = " With an origin of 0, the image was taken to be centred." if _lacks_origin(image) else ""
            warn(f"Analyze headers store no handedness. A row's first voxel was taken to be on the {side}.{centred}")
    elif _lacks_origin(image):
        warn(f"{name} has neither a qform nor an sform. It was taken to be centred, with its first voxel on the right.")
    elif header["qform_code"] and header["sform_code"] and not by_sform:
        qform, sform = header.get_qform(), header.get_sform()
        if _distance(qform, sform, image.shape) < 0.5:
            return
        unsheared = nib.Nifti1Header()  # A qform cannot hold a shear, so it is compared with as much as it can hold.
        unsheared.set_qform(sform)
        if _distance(qform, unsheared.get_qform(), image.shape) < 0.5:
            return
        if header["qform_code"] == header["sform_code"] or forms_mirror(image):
            raise InputError(f"The qform and sform of {name} contradict each other. Copy the right one over the other.")
        warn(f"The qform and sform of {name} place it in different spaces. The sform was used.")


def forms_mirror(image: Any) -> bool:
    """Say whether an image has a qform and an sform, and they are of opposite handedness."""
    header = image.header
    both = isinstance(header, nib.Nifti1Header) and header["qform_code"] and header["sform_code"]
    return bool(both and np.linalg.det(header.get_qform()) * np.linalg.det(header.get_sform()) < 0)


def _lacks_origin(image: Any) -> bool:
    header = image.header
    if isinstance(header, nib.Nifti1Header):
        return image.extra.get("no_origin") or not (header["qform_code"] or header["sform_code"])
    if not isinstance(header, nib.AnalyzeHeader) or np.any(header.get("origin", np.zeros(3))[:3]):
        return False
    return np.allclose(image.affine, header.get_base_affine())  # Or else a .mat file has placed it.


def _in_millimetres(image: Any, name: str) -> Any:
    unit = int(image.header["xyzt_units"]) % 8 if isinstance(image.header, nib.Nifti1Header) else 0
    if (scale := _MILLIMETRES.get(unit)) is None:
        return image
    affine, header = np.diag([scale, scale, scale, 1]) @ image.affine, image.header.copy()
    if not 1 <= (width := (voxel_sizes(affine) * image.shape[:3]).max()) <= 2000:
        raise InputError(f"By the unit in its header, {name} is {width:g} mm across. Mend the header's xyzt_units.")
    header.set_xyzt_units("mm")
    extra = image.extra | {"no_origin": _lacks_origin(image)}
    converted = type(image)(image.dataobj, affine, header, extra, image.file_map)
    converted.set_sform(affine, "aligned")
    converted.set_qform(None)
    return converted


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


def load_image(source: Source, by_sform: bool = False) -> nib.Nifti1Image:
    """Read and check one 3D image, whatever its format. Its values are in memory, in the file's own type.

    With ``by_sform``, a qform that contradicts the sform is passed over, and the caller must check the sides.
    """
    image, name = open_image(source, by_sform), describe(source)
    if not isinstance(source, Frame) and n_volumes(image) > 1:
        raise InputError(f"{name} holds {n_volumes(image)} volumes where one is expected. Split it.")
    with _reading(source):
        values = _read(source, image)
    if values.dtype.kind not in "buif":
        raise InputError(f"{name} holds colours or complex numbers. Give an image with one number a voxel.")
    values = values.reshape(values.shape[:3]).astype(values.dtype.newbyteorder("="), copy=False)
    loaded = as_image(values, image.affine, name)
    slope, intercept = getattr(image.dataobj, "slope", 1), getattr(image.dataobj, "inter", 0)
    scaled = (slope, intercept) != (1, 0) and image.get_data_dtype().kind in "iu"
    # The step between a file's scaled integers says how exact its values are.
    loaded.extra["step"] = abs(float(slope)) if scaled else image.extra.get("step", 0)
    loaded.extra["no_origin"] = _lacks_origin(image)
    return loaded


def _read(source: Source, image: Any) -> np.ndarray:
    if isinstance(source, Frame):
        return np.asarray(image.dataobj[:, :, :, *map(int, np.unravel_index(source.position, image.shape[3:]))])
    if isinstance(source, SpatialImage) or not str(source).endswith((".nii.gz", ".voi")):
        return np.asarray(image.dataobj)
    # Unpacking is nearly the whole cost of a mask, and ISA-L does it three times as fast as zlib.
    with igzip.open(source) as file:
        values = np.asarray(type(image).from_stream(file).dataobj)
        file.read(1)  # The checksum is tested only at the end.
    return values


def same_grid(first: SpatialImage, second: SpatialImage) -> bool:
    """Say whether two images have the same voxels in the same order, but for rounding."""
    return first.shape[:3] == second.shape[:3] and _distance(first.affine, second.affine, first.shape) < _ROUNDING


def with_origin(image: nib.Nifti1Image, others: Iterable[nib.Nifti1Image]) -> nib.Nifti1Image:
    """Lay a loaded image over another of the same shape and voxel size, if one of the two headers has no origin.

    A template's origin is not its centre, so centring such an image would shift it by centimetres.
    """
    for other in others:
        if not (image.extra.get("no_origin") or other.extra.get("no_origin")) or image.shape != other.shape:
            continue
        if np.allclose(np.abs(image.affine[:3, :3]), np.abs(other.affine[:3, :3]), atol=1e-3):
            affine = image.affine.copy()
            affine[:3, 3] += apply_affine(other.affine - affine, (np.array(image.shape) - 1) / 2)
            if not same_grid(image, moved := as_image(voxels(image), affine, describe(image))):
                warn("Images and an atlas of one size were laid over each other, since a header has no origin.")
            return moved
    return image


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

    With one positive value, or numbered lesions, every positive voxel is lesioned. With interpolated edges, a voxel
    is lesioned from half of the full value: 1 if the file's largest is at most 1.5, 255 if it is within half of that,
    and else the largest itself. A mask that could be either is refused.
    """
    values = voxels(image)
    if values.dtype == np.uint8 and values.max() <= 1:
        return values.view(bool)
    return _lesioned(values, image.extra.get("step", 0), describe(image))


def _lesioned(values: np.ndarray, step: float, name: str) -> np.ndarray:
    lesioned = values > (0.51 * step if step else 0)  # Scaled integers hold a 0 only to within half a step.
    positive = values.ravel("K")[lesioned.ravel("K")]
    if not positive.size or (top := float(positive.max())) == positive.min():
        return lesioned
    if math.isinf(top):
        raise InputError(f"{name} holds infinite values, which no lesion mask does. Mend or remove it.")
    # No interpolation leaves such a gap, so the largest value is a stray one and says nothing of the scale.
    if top >= 254.5 and positive[positive < top].max() < 0.2 * top:
        return (values == top) | _lesioned(np.where(values < top, values, 0), step, name)
    whole = top > 1.5 and np.abs(positive - np.round(positive)).max() <= max(0.51 * step, 1e-3)
    if whole and top < 10.5:
        return values > 0.5
    full = 1 if top <= 1.5 else 255 if 127.5 < top < 382.5 else top
    if whole or step or (top > 1.5 and len(np.unique(positive[:: 1 + len(positive) // 1000])) <= 100):
        lesioned = values > 0.5 if whole and step < 0.5 else lesioned
        if np.count_nonzero(lesioned) == np.count_nonzero(values >= full / 2):
            return lesioned
        found = coding(np.where(lesioned, values, 0))
        if top > 1.5 and found == "numbered":
            return lesioned
        # Up to 1, plateaus could be probabilities as well as scaled numbers, and anything else is a probability.
        if found == "numbered" or (found is None and whole):
            raise InputError(
                f"{name} holds values up to {top:g} that could be numbered lesions or an interpolated edge. "
                "Save it as 0 and 1: every positive voxel if they are numbered, or else from half the full value."
            )
    if np.count_nonzero((positive > 0.1 * full) & (positive < 0.9 * full)) > 0.1 * values.size:
        warn(f"{name} looks like a scan or a label image, not a lesion mask. It was cut at {full / 2:g}.")
    return values >= full / 2

"""Reading one atlas: a label image, a 4D image, or one that nilearn downloads."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage

from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging.images import as_image, describe, load_image, n_volumes, voxels
from pgmpy_brain.imaging.labels import Labels, check_names, named, read_labels, volume_names
from pgmpy_brain.imaging.layers import Layer, volume_layer

MAX_REGIONS = 10_000
_MAX_LABEL = 2**31 - 1
# nilearn's fetcher for each name, and its arguments.
WELL_KNOWN: dict[str, tuple[str, dict[str, Any]]] = {
    "aal": ("aal", {"version": "SPM12"}),
    "aal3": ("aal", {"version": "3v2"}),
    "destrieux": ("destrieux_2009", {}),
    "harvard-oxford": ("harvard_oxford", {"atlas_name": "cort-maxprob-thr25-1mm", "symmetric_split": True}),
    "harvard-oxford-subcortical": ("harvard_oxford", {"atlas_name": "sub-maxprob-thr25-1mm"}),
    "juelich": ("juelich", {"atlas_name": "maxprob-thr25-1mm", "symmetric_split": True}),
    **{f"schaefer-{size}": ("schaefer_2018", {"n_rois": size}) for size in (100, 200, 400)},
}


def is_image(source: Any) -> bool:
    """Say whether a source is an image or its path, and so brings no names of its own."""
    if isinstance(source, str):
        return Path(source).is_file() or not re.fullmatch(r"[\w-]+", source)
    return isinstance(source, SpatialImage | os.PathLike)


def from_nilearn(source: str | Mapping[str, Any]) -> tuple[Any, dict[int, str]]:
    """Give the image and the names of an atlas of nilearn's, which is downloaded if only its name is given."""
    found = _fetch(source.lower().replace("_", "-")) if isinstance(source, str) else source
    if "maps" in found and "lut" in found:
        return found["maps"], dict(zip(found["lut"]["index"], found["lut"]["name"], strict=True))
    if "maps" in found and found.get("atlas_type") == "probabilistic" and isinstance(found.get("labels"), list):
        return found["maps"], dict(enumerate(found["labels"]))
    raise InputError("This nilearn atlas has no image with a list of names. Give its image and labels yourself.")


def read_label_image(source: Any, labels: Labels) -> tuple[nib.Nifti1Image, dict[int, str]]:
    """Give a 3D atlas as whole numbers, and a distinct name for each."""
    image, names = load_image(source, by_sform=True), read_labels(labels)
    values = label_values(image)
    present = np.unique(values[values > 0]).tolist()
    check_region_count(len(present), describe(image))
    if labels is not None:
        check_names(present, names, describe(image))
    whole = as_image(values, image.affine, describe(image))
    whole.extra["no_origin"] = image.extra["no_origin"]
    return whole, named(present, names)


def read_volumes(series: Any, labels: Labels) -> tuple[Layer, dict[int, str]]:
    """Give a 4D atlas's regions, and a distinct name for each by its volume's place from 1."""
    name, count = describe(series), n_volumes(series)
    check_region_count(count, name)
    given = {} if labels is None else volume_names(count, read_labels(labels), name)
    layer, names = volume_layer(series), named(range(1, count + 1), given)
    filled = layer.sizes() > 0
    check_region_count(np.count_nonzero(filled), name)
    if empty := [names.pop(value) for value in (np.flatnonzero(~filled) + 1).tolist()]:
        warn(f"The volumes of {listing(empty)} in {name} are empty, and were left out.")
    return Layer(layer.rows, layer.weights[:, np.flatnonzero(filled)]), names


def check_region_count(count: int | np.integer, name: str) -> None:
    """Refuse an atlas with no region, or with too many."""
    if not 0 < count <= MAX_REGIONS:
        raise InputError(f"{name} has {count:,} regions. An atlas needs 1 to {MAX_REGIONS:,}.")


def label_values(image: nib.Nifti1Image) -> np.ndarray:
    """Give a label image's values as whole numbers, with NaN as background. An interpolated one is refused."""
    values = voxels(image)
    if values.dtype.kind == "f":
        exact = np.where(np.isnan(values), 0, values).clip(-1, 2 * _MAX_LABEL)
        values = np.round(exact)
        if np.abs(values - exact).max() > 0.05:
            raise InputError(
                f"{describe(image)} holds values between whole numbers, so it is interpolated or no label image. "
                "Use the original, or resample it by nearest neighbour."
            )
    if values.min() < 0 or (top := int(values.max())) > _MAX_LABEL:
        raise InputError(f"{describe(image)} holds labels outside 0 to {_MAX_LABEL:,}. Renumber them.")
    return values.astype(np.int16 if top < 2**15 else np.int32, copy=False)


def _fetch(name: str) -> Mapping[str, Any]:
    check_known([name], WELL_KNOWN, "atlas file or well-known atlas")
    from nilearn import datasets  # It takes a second to import, and only a named atlas needs it.

    fetcher, options = WELL_KNOWN[name]
    try:
        return getattr(datasets, f"fetch_atlas_{fetcher}")(**options, verbose=0)
    except OSError as error:  # The errors of requests are among these.
        raise InputError(
            f"The atlas {name!r} is not in nilearn's cache and could not be downloaded ({type(error).__name__}). "
            "Connect to the internet once, or give the atlas's image and label table as files."
        ) from None

"""A label image with the names of its regions."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging.images import as_image, describe, load_image, voxels
from pgmpy_brain.imaging.labels import Labels, named, read_labels
from pgmpy_brain.imaging.sides import pair_sides, warn_unpaired

MAX_REGIONS = 10_000
_MAX_LABEL = 2**31 - 1
_BACKGROUND = re.compile(
    r"[\W_]*|0|.*(background|unknown|unclassified|unlabel|undefined|clear|none|null|outside|wall|air|bg).*", re.I
)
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


@dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """A label image with the names of its regions. Make one with `Atlas.load`.

    Attributes
    ----------
    image : nibabel.Nifti1Image
        Whole numbers, with 0 outside the regions.
    names : dict
        A distinct name for each value in the image, in the order of the values.

    Examples
    --------
    >>> image = nib.Nifti1Image(np.array([0, 17, 53, 99], np.uint8).reshape(4, 1, 1), np.eye(4))
    >>> atlas = Atlas.load(image, labels={17: "Left-Hippocampus", 53: "Right-Hippocampus", 99: "Pons"})
    >>> atlas.names
    {17: 'Left-Hippocampus', 53: 'Right-Hippocampus', 99: 'Pons'}
    >>> atlas.merge_sides().paint({"Hippocampus": 0.5}).get_fdata().ravel().tolist()
    [0.0, 0.5, 0.5, 0.0]
    """

    image: nib.Nifti1Image
    names: dict[int, str]

    @classmethod
    def load(cls, source: Any, labels: Labels = None) -> Atlas:
        """Load and check an atlas.

        Parameters
        ----------
        source : path, nibabel image, nilearn atlas or str
            The label image, or a name that nilearn downloads: "aal", "aal3", "destrieux", "harvard-oxford",
            "harvard-oxford-subcortical", "juelich", "schaefer-100", "schaefer-200" or "schaefer-400".
        labels : path or dict, optional
            A label table (BIDS, CSV, FreeSurfer, FSL, ITK-SNAP, MRIcron or NiiStat), or names by value. A region with
            no name is named by its value, and regions that share a name get their values added to it.

        Returns
        -------
        Atlas
        """
        if isinstance(source, Atlas):
            return source if labels is None else cls.load(source.image, labels)
        if isinstance(source, str) and not Path(source).is_file() and re.fullmatch(r"[\w-]+", source):
            source = _fetch(source.lower().replace("_", "-"))
        if isinstance(source, Mapping):
            if "lut" not in source or "maps" not in source:
                raise InputError("This nilearn atlas has no label image with a table. Choose a deterministic one.")
            own = dict(zip(source["lut"]["index"], source["lut"]["name"], strict=True))
            source, labels = source["maps"], own if labels is None else labels
        image, names = load_image(source), read_labels(labels)
        values = label_values(image)
        present = np.unique(values[values > 0]).tolist()
        if not 0 < len(present) <= MAX_REGIONS:
            raise InputError(f"{describe(image)} has {len(present):,} regions. An atlas needs 1 to {MAX_REGIONS:,}.")
        if labels is not None:
            check_names(present, names, describe(image))
        return cls(as_image(values, image.affine, describe(image)), named(present, names))

    def __repr__(self) -> str:
        return f"Atlas of {len(self.names)} regions: {listing(self.names.values(), 3)}"

    @cached_property
    def positions(self) -> nib.Nifti1Image:
        """The image with each region's position in ``names``, from 1, in place of its value."""
        found = np.searchsorted([0, *self.names], voxels(self.image).T).T
        return as_image(found.astype(np.uint16), self.image.affine)

    def merge_sides(self) -> Atlas:
        """Give an atlas in which each left region and its right one are one, with the lower of their values.

        A warning names the regions that have a side but no partner.
        """
        groups = pair_sides(self.names.values())
        warn_unpaired(groups)
        return merge_regions(self, groups)

    def paint(self, values: pd.Series | Mapping[str, float], fill: float = 0.0) -> nib.Nifti1Image:
        """Give an image in which each region has its value.

        Parameters
        ----------
        values : pandas.Series or dict
            Numbers by the name of the region. NaN stays NaN.
        fill : float, default 0
            The value of the background, and of the regions that are not named.

        Returns
        -------
        nibabel.Nifti1Image
        """
        given = pd.Series(values, dtype=float)
        check_known(given.index, self.names.values(), "region")
        lookup = np.array([fill, *given.reindex(list(self.names.values()), fill_value=fill)], np.float32)
        return as_image(lookup[voxels(self.positions)], self.image.affine)


def merge_regions(atlas: Atlas, groups: Mapping[Hashable, list[Hashable]]) -> Atlas:
    """Make each group of regions one, under the group's name and with the lowest of their values."""
    value_of: dict[Hashable, int] = {name: value for value, name in atlas.names.items()}
    names = dict(atlas.names)
    for name, group in groups.items():
        lowest = min(value_of[member] for member in group)
        value_of |= dict.fromkeys(group, lowest)
        names[lowest] = str(name)
    lookup = np.array([0, *value_of.values()], atlas.image.get_data_dtype())
    image = as_image(lookup[voxels(atlas.positions)], atlas.image.affine, describe(atlas.image))
    return Atlas(image, {value: names[value] for value in sorted(set(value_of.values()))})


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


def check_names(values: list[int], names: Mapping[int, str], image: str) -> None:
    """Refuse a label table that belongs to another image, and warn of the values that it lacks."""
    unnamed = [value for value in values if value not in names]
    if len(unnamed) == len(values):
        raise InputError(f"The labels name none of the values in {image} ({listing(values, 3)}). Use its own table.")
    if unnamed == [max(names) + 1] and not _BACKGROUND.fullmatch(names.get(0, "")):
        raise InputError(
            f"The labels count from 0 ({names[0]!r}), but the regions of {image} count from 1. Add 1 to each value."
        )
    if unnamed:
        warn(f"The labels have no name for {listing(unnamed)} in {image}. Those regions are named by their values.")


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

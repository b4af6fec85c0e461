"""An atlas: named regions in a template's space."""

import json
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import sparse

from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging.atlas_files import check_region_count, from_nilearn, is_image, read_label_image, read_volumes
from pgmpy_brain.imaging.bids import one_space, space_of
from pgmpy_brain.imaging.cohorts import without_extension
from pgmpy_brain.imaging.hemispheres import check_hemispheres
from pgmpy_brain.imaging.images import (
    Source,
    as_image,
    describe,
    forms_mirror,
    load_image,
    n_volumes,
    open_image,
    resample,
    voxel_volume,
    voxels,
)
from pgmpy_brain.imaging.labels import Labels, check_names, named, read_labels
from pgmpy_brain.imaging.layers import Layer, common_grid, label_layer, uppermost
from pgmpy_brain.imaging.sides import pair_sides, warn_unpaired

_MIDLINE = 8  # mm; a structure that lies mostly within this of the midline is one, and not a pair


@dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """Named regions, from one atlas or several. Make one with `Atlas.load`.

    Attributes
    ----------
    image : nibabel.Nifti1Image
        Whole numbers, with 0 outside the regions. Where regions overlap it shows the smallest, so it is then only a
        picture: measurements use each region whole.
    names : dict
        A distinct name for each region by its value, in the order of the values. The regions of a 4D atlas, or of
        several atlases, are numbered from 1.
    overlapping : tuple
        The regions' weights on the grid of each file. Empty for a single label image.
    space : str
        The template that the file's BIDS name declares, if it does.
    bundles : tuple of str
        In a result's atlas, the names that stand for tracts. Their voxels serve only for pictures.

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
    overlapping: tuple[Layer, ...] = ()
    space: str = ""
    bundles: tuple[str, ...] = ()

    @classmethod
    def load(cls, source: Any, labels: Labels | Sequence[Labels] = None) -> Atlas:
        """Load and check an atlas, or several as one.

        Parameters
        ----------
        source : path, nibabel image, nilearn atlas, str, Atlas, or a list of these
            A label image; a 4D image with a mask or a probability map for each region; or a name that nilearn
            downloads: "aal", "aal3", "destrieux", "harvard-oxford", "harvard-oxford-subcortical", "juelich",
            "schaefer-100", "schaefer-200" or "schaefer-400". A list gives the regions of all, in order. A name that
            two of them share gets the name of each one's file in front.
        labels : path, dict, or a list of these, optional
            A label table (BIDS, CSV, FreeSurfer, FSL, ITK-SNAP, MRIcron or NiiStat), or names by value. A region with
            no name is named by its value, and regions that share a name get their values added to it. For a list of
            sources, give one for each (None for none), or one for each that is an image.

        Returns
        -------
        Atlas

        Examples
        --------
        >>> lobes = nib.Nifti1Image(np.array([[[1, 1, 2, 2]]], np.uint8), np.eye(4))
        >>> tract = nib.Nifti1Image(np.array([[[0, 1, 1, 0]]], np.uint8), np.eye(4))
        >>> Atlas.load([lobes, tract], [{1: "Frontal", 2: "Temporal"}, {1: "Arcuate"}]).names
        {1: 'Frontal', 2: 'Temporal', 3: 'Arcuate'}
        """
        several = isinstance(source, list | tuple)
        sources = list(source) if several else [source]
        tables = _tables_for(sources, labels, several)
        atlases = [_load_one(own, table) for own, table in zip(sources, tables, strict=True)]
        return atlases[0] if len(atlases) == 1 else _combined(atlases, sources)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole atlas to one file, which `Atlas.open` reads. It holds no pickle and no path.

        Parameters
        ----------
        path : path
            The file, in NumPy's format, such as ``folder / "atlas.npz"``.
        """
        about: dict[str, Any] = {"names": list(self.names.items()), "space": self.space}
        images = [self.image, *(layer.rows for layer in self.overlapping)]
        about["no_origin"] = [bool(image.extra.get("no_origin")) for image in images]
        arrays: dict[str, Any] = {"about": json.dumps(about)}
        for place, image in enumerate(images):
            arrays |= {f"voxels_{place}": voxels(image), f"affine_{place}": image.affine}
        for place, layer in enumerate(self.overlapping, 1):
            arrays |= {f"{part}_{place}": getattr(layer.weights, part) for part in ("data", "indices", "indptr")}
        with open(path, "wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Atlas:
        """Read an atlas that `Atlas.save` wrote.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        Atlas

        Examples
        --------
        >>> import tempfile
        >>> atlas = Atlas.load(nib.Nifti1Image(np.ones((2, 2, 2), np.uint8), np.eye(4)), {1: "Pons"})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     atlas.save(f"{folder}/atlas.npz")
        ...     Atlas.open(f"{folder}/atlas.npz").names
        {1: 'Pons'}
        """
        try:
            with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
                about, images, layers = json.loads(str(arrays["about"])), [], []
                names = {int(value): str(name) for value, name in about["names"]}
                for place, no_origin in enumerate(about["no_origin"]):
                    images.append(as_image(arrays[f"voxels_{place}"], arrays[f"affine_{place}"], "the saved atlas"))
                    images[-1].extra["no_origin"] = no_origin
                for place, rows in enumerate(images[1:], 1):
                    parts = tuple(arrays[f"{part}_{place}"] for part in ("data", "indices", "indptr"))
                    weights = sparse.csr_array(parts, shape=(int(voxels(rows).max()) + 1, len(names)))
                    weights.check_format()
                    layers.append(Layer(rows, weights))
                return cls(images[0], names, tuple(layers), str(about["space"]))
        except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is missing, damaged or no saved atlas ({error}). Save it again.") from None

    def __repr__(self) -> str:
        return f"Atlas of {len(self.names)} regions: {listing(self.names.values(), 3)}"

    @cached_property
    def positions(self) -> nib.Nifti1Image:
        """The image with each region's position in ``names``, from 1, in place of its value."""
        found = np.searchsorted([0, *self.names], voxels(self.image).T).T
        return nib.Nifti1Image(found.astype(np.uint16), self.image.affine, extra=self.image.extra)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """The regions as weights on voxels, whatever the kind of atlas."""
        return self.overlapping or (label_layer(self.positions, len(self.names)),)

    @cached_property
    def volumes(self) -> pd.Series:
        """Each region's volume in mm3, by name. A probabilistic region's voxels count by their probability."""
        return pd.Series(_volumes(self.layers), list(self.names.values()))

    def regions_in(self, mask: Source) -> pd.DataFrame:
        """Describe a set of voxels by the regions that it overlaps.

        Parameters
        ----------
        mask : nibabel image or path
            Positive in the voxels to describe. It may be on any grid in the atlas's space.

        Returns
        -------
        pandas.DataFrame
            A row for each region that the voxels touch, by name, with the largest overlap first. ``volume`` is the
            overlap in mm3, ``share`` its part of the voxels, and ``share_of_region`` its part of the region. Where
            regions overlap each other, the shares can add up to more than 1.

        Examples
        --------
        >>> image = nib.Nifti1Image(np.array([[[1, 1, 2, 2, 0]]], np.uint8), np.eye(4))
        >>> cluster = nib.Nifti1Image(np.array([[[0, 1, 1, 1, 1]]], np.uint8), np.eye(4))
        >>> Atlas.load(image, {1: "Insula", 2: "Putamen"}).regions_in(cluster).reset_index()
            region  volume  share  share_of_region
        0  Putamen     2.0   0.50              1.0
        1   Insula     1.0   0.25              0.5
        """
        image = load_image(mask)
        chosen = voxels(image) > 0
        counts = np.sum([layer.totals(voxels(resample(layer.rows, image))[chosen]) for layer in self.layers], axis=0)
        table = pd.DataFrame({"volume": counts * voxel_volume(image)}, self.volumes.index.rename("region"))
        table["share"] = counts / max(np.count_nonzero(chosen), 1)
        table["share_of_region"] = (table["volume"] / self.volumes).clip(upper=1)
        # Of two regions that both hold the voxels, the smaller says more.
        order = ["share", "share_of_region"] if self.overlapping else ["share"]
        return table[counts > 0].sort_values(order, ascending=False, kind="stable")

    def centres(self, region: str) -> list[np.ndarray]:
        """Locate a region by its voxel that is nearest to its centre.

        Parameters
        ----------
        region : str
            The region's name.

        Returns
        -------
        list of numpy.ndarray
            x, y and z in mm. A region that has a part in each hemisphere gets a place for each, the left first.

        Examples
        --------
        >>> image = nib.Nifti1Image(np.array([0, 1, 1, 1], np.uint8).reshape(4, 1, 1), np.diag([2, 2, 2, 1]))
        >>> Atlas.load(image, {1: "Insula"}).centres("Insula")
        [array([4., 0., 0.])]
        """
        painted = self.paint({region: 1})
        places = nib.affines.apply_affine(painted.affine, np.transpose(np.nonzero(voxels(painted).T)[::-1]))
        sides = [places[places[:, 0] < 0], places[places[:, 0] >= 0]]
        apart = min(map(len, sides)) > len(places) / 4 and np.median(np.abs(places[:, 0])) > _MIDLINE
        parts = sides if apart else [places] * bool(len(places))
        return [part[np.linalg.norm(part - part.mean(axis=0), axis=1).argmin()] for part in parts]

    def merge_sides(self) -> Atlas:
        """Give an atlas in which each left region and its right one are one, with the lower of their values.

        A warning names the regions that have a side but no partner.
        """
        groups = pair_sides(self.names.values())
        warn_unpaired(groups)
        return merge_regions(self, groups)

    def paint(self, values: pd.Series | Mapping[str, float], fill: float = 0.0) -> nib.Nifti1Image:
        """Give an image in which each region has its value.

        Where regions overlap, the value furthest from 0 shows. A probabilistic region is drawn where it has at least
        half of its highest probability.

        Parameters
        ----------
        values : pandas.Series or dict
            Numbers by the name of the region. NaN stays NaN, except under a region that has a number.
        fill : float, default 0
            The value of the background, and of the regions that are not named.

        Returns
        -------
        nibabel.Nifti1Image
        """
        given, names = pd.Series(values, dtype=float), pd.Index(list(self.names.values()))
        check_known(given.index, names, "region")
        if self.overlapping:
            given = given.sort_values(key=abs, na_position="first", kind="stable")
            places = uppermost(self.overlapping, names.get_indexer(given.index), self.image)
        else:
            given, places = given.reindex(names, fill_value=fill), voxels(self.positions)
        return as_image(np.array([fill, *given], np.float32)[places], self.image.affine)


def merge_regions(atlas: Atlas, groups: Mapping[Hashable, list[Hashable]]) -> Atlas:
    """Make each group of regions one, under the group's name and with the lowest of their values."""
    value_of: dict[Hashable, int] = {name: value for value, name in atlas.names.items()}
    names = dict(atlas.names)
    for name, group in groups.items():
        lowest = min(value_of[member] for member in group)
        value_of |= dict.fromkeys(group, lowest)
        names[lowest] = str(name)
    kept, targets = np.unique(list(value_of.values()), return_inverse=True)
    names = {value: names[value] for value in kept.tolist()}
    lookup = np.array([0, *value_of.values()], atlas.image.get_data_dtype())
    image = as_image(lookup[voxels(atlas.positions)], atlas.image.affine)
    image.extra = dict(atlas.image.extra)
    return Atlas(image, names, tuple(layer.mapped(targets, len(names)) for layer in atlas.overlapping), atlas.space)


def _tables_for(sources: list[Any], labels: Any, several: bool) -> list[Any]:
    """Give each source its label table, or None."""
    if not sources:
        raise InputError("There is no atlas in the list. Give at least one.")
    listed = isinstance(labels, list | tuple) and (several or len(labels) < 2)
    tables = list(labels) if listed else [] if labels is None else [labels]
    if len(tables) == len(sources):
        return tables
    if tables and len(tables) != sum(map(is_image, sources)):
        raise InputError(
            f"There are {len(sources)} atlases and {len(tables)} label tables, so which belongs to which is unknown. "
            "Give a table for each atlas image, in the same order."
        )
    return [tables.pop(0) if tables and is_image(source) else None for source in sources]


def _load_one(source: Any, labels: Labels) -> Atlas:
    if isinstance(source, Atlas):
        if labels is None:
            return source
        check_names(list(source.names), names := read_labels(labels), "the atlas")
        atlas = replace(source, names=named(source.names, names))
        for layer in atlas.layers:
            own = np.flatnonzero(layer.sizes())
            names_here = [list(atlas.names.values())[place] for place in own]
            check_hemispheres(Layer(layer.rows, layer.weights[:, own]), names_here, "the atlas")
        return atlas
    if isinstance(source, str | Mapping) and not is_image(source):
        source, own_names = from_nilearn(source)
        labels = own_names if labels is None else labels
    # Left open, a compressed file is not unpacked from its start for every volume.
    opened, name = open_image(source, by_sform=True, keep_file_open=True), describe(source)
    if n_volumes(opened) > 1:
        layer, names = read_volumes(opened, labels)
        atlas = layered([layer], names)
    else:
        atlas = Atlas(*read_label_image(opened, labels))
    atlas.image.extra |= {"source": name, "files": [os.path.realpath(name)]}
    if not check_hemispheres(atlas.layers[0], list(atlas.names.values()), name) and forms_mirror(opened):
        warn(f"The qform and sform of {name} mirror each other. The sform was used, and no names of sides confirm it.")
    return replace(atlas, space=space) if (space := space_of(Path(name).name)) else atlas


def _combined(atlases: list[Atlas], sources: list[Any]) -> Atlas:
    files = [Path(describe(atlas.image)).name for atlas in atlases]
    if (space := one_space(atlas.space for atlas in atlases)) is None:
        raise InputError(f"The atlases {listing(files)} declare different templates. Give atlases of one template.")
    prefixes = [
        source if isinstance(source, str) and not is_image(source) else without_extension(file)
        for source, file in zip(sources, files, strict=True)
    ]
    # An image in memory has no file to be called after.
    if len(set(prefixes)) < len(prefixes) or any(prefix == file for prefix, file in zip(prefixes, files, strict=True)):
        prefixes = [f"atlas{place}" for place in range(1, len(atlases) + 1)]
    counts = Counter(name for atlas in atlases for name in atlas.names.values())
    check_region_count(counts.total(), "The list of atlases")
    names: list[str] = []
    layers: list[Layer] = []
    for atlas, prefix in zip(atlases, prefixes, strict=True):
        layers += [layer.mapped(len(names) + np.arange(len(atlas.names)), counts.total()) for layer in atlas.layers]
        names += [f"{prefix}_{name}" if counts[name] > 1 else name for name in atlas.names.values()]
    whole = layered(layers, named(range(1, len(names) + 1), dict(enumerate(names, 1))))
    paths = [path for atlas in atlases for path in atlas.image.extra.get("files", [])]
    whole.image.extra |= {"source": " + ".join(files), "files": paths}
    return replace(whole, space=space)


def layered(layers: list[Layer], names: dict[int, str]) -> Atlas:
    """Give the atlas of these layers, whose picture shows the smallest region at each voxel."""
    grid, order = common_grid(layers), np.argsort(-_volumes(layers), kind="stable")
    lookup = np.array([0, *np.array(list(names))[order]], np.int16)
    return Atlas(as_image(lookup[uppermost(layers, order, grid)], grid.affine), names, tuple(layers))


def _volumes(layers: Sequence[Layer]) -> np.ndarray:
    return np.sum([layer.sizes() * voxel_volume(layer.rows) for layer in layers], axis=0)

"""Bundles as regions of an atlas, so that a report can draw and locate them as it does any other."""

from dataclasses import replace

import numpy as np
from nibabel.affines import from_matvec

from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.imaging.atlas import Atlas, layered
from pgmpy_brain.imaging.hemispheres import check_hemispheres
from pgmpy_brain.imaging.images import empty_grid
from pgmpy_brain.imaging.layers import weights_layer
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.imaging.tracts.files import STEPS_PER_MM

_STEP = 2.0  # mm
_STRAY = 0.02  # of a bundle's highest density, up to which a voxel is not drawn


def with_bundles(atlas: Atlas | None, tracts: Tracts) -> Atlas:
    """Give the atlas's regions, and then the voxels of each bundle. It serves for pictures, and not to measure."""
    if atlas is not None and (shared := [name for name in atlas.names.values() if name in tracts.names]):
        raise InputError(f"{listing(shared)} names both a region and a bundle. Rename the bundle's file.")
    low, high = (np.array([end(column) for column in tracts.points.T]) / STEPS_PER_MM for end in (np.min, np.max))
    shape = tuple(((high - low) // _STEP + 3).astype(int).tolist())
    grid = empty_grid(shape, from_matvec(_STEP * np.eye(3), low // _STEP * _STEP))
    places = [np.flatnonzero(counts.ravel("F") > _STRAY * counts.max()) for counts in tracts.densities(grid)]
    layer = weights_layer(places, np.ones(sum(map(len, places)), np.float32), grid, "the tracts")
    check_hemispheres(layer, tracts.names, "the tracts")
    bundles = layered([layer], dict(enumerate(tracts.names, 1)))
    return replace(bundles if atlas is None else Atlas.load([atlas, bundles]), bundles=tuple(tracts.names))

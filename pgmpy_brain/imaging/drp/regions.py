"""The table of cuboids: where each is, how strong its effect, and what an atlas calls it."""

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.drp.criterion import Criterion
from pgmpy_brain.imaging.drp.search import Partition
from pgmpy_brain.imaging.drp.tree import Box, Tree
from pgmpy_brain.imaging.images import as_image, corners

_PLACE = ["x", "y", "z", "x_min", "x_max", "y_min", "y_max", "z_min", "z_max"]


def ranked_regions(tree: Tree, found: Partition, atlas: Atlas | None) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Give the cuboids that discriminate, their peaks and their table, the smallest p first."""
    cuboids = found.cuboids
    numbers = pd.concat([found.criterion.effects(cuboids), found.criterion.results(cuboids)], axis=1)
    numbers.insert(4, "p_corrected", found.p_corrected[cuboids])
    numbers["n_subjects"] = found.criterion.present[:, cuboids].sum(axis=0)
    # Rounded, so that p-values which are equal but for rounding keep the tree's order.
    order = np.argsort(np.log(numbers["p"].clip(lower=1e-300).to_numpy()).round(8), kind="stable")
    table = pd.concat([places(tree, cuboids[order], atlas), numbers.take(order).reset_index(drop=True)], axis=1)
    peaks = _peaks(tree, found.criterion, cuboids[order])
    table[["peak_x", "peak_y", "peak_z"]] = np.reshape([_centre(tree, tree.box(peak)) for peak in peaks], (-1, 3))
    return cuboids[order], peaks, numbered(table)


def _peaks(tree: Tree, criterion: Criterion, cuboids: np.ndarray) -> np.ndarray:
    """Give the best part of each cuboid, which may be all of it. A small effect can stop a large one from splitting."""
    scores = np.full(len(tree.depth), -np.inf)
    scores[criterion.testable] = criterion.scores(np.arange(len(criterion.means))[None])[0].round(10)
    parts = ((tree.start >= tree.start[cuboid]) & (tree.stop <= tree.stop[cuboid]) for cuboid in cuboids)
    return np.array([np.where(within, scores, -np.inf).argmax() for within in parts], int)


def _centre(tree: Tree, box: Box) -> np.ndarray:
    return apply_affine(tree.affine, np.argwhere(tree.mask[box]).mean(axis=0) + [side.start for side in box])


def place_in_words(region: pd.Series) -> str:
    """Say where a row of the table lies."""
    anatomy = f", {region['anatomy']}" if pd.notna(region.get("anatomy")) else ""
    return f"({region['x']:z.0f}, {region['y']:z.0f}, {region['z']:z.0f}) mm{anatomy}; {region['n_voxels']:,.0f} voxels"


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """Name the rows cuboid_1, cuboid_2, ..., and give each its value in the label image."""
    labels = np.arange(1, len(table) + 1)
    table = table.set_axis(pd.Index([f"cuboid_{label}" for label in labels], dtype=str, name="region"))
    table.insert(0, "label", labels)
    return table


def places(tree: Tree, cuboids: np.ndarray, atlas: Atlas | None) -> pd.DataFrame:
    """Give each cuboid's depth and voxels, their centre and its outer faces in mm, and its commonest atlas label."""
    if atlas is not None and atlas.regions_in(tree.mask_image).empty:
        raise InputError("The atlas has no region inside the mask. Check that it is in the space of the maps.")
    rows, names, shares = [], [], []
    for cuboid in cuboids:
        box = tree.box(cuboid)
        inside, origin = tree.mask[box], np.array([side.start for side in box])
        faces = apply_affine(tree.affine, origin - 0.5 + corners(tuple(size + 1 for size in inside.shape)))
        rows.append([*_centre(tree, box), *np.column_stack([faces.min(axis=0), faces.max(axis=0)]).ravel()])
        if atlas is not None:
            found = atlas.regions_in(as_image(inside, tree.affine @ from_matvec(np.eye(3), origin)))["share"]
            names.append(next(iter(found.index), None))
            shares.append(next(iter(found), 0.0))
    table = pd.DataFrame(rows, columns=_PLACE, dtype=float)
    table.insert(0, "depth", tree.depth[cuboids])
    table.insert(1, "n_voxels", tree.n_voxels[cuboids])
    return table if atlas is None else table.assign(anatomy=pd.Series(names, dtype=object), anatomy_share=shares)

"""The check that regions named left lie on the left."""

from collections.abc import Sequence

import numpy as np
from nibabel.affines import apply_affine

from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.imaging.images import corners, voxels
from pgmpy_brain.imaging.layers import Layer
from pgmpy_brain.imaging.sides import pair_sides, side_of

_MOSTLY = 0.8  # The share of a region that puts it in one hemisphere.


def check_hemispheres(layer: Layer, names: Sequence[str], source: str) -> bool:
    """Refuse a mirrored atlas, warn of a few wrong sides, and say whether the names allowed any check."""
    sides = np.array([side_of(name) for name in names])
    n_left, n_right = int(sum(sides < 0)), int(sum(sides > 0))
    if not sides.any():
        return False
    rows, affine = voxels(layer.rows), layer.rows.affine
    used = np.nonzero(rows)
    rows, x = rows[used], sum(step * index for step, index in zip(affine[0], used, strict=False)) + affine[0, 3]
    sizes = layer.totals(rows)
    centres = dict(zip(names, layer.totals(rows, x) / sizes, strict=True))
    # The regions themselves show the midline, which not every template has at x = 0.
    if pairs := [group for group in pair_sides(names).values() if len(group) == 2]:
        midline = np.median([np.mean([centres[str(name)] for name in pair]) for pair in pairs])
    elif min(n_left, n_right) >= 0.4 * (n_left + n_right):  # Fewer on one side could be slips.
        midline = np.mean([np.median(np.array(list(centres.values()))[sides == side]) for side in (-1, 1)])
    else:
        edges = apply_affine(affine, corners(layer.rows.shape))[:, 0]
        if abs(edges.mean()) > np.ptp(edges) / 10:
            return False
        midline = np.float64(0)
    lean = sides * layer.totals(rows, np.sign(x - midline)) / sizes
    right = int(np.count_nonzero(lean > 2 * _MOSTLY - 1))
    wrong = [name for name, own in zip(names, lean, strict=True) if own < 1 - 2 * _MOSTLY]
    # Up to one swapped pair is a slip in the table, and so are a few among many.
    if len(wrong) > min(right or int(len(names) > 1), max(2, right / 4)):
        raise InputError(
            f"In {source}, regions named left lie on the right, or the reverse: {listing(wrong, 4)}. The image is "
            "mirrored, or the labels have their sides swapped. Use another copy of the atlas, or mend the wrong one."
        )
    if wrong:
        warn(f"In {source}, {listing(wrong)} lie in the other hemisphere than their names say. Check the labels.")
    return bool(right)

"""Candidate cuboids from some of the subjects, so that the others can test them."""

from collections.abc import Hashable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.ordering import with_canonical_states
from pgmpy_brain.data.variables import encode
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.drp.cells import Cells
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.regions import numbered, places
from pgmpy_brain.resampling.folds import deal

# The other subjects control false findings, so the proposal need not.
SCREEN: dict[str, Any] = {"correction": None, "alpha": 0.001}


def split_subjects(cells: Cells, functions: pd.DataFrame, share: float, seed: int) -> np.ndarray:
    """Mark the discovery subjects: every so many in the order of the functions, with ties in random order."""
    order = cells.canonical_order()
    columns = encode(functions.iloc[order])
    ranks = sorted(with_canonical_states(columns).values, key=lambda own: (-len(set(own)), own.tolist()))
    # The last key leads, so groups are balanced before scores are.
    return deal(len(order), ranks, [share, 1 - share], seed)[np.argsort(order)] == 0


def propose(
    cells: Cells, table: pd.DataFrame, functions: list[Hashable], drp: DRP, max_regions: int
) -> tuple[pd.DataFrame, Atlas, np.ndarray]:
    """Pool the functions' cuboids, and give their table, their atlas and the label of each cell.

    The table's other columns are covariates. A cuboid whose cells all belong to smaller ones is dropped.
    """
    found_for: dict[int, list[str]] = {}
    for name in functions:
        try:
            fitted = copy(drp).fit(cells, table[name], table.drop(columns=functions))
        except InputError as error:
            raise InputError(f"For {name!r}, among the {len(table)} discovery subjects: {error}") from None
        # A large cuboid that only just passed seldom passes again, while the part that carried it does.
        for cuboid in pd.unique(np.column_stack([fitted.cuboids_, fitted.peaks_]).ravel())[:max_regions]:
            found_for.setdefault(cuboid, []).append(str(name))
    tree, cuboids = cells.reader.tree, np.array(list(found_for), int)
    cuboids = cuboids[np.isin(np.arange(1, len(cuboids) + 1), tree.cell_labels(cuboids))]
    labels = tree.cell_labels(cuboids)
    regions = numbered(places(tree, cuboids, drp.atlas))
    regions["found_for"] = ["; ".join(found_for[cuboid]) for cuboid in cuboids]
    regions["n_voxels"] = np.bincount(labels, tree.cell_sizes, len(cuboids) + 1)[1:].astype(int)
    return regions, Atlas(tree.image(labels), dict(zip(regions["label"].tolist(), regions.index, strict=True))), labels

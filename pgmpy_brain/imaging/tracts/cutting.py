"""Disconnection: the share of each bundle's streamlines that a lesion cuts."""

from functools import partial
from itertools import pairwise
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.imaging.cohorts import Images, measured_cohort
from pgmpy_brain.imaging.masks import inversion, measure_masks
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.imaging.tracts.files import STEPS_PER_MM
from pgmpy_brain.imaging.tracts.tracing import Cells, cut_streamlines
from pgmpy_brain.imaging.views import Views, check_origin, cohort_views

_BRAIN = 120  # mm. A field of view that is narrower along any axis has been cropped.
_N_SAMPLED = 5000  # points of each bundle, to see where it lies


def disconnection(masks: Images, tracts: Any, n_jobs: int | None = None, show_progress: bool = True) -> pd.DataFrame:
    """Give the share of each bundle's streamlines that pass through each subject's lesion.

    A streamline runs straight from each point to the next, so a thin lesion between two points cuts it too.

    Parameters
    ----------
    masks : list, dict, folder, pattern or 4D image
        Paths or nibabel images in the tracts' space, on any grid. They are read one at a time.
    tracts : Tracts
        Or anything that `Tracts.load` takes.
    n_jobs : int, optional
        Workers; by default all cores.
    show_progress : bool, default True
        Show a bar once the work has taken a second.

    Returns
    -------
    pandas.DataFrame
        Subjects x bundles, from 0 to 1. The index is a dict's keys, the names of the files, or positions.

    Examples
    --------
    >>> mask = np.zeros((4, 4, 31), np.uint8)
    >>> mask[0, 0, 15] = 1
    >>> bundles = {"upward": [[[0, 0, 0], [0, 0, 30]], [[2, 0, 0], [2, 0, 30]]]}
    >>> disconnection({"sub-1": nib.Nifti1Image(mask, np.eye(4))}, bundles)
             upward
    subject
    sub-1       0.5
    """
    sources = measured_cohort(masks, None, "")
    cutting = Cutting(Tracts.load(tracts), cohort_views(sources))
    return cutting.table(measure_masks(sources, [cutting], n_jobs, show_progress).index)


class Cutting:
    """The measure of each mask's disconnection."""

    def __init__(self, tracts: Tracts, views: Views) -> None:
        _check_space(tracts, views.whole)
        self.work, self.tracts, self._rows = partial(_one_mask, tracts, tracts.cells), tracts, list[np.ndarray]()

    def add(self, value: np.ndarray) -> None:
        """Keep the next mask's shares."""
        self._rows.append(value)

    def table(self, subjects: pd.Index) -> pd.DataFrame:
        """Give subjects x bundles."""
        return pd.DataFrame(np.array(self._rows), subjects, self.tracts.names)


def _one_mask(tracts: Tracts, cells: Cells, image: nib.Nifti1Image, lesioned: np.ndarray) -> tuple[np.ndarray, str]:
    check_origin(image)
    cut = cut_streamlines(tracts.points, cells, tracts.firsts[-1], lesioned, image.affine)
    return np.add.reduceat(cut, tracts.firsts[:-1], dtype=int) / np.diff(tracts.firsts), inversion(image, lesioned)


def _check_space(tracts: Tracts, view: np.ndarray) -> None:
    """Refuse bundles that lie outside the box that holds the masks, unless that looks cropped from their space."""
    ends = tracts.starts[tracts.firsts]
    own = (tracts.points[start:stop] for start, stop in pairwise(ends))
    samples = [points[:: 1 + len(points) // _N_SAMPLED] / STEPS_PER_MM for points in own]
    shares = np.array([((view[0] <= points) & (points <= view[1])).all(axis=1).mean() for points in samples])
    everything, centre = np.vstack(samples), view.mean(axis=0)
    among = ((everything.min(axis=0) <= centre) & (centre <= everything.max(axis=0))).all()
    astray = (shares < 0.5) & (shares.mean() < 0.5 and not among)
    astray |= (shares < 0.1) & (np.ptp(view, axis=0).min() >= _BRAIN)
    names = np.array([tracts.files[name].name if name in tracts.files else name for name in tracts.names], object)
    if astray.any():
        raise InputError(
            f"The streamlines of {listing(names[astray], 3)} lie outside the masks' field of view, so the two are not "
            "in one space. Give tracts in the masks' template, with points in mm and not in voxels."
        )
    if len(partly := names[shares < 0.5]):
        warn(f"Bundles lie mostly outside the masks' field of view, where nothing cuts them: {listing(partly, 3)}.")

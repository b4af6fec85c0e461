"""One pass over a cohort's lesion masks, which serves every way of measuring them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import listing, warn
from pgmpy_brain.imaging.cohorts import each_image, subject_index
from pgmpy_brain.imaging.images import Source, describe, lesion_mask, voxel_volume

VOLUME = "lesion_volume"
INVERTED = "mark nearly the whole image, as if the lesion were 0 and the rest 1"
type Work = Callable[[nib.Nifti1Image, np.ndarray], tuple[Any, str]]


class Measure(Protocol):
    """One way to measure masks."""

    @property
    def work(self) -> Work:
        """What a worker calls with an image and its lesioned voxels. It gives a value, and any doubt of the mask."""

    def add(self, value: Any, /) -> None:
        """Keep the next mask's value."""


def measure_masks(
    sources: Mapping[Hashable, Source], measures: Sequence[Measure], n_jobs: int | None, show_progress: bool = True
) -> pd.Series:
    """Read each mask once, for all these measures. Give the lesions' volumes in mm3."""
    work, volumes, doubts = partial(_one_mask, [measure.work for measure in measures]), [], defaultdict(list)
    for values, volume, doubt, name in each_image(work, sources, n_jobs, "Reading masks", show_progress):
        volumes.append(volume)
        for measure, value in zip(measures, values, strict=True):
            measure.add(value)
        if doubt:
            doubts[doubt].append(name)
    for doubt, names in doubts.items():
        warn(f"{len(names)} of {len(sources)} masks {doubt}: {listing(names, 3)}. Check that this is as it should be.")
    return pd.Series(volumes, subject_index(sources), float, VOLUME)


def inversion(image: nib.Nifti1Image, lesioned: np.ndarray) -> str:
    """Give the doubt of a mask that marks most of its image and more than a litre, and else nothing."""
    count = np.count_nonzero(lesioned)
    return INVERTED if count > 0.75 * lesioned.size and count * voxel_volume(image) > 1e6 else ""


def _one_mask(works: list[Work], image: nib.Nifti1Image) -> tuple[tuple[Any, ...], float, str, str]:
    lesioned = lesion_mask(image)
    values, doubts = zip(*(work(image, lesioned) for work in works), strict=True)
    volume = np.count_nonzero(lesioned) * voxel_volume(image)
    return values, volume, next(filter(None, doubts), "") if volume else "are empty", describe(image)

"""Masks measured in one pass, in every way that a lesion study or its predictions need."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import pandas as pd
from nibabel import Nifti1Image

from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import measured_cohort
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.imaging.lesion_map.coarse import Coarsening, common_grid
from pgmpy_brain.imaging.lesions import RegionLoads
from pgmpy_brain.imaging.masks import measure_masks
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.imaging.tracts.cutting import Cutting
from pgmpy_brain.imaging.views import cohort_views


class Measured(NamedTuple):
    """What the masks gave."""

    tables: dict[str, pd.DataFrame]  # "loads" with an atlas, and "disconnection" with tracts
    volumes: pd.Series
    overlap: Nifti1Image | None  # on the grid of any atlas
    coarse: Any  # `CoarseMasks`, if there is no atlas or they were asked for


def measure(
    masks: Mapping[Hashable, Source], atlas: Atlas | None, tracts: Tracts | None, for_map: bool, n_jobs: int | None
) -> Measured:
    """Read each mask once."""
    masks = measured_cohort(masks, None, atlas.space if atlas else "")
    views: Any = cohort_views(masks) if for_map or tracts or not atlas else None
    regions, cutting = RegionLoads(atlas) if atlas else None, Cutting(tracts, views) if tracts else None
    coarsening = Coarsening(common_grid(views)) if for_map or not atlas else None
    volumes = measure_masks(masks, [own for own in (regions, cutting, coarsening) if own], n_jobs)
    tables = {name: own.table(volumes.index) for name, own in (("loads", regions), ("disconnection", cutting)) if own}
    coarse: Any = coarsening and coarsening.masks(volumes, cutting if for_map else None)
    return Measured(tables, volumes, regions.overlap.image() if regions else None, coarse)

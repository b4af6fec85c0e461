"""The table of a voxel map's sites: how large each is, where it lies in mm, and what an atlas calls it."""

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import resample, voxel_volume, voxels

PEAK = ["peak_x", "peak_y", "peak_z"]


def site_table(labels: nib.Nifti1Image, peaks: np.ndarray, atlas: Atlas | None = None) -> pd.DataFrame:
    """Describe the sites that are labelled 1, 2, ..., given the indices of each one's peak voxel."""
    numbers, places = np.arange(1, len(peaks) + 1), np.argwhere(voxels(labels))
    sites = voxels(labels)[tuple(places.T)]
    sizes = np.bincount(sites, minlength=len(peaks) + 1)[1:]
    table = pd.DataFrame(
        {"label": numbers, "n_voxels": sizes, "volume": sizes * voxel_volume(labels)},
        pd.Index([f"site_{number}" for number in numbers], dtype=str, name="region"),
    )
    table[["x", "y", "z"]] = pd.DataFrame(apply_affine(labels.affine, places)).groupby(sites).mean().to_numpy()
    table[PEAK] = apply_affine(labels.affine, np.reshape(peaks, (-1, 3)))
    return table if atlas is None else table.join(site_anatomy(labels, atlas).set_axis(table.index))


def site_anatomy(labels: nib.Nifti1Image, atlas: Atlas) -> pd.DataFrame:
    """Give each site's commonest region of the atlas, and the share of the site that it covers."""
    sites, regions = voxels(labels), voxels(resample(atlas.image, labels))
    rows = []
    for number in range(1, sites.max() + 1):
        values, counts = np.unique(regions[sites == number], return_counts=True)
        named = np.where(values == 0, 0, counts)
        rows.append((atlas.names.get(int(values[named.argmax()])), named.max() / counts.sum()))
    return pd.DataFrame(rows, columns=["anatomy", "anatomy_share"]).astype({"anatomy_share": float})


def site_in_words(site: pd.Series) -> str:
    """Say where a row of the table lies."""
    anatomy = f", mostly in {site['anatomy']}" if pd.notna(site.get("anatomy")) else ""
    peak = ", ".join(f"{site[axis]:z.0f}" for axis in PEAK)
    return f"peak at ({peak}) mm; {site['volume'] / 1000:,.1f} ml{anatomy}"

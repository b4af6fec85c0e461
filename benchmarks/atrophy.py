"""Two ways to plant atrophy in a real 1 mm T1, and how much of it RAVENS volumes find. Part of `registration`."""

from collections.abc import Callable, Iterator

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import fft, ndimage

from benchmarks.harness import Row
from pgmpy_brain.imaging import Atlas, regional_volumes
from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.registration.scan import NormalizedScan

HIPPOCAMPUS, CAUDATE, VENTRICLE = 17, 50, 4  # in FreeSurfer: left, right and left
NAMES = {  # in CerebrA
    "99": "left hippocampus",
    "49": "right caudate",
    "41": "right lateral ventricle",
    "56": "left inferior lateral ventricle",
    "69": "left parahippocampal gyrus",
}
STEPS = 8
Deformation = Callable[[np.ndarray], np.ndarray]


def shrunk(t1: nib.Nifti1Image, labels: np.ndarray, brain: np.ndarray) -> tuple[nib.Nifti1Image, Deformation]:
    """Shrink two structures by a quarter. The CSF nearby fills the room, and other tissue only moves.

    Also give the deformation, to apply to other arrays. It follows the flow whose divergence is the change in volume.
    """
    (box,) = ndimage.find_objects(ndimage.maximum_filter(np.isin(labels, [HIPPOCAMPUS, CAUDATE]).view(np.uint8), 41))
    values, labels = voxels(t1)[box], labels[box]
    csf = brain[box] & (values < np.mean([np.median(values[labels == one]) for one in (VENTRICLE, HIPPOCAMPUS)]))
    divergence = np.zeros(values.shape)
    for structure in (labels == HIPPOCAMPUS, labels == CAUDATE):
        sink = csf * ~structure * np.exp(-ndimage.distance_transform_edt(~structure) / 3)
        divergence += 0.3 * (structure - sink * structure.sum() / sink.sum())
    laplacian = np.sum(np.meshgrid(*[2 * np.cos(np.pi * np.arange(n) / n) - 2 for n in values.shape], indexing="ij"), 0)
    laplacian[0, 0, 0] = np.inf
    flow, origins = np.gradient(fft.idctn(fft.dctn(divergence) / laplacian)), np.indices(values.shape, float)
    for _ in range(STEPS):
        origins += np.array([ndimage.map_coordinates(part, origins, order=1, mode="nearest") for part in flow]) / STEPS

    def deform(array: np.ndarray) -> np.ndarray:
        moved = array.astype(np.float32)
        moved[box] = ndimage.map_coordinates(moved[box], origins, mode="nearest")
        return moved

    return as_image(deform(voxels(t1)), t1.affine), deform


def peeled(t1: nib.Nifti1Image, labels: np.ndarray) -> tuple[nib.Nifti1Image, np.ndarray]:
    """Turn the hippocampus's outer shell to CSF, even inside tissue, as atrophy never does. Also give the shell."""
    shell = (labels == HIPPOCAMPUS) & ~ndimage.binary_erosion(labels == HIPPOCAMPUS)
    return as_image(np.where(shell, np.median(voxels(t1)[labels == VENTRICLE]), voxels(t1)), t1.affine), shell


def shrunk_rows(healthy: NormalizedScan, atrophic: NormalizedScan, atlas: Atlas, deform: Deformation) -> Iterator[Row]:
    """Compare each region's loss with that of the tissue which the healthy scan's registration puts in it."""
    carried, tissue = voxels(healthy.to_native(atlas)), voxels(healthy.tissue("brain"))
    before, after = volumes(healthy, atlas), volumes(atrophic, atlas)
    for name in ("99", "49"):
        own = tissue * (carried == int(name))
        what = f"{NAMES[name].capitalize()} shrunk, with CSF filling the room: loss in its RAVENS volume"
        yield loss_row(what, before[name] - after[name], before[name], (own - deform(own)).sum())
    change = after / before - 1
    others = change.drop(["99", "49"])
    worst = others.abs().idxmax()
    measured = f"{described(worst, change)}; {described('69', change)}; median region {change.abs().median():.1%}"
    yield Row("Shrunk structures: the largest change in another region", measured)


def peeled_rows(healthy: NormalizedScan, atrophic: NormalizedScan, atlas: Atlas, shell: np.ndarray) -> Iterator[Row]:
    """Compare each region's loss with what was planted inside it, as the healthy scan's registration draws it."""
    carried = voxels(healthy.to_native(atlas))
    planted = pd.Series({name: np.count_nonzero(carried[shell] == label) for label, name in atlas.names.items()})
    before, after = volumes(healthy, atlas), volumes(atrophic, atlas)
    change, expected = after / before - 1, -planted / before
    segmented = (voxels(healthy.tissue("brain")) - voxels(atrophic.tissue("brain")))[carried == 99].sum()
    for where, loss in (("the tissue map", segmented), ("its RAVENS volume", before["99"] - after["99"])):
        what = f"Left hippocampus with its outer shell turned to CSF: loss in {where}"
        yield loss_row(what, loss, before["99"], planted["99"])
    worst, bystander = change.idxmin(), change[expected > -0.01].abs().idxmax()
    largest, stray = (f"{described(one, change)} (planted {expected[one]:+.1%})" for one in (worst, bystander))
    yield Row("Shell turned to CSF: the largest relative loss", largest, "left hippocampus", worst == "99")
    yield Row(
        "Shell turned to CSF: the largest change where under 1% was planted",
        f"{stray}; median region {change.abs().median():.1%}",
    )


def volumes(scan: NormalizedScan, atlas: Atlas) -> pd.Series:
    return regional_volumes([scan.ravens("brain")], atlas).iloc[0]


def described(region: str, change: pd.Series) -> str:
    return f"{NAMES.get(region, f'label {region}')} {change[region]:+.0%}"


def loss_row(what: str, loss: float, whole: float, planted: float) -> Row:
    target = f"within 20% of the {planted:.0f} mm³ planted inside CerebrA's label"
    return Row(what, f"{loss:.0f} mm³ ({loss / whole:.0%})", target, bool(abs(loss / planted - 1) <= 0.2))

"""Atrophy planted in a real 1 mm T1, and how much of it RAVENS volumes find."""

import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import fft, ndimage

from benchmarks.harness import Row, real_data
from pgmpy_brain.imaging import Atlas, normalize, regional_volumes
from pgmpy_brain.imaging.anatomy import read_header
from pgmpy_brain.imaging.images import as_image, load_image, voxels
from pgmpy_brain.imaging.registration.scan import NormalizedScan

HIPPOCAMPUS, VENTRICLE = 17, 4  # the left ones, in FreeSurfer
# FreeSurfer's labels, and their names in CerebrA. The warp's settings were chosen on the first case and on the shell.
SHRUNK = (
    {HIPPOCAMPUS: "Left Hippocampus", 50: "Right Caudate"},
    {53: "Right Hippocampus", 10: "Left Thalamus", 1030: "Left Superior Temporal"},
)
UNTOUCHED = 0.01  # of a region's tissue
STEPS = 8
Deformation = Callable[[np.ndarray], np.ndarray]


def shrunk(
    t1: nib.Nifti1Image, labels: np.ndarray, brain: np.ndarray, chosen: Collection[int]
) -> tuple[nib.Nifti1Image, Deformation]:
    """Shrink the chosen structures by a quarter. The CSF nearby fills the room, and other tissue only moves.

    Also give the deformation, to apply to other arrays. It follows the flow whose divergence is the change in volume.
    """
    darkest = np.mean([np.median(voxels(t1)[labels == one]) for one in (VENTRICLE, HIPPOCAMPUS)])
    (box,) = ndimage.find_objects(ndimage.maximum_filter(np.isin(labels, list(chosen)).view(np.uint8), 41))
    values, labels = voxels(t1)[box], labels[box]
    csf, divergence = brain[box] & (values < darkest), np.zeros(values.shape)
    for structure in (labels == label for label in chosen):
        sink = csf * ~structure * np.exp(-ndimage.distance_transform_edt(~structure) / 3)
        divergence += 0.3 * (structure - sink * structure.sum() / sink.sum())
    laplacian = np.sum(np.meshgrid(*[2 * np.cos(np.pi * np.arange(n) / n) - 2 for n in values.shape], indexing="ij"), 0)
    laplacian[0, 0, 0] = np.inf
    flow, origins = np.gradient(fft.idctn(fft.dctn(divergence) / laplacian)), np.indices(values.shape, float)
    for _ in range(STEPS):
        origins += np.array([ndimage.map_coordinates(part, origins, order=1, mode="nearest") for part in flow]) / STEPS

    def deform(array: np.ndarray, order: int = 1) -> np.ndarray:
        moved = array.astype(np.float32)
        if moved[box].any():
            moved[box] = ndimage.map_coordinates(moved[box], origins, order=order, mode="nearest")
        return moved

    return as_image(deform(voxels(t1), 3), t1.affine), deform


def peeled(t1: nib.Nifti1Image, labels: np.ndarray) -> tuple[nib.Nifti1Image, np.ndarray]:
    """Turn the hippocampus's outer shell to CSF, even inside tissue, as atrophy never does. Also give the shell."""
    shell = (labels == HIPPOCAMPUS) & ~ndimage.binary_erosion(labels == HIPPOCAMPUS)
    return as_image(np.where(shell, np.median(voxels(t1)[labels == VENTRICLE]), voxels(t1)), t1.affine), shell


def cerebra(data: Path) -> Atlas:
    table = pd.read_csv(data / "cerebra/CerebrA_LabelDetails.csv").rename(columns=str.strip)
    sides = {"Left": table["LH Labels"], "Right": table["RH Label"]}
    names = {
        label: f"{side} {name}" for side in sides for label, name in zip(sides[side], table["Label Name"], strict=True)
    }
    return Atlas.load(data / "cerebra/CerebrA_2009cSym_recovered.nii.gz", names)


def run(quick: bool, cache: Path | None = None) -> Iterator[Row]:
    if not (data := real_data()) or not shutil.which("antsRegistration"):
        return
    t1, brain, labels = (
        load_image(data / f"native/aomic_sub-0001_{name}.mgz") for name in ("orig", "brainmask", "aparc+aseg")
    )
    atlas, healthy = cerebra(data), normalize(t1, cache=cache)
    before, carried, tissue = volumes(healthy, atlas), voxels(healthy.to_native(atlas)), voxels(healthy.tissue("brain"))

    def rows(how: str, scan: nib.Nifti1Image, names: Collection[str], lost: Deformation) -> Iterator[Row]:
        """Compare each region's loss with that of the tissue which the healthy scan's registration puts in it."""
        found = before - volumes(normalize(scan, cache=cache), atlas)
        planted = pd.Series({name: lost(tissue * (carried == label)).sum() for label, name in atlas.names.items()})
        for name in names:
            share = found[name] / planted[name]
            measured = f"{share:.0%} of {planted[name]:,.0f} mm³"
            yield Row(f"{how}: share of the loss found in {name}", measured, "80-120%", bool(0.8 <= share <= 1.2))
        regions = [name for name in before.index if not read_header(name).reason and name not in names]
        change = (-found / before)[regions][(planted / before)[regions].abs() < UNTOUCHED]
        worst = f"{change.min():+.1%} ({change.idxmin()}); median size {change.abs().median():.1%}"
        yield Row(f"{how}: largest loss in an untouched region", worst, "≤ 5%", bool(change.min() >= -0.05))
        error = ((planted - found) / before)[regions]
        worst = error.abs().idxmax()
        yield Row(f"{how}: largest error in any other region", f"{error[worst]:+.1%} ({worst})")

    for number, chosen in enumerate(SHRUNK[:1] if quick else SHRUNK, 1):
        scan, deform = shrunk(t1, voxels(labels), voxels(brain) > 0, chosen)
        yield from rows(f"Shrunk, case {number}", scan, chosen.values(), lambda own, deform=deform: own - deform(own))
    if not quick:
        scan, shell = peeled(t1, voxels(labels))
        yield from rows("Shell turned to CSF", scan, ["Left Hippocampus"], lambda own: own * shell)


def volumes(scan: NormalizedScan, atlas: Atlas) -> pd.Series:
    return regional_volumes([scan.ravens("brain")], atlas).iloc[0]

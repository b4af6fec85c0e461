"""Registration, skull stripping and RAVENS on real scans, against FreeSurfer's labels and planted changes."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

from benchmarks.harness import Row, duration, real_data, seconds
from pgmpy_brain.imaging import Atlas, lesion_loads, normalize, regional_volumes
from pgmpy_brain.imaging.images import as_image, load_image, voxels
from pgmpy_brain.imaging.registration.scan import NormalizedScan

# Each side's label in CerebrA and in FreeSurfer, left first.
STRUCTURES = {
    "hippocampus": [(99, 17), (48, 53)],
    "thalamus": [(91, 10), (40, 49)],
    "putamen": [(72, 12), (21, 51)],
    "caudate": [(100, 11), (49, 50)],
}
NEIGHBOURS = {"99": "left hippocampus", "56": "left inferior lateral ventricle", "69": "left parahippocampal gyrus"}


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * np.count_nonzero(np.logical_and(first, second)) / sum(map(np.count_nonzero, (first, second))))


def at_least(what: str, value: float, target: float, peer: str = "") -> Row:
    return Row(what, f"{value:.3f}", f"≥ {target}", value >= target, peer)


def bent(image: nib.Nifti1Image, order: int) -> nib.Nifti1Image:
    """Move each voxel by up to 5 voxels along each axis, smoothly."""
    indices = np.indices(image.shape, np.float32)
    return as_image(
        ndimage.map_coordinates(voxels(image), indices + 5 * np.sin(indices[[1, 2, 0]] / 25), order=order), image.affine
    )


def timed(*images: nib.Nifti1Image) -> tuple:
    start = time.perf_counter()
    return normalize(*images), time.perf_counter() - start


def atrophy_rows(healthy: NormalizedScan, shrunk: NormalizedScan, atlas: Atlas, lost: np.ndarray) -> Iterator[Row]:
    """Compare each region's loss with what was planted inside it, as the healthy scan's registration draws it."""
    carried = voxels(healthy.to_native(atlas))
    planted = pd.Series({name: np.count_nonzero(carried[lost] == label) for label, name in atlas.names.items()})
    before, after = (regional_volumes([scan.ravens("brain")], atlas).iloc[0] for scan in (healthy, shrunk))
    change, expected = after / before - 1, -planted / before  # A voxel is 1 mm³.
    segmented = (voxels(healthy.tissue("brain")) - voxels(shrunk.tissue("brain")))[carried == 99].sum()
    for where, loss in (("the tissue map", segmented), ("its RAVENS volume", before["99"] - after["99"])):
        yield Row(
            f"Left hippocampus with its outer shell turned to CSF: loss in {where}",
            f"{loss:.0f} mm³ ({loss / before['99']:.0%})",
            f"within 20% of the {planted['99']} mm³ planted inside CerebrA's label",
            bool(abs(loss / planted["99"] - 1) <= 0.2),
        )

    def described(label: str) -> str:
        return f"{NEIGHBOURS.get(label, f'label {label}')} {change[label]:+.0%} (planted {expected[label]:+.1%})"

    worst, bystander = change.idxmin(), change[expected > -0.01].abs().idxmax()
    yield Row("Planted atrophy: the largest relative loss", described(worst), "left hippocampus", worst == "99")
    yield Row(
        "Planted atrophy: the largest change where under 1% was planted",
        f"{described(bystander)}; median region {change.abs().median():.1%}",
    )


def run(quick: bool) -> Iterator[Row]:
    if not (data := real_data()) or not find_spec("ants"):
        return
    atlas = Atlas.load(data / "cerebra/CerebrA_2009cSym_recovered.nii.gz")
    t1, brain, labels = (
        load_image(data / f"native/aomic_sub-0001_{name}.mgz") for name in ("orig", "brainmask", "aparc+aseg")
    )
    t2, lesion = (load_image(data / f"native/clinical_{name}.nii.gz") for name in ("T2", "lesionT2"))
    freesurfer = voxels(labels)
    hippocampus = freesurfer == 17
    lost = hippocampus & ~ndimage.binary_erosion(hippocampus)
    atrophic = as_image(np.where(lost, np.median(voxels(t1)[freesurfer == 4]), voxels(t1)), t1.affine)
    turned = [image.as_reoriented([[2, -1], [0, -1], [1, 1]]) for image in (t2, lesion)]
    warped = bent(t2, 1), bent(lesion, 0)
    inputs = [(t1,), (t2, lesion), *([] if quick else [(atrophic,), turned, warped])]
    with ThreadPoolExecutor(2) as pool:  # Each registration is a process with one thread.
        (healthy, t1_time), (stroke, t2_time), *others = pool.map(lambda images: timed(*images), inputs)

    yield Row("`normalize`, 1 mm T1 with tissues, one core", duration(t1_time), "≤ 120 s", t1_time <= 120)
    yield Row("`normalize`, 1 mm T2 with a lesion, one core", duration(t2_time), "≤ 120 s", t2_time <= 120)
    yield at_least("Brain mask against FreeSurfer's, Dice", dice(voxels(healthy.brain_mask), voxels(brain)), 0.92)
    carried = voxels(healthy.to_native(atlas))
    overlap = {name: [dice(carried == a, freesurfer == b) for a, b in sides] for name, sides in STRUCTURES.items()}
    yield at_least("CerebrA on FreeSurfer's hippocampus, Dice of the worse side", min(overlap["hippocampus"]), 0.7)
    yield at_least("CerebrA on four deep structures, mean Dice", float(np.mean(list(overlap.values()))), 0.78)
    for tissue in ("gray", "white", "csf"):
        error = voxels(healthy.ravens(tissue)).sum() / voxels(healthy.tissue(tissue)).sum() - 1  # Both grids are 1 mm.
        yield Row(
            f"RAVENS total against native volume, {tissue}", f"{error:+.2%}", "within 2%", bool(abs(error) <= 0.02)
        )
    mask = stroke.to_template(lesion)
    left = float(np.mean(apply_affine(mask.affine, np.argwhere(voxels(mask)))[:, 0] < 0))
    yield Row("Share of the real stroke in the left hemisphere", f"{left:.1%}", "100%", left == 1)
    yield Row("Quality scores of the real T1 and T2", f"{healthy.quality.score:.2f}, {stroke.quality.score:.2f}")
    yield Row("`to_template`, 1 mm mask", duration(seconds(lambda: stroke.to_template(lesion), 1)))
    yield Row("`ravens`, 1 mm", duration(seconds(healthy.ravens, 1)))
    if quick:
        return

    shrunk, again, unbent = (scan for scan, _ in others)
    yield from atrophy_rows(healthy, shrunk, atlas, lost)
    loads = lesion_loads([mask, again.to_template(turned[1])], atlas)
    same = bool((loads.iloc[0] == loads.iloc[1]).all())
    yield Row("Lesion loads, run again in another orientation", "identical" if same else "different", "identical", same)
    before = f"without registration: {dice(voxels(warped[1]), voxels(lesion)):.3f}"
    undone = dice(voxels(unbent.to_template(warped[1])), voxels(mask))
    yield at_least("The real stroke after a known warp, against itself unwarped, Dice", undone, 0.85, before)

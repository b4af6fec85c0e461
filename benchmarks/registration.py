"""Registration, skull stripping and RAVENS on real scans, against FreeSurfer's labels and a known warp."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from nilearn.datasets import load_mni152_template
from scipy import ndimage

from benchmarks.harness import Row, cost, duration, process, real_data, seconds
from pgmpy_brain.imaging import Atlas, lesion_loads, normalize
from pgmpy_brain.imaging.images import as_image, load_image, voxels
from pgmpy_brain.imaging.registration.scan import NormalizedScan

# Each side's label in CerebrA and in FreeSurfer, left first.
STRUCTURES = {
    "hippocampus": [(99, 17), (48, 53)],
    "thalamus": [(91, 10), (40, 49)],
    "putamen": [(72, 12), (21, 51)],
    "caudate": [(100, 11), (49, 50)],
}
NORMALIZE = """
import sys
from pgmpy_brain.imaging import normalize
normalize(*sys.argv[2:], segment=len(sys.argv) == 3, cache=sys.argv[1])
"""
COHORT = """
import sys
from pgmpy_brain.studies.native import native_lesions
scans, masks = (dict(enumerate(sys.argv[first::2])) for first in (2, 3))
cohort = native_lesions(scans, masks, sys.argv[1], n_jobs=1, resolution=4)
cohort.images[0].rename(sys.argv[1] + ".nii.gz")
"""
# The settings are those of ANTsPy's default, registration(template, scan, "SyN").
PLAIN_SYN = """
import subprocess, sys
for command in (
    "antsRegistration -d 3 --float 1 --random-seed 1 -u 0 -o plain -r [peer0.nii,peer1.nii,1]"
    " -t Affine[0.25] -m Mattes[peer0.nii,peer1.nii,1,32,Regular,0.2] -c 2100x1200x1200x0 -s 3x2x1x0 -f 4x2x2x1"
    " -t SyN[0.2,3,0] -m Mattes[peer0.nii,peer1.nii,1,32] -c [40x20x0,1e-7,8] -s 2x1x0 -f 4x2x1",
    "antsApplyTransforms -d 3 --float 1 -i peer2.nii -r peer1.nii -o carried.nii -n NearestNeighbor"
    " -t [plain0GenericAffine.mat,1] -t plain1InverseWarp.nii.gz",
):
    subprocess.run(command.split(), cwd=sys.argv[1], check=True)
"""


def cpu_cost(*arguments: object, **environment: str) -> tuple[float, float]:
    """Run Python, and give the CPU seconds that it and its programs took, and the peak MB of the largest."""
    before = os.times()
    _, megabytes = process(*arguments, **environment)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, megabytes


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


def saved(folder: Path, name: str, *images: nib.Nifti1Image) -> list[Path]:
    paths = [folder / f"{name}{position}.nii" for position in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        nib.save(image, path)
    return paths


def run(quick: bool) -> Iterator[Row]:
    if (data := real_data()) and shutil.which("antsRegistration"):
        with tempfile.TemporaryDirectory() as folder:
            yield from all_rows(data, Path(folder), quick)


def all_rows(data: Path, folder: Path, quick: bool) -> Iterator[Row]:
    atlas = Atlas.load(data / "cerebra/CerebrA_2009cSym_recovered.nii.gz")
    t1, brain, freesurfer = (
        load_image(data / f"native/aomic_sub-0001_{name}.mgz") for name in ("orig", "brainmask", "aparc+aseg")
    )
    stroke = [load_image(data / f"native/clinical_{name}.nii.gz") for name in ("T2", "lesionT2")]
    inputs, work = {"healthy": [t1], "stroke": stroke}, {}
    if not quick:
        inputs["bent"] = [bent(stroke[0], 1), bent(stroke[1], 0)]
        coarse = [[image.slicer[i::3, j::3, k::3] for image in stroke] for i, j, k in list(np.ndindex(3, 3, 3))[:10]]
        turned = [image.as_reoriented([[2, -1], [0, -1], [1, 1]]) for image in coarse[0]]
        for name, images in (("ten", [image for pair in coarse for image in pair]), ("one", turned)):
            work[name] = partial(cpu_cost, "-c", COHORT, folder / name, *saved(folder, name, *images))
        peer = [*saved(folder, "peer", load_mni152_template(resolution=1), t1, atlas.image), folder / "carried.nii"]
        work["peer"] = partial(cpu_cost, "-c", PLAIN_SYN, folder, ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")
    files, cache = {name: saved(folder, name, *images) for name, images in inputs.items()}, folder / "cache"
    work |= {name: partial(cpu_cost, "-c", NORMALIZE, cache, *paths) for name, paths in files.items()}
    costs = {name: measure() for name, measure in work.items()}
    scans = {name: normalize(*paths, segment=len(paths) == 1, cache=cache) for name, paths in files.items()}

    plain = "" if quick else f"ANTs SyN alone: {cost(*costs['peer'])}"
    for name, what, most, beside in (
        ("healthy", "T1 with tissues", 300, plain),
        ("stroke", "T2 with a lesion", 120, ""),
    ):
        met = costs[name][0] <= most
        yield Row(f"`normalize`, 1 mm {what}, one core", cost(*costs[name]), f"≤ {most} s", met, beside)
    yield at_least(
        "Brain mask against FreeSurfer's, Dice", dice(voxels(scans["healthy"].brain_mask), voxels(brain)), 0.92
    )
    yield from overlap_rows(scans["healthy"].to_native(atlas), None if quick else load_image(peer[-1]), freesurfer)
    yield from scan_rows(scans["healthy"], scans["stroke"], atlas)
    if quick:
        return

    drawn, warped = stroke[1], inputs["bent"][1]
    undone = dice(voxels(scans["bent"].to_template(warped)), voxels(scans["stroke"].to_template(drawn)))
    before = f"without registration: {dice(voxels(warped), voxels(drawn)):.3f}"
    yield at_least("The real stroke after a known warp, against itself unwarped, Dice", undone, 0.85, before)
    loads = lesion_loads([folder / "one.nii.gz", folder / "ten.nii.gz"], atlas)
    same = bool((loads.iloc[0] == loads.iloc[1]).all())
    yield Row("Lesion loads, run again in another orientation", "identical" if same else "different", "identical", same)
    for name, what in (("one", "a 3 mm scan"), ("ten", "ten 3 mm scans")):
        yield Row(f"`native_lesions`, {what} at `resolution=4`, one core", cost(*costs[name]))
    resumed = resume([files["stroke"], files["bent"]] * 5, peer[2], cache, folder)
    yield Row("`lesions --scans`, ten 1 mm scans that are in the cache", cost(*resumed))


def overlap_rows(ours: nib.Nifti1Image, peers: nib.Nifti1Image | None, freesurfer: nib.Nifti1Image) -> Iterator[Row]:
    def overlaps(carried: nib.Nifti1Image) -> tuple[float, float]:
        each = [[dice(voxels(carried) == a, voxels(freesurfer) == b) for a, b in pair] for pair in STRUCTURES.values()]
        return min(each[0]), float(np.mean(each))

    hippocampus, deep = overlaps(ours)
    beside = ["", ""] if peers is None else [f"ANTs SyN alone: {value:.3f}" for value in overlaps(peers)]
    yield at_least("CerebrA on FreeSurfer's hippocampus, Dice of the worse side", hippocampus, 0.7, beside[0])
    yield at_least("CerebrA on four deep structures, mean Dice", deep, 0.78, beside[1])


def scan_rows(healthy: NormalizedScan, stroke: NormalizedScan, atlas: Atlas) -> Iterator[Row]:
    for tissue in ("gray", "white", "csf"):
        error = voxels(healthy.ravens(tissue)).sum() / voxels(healthy.tissue(tissue)).sum() - 1  # Both grids are 1 mm.
        yield Row(
            f"RAVENS total against native volume, {tissue}", f"{error:+.2%}", "within 2%", bool(abs(error) <= 0.02)
        )
    mask = stroke.to_template(stroke.native.lesion)
    left = float(np.mean(apply_affine(mask.affine, np.argwhere(voxels(mask)))[:, 0] < 0))
    yield Row("Share of the real stroke in the left hemisphere", f"{left:.1%}", "100%", left == 1)
    yield Row("Quality scores of the real T1 and T2", f"{healthy.quality.score:.2f}, {stroke.quality.score:.2f}")
    yield Row("`to_template`, 1 mm mask", duration(seconds(lambda: stroke.to_template(stroke.native.lesion), 1)))
    yield Row("`to_native`, 1 mm atlas", duration(seconds(lambda: healthy.to_native(atlas), 1)))
    yield Row("`ravens`, 1 mm", duration(seconds(healthy.ravens, 1)))


def resume(subjects: list[list[Path]], atlas: Path, cache: Path, folder: Path) -> tuple[float, float]:
    """Run the command on pairs of a scan and a mask."""
    names = [f"sub-{number}" for number in range(len(subjects))]
    for kind, paths in zip(("scans", "masks"), zip(*subjects, strict=True), strict=True):
        (folder / kind).mkdir()
        for name, path in zip(names, paths, strict=True):
            (folder / kind / f"{name}.nii").hardlink_to(path)
    pd.DataFrame({"participant_id": names, "score": range(len(names))}).to_csv(folder / "scores.csv", index=False)
    images = [folder / "masks", "--scans", folder / "scans", "--atlas", atlas, "--cache", cache]
    design = ["--behavior", folder / "scores.csv", "--function", "score", "--out", folder / "out"]
    return cpu_cost("-m", "pgmpy_brain", "lesions", *images, *design)

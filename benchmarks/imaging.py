"""The imaging adapter: the paper's Table 1 from images, real masks beside nilearn, and each function and command."""

import itertools
import json
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.image import resample_img
from nilearn.maskers import NiftiLabelsMasker

from benchmarks.harness import Row, cost, duration, process, race, real_data, seconds, side_by_side
from pgmpy_brain import blanket_posterior, simulate
from pgmpy_brain.exceptions import BrainWarning
from pgmpy_brain.imaging import (
    Atlas,
    RegionStates,
    bilateral_sums,
    correct_for_icv,
    lesion_loads,
    measure_lesions,
    read_freesurfer,
    regional_volumes,
)

PAPER = {"a": (1, 0), "b": (1, 0.08), "c": (1, 0.13), "d": (0.83, 0.16)}  # Dice: median and IQR
SIZES = ((20, 4), (100, 2), (1000, 1))  # subjects, and the mm of the atlas that is loaded and painted
SETTINGS = {"default settings": {}, "the paper's settings": {"prior": "uniform", "rule": "best"}}


def run(quick: bool) -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore", category=BrainWarning), tempfile.TemporaryDirectory() as folder:
        yield from table_1(5 if quick else 100)
        if data := real_data():
            yield from real_masks(data / "soop", quick)
            yield from examples(data, Path(folder), quick)
        yield from side_by_side([at_size(*size, Path(folder, str(size[0]))) for size in SIZES[: 1 if quick else None]])


def table_1(n_studies: int) -> Iterator[Row]:
    for name, (median, spread) in PAPER.items():
        atlas = simulate.parcellation(len(simulate.network(name)) - 2, resolution=6)
        dice = {label: [] for label in SETTINGS}
        for seed in range(n_studies):
            truth = simulate.study(name, seed=seed)
            loads = lesion_loads(simulate.lesion_masks(truth.table, atlas, seed=seed), atlas, 1, show_progress=False)
            states = RegionStates(0.3).fit_transform(loads)
            for label, settings in SETTINGS.items():
                found = {
                    function: blanket_posterior(states.join(truth.table[function]), function, **settings).blanket
                    for function in truth.blankets
                }
                dice[label].append(simulate.dice(found, truth.blankets))
        for label, values in dice.items():
            low, middle, high = np.percentile(values, [25, 50, 75])
            what = f"Dice from images, network {name}, {label}, {n_studies} studies"
            measured = f"median {middle:.2f} (IQR {high - low:.2f}), mean {np.mean(values):.3f}"
            goal = (
                ("", None)
                if SETTINGS[label]
                else ("median 1, mean ≥ 0.95", bool(middle == 1 and np.mean(values) >= 0.95))
            )
            yield Row(what, measured, *goal, f"the paper: {median} ({spread})")


def real_masks(soop: Path, quick: bool) -> Iterator[Row]:
    atlas = Atlas.load(soop / "NIfTI/ArterialAtlas136.nii.gz")
    theirs = pd.read_csv(soop / "Scripts/artery.tsv", sep="\t", index_col=0).iloc[: 100 if quick else None, 1:]
    paths = [soop / f"NIfTI/bwsr{subject}_lesion.nii.gz" for subject in theirs.index]
    error = np.abs(lesion_loads(paths, atlas, show_progress=False).to_numpy()[:, :31] - theirs.to_numpy()).max()
    yield Row(f"Loads of {len(paths):,} SOOP masks against the authors'", f"{error:.1e}", "≤ 1e-6", bool(error <= 1e-6))

    some = paths[:100]
    ours = seconds(partial(lesion_loads, some, atlas, n_jobs=1, show_progress=False)) / len(some)
    masker = NiftiLabelsMasker(atlas.image, standardize=None).fit()
    masking = seconds(lambda: [masker.transform(path) for path in some[:10]], 2) / 10
    reading = seconds(lambda: [np.asarray(nib.load(path).dataobj).shape for path in some], 2) / len(some)
    yield race("`lesion_loads`, a 1 mm mask, one thread", ours, "nilearn `NiftiLabelsMasker`", masking, 10)
    measured, peer = f"{ours / reading:.2f}x its time", f"nibabel: {duration(reading)}"
    yield Row("`lesion_loads` beside only reading the files", measured, "≤ 1.3x", ours <= 1.3 * reading, peer)

    script = "import sys; from pgmpy_brain.imaging import measure_lesions; measure_lesions(sys.argv[2:], sys.argv[1])"
    few, many = (process("-c", script, soop / "NIfTI/ArterialAtlas136.nii.gz", *own)[1] for own in (paths[:20], paths))
    what = f"Peak memory of `measure_lesions`, 20 and {len(paths):,} masks"
    yield Row(what, f"{few:.0f} MB and {many:.0f} MB", "within 10%", many <= 1.1 * few)


def examples(data: Path, out: Path, quick: bool) -> Iterator[Row]:
    design = ["--where", "Age>=60", "--regions", "Hippocampus", "--regions", "Amygdala", "--icv", "eTIV"]
    design += ["--function", "Dementia=CDR>=0.5", "--function", "Aging=Age>=78"]
    spent = process(
        "-m", "pgmpy_brain", "volumes", data / "oasis1/oasis1_aseg_cdr.csv", *design, "--out", out / "oasis"
    )
    yield Row("`volumes`, 188 OASIS subjects", cost(*spent))
    if not quick:
        masks = data / "soop/NIfTI"
        files = ["--atlas", masks / "ArterialAtlas136.nii.gz", "--labels", masks / "ArterialAtlas136.txt"]
        files += ["--behavior", data / "soop/Scripts/participants.tsv", "--out", out / "soop"]
        spent = process("-m", "pgmpy_brain", "lesions", masks, *files, "--function", "Severe=nihss>=10")
        agree = json.loads((out / "soop/results.json").read_bytes())["region_graph"]["converged"]
        measured, met = f"{cost(*spent)}; chains {'agree' if agree else 'disagree'}", spent[0] <= 15 and agree
        yield Row("`lesions`, 944 SOOP patients", measured, "≤ 15 s, converged", met)


def at_size(n_subjects: int, resolution: int, folder: Path) -> dict[str, str]:
    """Time everything on a simulated cohort with 12 regions at 4 mm."""
    truth, atlas = (
        simulate.study("d", n_subjects, n_regions=12).table.rename("sub-{}".format),
        simulate.parcellation(12),
    )
    masks = simulate.lesion_masks(truth, atlas)
    names = [f"{side}-region{number}" for number, side in itertools.product(range(6), ("Left", "Right"))]
    volumes = regional_volumes(masks, atlas, show_progress=False).set_axis(names, axis=1)
    icv = pd.Series(np.random.default_rng(0).normal(1.5e6, 1e5, n_subjects), volumes.index)
    (folder / "masks").mkdir(parents=True)
    for subject, mask in masks.items():
        mask.to_filename(folder / f"masks/{subject}.nii.gz")
        (stats := folder / f"freesurfer/{subject}/stats").mkdir(parents=True)
        rows = volumes.loc[subject].to_csv(sep=" ", header=False)
        (stats / "aseg.stats").write_text(f"# ColHeaders StructName Volume_mm3\n{rows}")
    atlas.image.to_filename(folder / "atlas.nii.gz")
    truth[["Fa", "Fb"]].rename_axis("ID").to_csv(folder / "scores.csv")

    images = {"atlas": atlas, "show_progress": False}
    functions = {
        "simulate.lesion_masks": partial(simulate.lesion_masks, truth, atlas),
        "lesion_loads": partial(lesion_loads, folder / "masks", **images),
        "measure_lesions": partial(measure_lesions, folder / "masks", **images),
        "regional_volumes": partial(regional_volumes, folder / "masks", **images),
        "read_freesurfer": partial(read_freesurfer, folder / "freesurfer"),
        "bilateral_sums": partial(bilateral_sums, volumes),
        "correct_for_icv": partial(correct_for_icv, volumes, icv),
        "RegionStates.fit_transform": partial(RegionStates(damage="low").fit_transform, volumes),
    }
    figures = {f"`{name}`": duration(seconds(work, 1)) for name, work in functions.items()}
    path = folder / "fine.nii.gz"
    resample_img(atlas.image, np.eye(3) * resolution, interpolation="nearest").to_filename(path)
    painting = seconds(lambda: Atlas.load(path).merge_sides().paint({"1": 1.0}), 1)
    figures["`Atlas.load`, `merge_sides` and `paint`"] = duration(painting)

    design = ["--behavior", folder / "scores.csv", "--function", "Fa", "--function", "Fb", "--out", folder / "out"]
    sources = {
        "lesions": [folder / "masks", "--atlas", folder / "atlas.nii.gz"],
        "volumes": [folder / "freesurfer", "--regions", "*"],
    }
    for command, source in sources.items():
        figures[f"`pgmpy-brain {command}`"] = cost(*process("-m", "pgmpy_brain", command, *source, *design))
    return figures

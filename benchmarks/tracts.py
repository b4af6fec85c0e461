"""Disconnection beside reference values, and deficits planted on a bundle or a region."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.streamlines import LazyTractogram

from benchmarks.harness import Row, cost, duration, process, real_data, seconds
from benchmarks.lesion_map import BRODMANN
from benchmarks.planted import cohort, noisy
from pgmpy_brain import blanket_posterior, simulate
from pgmpy_brain.imaging import Atlas, Tracts, disconnection
from pgmpy_brain.studies.measuring import measure

SEED, AAL = 2029, BRODMANN.with_name("aal.nii.gz")
_SCRIPT = "import sys; from pgmpy_brain.imaging import disconnection; disconnection(sys.argv[2:], sys.argv[1])"


def planted(regions: pd.DataFrame, bundles: pd.DataFrame, volumes: pd.Series, n_studies: int) -> Iterator[Row]:
    everything = regions.join(bundles)
    for kind, own, other, rivals in (("bundle", bundles, "region", regions), ("region", regions, "bundle", bundles)):
        rng, dice, misled, alone = np.random.default_rng(SEED), [], [], []
        for number in range(n_studies):
            testable = cohort(own, rng)
            truth = rng.choice(testable.columns)
            table = everything.loc[testable.index].assign(F=noisy(testable[truth], rng), volume=volumes)
            found = blanket_posterior(table, "F", overall="volume", min_load=0.1)
            dice.append(simulate.dice({"F": found.blanket}, {"F": {truth}}))
            misled.append((found.effects.loc[rivals.columns, "verdict"] == "evidence for").any())
            if kind == "bundle" and number < 10:
                without = blanket_posterior(table.drop(columns=own.columns), "F", overall="volume", min_load=0.1)
                alone.append((without.effects["verdict"] == "evidence for").sum())
        yield Row(f"Dice, the deficit is from a {kind}", f"{np.mean(dice):.3f}", "≥ 0.9", np.mean(dice) >= 0.9)
        peer = f"without tracts: {np.mean(alone):.1f} regions a study" if alone else ""
        share = np.mean(misled)
        yield Row(
            f"Those studies with evidence for a {other}", f"{share:.0%} of {n_studies}", "≤ 10%", share <= 0.1, peer
        )


def large(paths: list[Path], n_streamlines: int) -> Row:
    def streamlines() -> Iterator[np.ndarray]:
        rng = np.random.default_rng(SEED)
        for _ in range(n_streamlines // 1000):
            steps = rng.normal(size=(1000, 1, 3)) + rng.normal(0, 0.15, (1000, 100, 3)).cumsum(axis=1)
            lines = (steps / np.linalg.norm(steps, axis=2, keepdims=True)).cumsum(axis=1)
            yield from (lines - lines[:, 50:51] + rng.normal((0, -18, 15), 20, (1000, 1, 3))).astype(np.float32)

    with tempfile.TemporaryDirectory() as folder:
        nib.streamlines.save(LazyTractogram(streamlines, affine_to_rasmm=np.eye(4)), f"{folder}/whole.tck")
        taken, megabytes = process("-c", _SCRIPT, folder, *paths)
    what = f"`disconnection`, {n_streamlines:,} streamlines and {len(paths)} masks"
    return Row(what, cost(taken, megabytes), "≤ 2 GB", megabytes <= 2000)


def run(quick: bool) -> Iterator[Row]:
    if (data := real_data()) is None:
        return
    folder = data / "tracts/hcp1065"
    reference = pd.read_csv(data / "tracts/soop_disconnection.tsv.gz", sep="\t", index_col=0)
    masks = {name: data / f"soop/NIfTI/bwsr{name}_lesion.nii.gz" for name in reference.index[: 400 if quick else None]}
    atlas = Atlas.load(AAL, AAL.with_name("aal.nii.txt")) if AAL.exists() else None
    tracts, paths = Tracts.load(folder), list(masks.values())
    tables, volumes, *_ = measure(masks, atlas, tracts, False, None)
    errors = (tables["disconnection"] - reference.loc[list(masks)]).abs().to_numpy()
    measured = f"{errors.mean():.5f}; at most {errors.max():.3f}"
    yield Row(f"Mean difference from the reference, {len(masks):,} masks", measured, "≤ 0.002", errors.mean() <= 0.002)

    ours = seconds(lambda: disconnection(paths[:200], folder, 1), 1)
    theirs = seconds(lambda: [np.asarray(nib.load(path).dataobj).shape for path in paths[:200]], 1)
    measured, peer = f"{duration(ours)}, {ours / theirs:.2f} times", f"reading them with nibabel: {duration(theirs)}"
    yield Row(
        "`disconnection` of 200 masks, one core, tracts loaded too", measured, "≤ 1.5 times", ours <= 1.5 * theirs, peer
    )
    few, many = (process("-c", _SCRIPT, folder, *paths[:count])[1] for count in (20, 400))
    yield Row("Its peak memory, 20 and 400 masks", f"{few:.0f} and {many:.0f} MB", "flat", many <= 1.1 * few)
    yield large(paths[:20], 50_000 if quick else 1_000_000)
    if atlas is not None:
        yield from planted(tables["loads"], tables["disconnection"], volumes, 5 if quick else 50)

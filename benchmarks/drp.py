"""Dynamic Recursive Partitioning: false discoveries, power, accuracy, the paper's Table 2, and speed."""

import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import drp_peers
from benchmarks.harness import Row, cost, duration, false_rate, process, race, real_data, seconds, side_by_side
from pgmpy_brain.exceptions import BrainWarning
from pgmpy_brain.imaging import DRP, PocketPerceptron
from pgmpy_brain.imaging.drp.cells import Cells
from pgmpy_brain.simulate.maps import MapStudy, activation_maps
from pgmpy_brain.studies.drp_network import drp_network

_FIRST_SEED = 50_000
_SIZES = ((18, 4, 18), (18, 2, 180), (180, 2, 1800))  # maps, their mm, and the perceptron's subjects
_GROUPS = np.repeat(["control", "patient"], 9)


def run(quick: bool) -> Iterator[Row]:
    scale = 10 if quick else 1
    pool = _noise_pool(6 if quick else 30)
    yield from _noise(pool, scale)
    yield from _planted(scale)
    yield from _bridge(pool, scale)
    yield from _real_maps()
    yield from _speed(quick)


def _noise_pool(n_batches: int) -> Cells:
    """Sum maps of noise once. Each null study draws its subjects and their labels afresh from these."""
    studies = (activation_maps(seed=_FIRST_SEED - 1 - batch) for batch in range(n_batches))
    parts = [DRP(mask=study.mask).read(study.maps) for study in studies]
    sums, counts = np.vstack([part.sums for part in parts]), np.vstack([part.counts for part in parts])
    maps = [values for part in parts for values in part.voxels()]
    return Cells(parts[0].reader, pd.RangeIndex(len(sums)), sums, counts, maps)


def _drawn(pool: Cells, n_subjects: int, seed: int) -> Cells:
    rows = np.random.default_rng(_FIRST_SEED + seed).choice(len(pool.subjects), n_subjects, replace=False)
    return replace(pool.take(rows), subjects=pd.RangeIndex(n_subjects))


def _noise(pool: Cells, scale: int) -> Iterator[Row]:
    n_studies = 1000 // scale
    n_false = sum(len(DRP(seed=seed).fit(_drawn(pool, 18, seed), _GROUPS).regions_) > 0 for seed in range(n_studies))
    paper = np.mean([len(DRP(correction=None).fit(_drawn(pool, 18, seed), _GROUPS).regions_) for seed in range(30)])
    yield false_rate("DRP, noise: studies with a region", n_false, n_studies, f"paper's rule: {paper:.0f} regions each")
    for name, correction, n_studies in (("default", "fwer", 150 // scale), ("paper's rule", None, 60 // scale)):
        scores = [
            DRP(correction=correction, seed=seed).cross_validate(_drawn(pool, 18, seed), _GROUPS)
            for seed in range(n_studies)
        ]
        accuracies = [score.accuracy for score in scores]
        mean, error = np.mean(accuracies), np.std(accuracies, ddof=1) / np.sqrt(n_studies)
        above = sum(score.interval[0] > 0.5 for score in scores)
        measured = f"{mean:.1%} ± {error:.1%}; interval above chance in {above} of {n_studies}"
        yield Row(f"DRP, noise: cross-validated accuracy, {name}", measured, "50%", bool(abs(mean - 0.5) <= 3 * error))


def _touches(labels: np.ndarray, study: MapStudy) -> set[int]:
    return set(np.unique(labels[np.asarray(study.sphere.dataobj) > 0])) - {0}


def _planted(scale: int) -> Iterator[Row]:
    found = []
    for seed in range(150 // scale):
        study = activation_maps(effect=2, seed=_FIRST_SEED + seed)
        drp = DRP(mask=study.mask).fit(study.maps, study.groups)
        found.append(bool(_touches(np.asarray(drp.label_image_.dataobj), study)))
    power = float(np.mean(found))
    yield Row("DRP, sphere of 2 SD: found", f"{power:.1%} of {len(found)}", "≥ 85%", power >= 0.85)

    ours, peers = [], []
    for seed in range(60 // scale):
        study = activation_maps(effect=3, seed=2 * _FIRST_SEED + seed)
        scores = DRP(mask=study.mask).cross_validate(study.maps, study.groups)
        ours.append(scores.accuracy)
        if seed < max(2, 12 // scale):
            folds = scores.predictions.groupby("subject")["fold"].first()[study.groups.index]
            peers.append(drp_peers.accuracies(study, folds.to_numpy()))
    accuracy, paired = float(np.mean(ours)), np.mean(ours[: len(peers)])
    yield Row("DRP, sphere of 3 SD: accuracy", f"{accuracy:.1%} over {len(ours)} studies", "≥ 90%", accuracy >= 0.9)
    for method, theirs in pd.DataFrame(peers).mean().items():
        yield Row(f"DRP, the same folds of {len(peers)} studies", f"{paired:.1%}", peer=f"{method}: {theirs:.1%}")


def _bridge(pool: Cells, scale: int) -> Iterator[Row]:
    n_studies, n_false, groups = 1000 // scale, 0, np.repeat(["control", "patient"], 20)
    for seed in range(n_studies):
        found = drp_network(_drawn(pool, 40, seed), groups, seed=seed, region_graph=False)
        n_false += any(found.markov_blankets.values())
    yield false_rate("drp_network, noise, 40 subjects: studies with a blanket", n_false, n_studies)
    hits = []
    for seed in range(40 // scale):
        study = activation_maps(20, 20, 2, resolution=4, seed=3 * _FIRST_SEED + seed)
        found = drp_network(study.maps, study.groups, region_graph=False)
        blanket = found.regions.loc[list(found.markov_blankets["group"]), "label"]
        hits.append(blanket.isin(_touches(np.asarray(found.atlas.image.dataobj), study)).any())
    yield Row("drp_network, sphere of 2 SD, 40 subjects: in the blanket", f"{np.mean(hits):.0%} of {len(hits)}")


def _real_maps() -> Iterator[Row]:
    if (data := real_data()) is None:
        return
    table = pd.read_csv(next((data / "wager2008").glob("*.txt")), sep="\t")
    with warnings.catch_warnings(action="ignore", category=BrainWarning):  # Analyze files store no handedness.
        cells = DRP().read(data / "wager2008" / "con")
    high = table > table.median()
    regions = DRP().fit(cells, high["X_RVLPFC"]).regions_
    away = [np.linalg.norm(regions[["x", "y", "z"]] - [x, 24, 22], axis=1).min(initial=np.inf) for x in (-52, 52)]
    what = "DRP, Wager 2008, split on prefrontal activity: nearest cuboids to (∓52, 24, 22)"
    yield Row(what, f"{away[0]:.0f} and {away[1]:.0f} mm", "≤ 15 mm", bool(max(away) <= 15))
    drp = DRP().fit(cells, high["Y_Reappraisal_Success"])
    measured = f"{len(drp.regions_)} regions (p = {drp.p_value_:.2f})"
    yield Row("DRP, Wager 2008, split on reappraisal success", measured, "none", drp.regions_.empty)


def _speed(quick: bool) -> Iterator[Row]:
    from nilearn.mass_univariate import permuted_ols

    study = activation_maps(effect=3)
    mask = np.asarray(study.mask.dataobj) > 0
    voxels = np.array([np.asarray(image.dataobj)[mask] for image in study.maps.values()])
    tested = (study.groups == "patient").to_numpy(float)[:, None]
    theirs = seconds(lambda: permuted_ols(tested, voxels, n_perm=1000, random_state=0, n_jobs=1, verbose=0), 1)
    ours = seconds(lambda: DRP(n_jobs=1).fit(study.maps, study.groups))
    yield race("DRP.fit, 18 maps, 1,000 permutations, one job", ours, "nilearn permuted_ols", theirs, 25)
    yield from side_by_side([_at_size(*size) for size in _SIZES[: 1 if quick else None]])


def _at_size(n_maps: int, resolution: int, n_subjects: int) -> dict[str, str]:
    simulate = partial(activation_maps, n_maps // 2, n_maps // 2, 3, resolution=resolution)
    study = simulate()
    drp, features = DRP().fit(study.maps, study.groups), np.random.default_rng(0).standard_normal((n_subjects, 20))
    works = {
        "activation_maps": simulate,
        "DRP.fit": partial(drp.fit, study.maps, study.groups),
        "DRP.transform": partial(drp.transform, study.maps),
        "DRP.cross_validate": partial(drp.cross_validate, study.maps, study.groups),
        "drp_network": partial(drp_network, study.maps, study.groups),
        "PocketPerceptron.fit": partial(PocketPerceptron().fit, features, np.arange(n_subjects) % 2),
    }
    with warnings.catch_warnings(action="ignore", category=BrainWarning):  # 18 subjects are few to split.
        figures = {f"`{name}`": duration(seconds(work, 1 if n_maps > 18 else 2)) for name, work in works.items()}
    return figures | {"`pgmpy-brain drp`": _command(study)}


def _command(study: MapStudy) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for subject, image in study.maps.items():
            image.to_filename(folder / f"{subject}.nii")
        study.groups.to_csv(folder / "groups.csv")
        options = ("--behavior", folder / "groups.csv", "--function", "group", "--out", folder / "out")
        return cost(*process("-m", "pgmpy_brain", "drp", folder, *options))

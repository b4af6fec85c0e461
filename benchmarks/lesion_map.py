"""The lesion map on deficits planted on real masks, beside voxel-wise tests and support-vector regression."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from nilearn.mass_univariate import permuted_ols
from sklearn.svm import SVR

from benchmarks.harness import Row, cost, dice, false_rate, process, race, real_data, seconds
from pgmpy_brain import LesionMap
from pgmpy_brain.imaging.lesion_map.coarse import FULL, CoarseMasks, coarsened

SEED, N_PEER_STUDIES = 2028, 12
BRODMANN = Path("/usr/share/mricron/templates/brodmann.nii.gz")  # from Debian's mricron-data
KINDS = ("sphere", "Brodmann area", "tract", "pair")
LEVELS = np.array([0.2, 0.4, 0.6, 0.8])


class Truths:
    """Spheres, Brodmann areas of one side and tracts, on the masks' grid."""

    def __init__(self, data: Path, grid: nib.Nifti1Image) -> None:
        self.points = apply_affine(grid.affine, np.indices(grid.shape).transpose(1, 2, 3, 0))
        areas, tracts = nib.load(BRODMANN), nib.load(data / "tracts/HCP842_tractography.nii.gz", keep_file_open=True)
        labels, left = np.asarray(areas.dataobj), self.points[..., 0] < 0
        both = [coarsened(labels == number, areas.affine, grid) >= 0.5 for number in np.unique(labels)[1:]]
        bundles = (tracts.dataobj[..., number] > 0 for number in range(tracts.shape[3]))
        self.shapes = {
            "Brodmann area": [area & side for area in both for side in (left, ~left)],
            "tract": [coarsened(bundle, tracts.affine, grid) >= 0.5 for bundle in bundles],
        }

    def draw(self, kind: str, masks: CoarseMasks, rng: np.random.Generator) -> list[np.ndarray]:
        """Draw parts of 1 to 50 ml, at least half of each of which is lesioned in 5 patients or more."""
        if kind == "pair":
            return [self.draw(KINDS[rng.integers(3)], masks, rng)[0] for _ in range(2)]
        overlap = masks.overlap()
        while True:
            if kind == "sphere":
                part = np.linalg.norm(self.points - rng.choice(self.points[overlap >= 10]), axis=3) <= rng.uniform(
                    8, 16
                )
            else:
                part = self.shapes[kind][rng.integers(len(self.shapes[kind]))]
            if 1000 <= 27 * part.sum() <= 50_000 and (overlap[part] >= 5).mean() >= 0.5:
                return [part]


def noisy(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return signal + rng.normal(0, signal.std(), len(signal))


def planted(truths: Truths, kind: str, masks: CoarseMasks, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    parts = np.array(truths.draw(kind, masks, rng))
    loads = masks.loads(parts.reshape(len(parts), -1))
    return parts.any(axis=0), noisy((loads / loads.std(axis=0)).sum(axis=1), rng)


def cohorts(everyone: CoarseMasks, name: str, rng: np.random.Generator) -> CoarseMasks:
    """Draw 300 patients, or take the 130 largest lesions that lie on the left, as a chronic cohort's do."""
    if name == "acute":
        return everyone.take(rng.choice(np.flatnonzero(everyone.volumes), 300, replace=False))
    x = everyone.grid.affine[0, 0] * np.indices(everyone.grid.shape)[0] + everyone.grid.affine[0, 3]
    on_left = everyone.shares @ (x < 0).ravel().astype(float) * 27 / FULL > 0.9 * everyone.volumes
    return everyone.take(np.argsort(everyone.volumes * on_left)[-130:])


def peers(masks: CoarseMasks, scores: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    tested = masks.overlap() >= 5
    voxels = masks.shares[:, tested.ravel()].toarray() / FULL

    def painted(chosen: np.ndarray) -> np.ndarray:
        found = tested.copy()
        found[tested] = chosen
        return found

    for name, confound in (("voxel-wise", None), ("adjusted", masks.volumes[:, None])):
        fit = permuted_ols(scores[:, None], voxels, confound, n_perm=100, two_sided_test=False, random_state=0)
        yield name, painted(fit["logp_max_t"][0] >= -np.log10(0.05))
    # As Zhang et al. (2014): lesions of unit length, an RBF kernel, and each voxel's weight against shuffled scores.
    voxels /= np.linalg.norm(voxels, axis=1, keepdims=True).clip(1e-9)
    gram = voxels @ voxels.T
    kernel = np.exp(-5 * (np.diag(gram) + np.diag(gram)[:, None] - 2 * gram))
    duals = np.zeros((200, len(scores)))
    for row, own in enumerate([scores, *(rng.permutation(scores) for _ in duals[1:])]):
        fit = SVR(kernel="precomputed", C=30).fit(kernel, own / own.std())
        duals[row, fit.support_] = fit.dual_coef_[0]
    yield "SVR", painted((duals @ voxels).argmax(axis=0) == 0)


def accuracy(everyone: CoarseMasks, truths: Truths, name: str, least: float, n_studies: int) -> Iterator[Row]:
    found, counts = defaultdict(list), np.zeros((2, len(LEVELS)))
    for number in range(n_studies):
        rng = np.random.default_rng([SEED, number])
        masks, kind = cohorts(everyone, name, rng), KINDS[number % 4]
        truth, scores = planted(truths, kind, masks, rng)
        fit = LesionMap(seed=number).fit(masks, scores)
        found["ours"].append(dice(fit.label_image_.get_fdata() > 0, truth))
        near = np.abs(fit.probability_image_.get_fdata() - LEVELS[:, None, None, None]) <= 0.1
        counts += (near & truth).sum(axis=(1, 2, 3)), near.sum(axis=(1, 2, 3))
        for peer, chosen in peers(masks, scores, rng) if number < N_PEER_STUDIES else ():
            found[peer].append(dice(chosen, truth))
    ours, cohort = np.array(found.pop("ours")), {"acute": "300 patients", "chronic": "130 large left lesions"}[name]
    others = "; ".join(f"{peer} {np.mean(own):.2f}" for peer, own in found.items())
    ratio = ours[:N_PEER_STUDIES].mean() / np.mean(found["adjusted"])
    yield Row(f"Dice, {cohort}", f"{ours.mean():.3f} over {n_studies}", f"≥ {least}", ours.mean() >= least, others)
    yield Row("The same over the adjusted voxel-wise test's", f"{ratio:.1f} times", "≥ 1.3", ratio >= 1.3)
    yield Row(f"The same for a {' / '.join(KINDS)}", " / ".join(f"{ours[k::4].mean():.2f}" for k in range(4)))
    true = counts[0] / counts[1]
    what, met = f"True voxels among those given 0.2 / 0.4 / 0.6 / 0.8, {cohort}", np.abs(true - LEVELS).max() <= 0.1
    yield Row(what, " / ".join(f"{share:.2f}" for share in true), "within 0.1", met)


def null_rates(everyone: CoarseMasks, n_studies: int) -> Iterator[Row]:
    shapes = {"is noise": None, "follows lesion size": np.abs}
    for name, shape in shapes.items():
        rng, n_found = np.random.default_rng(SEED), 0
        for seed in range(n_studies):
            masks = cohorts(everyone, "chronic" if seed % 2 else "acute", rng)
            scores = rng.normal(size=len(masks.volumes)) if shape is None else noisy(shape(masks.volumes), rng)
            # The test alone decides whether there is a site, so short chains will do.
            n_found += len(LesionMap(max_moves=100, seed=seed).fit(masks, scores).regions_) > 0
        yield false_rate(f"Studies with a site, when the score {name}", n_found, n_studies)


def speed(everyone: CoarseMasks, truths: Truths, pattern: Path) -> Iterator[Row]:
    rng = np.random.default_rng(SEED)
    masks = cohorts(everyone, "acute", rng)
    voxels = masks.shares[:, (masks.overlap() >= 5).ravel()].toarray() / FULL
    scores = [planted(truths, kind, masks, rng)[1] for kind in KINDS]
    ours = np.mean([seconds(lambda own=own: LesionMap().fit(masks, own), 1) for own in scores])
    theirs = seconds(lambda: permuted_ols(scores[0][:, None], voxels, n_perm=1000, n_jobs=-1), 2)
    yield race("`LesionMap.fit`, 300 masks, with its test", ours, "`permuted_ols`, 1,000 permutations", theirs, 1)
    script = (
        "import sys, numpy as np, pgmpy_brain as pb; found = pb.LesionMap(); masks = found.read(sys.argv[1]);"
        "found.fit(masks, np.log1p(masks.volumes) + np.random.default_rng(0).normal(size=len(masks.volumes)))"
    )
    taken, megabytes = process("-c", script, pattern)
    yield Row("Reading and mapping 1,449 masks of 1 mm", cost(taken, megabytes), "≤ 2 GB", megabytes <= 2000)


def run(quick: bool) -> Iterator[Row]:
    if (data := real_data()) is None or not BRODMANN.exists():
        return
    pattern = data / "soop/NIfTI/*_lesion.nii.gz"
    everyone = LesionMap().read(pattern)
    truths = Truths(data, everyone.grid)
    yield from accuracy(everyone, truths, "acute", 0.5, 4 if quick else 80)
    yield from accuracy(everyone, truths, "chronic", 0.45, 4 if quick else 80)
    yield from null_rates(everyone, 4 if quick else 200)
    yield from speed(everyone, truths, pattern)

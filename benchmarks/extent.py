"""How well DRP's extent, its cuboids and a voxel-wise test outline planted spheres."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage

from benchmarks.harness import Row, dice
from pgmpy_brain.imaging import DRP
from pgmpy_brain.simulate.maps import MapStudy, activation_maps

_FIRST_SEED, _RESOLUTION, _BLUR = 70_000, 3, 8
# subjects, whether there is a second site, studies, and the Dice to reach
_ROWS = ((18, False, 40, 0.55), (60, False, 20, 0.9), (200, False, 10, 0.95), (60, True, 20, 0), (200, True, 10, 0))


def run(quick: bool) -> Iterator[Row]:
    for n_subjects, second, n_studies, target in _ROWS:
        ours, cuboids, voxelwise = [], [], []
        for number in range(2 if quick else n_studies):
            study, truth = _planted(n_subjects, second, _FIRST_SEED + number)
            drp = DRP().fit(study.maps, study.groups)
            ours.append(dice(drp.extent_image_.get_fdata() > 0, truth))
            cuboids.append(dice(drp.label_image_.get_fdata() > 0, truth))
            if number < 5:
                voxelwise.append(dice(_voxelwise(study), truth))
        what = f"`extent_image_`, {n_subjects} subjects, {'two sites' if second else 'one site'}: Dice"
        peer = f"cuboids: {np.mean(cuboids):.2f}; voxel-wise: {np.mean(voxelwise):.2f}"
        verdict = (f"≥ {target:.2f}", bool(np.mean(ours) >= target)) if target else ("", None)
        yield Row(what, f"{np.mean(ours):.3f} over {len(ours)} studies", *verdict, peer)


def _planted(n_subjects: int, second: bool, seed: int) -> tuple[MapStudy, np.ndarray]:
    study = activation_maps(n_subjects // 2, n_subjects // 2, resolution=_RESOLUTION, seed=seed)
    effect = 2 * study.sphere.get_fdata()
    if second:
        others = (activation_maps(0, 0, resolution=_RESOLUTION, seed=other) for other in count(100 * seed))
        effect += next(other for other in others if np.linalg.norm(other.centre - study.centre) > 48).sphere.get_fdata()
    blurred = ndimage.gaussian_filter(effect, _BLUR / np.sqrt(8 * np.log(2)) / _RESOLUTION) * study.mask.get_fdata()
    for subject in study.groups.index[study.groups == "patient"]:
        study.maps[subject].dataobj[...] += blurred
    return study, effect > 0


def _voxelwise(study: MapStudy) -> np.ndarray:
    found = study.mask.get_fdata() > 0
    voxels = np.array([np.asarray(image.dataobj)[found] for image in study.maps.values()])
    tested = (study.groups == "patient").to_numpy(float)[:, None]
    found[found.copy()] = permuted_ols(tested, voxels, n_perm=200, random_state=0)["logp_max_t"][0] >= -np.log10(0.05)
    return found

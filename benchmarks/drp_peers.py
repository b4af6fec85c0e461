"""The methods that Kontos et al. (2004) compare DRP with in their Table 2.

The paper only names them. Here the two distribution methods treat a map as a cloud of points in space, drawn in
proportion to how far each voxel exceeds 1, and Fisher's discriminant follows a PCA of the voxels.
"""

from collections import defaultdict

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pgmpy_brain.imaging import PocketPerceptron
from pgmpy_brain.simulate.maps import MapStudy

_N_POINTS, _N_COMPONENTS, _N_REPEATS = 300, 8, 5


def accuracies(study: MapStudy, folds: np.ndarray) -> dict[str, float]:
    """Give each method's accuracy when each subject is tested in the given fold."""
    mask = np.asarray(study.mask.dataobj) > 0
    places = np.argwhere(mask)
    voxels = np.array([np.asarray(image.dataobj)[mask] for image in study.maps.values()])
    labels = (study.groups == "patient").to_numpy(int)

    bins = np.ravel_multi_index(tuple((3 * (places - places.min(0)) // (np.ptp(places, axis=0) + 1)).T), (3, 3, 3))
    static = np.column_stack([voxels[:, bins == cuboid].mean(axis=1) for cuboid in np.unique(bins)])
    thinned = voxels[:, (places % 3 == 0).all(axis=1)]
    random, excess = np.random.default_rng(0), np.maximum(voxels - 1, 0, dtype=float)
    clouds = np.array([random.choice(places, _N_POINTS, p=weights / weights.sum()) for weights in excess], float)
    own = [_mixture(cloud) for cloud in clouds]

    right = defaultdict(list)
    for fold in np.unique(folds):
        train, test = folds != fold, np.flatnonzero(folds == fold)
        for repeat in range(_N_REPEATS):
            pocket = make_pipeline(StandardScaler(), PocketPerceptron(random_state=repeat))
            right["Static 3x3x3 partition"] += list(
                pocket.fit(static[train], labels[train]).predict(static[test]) == labels[test]
            )
        fisher = make_pipeline(PCA(train.sum() // 2, svd_solver="full"), LinearDiscriminantAnalysis())
        right["Fisher's discriminant"] += list(
            fisher.fit(thinned[train], labels[train]).predict(thinned[test]) == labels[test]
        )
        groups = [_mixture(np.vstack(clouds[train & (labels == label)])) for label in (0, 1)]
        for subject in test:
            likelihoods = [group.score(clouds[subject]) for group in groups]
            draws = own[subject].sample(1000)[0]
            divergences = [own[subject].score(draws) - group.score(draws) for group in groups]
            right["Maximum likelihood, EM"].append(np.argmax(likelihoods) == labels[subject])
            right["Kullback-Leibler, EM"].append(np.argmin(divergences) == labels[subject])
    return {method: float(np.mean(answers)) for method, answers in right.items()}


def _mixture(points: np.ndarray) -> GaussianMixture:
    return GaussianMixture(_N_COMPONENTS, reg_covar=1.0, random_state=0).fit(points)

"""From the posterior to the sites that are reported."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage, sparse

from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.lesion_map.coarse import FULL, CoarseMasks
from pgmpy_brain.imaging.lesion_map.posterior import Posterior
from pgmpy_brain.imaging.lesion_map.problem import Variables
from pgmpy_brain.imaging.lesion_map.shapes import BUNDLE, SHELLS, running_sums, shape_loads, space_of
from pgmpy_brain.imaging.sites import site_table

SHARE = 0.1  # of a site that a draw must cover, or that a lesion must take, to count
_CRUMB = 0.02  # A part with less of the reported probability than this is no site.


def label_sites(probability: np.ndarray, midline: int) -> np.ndarray:
    """Number the connected parts of the voxels that maximize the expected Dice, the most probable peak first.

    No part reaches across ``midline``, the first slice of the right hemisphere, so each side has its own peak.
    """
    ranked = np.sort(probability[probability > 0])[::-1]
    if not len(ranked):
        return np.zeros(probability.shape, np.int32)
    chosen = probability >= ranked[(ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())).argmax()]
    gap = min(max(midline, 0), len(chosen))
    parts, count = ndimage.label(np.insert(chosen, gap, False, axis=0), np.ones((3, 3, 3)))
    parts = np.delete(parts, gap, axis=0)
    masses = np.bincount(parts[chosen], probability[chosen])[1:]
    order = np.lexsort([-masses, -ndimage.maximum(probability, parts, np.arange(1, count + 1))])
    kept = order[masses[order] >= min(_CRUMB * masses.sum(), masses.max())]
    numbers = np.zeros(count + 1, np.int32)
    numbers[kept + 1] = np.arange(1, len(kept) + 1)
    return numbers[parts]


def site_loads(labels: nib.Nifti1Image, masks: CoarseMasks) -> np.ndarray:
    """Give subjects x sites of the lesioned share."""
    return masks.loads(_members(voxels(labels)))


def _members(labels: np.ndarray) -> np.ndarray:
    return labels.ravel() == np.arange(1, labels.max() + 1)[:, None]


def describe_sites(
    labels: np.ndarray, posterior: Posterior, masks: CoarseMasks, variables: Variables, atlas: Atlas | None
) -> pd.DataFrame:
    """Give each site's place, probability, effect and number of patients."""
    image, peaks = as_image(labels, masks.grid.affine), []
    for number in range(1, labels.max() + 1):
        own = np.where(labels == number, posterior.probability, 0)
        top = np.argwhere(own >= own.max() - 1e-9)  # The peak of a plateau is its middle.
        peaks.append(top[np.linalg.norm(top - top.mean(axis=0), axis=1).argmin()])
    loads, table = site_loads(image, masks), site_table(image, np.array(peaks), atlas)
    effects = _effects(loads, variables, posterior.draws.states[:, 1]) * np.ptp(loads, axis=0)[:, None]
    return table.assign(
        probability=_probabilities(labels, posterior, masks),
        peak_probability=np.array([posterior.probability[tuple(peak)] for peak in peaks]),
        effect=effects[:, 0],
        effect_low=effects[:, 0] - effects[:, 1],
        effect_high=effects[:, 0] + effects[:, 1],
        n_lesioned=(loads >= SHARE).sum(axis=0),
    )


def bundle_probabilities(posterior: Posterior, masks: CoarseMasks, candidates: np.ndarray) -> pd.Series:
    """Give the share of the draws that hold each bundle, and NaN for one that was no candidate."""
    (shapes, owners), held = posterior.draws.listed(), np.zeros((len(posterior.draws.states), masks.cut.shape[1] + 1))
    held[owners, shapes[:, BUNDLE].astype(int)] = 1
    names = masks.cut.columns
    return pd.Series(held.mean(axis=0)[candidates + 1], names[candidates], name="probability").reindex(names)


def _probabilities(labels: np.ndarray, posterior: Posterior, masks: CoarseMasks) -> np.ndarray:
    """Give the share of the draws that cover enough of each site, by taking the sites for lesions."""
    members = _members(labels)
    numbers, shares = pd.RangeIndex(len(members)), sparse.csr_array(FULL * members)
    sites = CoarseMasks(masks.grid, numbers, shares, members.sum(axis=1), pd.DataFrame(index=numbers), masks.bundles)
    (shapes, owners), covered = posterior.draws.listed(), np.zeros((len(posterior.draws.states), len(members)))
    np.add.at(covered, owners, shape_loads(shapes, space_of(sites), running_sums(sites)))
    return (covered >= SHARE * FULL * len(SHELLS) * sites.volumes).mean(axis=0)


def _effects(loads: np.ndarray, variables: Variables, forms: np.ndarray) -> np.ndarray:
    """Give each site's slope and its margin, beside the other sites and any probable overall damage."""
    if not loads.size:
        return np.empty((0, 2))
    leaf, rows = variables.leaf(loads)
    used = forms[forms >= 0]
    held = [leaf.overall[np.bincount(used).argmax()]] if 2 * len(used) > len(forms) else []
    sets = ([*held, *(other for other in rows if other != row), row] for row in rows)
    return np.array([leaf.family.effect(leaf.design, leaf.child, members)[:2] for members in sets])

"""How well a registered scan matches the template, whatever its contrast."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

LOWEST_SCORE = 0.25
_LEAST_COVERAGE = 0.7
_LARGEST_BRAIN = 2.3e6  # mm³. Past this, the template was fitted to the scalp.
_RIM = 4  # mm. The outline is left out, since any blob can be given a brain's outline.
_SMOOTHING = 1.5  # mm


@dataclass(frozen=True)
class Quality:
    """The check of one registration.

    Attributes
    ----------
    score : float
        How well the registered scan's edges line up with the template's, in the worst eighth of the brain: 0 is
        chance and 1 is perfect. The lesion is left out.
    coverage : float
        The share of the template's brain that lies in the scan's field of view.
    lesion_in_brain : float
        The share of the lesion that lies in the brain mask; 1 without a lesion.
    intracranial_volume : float
        In mm³, as the affine gives it.

    Examples
    --------
    >>> Quality(score=0.8, coverage=1.0, lesion_in_brain=0.1, intracranial_volume=1.5e6).problem
    'the lesion lies mostly outside the brain'
    """

    score: float
    coverage: float
    lesion_in_brain: float
    intracranial_volume: float

    @property
    def problem(self) -> str | None:
        """Why the registration must not be used, or None if it passes."""
        if not self.score >= LOWEST_SCORE:
            return "the registered scan does not match the template"
        if self.intracranial_volume > _LARGEST_BRAIN:
            return "the brain comes out too large to be one"
        if self.coverage < _LEAST_COVERAGE:
            return "the scan shows too little of the brain"
        if self.lesion_in_brain < 0.5:
            return "the lesion lies mostly outside the brain"
        return None


def interior(brain: np.ndarray, resolution: float) -> np.ndarray:
    """Give the voxels of the template's brain in which a match is judged."""
    return ndimage.binary_erosion(brain, iterations=round(_RIM / resolution))


def edge_agreement(
    scan: np.ndarray, template: np.ndarray, brain: np.ndarray, seen: np.ndarray, resolution: float
) -> float:
    """Score a scan on the working grid by the squared cosine between its gradients and the template's.

    Directions depend on neither contrast nor bias, and a warp that has only matched intensities does not align them.
    Strong edges of the template count most. Only the voxels that are ``seen`` count at all.
    """
    judged = interior(brain, resolution)
    ours, theirs = (
        np.array(np.gradient(ndimage.gaussian_filter(values, _SMOOTHING / resolution, output=float)))[:, judged]
        for values in (scan, template)
    )
    steepness = (ours**2).sum(axis=0)
    aligned = (ours * theirs).sum(axis=0) ** 2 / np.where(steepness > 0, steepness, np.inf)
    indices, seen = np.argwhere(judged), seen[judged]
    eighth = (indices > np.median(indices, axis=0)) @ [1, 2, 4]
    agreed, possible, n_seen = (np.bincount(eighth, seen * part) for part in (aligned, (theirs**2).sum(axis=0), 1))
    enough = n_seen > 0.25 * np.bincount(eighth)
    if not enough.any():
        return 0.0
    worst = (agreed[enough] / possible[enough]).min()
    return max(0.0, float(3 * worst - 1) / 2)  # Between random directions, the squared cosine averages 1/3.

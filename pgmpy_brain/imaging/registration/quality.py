"""How well a registered scan matches the template, whatever its contrast."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

LOWEST_SCORE = 0.55
_LEAST_COVERAGE = 0.7
_RIM = 4  # mm. The outline is left out, since any blob can be given a brain's outline.
_N_BINS = 32


@dataclass(frozen=True)
class Quality:
    """The check of one registration.

    Attributes
    ----------
    score : float
        The correlation ratio, from 0 to 1: how well the registered scan's intensity predicts the template's, inside
        the brain and outside the lesion.
    coverage : float
        The share of the template's brain that lies in the scan's field of view.
    lesion_in_brain : float
        The share of the lesion that lies in the brain mask; 1 without a lesion.

    Examples
    --------
    >>> Quality(score=0.8, coverage=1.0, lesion_in_brain=0.1).problem
    'the lesion lies mostly outside the brain'
    """

    score: float
    coverage: float
    lesion_in_brain: float

    @property
    def problem(self) -> str | None:
        """Why the registration must not be used, or None if it passes."""
        if not self.score >= LOWEST_SCORE:
            return "the registered scan does not match the template"
        if self.coverage < _LEAST_COVERAGE:
            return "the scan shows too little of the brain"
        if self.lesion_in_brain < 0.5:
            return "the lesion lies mostly outside the brain"
        return None


def interior(brain: np.ndarray, resolution: float) -> np.ndarray:
    """Give the voxels of the template's brain in which a match is judged."""
    return ndimage.binary_erosion(brain, iterations=round(_RIM / resolution))


def correlation_ratio(scan: np.ndarray, template: np.ndarray) -> float:
    """Give the root of the share of the template's variance that the scan's intensity, in equal-count bins, explains."""
    if scan.size < 10 * _N_BINS:
        return 0.0
    bins = np.searchsorted(np.quantile(scan, np.arange(1, _N_BINS) / _N_BINS), scan)
    means = np.bincount(bins, template) / np.maximum(np.bincount(bins), 1)
    return float(means[bins].std() / template.std())

"""Bias correction and three-tissue segmentation."""

import numpy as np

from pgmpy_brain.imaging.registration.alignment import Image

TISSUES = ("csf", "gray", "white")  # from dark to bright on a T1
_BIAS_GRID = 6.5  # mm. The field is smooth, so it is fitted to a sample.


def without_bias(scan: Image, mask: Image) -> Image:
    """Divide out the smooth field that N4 finds within a mask."""
    import ants

    shrink = max(1, round(_BIAS_GRID / max(scan.spacing)))
    positive = mask * (scan > 0)  # N4 works on logarithms.
    return ants.n4_bias_field_correction(
        scan, positive, shrink_factor=shrink, convergence={"iters": [25] * 3, "tol": 1e-6}
    )


def is_t1(scan: np.ndarray, template: np.ndarray) -> bool:
    """Say whether paired intensities show CSF, gray and white matter ever brighter, as the template does."""
    if not scan.size:
        return False
    bands = np.quantile(template, [[0, 0.04], [0.2, 0.45], [0.8, 1]])
    csf, gray, white = (np.median(scan[(low <= template) & (template <= high)]) for low, high in bands)
    return bool(csf < gray < white / 1.05)


def segment(scan: Image, brain: Image) -> np.ndarray:
    """Give each tissue's probability, by Atropos. No spatial prior pulls an atrophic brain towards the template."""
    import ants

    found = ants.atropos(scan, brain, i="kmeans[3]", m="[0.1,1x1x1]", c="[3,0]", r=0)  # r=0: a constant seed
    return np.array([probability.numpy() for probability in found["probabilityimages"]])

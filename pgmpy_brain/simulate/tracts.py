"""A few small bundles that run roughly where the left hemisphere's tracts do."""

import numpy as np
from scipy.interpolate import make_interp_spline

from pgmpy_brain.exceptions import check_count

_COURSES = {  # in MNI mm
    "arcuate": [(-48, 18, 14), (-36, -8, 28), (-36, -42, 26), (-42, -44, 2), (-54, -28, -8)],
    "corticospinal": [(-6, -28, -36), (-16, -18, -10), (-24, -16, 14), (-26, -20, 40), (-24, -24, 64)],
    "frontal_aslant": [(-48, 12, 8), (-32, 10, 22), (-20, 10, 42), (-8, 8, 60)],
    "inferior_longitudinal": [(-40, 2, -30), (-42, -22, -12), (-36, -54, -4), (-22, -88, 2)],
}
_N_POINTS, _SPREAD = 24, 2.5  # of a streamline; mm


def bundles(n_streamlines: int = 100, seed: int = 0) -> dict[str, list[np.ndarray]]:
    """Simulate four bundles of the left hemisphere, which fan out at their ends. They are no anatomical atlas.

    Parameters
    ----------
    n_streamlines : int, default 100
        Of each bundle.
    seed : int, default 0
        The same seed gives the same streamlines.

    Returns
    -------
    dict
        Each bundle's streamlines by its name, as `Tracts.load` takes them: arrays of points x 3, in MNI mm.

    Examples
    --------
    >>> {name: len(streamlines) for name, streamlines in bundles(20).items()}
    {'arcuate': 20, 'corticospinal': 20, 'frontal_aslant': 20, 'inferior_longitudinal': 20}
    """
    check_count("n_streamlines", n_streamlines, 1, 10**6)
    rng, along, found = np.random.default_rng(seed), np.linspace(-1, 1, _N_POINTS), {}
    for name, course in _COURSES.items():
        middle = make_interp_spline(np.linspace(-1, 1, len(course)), course)(along)
        shift, fan = rng.normal(0, _SPREAD, (2, n_streamlines, 1, 3))
        found[name] = list(middle + shift + fan * along[:, None] ** 3)
    return found

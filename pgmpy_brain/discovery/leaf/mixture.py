"""A posterior as a few weighted fits, for predictions that average over blankets."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pgmpy_brain.data.ordering import by_first_appearance
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.remainder import with_remainder
from pgmpy_brain.families.base import Fit, Prediction

_N_FITS = 24

type SetWeights = Mapping[tuple[int, ...], float]  # by the rows of a set's regions, without the held ones


class Component(NamedTuple):
    """One way in which a function may depend on the regions."""

    weight: float
    shape: int  # the position of its design among the scorer's
    form: list[int]  # the row of its form of overall damage, if it has one
    regions: tuple[int, ...]

    def fit(self, leaf: Leaf) -> Fit:
        """Fit it to the leaf's subjects."""
        return leaf.family.fit(leaf.scorer.designs[self.shape], leaf.child, [*self.form, *self.regions])


def components(leaf: Leaf, sets: SetWeights) -> list[Component]:
    """Share each set's weight among the variants of the score, and list the parts, the heaviest first."""
    by_size, found, everything = defaultdict(list), [], np.arange(len(leaf.columns.names))
    for members in sorted(sets):
        by_size[len(members)].append(members)
    total, variants = sum(sets.values()), leaf.scorer.variants
    for size, level in by_size.items():
        shares = np.ones((1, len(level)))
        if len(variants) > 1:
            rows = np.array(level, np.int16).reshape(len(level), size)
            shares = softmax(leaf.scorer.by_variant(leaf.child, everything, rows), axis=0)
        found += [
            Component(share * sets[members] / total, *variant, members)
            for variant, own in zip(variants, shares.tolist(), strict=True)
            for members, share in zip(level, own, strict=True)
        ]
    return sorted(found, key=lambda part: -round(part.weight, 12))


def thinned(parts: list[Component], count: int = _N_FITS) -> list[Component]:
    """Keep about ``count`` parts. The heavy ones stay as they are, and evenly spaced light ones stand for the rest."""
    heavy = [part for part in parts if part.weight >= 1 / count]
    if not (light := parts[len(heavy) :]):
        return heavy
    cumulative = np.cumsum([part.weight for part in light])
    n_light = int(np.ceil(cumulative[-1] * count)) if cumulative[-1] > 1e-3 else 0
    picked = np.searchsorted(cumulative, (np.arange(n_light) + 0.5) / max(n_light, 1) * cumulative[-1])
    return heavy + [light[place]._replace(weight=cumulative[-1] / n_light) for place in picked]


def predict_from(leaf: Leaf, sets: SetWeights, values: np.ndarray, remainder: bool = False) -> Prediction:
    """Learn from the leaf's subjects, and predict those in ``values``, which is laid out as the leaf's own.

    With ``remainder``, also use what all the regions together add to the likeliest set.
    """
    parts = thinned(components(leaf, sets))
    if remainder and (wider := with_remainder(leaf, [*parts[0].form, *parts[0].regions], values)):
        parts = [part._replace(regions=(*part.regions, len(values))) for part in parts]
        leaf, values = wider
    fits, new = [part.fit(leaf) for part in parts], [design.of(values) for design in leaf.scorer.designs]
    weights = np.array([part.weight for part in parts])
    found = fits[0].averaged(fits, weights / weights.sum(), [new[part.shape] for part in parts])
    if found.probabilities is None:
        return found
    # A tie goes to the commonest state, and never to the one whose name comes first.
    known = leaf.columns.values[leaf.child]
    states = by_first_appearance(known).astype(int)
    states = states[np.argsort(-np.bincount(known.astype(int))[states], kind="stable")]
    return found._replace(value=states[found.probabilities[:, states].round(9).argmax(axis=1)].astype(float))

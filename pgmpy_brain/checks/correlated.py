"""Two scores of the same patients share their noise, so the evidence on their regions is not independent.

Each function is taken as its nearest least-squares problem, and the two as seemingly unrelated regressions. The ratio
of that marginal likelihood to the one of independent errors corrects the weight of a pair of parent sets.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.discovery.leaf.mixture import SetWeights, components
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.families.gram import explain

_CLEAR = 2.5  # standard errors from 0, below which a correlation is taken for none
_HIGHEST = 0.98

type Rows = tuple[int, ...]


class SharedNoise:
    """The correlation of two functions' residuals, in the subjects who have both."""

    def __init__(self, leaves: Sequence[Leaf], sets: Sequence[SetWeights]) -> None:
        _, *shared = np.intersect1d(leaves[0].subjects, leaves[1].subjects, return_indices=True)
        self.correlation, self.matters, n = 0.0, False, len(shared[0])
        if n < 10:
            return
        self._x, self._y, errors = zip(*map(_working_problem, leaves, sets, shared, strict=True), strict=True)
        self.correlation = float(errors[0] @ errors[1] / n)
        self.matters = abs(self.correlation) * np.sqrt(n) > _CLEAR
        self._first = np.append(leaves[0].design.first, len(self._x[0]) + leaves[1].design.first[1:])
        self._offset = len(leaves[0].columns.names)

    def log_corrections(self, first: Sequence[Rows], second: Sequence[Rows]) -> np.ndarray:
        """Give, up to a constant, what to add to the log weight of each pair of the two functions' sets."""
        corrections = np.zeros((len(first), len(second)))
        if not self.matters:
            return corrections
        pairs = defaultdict(list)
        for (i, a), (j, b) in itertools.product(enumerate(first), enumerate(second)):
            pairs[len(a) + len(b)].append((i, j, *a, *(self._offset + row for row in b)))
        x, owner = np.vstack(self._x), np.repeat([0, 1], [len(own) for own in self._x])
        products, variables = x @ x.T, np.arange(len(self._first) - 1)
        prior = products * (owner == owner[:, None]) / x.shape[1] + 1e-9 * np.eye(len(x))
        for sign, correlation in ((1, np.clip(self.correlation, -_HIGHEST, _HIGHEST)), (-1, 0.0)):
            precision = np.linalg.inv([[1, correlation], [correlation, 1]])
            gram = products * precision[owner][:, owner] + prior
            target = (x * (precision @ np.array(self._y))[owner]).sum(axis=1)
            for level in map(np.array, pairs.values()):
                explained, determinants = explain(gram, target, self._first, variables, level[:, 2:].astype(np.int16))
                corrections[level[:, 0], level[:, 1]] += sign * (explained - np.log(determinants)) / 2
        return corrections


def _working_problem(leaf: Leaf, sets: SetWeights, subjects: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give the regressors, the response and the residuals of the likeliest fit, in units of its noise."""
    best = components(leaf, sets)[0]
    design, (response, weights) = leaf.scorer.designs[best.shape], best.fit(leaf).working()
    roots = np.sqrt(weights[subjects])
    held = LeastSquares(design.matrix(best.form)[:, subjects] * roots)
    x, y = held.residuals(design.rows[:, subjects] * roots), held.residuals(response[subjects] * roots)
    errors = LeastSquares(x[design.index(best.regions)]).residuals(y)
    noise = np.sqrt((errors**2).mean()) or np.inf
    return x, y / noise, errors / noise

"""Variable elimination on bare arrays, for the thousands of small networks that an interval needs.

Each has another graph, and pgmpy or opt_einsum would spend several times longer on setting up than on the sums.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pgmpy_brain.exceptions import InputError

MAX_FACTOR = 2**27  # cells, which is 1 GB
Factor = tuple[Sequence[int], np.ndarray]  # variables in rising order, and a table with an axis for each


def check_factor(n_cells: int) -> None:
    """Refuse a query whose largest factor is past the limit."""
    if n_cells > MAX_FACTOR:
        raise InputError(
            f"This query needs a factor of {n_cells:.1e} cells; the limit is {MAX_FACTOR:.1e}. Give evidence on more "
            "of the parents of what you ask about, or fit with a lower max_indegree."
        )


def marginal(factors: Sequence[Factor], kept: Sequence[int], n_states: Sequence[int]) -> np.ndarray:
    """Multiply the factors and sum out every variable but the ``kept``, whose order the axes take."""
    steps = _plan(factors, kept)
    check_factor(max(math.prod([n_states[row] for row in scope]) for _, scope in steps))
    for hidden, scope in steps:
        joined = [factor for factor in factors if hidden is None or hidden in factor[0]]
        aligned = [table.reshape([n_states[row] if row in own else 1 for row in scope]) for own, table in joined]
        product = functools.reduce(np.multiply, aligned)
        if hidden is not None:
            factors = [factor for factor in factors if hidden not in factor[0]]
            factors.append(([row for row in scope if row != hidden], product.sum(axis=scope.index(hidden))))
    return product.transpose([scope.index(row) for row in kept])


def _plan(factors: Sequence[Factor], kept: Sequence[int]) -> list[tuple[int | None, list[int]]]:
    """List the variables to sum out, the least linked first, each with those that it meets. The last step has none."""
    near: dict[int, set[int]] = defaultdict(set)
    for scope, _ in factors:
        for row in scope:
            near[row].update(scope)
    waiting = sorted(near.keys() - set(kept))
    steps: list[tuple[int | None, list[int]]] = []
    while waiting:
        waiting.remove(hidden := min(waiting, key=lambda row: len(near[row])))
        steps.append((hidden, sorted(near[hidden])))
        others = near.pop(hidden) - {hidden}
        for row in others:
            near[row] |= others
            near[row].remove(hidden)
    return [*steps, (None, sorted(kept))]

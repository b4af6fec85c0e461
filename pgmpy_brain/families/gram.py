"""How much each of many sets of regressors explains, from their inner products alone."""

import math

import numpy as np

from pgmpy_brain.compiled import kernel
from pgmpy_brain.families.design import COLLINEAR


@kernel
def explain(
    gram: np.ndarray, target: np.ndarray, first: np.ndarray, candidates: np.ndarray, sets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each set, give ``t' G⁻¹ t`` and the determinant of ``G``, where those are its parts of the arguments.

    A Cholesky factor grows one regressor at a time, and keeps the part that a set shares with the one before.
    """
    size, p = sets.shape[1], len(gram)
    widest = 1
    for variable in candidates:
        widest = max(widest, first[variable + 1] - first[variable])
    factor = np.empty((size * widest + 1, p))
    # After i regressors: what is left of each row's variance and of its covariance with the target, and the results.
    variance, covariance = np.empty(factor.shape), np.empty(factor.shape)
    summed, product = np.zeros(len(factor)), np.ones(len(factor))
    for j in range(p):
        variance[0, j], covariance[0, j] = gram[j, j], target[j]
    used = np.zeros(size + 1, np.int64)
    explained, determinants = np.empty(len(sets)), np.empty(len(sets))
    for row in range(len(sets)):
        kept = 0
        while row and kept < size - 1 and sets[row, kept] == sets[row - 1, kept]:
            kept += 1
        i = used[kept]
        for place in range(kept, size):
            parent = candidates[sets[row, place]]
            for x in range(first[parent], first[parent + 1]):
                inverse = 1 / variance[i, x] if variance[i, x] > COLLINEAR * variance[0, x] else 0.0
                summed[i + 1], product[i + 1] = summed[i] + covariance[i, x] ** 2 * inverse, product[i] * variance[i, x]
                if place < size - 1 or x < first[parent + 1] - 1:  # The last regressor needs no row of the factor.
                    for j in range(p):
                        factor[i, j] = gram[x, j]
                    for earlier in range(i):
                        for j in range(p):
                            factor[i, j] -= factor[earlier, x] * factor[earlier, j]
                    scale = math.sqrt(inverse)
                    for j in range(p):
                        factor[i, j] *= scale
                        variance[i + 1, j] = variance[i, j] - factor[i, j] ** 2
                        covariance[i + 1, j] = covariance[i, j] - factor[i, j] * covariance[i, x] * scale
                i += 1
            used[place + 1] = i
        explained[row], determinants[row] = summed[i], product[i]
    return explained, determinants

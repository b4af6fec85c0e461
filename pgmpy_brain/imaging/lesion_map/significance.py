"""Does any site matter? The permutation test, with a statistic over a lattice of spheres."""

import numpy as np

from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.significance import NullModel, PValue, permutation_test
from pgmpy_brain.families.averaged import log_sum
from pgmpy_brain.families.numbers import log_bayes_factor

_NEGLIGIBLE = 1e-4  # share of a load's sum of squares, below which single precision leaves only rounding


def p_value(leaf: Leaf, loads: np.ndarray, sign: float, alpha: float, seed: int) -> PValue:
    """Test that the function is independent of all ``loads``, given the covariates and overall damage.

    The statistic is the Bayes factor of the best load, with or without overall damage, against overall damage alone
    or nothing. A ``sign`` of 1 or -1 counts only loads that raise the function, or that lower it.
    """
    design, floor = leaf.design, _NEGLIGIBLE * np.einsum("ij,ij->i", loads, loads)
    forms = design.adjusted[design.index(leaf.overall)]
    forms = np.vstack([np.zeros(loads.shape[1]), forms / np.linalg.norm(forms, axis=1, keepdims=True).clip(1e-300)])
    n_regressors = (np.arange(len(forms)) > 0)[:, None]
    log_priors = np.where(n_regressors, -np.log(max(len(forms) - 1, 1)), 0)
    shared = forms.astype(np.float32) @ loads.T
    held = loads @ design.basis.T.astype(np.float32)
    variances = floor / _NEGLIGIBLE - (held**2).sum(axis=1) / loads.shape[1] - shared**2
    scales = 1 / np.sqrt(np.where(variances > floor, variances, np.inf))

    def statistic(rows: np.ndarray) -> np.ndarray:
        left = design.covariates.residuals(rows)
        left /= np.linalg.norm(left, axis=1, keepdims=True).clip(1e-300)
        products, fitted = left.astype(np.float32) @ loads.T, forms @ left.T
        gains = np.empty_like(fitted)
        for form, own in enumerate(fitted.astype(np.float32)):
            partial = products - np.outer(own, shared[form])
            partial *= scales[form]
            up, down = partial.max(axis=1) * (sign >= 0), -partial.min(axis=1) * (sign <= 0)
            gains[form] = np.maximum(up, down).clip(0) ** 2
        some = log_priors + log_bayes_factor(fitted**2 + gains, n_regressors + 1, design)
        # Rounded, so that shuffles which tie with the data do so in single precision too.
        return (log_sum(some) - log_sum(log_priors + log_bayes_factor(fitted**2, n_regressors, design))).round(2)

    return permutation_test(statistic, NullModel.of(leaf), alpha, seed)

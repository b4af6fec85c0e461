"""Does any site matter? The permutation test, with a statistic over a lattice of spheres."""

import numpy as np

from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.significance import NullModel, PValue, permutation_test
from pgmpy_brain.families.averaged import log_sum
from pgmpy_brain.families.numbers import log_bayes_factor

_NEGLIGIBLE = 1e-4  # share of a load's sum of squares, below which single precision leaves only rounding
_SECOND_SITE = -3.0  # its log weight, which offsets what the best of many loads gains by chance
_ALIKE = 0.01  # the least share of a second load's variance that is taken to be its own


def p_value(leaf: Leaf, loads: np.ndarray, sign: float, alpha: float, seed: int) -> PValue:
    """Test that the function is independent of all ``loads``, given the covariates and overall damage.

    The statistic is the Bayes factor of the best load, alone or with its best partner and with or without overall
    damage, against overall damage alone or nothing. A ``sign`` of 1 or -1 counts only loads that raise the function,
    or that lower it.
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

    def partner_gains(partial: np.ndarray, best: np.ndarray, form: int) -> np.ndarray:
        """Give the most that a second load adds to R squared, if it pushes the same way as each row's best."""
        own = np.take_along_axis(partial, best[:, None], axis=1)
        correlations = loads[best] @ loads.T - held[best] @ held.T / loads.shape[1]
        correlations -= np.outer(shared[form, best], shared[form])
        correlations *= np.outer(scales[form, best], scales[form])
        second = (partial - own * correlations) / np.sqrt(np.maximum(1 - correlations**2, _ALIKE))
        return (second * np.sign(own)).max(axis=1).clip(0) ** 2

    def statistic(rows: np.ndarray) -> np.ndarray:
        left = design.covariates.residuals(rows)
        left /= np.linalg.norm(left, axis=1, keepdims=True).clip(1e-300)
        products, fitted = left.astype(np.float32) @ loads.T, forms @ left.T
        partial = products - fitted.astype(np.float32)[..., None] * shared[:, None]
        partial *= scales[:, None]
        strengths = sign * partial if sign else np.abs(partial)
        best = strengths.argmax(axis=2)
        explained = fitted**2 + np.take_along_axis(strengths, best[..., None], axis=2)[..., 0].clip(0) ** 2
        one = log_priors + log_bayes_factor(explained, n_regressors + 1, design)
        for form, likeliest in enumerate(one.argmax(axis=0) == np.arange(len(forms))[:, None]):
            explained[form, likeliest] += partner_gains(partial[form, likeliest], best[form, likeliest], form)
        two = log_priors + _SECOND_SITE + log_bayes_factor(explained, n_regressors + 2, design)
        none = log_priors + log_bayes_factor(fitted**2, n_regressors, design)
        # Rounded, so that shuffles which tie with the data do so in single precision too.
        return (log_sum([*one, *two]) - log_sum(none)).round(2)

    return permutation_test(statistic, NullModel.of(leaf), alpha, seed)

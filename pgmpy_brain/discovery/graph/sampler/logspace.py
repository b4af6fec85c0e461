"""Sums of weights that are kept as logarithms, because those of a large study span thousands of nats."""

import math

import numpy as np

from pgmpy_brain.compiled import count_bits, helper

NEVER = -1e300  # The log of no weight. It is finite so that differences are never NaN.
_NEGLIGIBLE = 24.0
_STEPS = 64
_SOFTPLUS = np.append(np.log1p(np.exp(-np.arange(_NEGLIGIBLE * _STEPS) / _STEPS)), [0.0, 0.0])


@helper
def log_add(a: float, b: float) -> float:
    """Give log(exp(a) + exp(b)) to within 1e-5, by interpolation, which is five times as fast as computing it."""
    position = min(abs(a - b), _NEGLIGIBLE) * _STEPS
    step = np.uint64(position)
    return max(a, b) + _SOFTPLUS[step] + (position - step) * (_SOFTPLUS[step + np.uint64(1)] - _SOFTPLUS[step])


@helper
def sum_over_subsets(log_weights: np.ndarray, n_bits: int, used: int, greedy: bool) -> None:
    """Replace each mask's log weight by the total, or if ``greedy`` the largest, over its submasks.

    Only masks within ``used`` have any weight to begin with, and only those need sums.
    """
    bits = used
    while bits:
        bit = bits & -bits
        bits ^= bit
        mask = rest = used ^ bit
        for _ in range(1 << count_bits(rest)):
            a, b = log_weights[np.uint64(mask)], log_weights[np.uint64(mask | bit)]
            log_weights[np.uint64(mask | bit)] = max(a, b) if greedy else log_add(a, b)
            mask = (mask - 1) & rest
    for mask in range(1 << n_bits):
        log_weights[mask] = log_weights[np.uint64(mask & used)]


@helper
def share(log_part: float, log_whole: float, greedy: bool) -> float:
    """Give the chance of picking a part: its share of a sum, or for a maximum whether it attains it."""
    return 1.0 * (log_part >= log_whole) if greedy else math.exp(log_part - log_whole)

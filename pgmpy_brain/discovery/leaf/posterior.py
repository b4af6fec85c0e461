"""The posterior over a function's parent sets, and the cap on their size."""

import math
from dataclasses import replace

import numpy as np

from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.sampling import TOLERANCE, sample_sets
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS, USUAL_PARENTS, all_sets, extensions
from pgmpy_brain.exceptions import ConvergenceWarning, ParentCapWarning, warn

_NEARLY_ALL = 0.8
_QUICK_NANOSECONDS, _SORTING_NANOSECONDS, _N_GROWN = 5e7, 200, 200


def first_cap(leaf: Leaf, max_indegree: int | None) -> int:
    """Count the parents that a set may have at first, beside covariates and required ones."""
    return (
        min(USUAL_PARENTS, len(leaf.prior.candidates)) if max_indegree is None else leaf.prior.free_places(max_indegree)
    )


def set_posterior(leaf: Leaf, cap: int, seed: int, n_jobs: int | None = 1) -> SetDistribution:
    """Score every set of up to ``cap`` parents or, if there are too many, sample them."""
    m = len(leaf.prior.candidates)
    cap = listed = min(cap, m)
    while listed > 1 and not (leaf.can_enumerate(listed) and (listed == cap or listed <= USUAL_PARENTS)):
        listed -= 1
    sets = [all_sets(m, size) for size in range(listed + 1)]
    exact = SetDistribution.from_weights(sets, [leaf.log_weights(level, n_jobs) for level in sets], m)
    return exact if listed == cap else sample_sets(leaf, cap, exact, np.random.default_rng(seed), n_jobs)


def grown_posterior(leaf: Leaf, cap: int | None) -> SetDistribution:
    """Weigh sets quickly, for a resample. Sizes that have too many are grown from the best sets of the size below.

    Without a ``cap``, sets grow for as long as the posterior presses on their size.
    """
    m, sets, weights = len(leaf.prior.candidates), list[np.ndarray](), list[np.ndarray]()
    for size in range(min(m, MAX_PARENTS if cap is None else cap) + 1):
        if size < 2 or math.comb(m, size) * leaf.scorer.cost(size) <= _QUICK_NANOSECONDS:
            sets.append(all_sets(m, size))
        else:
            sets.append(extensions(sets[-1][np.argsort(-weights[-1].round(9), kind="stable")[:_N_GROWN]], m))
        weights.append(leaf.log_weights(sets[-1]))
        if cap is None and size >= USUAL_PARENTS:
            posterior = SetDistribution.from_weights(sets, weights, m)
            if not (is_crowded(leaf, posterior) or cap_binds(leaf, posterior)):
                return posterior
    return SetDistribution.from_weights(sets, weights, m)


def grown_nanoseconds(leaf: Leaf, cap: int) -> float:
    """Estimate the time that `grown_posterior` takes."""
    m = len(leaf.prior.candidates)
    whole = ((size, math.comb(m, size) * leaf.scorer.cost(size)) for size in range(cap + 1))
    return sum(
        cost if cost <= _QUICK_NANOSECONDS else _N_GROWN * m * (leaf.scorer.cost(size) + _SORTING_NANOSECONDS)
        for size, cost in whole
    )


def cap_binds(leaf: Leaf, posterior: SetDistribution) -> bool:
    """Say whether the best set is full, and would be better still with one more parent."""
    m, best = len(leaf.prior.candidates), posterior.best[None]
    if not best.size == posterior.cap < m:
        return False
    return bool(leaf.log_weights(extensions(best, m)).max() > leaf.log_weights(best)[0])


def is_crowded(leaf: Leaf, posterior: SetDistribution) -> bool:
    """Say whether a likely set fills every place, or nearly all the posterior does, so that regions are kept out."""
    full = posterior.log_probabilities[-1]
    if posterior.cap >= len(leaf.prior.candidates) or not len(full):
        return False
    return (len(posterior.best) == posterior.cap and full.max() > math.log(0.05)) or np.exp(full).sum() > _NEARLY_ALL


def widened(leaf: Leaf, posterior: SetDistribution, seed: int, n_jobs: int | None) -> SetDistribution:
    """Raise the cap for as long as the posterior presses on it. Where the sets are too many to list, sample them."""
    while posterior.cap < MAX_PARENTS and (is_crowded(leaf, posterior) or cap_binds(leaf, posterior)):
        if not leaf.can_enumerate(posterior.cap + 1):
            limit = min(MAX_PARENTS, len(leaf.prior.candidates))
            return sample_sets(leaf, limit, posterior, np.random.default_rng(seed), n_jobs)
        posterior = set_posterior(leaf, posterior.cap + 1, seed, n_jobs)
    return posterior


def rescored(leaf: Leaf, posterior: SetDistribution) -> SetDistribution:
    """Where sets were screened by an approximation, give those that carry most weight their own score."""
    if not (count := leaf.scorer.n_rescored(posterior.cap)):
        return posterior
    weights, m = np.concatenate(posterior.log_probabilities), len(posterior.inclusion)
    ends, waiting = np.cumsum([len(level) for level in posterior.sets])[:-1], np.ones(len(weights), bool)
    for share in (count - count // 3, count // 3):  # Twice, since a correction can bring other sets to the top.
        if (n_chosen := min(share, waiting.sum())) == 0:
            break
        chosen = waiting & (weights >= np.partition(weights[waiting], -n_chosen)[-n_chosen] - 1e-9)
        for sets, own, mask in zip(posterior.sets, np.split(weights, ends), np.split(chosen, ends), strict=True):
            if mask.any():
                own[mask] += leaf.scorer.corrections(leaf.child, leaf.prior.candidates, sets[mask])
        waiting &= ~chosen
    after = SetDistribution.from_weights(posterior.sets, np.split(weights, ends), m)
    if posterior.exact:
        return replace(after, log_total=after.log_total + posterior.log_total)
    # The sampler's own estimates are finer than its counts of visits, so they are only shifted.
    shift = after.inclusion - SetDistribution.from_weights(posterior.sets, posterior.log_probabilities, m).inclusion
    return replace(
        posterior, log_probabilities=after.log_probabilities, inclusion=(posterior.inclusion + shift).clip(0, 1)
    )


def warn_of_limits(leaf: Leaf, posterior: SetDistribution, reported: bool = True) -> bool:
    """Warn if sampling did not settle, or if the cap binds on a result that is reported. Give the latter."""
    function = leaf.columns.names[leaf.child]
    if posterior.standard_error > TOLERANCE:
        warn(
            f"The chains over the parents of {function!r} disagree: an inclusion probability has a standard error of "
            f"{posterior.standard_error:.3f}. Lower max_indegree or use fewer regions, so that it is exact.",
            ConvergenceWarning,
        )
    binds = reported and (cap_binds(leaf, posterior) or (posterior.cap == MAX_PARENTS and is_crowded(leaf, posterior)))
    if binds:
        cap = posterior.cap + len(leaf.prior.required)
        remedy = (
            "Raise max_indegree."
            if cap < MAX_PARENTS
            else "It is diffuse: give its total as overall damage or as a covariate."
        )
        warn(f"The cap of {cap} parents binds: {function!r} would take more. {remedy}", ParentCapWarning)
    return binds

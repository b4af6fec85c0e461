"""The posterior over a function's parent sets, and how many parents it has room for."""

import math

import numpy as np

from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.sampling import TOLERANCE, sample_sets
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS, USUAL_PARENTS, all_sets, extensions
from pgmpy_brain.exceptions import ConvergenceWarning, ParentCapWarning, warn


def first_room(leaf: Leaf, max_indegree: int | None) -> int:
    """Count the parents to make room for, beside covariates and required ones."""
    return min(USUAL_PARENTS, len(leaf.prior.candidates)) if max_indegree is None else leaf.prior.room(max_indegree)


def set_posterior(leaf: Leaf, room: int, seed: int, n_jobs: int | None = 1) -> SetDistribution:
    """Score every set of up to ``room`` parents or, if there are too many, sample them."""
    m = len(leaf.prior.candidates)
    room = listed = min(room, m)
    while listed > 1 and not (leaf.can_enumerate(listed) and (listed == room or listed <= USUAL_PARENTS)):
        listed -= 1
    sets = [all_sets(m, size) for size in range(listed + 1)]
    exact = SetDistribution.from_weights(sets, [leaf.log_weights(level, n_jobs) for level in sets], m)
    return exact if listed == room else sample_sets(leaf, room, exact, np.random.default_rng(seed), n_jobs)


def cap_binds(leaf: Leaf, posterior: SetDistribution) -> bool:
    """Say whether the best set is full, and would be better still with one more parent."""
    m, best = len(leaf.prior.candidates), posterior.best[None]
    if not best.size == posterior.room < m:
        return False
    return bool(leaf.log_weights(extensions(best, m)).max() > leaf.log_weights(best)[0])


def is_crowded(leaf: Leaf, posterior: SetDistribution) -> bool:
    """Say whether a likely set fills every place, so that other regions are kept out for lack of room."""
    full = len(posterior.best) == posterior.room < len(leaf.prior.candidates)
    return full and posterior.log_probabilities[-1].max(initial=-np.inf) > math.log(0.05)


def widened(leaf: Leaf, posterior: SetDistribution, seed: int, n_jobs: int | None) -> SetDistribution:
    """Make room for one more parent for as long as the posterior presses on its cap."""
    while posterior.room < MAX_PARENTS:
        binds = cap_binds(leaf, posterior)
        if leaf.can_enumerate(posterior.room + 1) and (binds or is_crowded(leaf, posterior)):
            posterior = set_posterior(leaf, posterior.room + 1, seed, n_jobs)
        elif binds:
            return set_posterior(leaf, MAX_PARENTS, seed, n_jobs)
        else:
            break
    return posterior


def warn_of_limits(leaf: Leaf, posterior: SetDistribution, reported: bool = True) -> bool:
    """Warn if sampling did not settle, or if the cap binds on a result that is reported. Give the latter."""
    function = leaf.columns.names[leaf.child]
    if posterior.standard_error > TOLERANCE:
        warn(
            f"The chains over the parents of {function!r} disagree: an inclusion probability has a standard error of "
            f"{posterior.standard_error:.3f}. Lower max_indegree or use fewer regions, so that it is exact.",
            ConvergenceWarning,
        )
    binds = reported and cap_binds(leaf, posterior)
    if binds:
        cap = posterior.room + len(leaf.prior.required)
        remedy = "Raise max_indegree." if cap < MAX_PARENTS else "It is diffuse: add the regions' total as a covariate."
        warn(f"The cap of {cap} parents binds: {function!r} would take more. {remedy}", ParentCapWarning)
    return binds

"""From inclusion probabilities to the blanket, and to groups of regions that the data cannot tell apart."""

import math
from typing import NamedTuple

import numpy as np

from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.problem import Leaf

LOWEST_THRESHOLD = 0.2
CO_DAMAGED = 0.75  # the least correlation between any two members of a group
_WORTH_ADDING = 0.02  # what a member must add to its group's probability
_GROUP_REPORTED, _GROUP_ENTERS = 0.5, 0.75
_SURE = 0.95


class Group(NamedTuple):
    """Candidates that stand in for one another, and the probability that at least one is a parent."""

    members: list[int]
    probability: float


def inclusion_threshold(inclusion: np.ndarray) -> float:
    """Give the inclusion that a region needs: half the best expected Dice overlap with the truth, from 0.2 to 0.5.

    The j most probable regions have an expected Dice of about 2 * (their summed inclusion) / (j + all inclusion),
    and adding one more raises it exactly when its inclusion exceeds half of that.
    """
    summed = np.sort(inclusion)[::-1].cumsum()
    halves = summed / (np.arange(1, len(summed) + 1) + inclusion.sum())
    return max(LOWEST_THRESHOLD, float(halves.max(initial=0)))


def choose_blanket(leaf: Leaf, posterior: SetDistribution, rule: str) -> tuple[set[int], list[Group]]:
    """Apply the rule, without the test: give the candidates in the blanket, and the groups.

    A likely group enters only if no member does alone. A region that too few subjects differ in never does.
    """
    chosen = set(np.flatnonzero(posterior.inclusion > inclusion_threshold(posterior.inclusion) - 1e-9).tolist())
    groups = _co_damaged(leaf, posterior)
    for group in groups:
        if group.probability >= _GROUP_ENTERS and chosen.isdisjoint(group.members):
            chosen.update(group.members)
    return (set(posterior.best.tolist()) if rule == "best" else chosen) - leaf.thin, groups


def _co_damaged(leaf: Leaf, posterior: SetDistribution) -> list[Group]:
    inclusion = posterior.inclusion.round(9)
    doubtful = np.flatnonzero((inclusion >= _WORTH_ADDING / 4) & (inclusion < _SURE))
    doubtful = doubtful[np.argsort(-inclusion[doubtful], kind="stable")]
    similarity = _similarity(leaf, doubtful)
    free, groups = np.ones(len(doubtful), bool), []
    for leader in np.flatnonzero((similarity >= CO_DAMAGED) @ inclusion[doubtful] >= _GROUP_REPORTED):
        if not free[leader]:
            continue
        members, probability = [leader], float(inclusion[doubtful[leader]])
        for other in np.flatnonzero(free & (similarity[leader] >= CO_DAMAGED)):
            if other != leader and similarity[other, members].min() >= CO_DAMAGED:
                together = math.exp(posterior.log_probability(doubtful[[*members, other]].tolist(), hit=True))
                if together - probability >= _WORTH_ADDING or _identical(similarity[other, members]).any():
                    members, probability = [*members, other], together
        if len(members) > 1 and probability >= _GROUP_REPORTED:
            free[members] = False
            groups.append(Group(sorted(doubtful[members].tolist()), probability))
    return groups


def ties(leaf: Leaf) -> list[list[int]]:
    """List the groups of candidates whose columns say the same thing."""
    same = _identical(_similarity(leaf, np.arange(len(leaf.prior.candidates))))
    rows = leaf.prior.candidates
    for i, j in np.argwhere(same & (leaf.columns.n_states[rows] > 2)):
        pair = leaf.columns.values[rows[[i, j]]]
        same[i, j] = same[j, i] = len(np.unique(pair, axis=1).T) == len(np.unique(pair[0])) == len(np.unique(pair[1]))
    return [np.flatnonzero(row).tolist() for first, row in enumerate(same) if row.sum() > 1 and row.argmax() == first]


def _similarity(leaf: Leaf, candidates: np.ndarray) -> np.ndarray:
    variables = leaf.prior.candidates[candidates]
    rows = leaf.design.rows[leaf.design.first[variables]]  # With several states, the first contrast.
    return np.abs(rows @ rows.T) / rows.shape[1]


def _identical(similarity: np.ndarray) -> np.ndarray:
    return similarity > 1 - 1e-12

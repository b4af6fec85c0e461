"""Gibbs sampling of one function's parents, for when its sets are too many to list.

A set is held in ``room`` slots, each empty or filled. A step redraws one slot from its full conditional. A set of k
parents can lie in the slots in room! / (room - k)! ways, so each of those gets that share of its weight.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from pgmpy_brain.structure.leaf.distribution import SetDistribution
from pgmpy_brain.structure.leaf.problem import Leaf

TOLERANCE = 0.01  # on the standard error of every inclusion probability
_N_CHAINS, _STEPS, _MAX_ROUNDS = 8, 1000, 40
_MAX_NANOSECONDS, _MAX_REMEMBERED = 2e10, 2e7


class _Conditionals(dict[tuple[int, ...], np.ndarray]):
    """Given the other slots, the cumulative probability of each candidate and, last, of an empty slot."""

    def __init__(self, leaf: Leaf, room: int) -> None:
        self._leaf, self._room = leaf, room
        self.best, self._best_weight, self.nanoseconds = np.empty(0, np.int16), -np.inf, 0.0

    def __missing__(self, others: tuple[int, ...]) -> np.ndarray:
        m, kept = len(self._leaf.prior.candidates), np.array([others], np.int16)
        free = np.delete(np.arange(m, dtype=np.int16), kept[0])
        sets = np.column_stack([kept.repeat(len(free), axis=0), free])
        weights = np.full(m + 1, -np.inf)
        weights[free], weights[m] = self._leaf.log_weights(sets), self._leaf.log_weights(kept)[0]
        self.nanoseconds += m * self._leaf.scorer.cost(sets.shape[1])
        if weights[top := weights.argmax()] > self._best_weight:
            self._best_weight, self.best = weights[top], np.array([*others, top][: len(others) + (top < m)], np.int16)
        weights[m] += math.log(self._room - len(others))
        cumulative = np.exp(weights - weights.max()).cumsum()
        if len(self) * m > _MAX_REMEMBERED:
            self.clear()
        self[others] = cumulative / cumulative[-1]
        return self[others]


def sample_sets(leaf: Leaf, room: int, start: SetDistribution, rng: np.random.Generator) -> SetDistribution:
    """Run chains from draws of ``start``, the exact posterior under a lower cap, until they agree."""
    m, conditionals = len(leaf.prior.candidates), _Conditionals(leaf, room)
    draws = start.draw(_N_CHAINS, rng)
    chains = np.pad(np.where(draws < 0, m, draws), ((0, 0), (0, room - start.room)), constant_values=m).tolist()
    visits: Counter[tuple[int, ...]] = Counter()
    # Averaging the conditionals rather than the draws gives small probabilities their due.
    filled = np.zeros((_N_CHAINS, m + 1))
    for n_rounds in range(_MAX_ROUNDS + 1):
        for chain, slots in enumerate(chains):
            for step, u in enumerate(rng.random(_STEPS // room * room if n_rounds else 20 * room).tolist()):
                slots[step % room] = m
                cumulative = conditionals[tuple(sorted(member for member in slots if member < m))]
                slots[step % room] = int(cumulative.searchsorted(u, side="right"))
                if n_rounds:  # The first round is warm-up.
                    filled[chain] += cumulative
                    visits[tuple(sorted(member for member in slots if member < m))] += 1
        if n_rounds:
            by_chain = np.diff(filled, prepend=0)[:, :m] / (n_rounds * (_STEPS // room))
            error = by_chain.std(axis=0, ddof=1).max() / math.sqrt(_N_CHAINS)
            if error <= TOLERANCE or conditionals.nanoseconds > _MAX_NANOSECONDS:
                break

    by_size = [[members for members in sorted(visits) if len(members) == size] for size in range(room + 1)]
    sets = [np.array(level, np.int16).reshape(len(level), size) for size, level in enumerate(by_size)]
    seen = SetDistribution.from_weights(sets, [np.log([visits[members] for members in level]) for level in by_size], m)
    inclusion = np.minimum(by_chain.mean(axis=0), 1)
    return replace(seen, inclusion=inclusion, best=conditionals.best, log_total=math.nan, standard_error=error)

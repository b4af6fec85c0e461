"""Gibbs sampling of one function's parents, for when its sets are too many to list.

A set is held in ``cap`` slots, each empty or filled. A step redraws one slot from its full conditional. A set of k
parents can lie in the slots in cap! / (cap - k)! ways, so each of those gets that share of its weight.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.parallel import in_threads

TOLERANCE = 0.01  # on the standard error of every inclusion probability
_N_CHAINS, _STEPS, _MAX_ROUNDS = 8, 1000, 40
_MAX_NANOSECONDS, _MAX_REMEMBERED = 2e10, 2e7
_WORTH_A_THREAD = 1e6  # nanoseconds


class _Conditionals:
    """Given the other slots, the cumulative probability of each candidate and, last, of an empty slot."""

    def __init__(self, leaf: Leaf, cap: int, n_jobs: int | None) -> None:
        self._leaf, self._cap, self._m = leaf, cap, len(leaf.prior.candidates)
        self._cost = self._m * leaf.scorer.cost(cap)
        self._n_jobs = n_jobs if self._cost > _WORTH_A_THREAD else 1
        self._known: dict[tuple[int, ...], np.ndarray] = {}
        self.best, self._best_weight, self.nanoseconds = np.empty(0, np.int16), -np.inf, 0.0

    def of(self, contexts: list[tuple[int, ...]]) -> list[np.ndarray]:
        """Give the conditional of each chain, working out together those that are new."""
        if len(self._known) * self._m > _MAX_REMEMBERED:
            self._known.clear()
        new = [others for others in dict.fromkeys(contexts) if others not in self._known]
        for others, weights in zip(new, in_threads(self._log_weights, new, self._n_jobs), strict=True):
            self.nanoseconds += self._cost
            if weights[top := weights.argmax()] > self._best_weight:
                self._best_weight = weights[top]
                self.best = np.array([*others, top] if top < self._m else others, np.int16)
            weights[self._m] += math.log(self._cap - len(others))
            cumulative = np.exp(weights - weights.max()).cumsum()
            self._known[others] = cumulative / cumulative[-1]
        return [self._known[others] for others in contexts]

    def _log_weights(self, others: tuple[int, ...]) -> np.ndarray:
        kept, weights = np.array([others], np.int16), np.full(self._m + 1, -np.inf)
        free = np.delete(np.arange(self._m, dtype=np.int16), kept[0])
        weights[free] = self._leaf.log_weights(np.column_stack([kept.repeat(len(free), axis=0), free]))
        weights[self._m] = self._leaf.log_weights(kept)[0]
        return weights


def sample_sets(
    leaf: Leaf, cap: int, start: SetDistribution, rng: np.random.Generator, n_jobs: int | None
) -> SetDistribution:
    """Run chains from draws of ``start``, the exact posterior under a lower cap, until they agree."""
    m = len(leaf.prior.candidates)
    conditionals = _Conditionals(leaf, cap, n_jobs if leaf.family.refittable else 1)
    draws = start.draw(_N_CHAINS, rng)
    chains = np.pad(np.where(draws < 0, m, draws), ((0, 0), (0, cap - start.cap)), constant_values=m).tolist()
    visits: Counter[tuple[int, ...]] = Counter()
    # Averaging the conditionals rather than the draws gives small probabilities their due.
    filled = np.zeros((_N_CHAINS, m + 1))

    def members() -> list[tuple[int, ...]]:
        return [tuple(sorted(member for member in slots if member < m)) for slots in chains]

    for n_rounds in range(_MAX_ROUNDS + 1):
        for step in range(_STEPS // cap * cap if n_rounds else 20 * cap):
            for slots in chains:
                slots[step % cap] = m
            cumulatives = conditionals.of(members())
            for slots, cumulative, u in zip(chains, cumulatives, rng.random(_N_CHAINS), strict=True):
                slots[step % cap] = int(cumulative.searchsorted(u, side="right"))
            if n_rounds:  # The first round is warm-up.
                filled += cumulatives
                visits.update(members())
        if n_rounds:
            by_chain = np.diff(filled, prepend=0)[:, :m] / (n_rounds * (_STEPS // cap))
            error = by_chain.std(axis=0, ddof=1).max() / math.sqrt(_N_CHAINS)
            if error <= TOLERANCE or conditionals.nanoseconds > _MAX_NANOSECONDS:
                break

    by_size = [[found for found in sorted(visits) if len(found) == size] for size in range(cap + 1)]
    sets = [np.array(level, np.int16).reshape(len(level), size) for size, level in enumerate(by_size)]
    seen = SetDistribution.from_weights(sets, [np.log([visits[found] for found in level]) for level in by_size], m)
    inclusion = np.minimum(by_chain.mean(axis=0), 1)
    return replace(seen, inclusion=inclusion, best=conditionals.best, log_total=math.nan, standard_error=error)

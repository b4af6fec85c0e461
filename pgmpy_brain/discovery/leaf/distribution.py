"""A probability distribution over one function's parent sets."""

import math
from dataclasses import dataclass

import numpy as np

from pgmpy_brain.compiled import kernel


@dataclass(frozen=True)
class SetDistribution:
    """Sets of 0, 1, 2, ... candidates, each size in its own array, with their probabilities."""

    sets: list[np.ndarray]
    log_probabilities: list[np.ndarray]
    inclusion: np.ndarray
    best: np.ndarray  # the most probable set
    log_total: float  # the log of the summed weights; NaN if the sets were sampled
    standard_error: float = 0.0  # of the least certain inclusion probability, if the sets were sampled

    @classmethod
    def from_weights(cls, sets: list[np.ndarray], log_weights: list[np.ndarray], m: int) -> SetDistribution:
        """Normalize the log weights of sets of ``m`` candidates."""
        leaders = [int(weights.argmax()) if len(weights) else -1 for weights in log_weights]
        peaks = [weights[row] if row >= 0 else -np.inf for weights, row in zip(log_weights, leaders, strict=True)]
        size, inclusion = peaks.index(peak := max(peaks)), np.zeros(m)
        total = sum(_add_up(*level, peak, inclusion) for level in zip(sets, log_weights, strict=True))
        log_total = peak + math.log(total)
        normalized = [weights - log_total for weights in log_weights]
        return cls(sets, normalized, np.minimum(inclusion / total, 1), sets[size][leaders[size]], log_total)

    @property
    def cap(self) -> int:
        """The size of the largest sets."""
        return len(self.sets) - 1

    @property
    def exact(self) -> bool:
        """Whether every set was scored."""
        return not math.isnan(self.log_total)

    def log_probability(self, members: list[int], hit: bool) -> float:
        """Give the log probability that at least one of ``members`` is a parent, or if not ``hit`` that none is."""
        chosen = np.zeros(len(self.inclusion), bool)
        chosen[members] = True
        parts = (_log_mass(*level, chosen, hit) for level in zip(self.sets, self.log_probabilities, strict=True))
        return min(float(np.logaddexp.reduce(list(parts))), 0.0)

    def companions(self) -> list[list[int]]:
        """Give, for each candidate, the other members of the most probable set that holds it."""
        peak, found = np.full(len(self.inclusion), -np.inf), np.full((len(self.inclusion), self.cap), -1, np.int16)
        for level in zip(self.sets, self.log_probabilities, strict=True):
            _best_holding(*level, peak, found)
        return [[member for member in row if member not in (own, -1)] for own, row in enumerate(found.tolist())]

    def top(self, count: int) -> list[tuple[np.ndarray, float]]:
        """List the most probable sets with their probabilities."""
        found = []
        for sets, logs in zip(self.sets, self.log_probabilities, strict=True):
            rows = np.argpartition(logs, -count)[-count:] if len(logs) > count else range(len(logs))
            found += [(sets[row], math.exp(logs[row])) for row in sorted(rows)]
        return sorted(found, key=lambda item: -item[1])[:count]

    def weights(self, candidates: np.ndarray, count: int) -> dict[tuple[int, ...], float]:
        """Give the probabilities of the most probable sets, each keyed by its members' sorted rows."""
        return {tuple(sorted(candidates[members].tolist())): chance for members, chance in self.top(count)}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw sets independently, as rows padded with -1."""
        cumulative = np.exp(np.concatenate(self.log_probabilities)).cumsum()
        rows = np.searchsorted(cumulative, rng.random(count) * cumulative[-1], side="right")
        draws = np.full((count, self.cap), -1, np.int16)
        for size, sets in enumerate(self.sets):
            here = (rows >= 0) & (rows < len(sets))
            draws[here, :size] = sets[rows[here]]
            rows = rows - len(sets)
        return draws


@kernel
def _add_up(sets: np.ndarray, log_weights: np.ndarray, peak: float, inclusion: np.ndarray) -> float:
    total = 0.0
    for row in range(len(sets)):
        weight = math.exp(log_weights[row] - peak)
        total += weight
        for place in range(sets.shape[1]):
            inclusion[sets[row, place]] += weight
    return total


@kernel
def _log_mass(sets: np.ndarray, log_weights: np.ndarray, chosen: np.ndarray, hit: bool) -> float:
    peak, total = -1e300, 0.0
    for row in range(len(sets)):
        found = False
        for place in range(sets.shape[1]):
            found |= chosen[sets[row, place]]
        if found == hit:
            if log_weights[row] > peak:
                total *= math.exp(peak - log_weights[row])
                peak = log_weights[row]
            total += math.exp(log_weights[row] - peak)
    return peak + math.log(total) if total else -np.inf


@kernel
def _best_holding(sets: np.ndarray, log_weights: np.ndarray, peak: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(sets)):
        for place in range(sets.shape[1]):
            member = sets[row, place]
            if log_weights[row] > peak[member]:
                peak[member] = log_weights[row]
                for other in range(sets.shape[1]):
                    found[member, other] = sets[row, other]

"""Which parent sets of a node the sampler considers, and their weights.

Dropping a parent never makes a cycle. So the graphs that use a set weigh at most ``exp(gain)`` times those that use
its best subset, where *gain* is the difference of the two log weights. That bounds the error of pruning.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS, USUAL_PARENTS, all_sets, binomials, extensions
from pgmpy_brain.discovery.priors import ParentPrior
from pgmpy_brain.families.base import Scorer

PRUNED_MASS = 1e-3  # Bounds the posterior probability lost to pruning, over the whole graph.
MAX_SETS = 32_000_000  # of one size, over the whole graph
MAX_NANOSECONDS = 3e10  # likewise

# The rest applies only when no cap is given.
_FEW_CANDIDATES, _QUICK_NANOSECONDS = 16, 2e9  # With so few, larger sets are all scored for as long as that is quick.
_NEARLY_EMPTY = 2  # A table is, with fewer subjects than this to each count.


class _Growth(NamedTuple):
    """How sets of more than three parents are found where they are not all scored."""

    n_extended: int  # of each size
    least_extended: float  # gain
    least_kept: float


# A set that loses a little to a subset still counts: such sets are many, and turning an edge round often needs one.
_GENEROUS = _Growth(1000, -4.0, -7.0)
# Unless its table is nearly empty. Counts then hardly tell it from any other, and there is no end of them.
_STRICT = _Growth(48, 0.0, 0.0)


@dataclass(frozen=True)
class Families:
    """A node's parent sets by size: variable numbers, log weights and gains."""

    sets: list[np.ndarray]
    log_weights: list[np.ndarray]
    gains: list[np.ndarray]
    cores: list[np.ndarray]  # each set's best subset, which may be itself, numbered among the sets of positive gain
    relevance: np.ndarray  # for each variable, the most that it adds to a set of one or two parents
    complete_up_to: int  # Every set of up to this size was scored.
    screened: bool
    n_scored: int = 0

    def undominated(self) -> Families:
        """Keep the sets that beat all their subsets. The best graph uses no others."""
        return self.where([gains > 0 for gains in self.gains], self.screened)

    def tempered(self, power: float) -> Families:
        """Raise the weights to a power."""
        return replace(self, log_weights=[power * weights for weights in self.log_weights])

    def where(self, kept: list[np.ndarray], screened: bool) -> Families:
        """Keep the sets that a mask for each size picks."""
        sets, log_weights, gains, cores = (
            [level.compress(mask, axis=0) for level, mask in zip(levels, kept, strict=True) if mask.any()]
            for levels in (self.sets, self.log_weights, self.gains, self.cores)
        )
        return replace(self, sets=sets, log_weights=log_weights, gains=gains, cores=cores, screened=screened)


def list_families(scorer: Scorer, child: int, prior: ParentPrior, max_indegree: int | None, n_nodes: int) -> Families:
    """Score a node's parent sets, size by size: all of them if affordable, else those that extend a promising one."""
    m, n_required = len(prior.candidates), len(prior.required)
    variables = np.concatenate([prior.candidates, prior.required])
    required = np.arange(m, m + n_required, dtype=np.int16)
    sets: list[np.ndarray] = []
    log_weights: list[np.ndarray] = []
    gains: list[np.ndarray] = []
    cores: list[np.ndarray] = []
    relevance = np.full(n_nodes, -np.inf)
    relevance[prior.required] = np.inf
    smaller, best_within, filling = all_sets(m, 0), np.empty(0), np.array([np.inf])
    core, n_cores = np.empty(0, np.int32), 0
    complete_up_to, screened = MAX_PARENTS, False
    # K2 fills a graph of pure noise with edges by nearly empty tables. Only the paper's prior asks for raw K2.
    guarded = max_indegree is None and prior.name != "uniform"

    for size in range(min(m, MAX_PARENTS) + 1 if max_indegree is None else prior.free_places(max_indegree) + 1):
        optional, cost = max_indegree is None and size > USUAL_PARENTS, scorer.cost(size)
        affordable = max(m, int(min(MAX_SETS, MAX_NANOSECONDS / cost) / n_nodes))
        quick = int(_QUICK_NANOSECONDS / cost / n_nodes)
        # One more parent at least doubles a table.
        growth = _STRICT if optional and np.median(filling) < 2 * _NEARLY_EMPTY else _GENEROUS
        few = m <= _FEW_CANDIDATES and (growth is _GENEROUS or not guarded) and complete_up_to >= size
        complete = math.comb(m, size) <= (few * quick if optional else affordable)
        if complete:
            level = all_sets(m, size)
        else:
            n_extended, complete_up_to = affordable // m, min(complete_up_to, size - 1)
            if optional:
                n_promising = int((gains[-1] > growth.least_extended).sum())
                n_extended = min(n_extended, n_promising, growth.n_extended, max(quick // m, _STRICT.n_extended))
            if not n_extended:
                break
            level = extensions(smaller[_most_promising(log_weights[-1], gains[-1], n_extended)], m)
            screened |= not optional
        whole = np.column_stack([np.tile(required, (len(level), 1)), level]) if n_required else level
        weights = scorer.score_in_chunks(child, variables, whole, 1) + prior.log_weights(level)
        floor, core = _best_subsets(level, smaller, best_within, core, binomials(m))
        gain = weights - floor
        if max_indegree is None:
            filling = scorer.subjects_per_count(child, variables, whole)
        if guarded:
            gain[(filling < _NEARLY_EMPTY) & (gain <= scorer.gain_from_emptiness(child))] = -np.inf
        if optional and not complete:
            gain[gain <= growth.least_kept] = -np.inf
        for members in level.T if size <= 2 else ():
            np.maximum.at(relevance, prior.candidates[members], gain)
        sets.append(variables.astype(np.int16)[whole])
        log_weights.append(weights)
        gains.append(gain)
        own = np.flatnonzero(gain > 0)
        floor[own], core[own] = weights[own], n_cores + np.arange(len(own))
        cores.append(core)
        smaller, best_within, n_cores = level, floor, n_cores + len(own)
    whole_list = Families(sets, log_weights, gains, cores, relevance, complete_up_to, screened, sum(map(len, sets)))
    return _pruned(whole_list, n_nodes)


def _most_promising(log_weights: np.ndarray, gains: np.ndarray, count: int) -> np.ndarray:
    """Pick the sets that beat their subsets, the heaviest first, and then those that fall least short."""
    ranking = np.where(gains > 0, log_weights - log_weights.min(), gains)
    return np.argpartition(-ranking, min(count, len(ranking)) - 1)[:count]


def _pruned(families: Families, n_nodes: int) -> Families:
    """Drop the sets of least gain while their bound sums to this node's share of `PRUNED_MASS`."""
    bins = 64
    mass, count = np.zeros(bins), np.zeros(bins, np.int64)
    for gains in families.gains:
        _tally(gains, mass, count)
    harmless = int(np.searchsorted(mass.cumsum(), PRUNED_MASS / n_nodes))
    necessary = min(int((count[::-1].cumsum() > MAX_SETS // n_nodes).sum()), bins - 1)
    lowest = min(max(harmless, necessary), bins - 1) - (bins - 1)
    return families.where([gains >= lowest for gains in families.gains], families.screened or necessary > harmless)


@kernel
def _tally(gains: np.ndarray, mass: np.ndarray, count: np.ndarray) -> None:
    """Sum exp(gain) and count sets in bins one nat wide, the last holding gains of 0 and more."""
    top = len(mass) - 1
    for gain in gains:
        place = int(min(max(gain + top, 0.0), top))
        mass[place] += math.exp(min(gain, 0.0))
        count[place] += 1


@helper
def _rank(sets: np.ndarray, row: int, without: int, binomials: np.ndarray) -> int:
    rank, k = 0, 1
    for place in range(sets.shape[1] - 1, -1, -1):
        if place != without:
            rank += binomials[sets[row, place], k]
            k += 1
    return rank


@kernel
def _best_subsets(
    sets: np.ndarray, smaller: np.ndarray, best_within: np.ndarray, smaller_cores: np.ndarray, binomials: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the log weight and the number of each set's best proper subset, among those that were scored."""
    ranks = np.empty(len(smaller), np.int64)
    for row in range(len(smaller)):
        ranks[row] = _rank(smaller, row, -1, binomials)
    floor, cores = np.full(len(sets), -np.inf), np.zeros(len(sets), np.int32)
    for row in range(len(sets)):
        for place in range(sets.shape[1]):
            low = rank = _rank(sets, row, place, binomials)
            if not (0 <= rank < len(ranks) and ranks[rank] == rank):
                low, high = 0, len(ranks) - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if ranks[middle] < rank else (low, middle)
            if ranks[low] == rank and best_within[low] > floor[row]:
                floor[row], cores[row] = best_within[low], smaller_cores[low]
    return floor, cores

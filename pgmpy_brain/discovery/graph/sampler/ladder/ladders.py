"""A ladder for each chain, and the tuning that they share."""

import math
from typing import NamedTuple

import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.discovery.graph.sampler.ladder.exchange import find_layers, take_graph, weigh_exactly
from pgmpy_brain.discovery.graph.sampler.ladder.keys import Keyed, build_keyed
from pgmpy_brain.discovery.graph.sampler.ladder.layer_move import N_ROWS, Scratch, copy, log_weight, mark, move_node
from pgmpy_brain.discovery.graph.sampler.logspace import NEVER
from pgmpy_brain.discovery.graph.sampler.state import Graph
from pgmpy_brain.discovery.graph.sampler.tables import Tables
from pgmpy_brain.discovery.graph.sampler.walk import Walk
from pgmpy_brain.parallel import in_threads

MAX_NODES = 80  # Past this a layering seldom gets from one end of a ladder to the other.
_FEWEST_KEYS, _MOST_KEYS, _MOST_SUMS = 12, 20, 40_000_000
_NEEDED = 1e-3  # the least need that makes a parent a key
_MOBILITY = 0.5  # How far a node should move on the hottest rung, beside a blind move.
N_EXCHANGES, _N_SWEEPS = 4, 12  # in one climb, and between two exchanges


class _Ladder(NamedTuple):
    """A chain's replicas, and counts since the last tuning."""

    layerings: np.ndarray  # [replica]; the last is that of the chain's own graph
    replica_at: np.ndarray  # [rung], the coldest first
    refusals: np.ndarray  # [rung]: the summed chance that a swap with the next is refused
    distances: np.ndarray  # [rung]: the summed mean distance of its moves
    counts: np.ndarray  # of sweeps, and of trades with the chain
    scratch: Scratch


class Ladders:
    """Every replica starts from its chain's graph. ``edges`` is a first guess of the edge probabilities."""

    def __init__(self, tables: Tables, walks: list[Walk], edges: np.ndarray, n_jobs: int | None) -> None:
        d, n_rungs = len(edges), 4 + len(edges) // 5
        self._tables, self._n_jobs, self._powers = tables, n_jobs, np.geomspace(1, 0.1, n_rungs)
        self._ladders = {
            walk: _Ladder(
                np.full((n_rungs + 1, N_ROWS, d + 1), -1, np.int32),
                np.arange(n_rungs),
                np.zeros(n_rungs),
                np.zeros(n_rungs),
                np.zeros(2, np.int64),
                Scratch.for_nodes(d),
            )
            for walk in walks
        }
        self._need, self._n_tunings = edges.T + 0.1 * edges, 0
        self._keyed = build_keyed(tables, self._wanted_keys(), n_jobs)
        for walk, ladder in self._ladders.items():
            self.climb(walk, 0)  # It finds the layers of the chain's graph.
            ladder.layerings[:-1] = ladder.layerings[-1]
        before = walks[0].nanoseconds
        self.climb(walks[0])
        self.nanoseconds = walks[0].nanoseconds - before  # about the work of a climb

    def climb(self, walk: Walk, n_exchanges: int = N_EXCHANGES) -> np.ndarray:
        """Advance a chain's ladder, and give the chain's graph after each offer of a trade."""
        graphs, seed = np.empty((n_exchanges, len(self._need)), np.int32), int(walk.rng.integers(2**32))
        _climb(
            self._tables, self._keyed, self._ladders[walk], self._powers, walk.graph, _N_SWEEPS, seed, graphs, walk.work
        )
        return graphs

    def respace(self) -> None:
        """Make swaps equally likely all along the ladder (Syed et al. 2022), and the hottest rung just hot enough."""
        ladders = list(self._ladders.values())
        n_sweeps = sum(ladder.counts[0] for ladder in ladders)
        barrier = np.append(0, np.cumsum(sum(ladder.refusals[:-1] for ladder in ladders) / n_sweeps + 1e-3))
        mobility = sum(ladder.distances[-1] for ladder in ladders) / n_sweeps
        logs = np.interp(np.linspace(0, barrier[-1], len(barrier)), barrier, np.log(self._powers))
        hottest = min(logs[-1] + 2 * (mobility - _MOBILITY), math.log(0.3))
        self._powers = np.exp(logs * hottest / logs[-1])
        for ladder in ladders:
            ladder.refusals[:], ladder.distances[:], ladder.counts[:] = 0, 0, 0

    def rekey(self) -> None:
        """See which parents the present layerings need, and change the keys if that gains much."""
        self._n_tunings += 1
        need = np.mean(list(in_threads(self._need_of, list(self._ladders), self._n_jobs)), axis=0)
        self._need += (need - self._need) * max(2 / (self._n_tunings + 2), 0.02)
        keys = self._wanted_keys()
        gain = sum(own[wanted].sum() for own, wanted in zip(self._need, keys, strict=True))
        if gain - self._need[self._keyed.bit > 0].sum() > 0.3:
            del self._keyed
            self._keyed = build_keyed(self._tables, keys, self._n_jobs)

    def _need_of(self, walk: Walk) -> np.ndarray:
        """Give each node's squared loss of log weight without each parent: mostly for the chain's own graph."""
        ladder, d = self._ladders[walk], len(self._need)
        need, rungs = np.zeros((d, d)), np.arange(self._n_tunings % 3, len(self._powers), 3)
        for replica, weight in [(-1, 1.0), *zip(ladder.replica_at[rungs], self._powers[rungs] ** 2, strict=True)]:
            shares = np.zeros((d, d + 1))
            weigh_exactly(self._tables, ladder.layerings[replica, 0], np.full(d, -1), shares, walk.work)
            need += weight * np.log((1 - shares[:, :d]).clip(1e-3)) ** 2
        return need

    def _wanted_keys(self) -> list[np.ndarray]:
        # Early keys are soon replaced, so they are few.
        most = min(_MOST_KEYS, 15 + self._n_tunings, int(math.log2(_MOST_SUMS / len(self._need))))
        ranked = [np.argsort(-own, kind="stable")[:most] for own in self._need]
        return [
            order[own[order] > np.where(np.arange(len(order)) < _FEWEST_KEYS, 0, _NEEDED)]
            for own, order in zip(self._need, ranked, strict=True)
        ]


@kernel
def _climb(
    tables: Tables,
    keyed: Keyed,
    ladder: _Ladder,
    powers: np.ndarray,
    graph: Graph,
    n_sweeps: int,
    seed: int,
    graphs: np.ndarray,
    work: np.ndarray,
) -> None:
    np.random.seed(seed)
    d, own = len(graph.rows), ladder.layerings[-1]
    weights = np.empty(len(powers))
    rows, no_shares = graph.rows.copy(), np.empty((0, 0))
    find_layers(graph, own[0])
    for replica in range(len(ladder.layerings)):
        mark(keyed, ladder.layerings[replica], ladder.scratch)
    own_error = weigh_exactly(tables, own[0], rows, no_shares, work) - log_weight(keyed, own)
    for sample in range(len(graphs)):
        for _ in range(n_sweeps):
            _sweep(keyed, ladder, powers, weights)
        work[0] += n_sweeps * len(powers) * (d // 2 + 1) * (200 + 32 * d)
        offer = ladder.layerings[ladder.replica_at[0]]
        for node in range(d):
            rows[node] = -1
        error = weigh_exactly(tables, offer[0], rows, no_shares, work) - log_weight(keyed, offer)
        if own_error > NEVER / 2 and math.log(1 - np.random.random()) < error - own_error:
            take_graph(tables, graph, rows, offer[0])
            copy(offer, ladder.scratch.former)
            copy(own, offer)
            copy(ladder.scratch.former, own)
            own_error = error
            ladder.counts[1] += 1
        for node in range(d):
            graphs[sample, node] = graph.rows[node]


@helper
def _sweep(keyed: Keyed, ladder: _Ladder, powers: np.ndarray, weights: np.ndarray) -> None:
    """Move on every rung, and then offer swaps to the even or the odd pairs of rungs, in turn."""
    d, replica_at = len(keyed.keys), ladder.replica_at
    for rung in range(len(powers)):
        layering, distance = ladder.layerings[replica_at[rung]], 0.0
        for _ in range(d // 2 + 1):
            distance += move_node(keyed, layering, np.uint32(np.random.random() * d), powers[rung], ladder.scratch)
        ladder.distances[rung] += distance / (d // 2 + 1)
        weights[rung] = log_weight(keyed, layering)
    for rung in range(len(powers) - 1):
        chance = math.exp(min((powers[rung] - powers[rung + 1]) * (weights[rung + 1] - weights[rung]), 0.0))
        ladder.refusals[rung] += 1 - chance
        if (rung + ladder.counts[0]) % 2 and np.random.random() < chance:
            replica_at[rung], replica_at[rung + 1] = replica_at[rung + 1], replica_at[rung]
    ladder.counts[0] += 1

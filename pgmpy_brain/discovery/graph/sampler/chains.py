"""Several independent chains, run in rounds until they agree."""

import math
from dataclasses import dataclass

import numpy as np

from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.annealing import anneal
from pgmpy_brain.discovery.graph.sampler.tables import Tables
from pgmpy_brain.discovery.graph.sampler.tally import Tally
from pgmpy_brain.discovery.graph.sampler.walk import Blocks, Walk, lottery, plan_blocks
from pgmpy_brain.parallel import in_threads, progress

_MOVE = 2000  # nanoseconds of work that count as one move of the budget
_LONGEST_ROUND = 60_000  # moves, so that Ctrl-C is heard
_USUAL_SIZES, _LARGER_SIZES = (3, 4, 4, 5), (4, 6, 7, 8)
_SLOW = 0.5  # From this variance of a move, for each node, larger blocks repay their cost.
_STUCK = 0.06  # After a fair try, a standard error this large means that chains sit in different modes.


@dataclass(frozen=True)
class Run:
    """What the chains saw. Graphs are rows of the tables."""

    edges: np.ndarray
    errors: np.ndarray
    graphs: np.ndarray  # [chain, draw, node]
    error_trace: np.ndarray


class Chains:
    """A chain from each start, which is a matrix of edges."""

    def __init__(
        self,
        tables: Tables,
        starts: list[np.ndarray],
        affinity: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self._tables, self._affinity, self._n_jobs = tables, affinity, n_jobs
        self._start_from(starts, rng.spawn(len(starts)))
        self._n_moves = 0
        self._walks[0].run(plan_blocks(_USUAL_SIZES, affinity), 0, 0)  # Compiles here, where Ctrl-C is heard.

    def _start_from(self, starts: list[np.ndarray], streams: list[np.random.Generator]) -> None:
        tables = self._tables
        self._walks = [Walk(tables, tables.best_within(edges), rng) for edges, rng in zip(starts, streams, strict=True)]
        self._moves_per_graph = 10.0 * len(self._affinity)  # a cautious guess, until a round has counted it

    def _round(self, blocks: Blocks, n_moves: float) -> tuple[np.ndarray, np.ndarray, int]:
        """Advance every chain by about this many moves. Give their edge counts and graphs, and the moves made."""
        d, n_graphs = len(self._affinity), max(2, int(min(n_moves, _LONGEST_ROUND) / self._moves_per_graph))

        def advance(walk: Walk) -> tuple[np.ndarray, np.ndarray, int]:
            before = walk.nanoseconds
            graphs = walk.run(blocks, n_graphs, max(d // 6, 3))
            return self._tables.edge_counts(graphs), graphs, walk.nanoseconds - before

        counts, graphs, spent = map(np.array, zip(*in_threads(advance, self._walks, self._n_jobs), strict=True))
        made = math.ceil(spent.mean() / _MOVE)
        self._moves_per_graph, self._n_moves = made / n_graphs, self._n_moves + made
        return counts, graphs, made

    def _warm_up(self, sizes: tuple[int, ...], n_moves: int) -> Blocks:
        """Run without counting, and learn which nodes belong in a block together."""
        for share in (0.2, 0.3, 0.5):
            self._affinity = self._round(plan_blocks(sizes, self._affinity), share * n_moves)[0].sum(axis=0)
        return plan_blocks(sizes, self._affinity)

    def sample(self, undominated: list[Families], tolerance: float, max_moves: int, show_progress: bool) -> Run:
        """Sample until no edge's standard error is above ``tolerance``, or the budget is spent or cannot suffice."""
        d, trace = len(self._affinity), []
        step, patience, melted, sizes = min(100 * d, max_moves // 2), min(2500 * d, max_moves // 4), False, _USUAL_SIZES
        blocks, tally = self._warm_up(sizes, step), Tally(len(self._walks), d)
        with progress(None, "Sampling graphs", show_progress, total=max_moves, unit="move") as bar:
            while True:
                tally.add(*self._round(blocks, max(step, self._n_moves // 8)))
                errors = tally.errors()
                error = errors.max()
                trace.append((self._n_moves, error))
                bar.update(min(self._n_moves, max_moves) - bar.n)
                variance = tally.n_moves * error**2  # of one move: the error falls with the square root of their number
                fair_try = self._n_moves >= patience and tally.n_moves >= max_moves / 20
                stuck = not melted and self._n_moves >= patience and error > _STUCK
                hopeless = fair_try and not stuck and variance > 4 * max_moves * tolerance**2
                if error <= tolerance or self._n_moves >= max_moves or hopeless:
                    return Run(tally.edges(), errors, tally.kept, np.array(trace))
                if tally.n_moves >= 3 * step and variance > _SLOW * d:
                    sizes = _LARGER_SIZES
                if stuck:
                    melted, self._affinity = True, tally.edges()
                    self._n_moves += self._melt(undominated, max_moves // 12)
                    blocks, tally = self._warm_up(sizes, self._n_moves // 5), Tally(len(self._walks), d)
                else:
                    blocks = _focused(sizes, tally.edges(), errors)

    def _melt(self, undominated: list[Families], n_moves: int) -> int:
        """Let each chain find a mode afresh, and on its own."""
        streams = [walk.rng for walk in self._walks]
        starts = [walk.edges() for walk in self._walks]
        self._start_from(anneal(undominated, starts, self._affinity, n_moves * _MOVE, streams, self._n_jobs), streams)
        return n_moves


def _focused(sizes: tuple[int, ...], edges: np.ndarray, errors: np.ndarray) -> Blocks:
    """Begin blocks, and grow them, where the chains differ most, but pass no node over."""
    variances = errors**2
    doubt = np.maximum(variances.max(axis=0), variances.max(axis=1))
    blocks = plan_blocks(sizes, edges / edges.sum() + variances / variances.sum())
    return blocks._replace(firsts=lottery(doubt / doubt.mean() + 0.3, 16 * len(edges)))

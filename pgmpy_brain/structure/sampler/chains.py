"""Several independent chains, run in rounds until they agree."""

from dataclasses import dataclass

import numpy as np

from pgmpy_brain.parallel import in_threads, progress
from pgmpy_brain.structure.sampler.annealing import anneal
from pgmpy_brain.structure.sampler.block_move import MAX_BLOCK
from pgmpy_brain.structure.sampler.diagnostics import standard_errors
from pgmpy_brain.structure.sampler.families import Families
from pgmpy_brain.structure.sampler.tables import Tables
from pgmpy_brain.structure.sampler.walk import Blocks, Walk, lottery, plan_blocks

N_CHAINS = 8
_KEPT = 2500  # graphs kept from each chain
_MOVE = 2000  # nanoseconds of work that count as one move of the budget
_LONGEST_ROUND = 60_000  # moves, so that Ctrl-C is heard
_USUAL_SIZES, _LARGER_SIZES = (3, 4, 4, 5), (3, 4, 5, 6, 8, 10)
_STUCK = 0.06  # After a fair try, a standard error this large means that chains sit in different modes.


@dataclass(frozen=True)
class Run:
    """What the chains saw. Graphs are rows of the tables."""

    edges: np.ndarray
    errors: np.ndarray
    graphs: np.ndarray  # [chain, draw, node]
    error_trace: np.ndarray


class _Tally:
    """Edge counts by chain, and evenly spaced graphs, in memory that does not grow with the run."""

    def __init__(self, n_chains: int, n_nodes: int) -> None:
        self.counts, self.n_graphs = np.zeros((n_chains, n_nodes, n_nodes), np.int32), 0
        self.kept, self._stride = np.empty((n_chains, 0, n_nodes), np.int32), 1
        self._round_variances = np.zeros((n_nodes, n_nodes))

    def errors(self) -> np.ndarray:
        scale = len(self.counts) * self.n_graphs**2
        return standard_errors(self.counts.var(axis=0, ddof=1) / scale, self._round_variances / scale)

    def add(self, counts: np.ndarray, graphs: np.ndarray) -> None:
        self.counts += counts
        self._round_variances += counts.var(axis=0, ddof=1)
        self.kept = np.concatenate([self.kept, graphs[:, -self.n_graphs % self._stride :: self._stride]], axis=1)
        self.n_graphs += graphs.shape[1]
        while self.kept.shape[1] > _KEPT:
            self.kept, self._stride = self.kept[:, ::2], 2 * self._stride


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

    def _start_from(self, starts: list[np.ndarray], streams: list[np.random.Generator]) -> None:
        tables = self._tables
        self._walks = [Walk(tables, tables.best_within(edges), rng) for edges, rng in zip(starts, streams, strict=True)]
        self._moves_per_graph = 10.0 * len(self._affinity)  # a cautious guess, until a round has counted it

    def _round(self, blocks: Blocks, n_moves: float) -> tuple[np.ndarray, np.ndarray]:
        """Advance every chain by about this many moves, and give their edge counts and graphs."""
        d, n_graphs = len(self._affinity), max(2, int(min(n_moves, _LONGEST_ROUND) / self._moves_per_graph))
        whole = d <= MAX_BLOCK

        def advance(walk: Walk) -> tuple[np.ndarray, np.ndarray, int]:
            before = walk.nanoseconds
            graphs = walk.run(blocks, n_graphs, 3 if whole else d // 6, whole=whole)
            return self._tables.edge_counts(graphs), graphs, walk.nanoseconds - before

        counts, graphs, spent = map(np.array, zip(*in_threads(advance, self._walks, self._n_jobs), strict=True))
        self._moves_per_graph = spent.mean() / _MOVE / n_graphs
        self._n_moves += int(spent.mean() / _MOVE) + 1
        return counts, graphs

    def _warm_up(self, sizes: tuple[int, ...], n_moves: int) -> Blocks:
        """Run without counting, and learn which nodes belong in a block together."""
        for share in (0.2, 0.3, 0.5):
            counts, _ = self._round(plan_blocks(sizes, self._affinity), share * n_moves)
            self._affinity = counts.sum(axis=0)
        return plan_blocks(sizes, self._affinity)

    def sample(self, undominated: list[Families], tolerance: float, max_moves: int, show_progress: bool) -> Run:
        """Sample until no edge's standard error is above ``tolerance``, or the budget is spent or cannot suffice."""
        d, trace = len(self._affinity), []
        step, patience, escalated = min(100 * d, max_moves // 2), min(2500 * d, max_moves // 4), False
        blocks, tally = self._warm_up(_USUAL_SIZES, step), _Tally(len(self._walks), d)
        began = self._n_moves
        with progress(None, "Sampling graphs", show_progress, total=max_moves, unit="move") as bar:
            while True:
                tally.add(*self._round(blocks, max(step, self._n_moves // 8)))
                errors = tally.errors()
                error, counted = errors.max(), self._n_moves - began
                trace.append((self._n_moves, error))
                bar.update(min(self._n_moves, max_moves) - bar.n)
                # The error falls with the square root of the moves, which tells how many would be needed.
                hopeless = escalated and counted >= max_moves / 20 and counted * error**2 > 4 * max_moves * tolerance**2
                if error <= tolerance or self._n_moves >= max_moves or hopeless:
                    edges = tally.counts.mean(axis=0) / tally.n_graphs
                    return Run(edges, errors, tally.kept, np.array(trace))
                if not escalated and self._n_moves >= patience and error > 2.5 * tolerance:
                    escalated, self._affinity = True, tally.counts.sum(axis=0)
                    if error > _STUCK:
                        self._n_moves += self._melt(undominated, max_moves // 12)
                    blocks, tally = self._warm_up(_LARGER_SIZES, self._n_moves // 5), _Tally(len(self._walks), d)
                    began = self._n_moves
                # Spend the moves where the chains differ most, but pass no node over.
                doubt = np.maximum(errors.max(axis=0), errors.max(axis=1)) ** 2
                blocks = blocks._replace(firsts=lottery(doubt / doubt.mean() + 0.3, 16 * d))

    def _melt(self, undominated: list[Families], n_moves: int) -> int:
        """Let each chain find a mode afresh, and on its own."""
        streams = [walk.rng for walk in self._walks]
        starts = [walk.edges() for walk in self._walks]
        self._start_from(anneal(undominated, starts, self._affinity, n_moves * _MOVE, streams, self._n_jobs), streams)
        return n_moves

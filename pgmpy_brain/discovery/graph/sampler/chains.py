"""Several independent chains, run in rounds until they agree."""

import math

import numpy as np

from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.annealing import anneal
from pgmpy_brain.discovery.graph.sampler.ladder import ladders
from pgmpy_brain.discovery.graph.sampler.tables import Tables
from pgmpy_brain.discovery.graph.sampler.tally import Tally
from pgmpy_brain.discovery.graph.sampler.walk import Blocks, Walk, lottery, plan_blocks
from pgmpy_brain.discovery.graph.summary import ROUGH_TOLERANCE
from pgmpy_brain.parallel import in_threads, progress

_MOVE = 2000  # nanoseconds of work that count as one move of the budget
_LONGEST_ROUND = 60_000  # moves, so that Ctrl-C is heard
_USUAL_SIZES, _MIDDLE_SIZES, _LARGER_SIZES = (2, 2, 2, 3), (2, 3, 3, 4), (4, 6, 7, 8)
# These are variances of one move, for each node: its number of moves times a squared standard error.
_SLOW = 1.0  # Larger blocks repay their cost. In a small graph they do so from half of this.
_STUCK = 15.0  # The chains sit in different modes.
_AFFORDABLE = 15_000  # moves for each node, to reach the default tolerance
_SMALL, _AFFORDABLE_IF_SMALL = 24, 1_500_000  # Just past the exact sum, accuracy should not fall off at once.
_DENSE = 500  # With this many groups a node, blocks are costly: the ladder starts early and gets most of the time.
_SHARP = 0.7  # If a core holds less of its group, idle parents make a large block draw again and again.
_N_TUNINGS = 10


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
        self._n_moves, self._dense = 0, len(tables.cores) > _DENSE * len(affinity)
        self._sharp = tables.cumulative[tables.first_row[tables.first_group[:-1]]].mean() > _SHARP
        self._sizes: tuple[int, ...] = _MIDDLE_SIZES if len(affinity) <= _SMALL else _USUAL_SIZES
        self._ladders: ladders.Ladders | None = None
        self.error_trace: list[tuple[int, float]] = []
        self._walks[0].run(plan_blocks(self._sizes, affinity), 0, 0)  # Compiles here, where Ctrl-C is heard.

    def _start_from(self, starts: list[np.ndarray], streams: list[np.random.Generator]) -> None:
        tables = self._tables
        self._walks = [Walk(tables, tables.best_within(edges), rng) for edges, rng in zip(starts, streams, strict=True)]
        self._moves_per_block = 3.0  # a guess, until a round has counted it

    def sample(
        self, undominated: list[Families], tolerance: float, may_relax: bool, max_moves: int, show_progress: bool
    ) -> tuple[Tally, float]:
        """Sample until no standard error is above the tolerance, or the budget is spent or cannot suffice.

        If ``may_relax``, a tolerance that would take long gives way to `ROUGH_TOLERANCE`. Give the one that held.
        """
        d, escaped = len(self._affinity), False
        step, patience = (
            min(100 * d, max_moves // 2),
            min((6000 if d <= ladders.MAX_NODES and not self._dense else 1500) * d, max_moves // 4),
        )
        affordable = _AFFORDABLE_IF_SMALL if d <= _SMALL else _AFFORDABLE * max(d, 30)
        blocks, tally = self._warm_up(step, (0.2, 0.3, 0.5)), Tally()
        with progress(None, "Sampling graphs", show_progress, total=max_moves, unit="move") as bar:
            while True:
                tally.add(*self._round(blocks, max(step, self._n_moves // 8)))
                errors = tally.errors()
                error = errors.max()
                self.error_trace.append((self._n_moves, error))
                bar.update(min(self._n_moves, max_moves) - bar.n)
                variance = tally.n_moves * error**2  # of one move: the error falls with the square root of their number
                costly = may_relax and (variance > affordable * tolerance**2 or self._n_moves >= max_moves)
                enough = max(tolerance, ROUGH_TOLERANCE) if costly else tolerance
                stuck = not escaped and self._n_moves >= patience and variance > _STUCK * d
                fair_try = self._n_moves >= patience and tally.n_moves >= max_moves / 10 and not stuck
                hopeless = variance > 2.5 * max_moves * enough**2
                if error <= enough or self._n_moves >= max_moves or (fair_try and hopeless):
                    return tally, enough
                slow = tally.n_moves >= 2 * step and variance > _SLOW * (d if d > _SMALL else d / 2)
                if slow and self._sharp and not self._ladders:
                    self._sizes = _LARGER_SIZES
                if stuck:
                    escaped, self._affinity = True, tally.probabilities()[0]
                    blocks, tally = self._escape(undominated, max_moves), Tally()
                else:
                    blocks = _focused(self._sizes, tally.probabilities()[0], errors[0])

    def _round(self, blocks: Blocks, n_moves: float) -> tuple[np.ndarray, np.ndarray, int]:
        """Advance every chain by about this many moves. Give their edge counts and graphs, and the moves made.

        How many blocks that is must be settled beforehand. Stopping when the work is done would favour cheap graphs.
        """
        d, n_moves, n_turns = len(self._affinity), min(n_moves, _LONGEST_ROUND), 1
        spacing = max(d // 6, 3)
        if self._ladders:
            block_share = 0.06 if self._dense else 0.5
            n_turns = math.ceil((1 - block_share) * n_moves * _MOVE / self._ladders.nanoseconds)
            spacing = math.ceil(block_share * n_moves / n_turns / self._moves_per_block / ladders.N_EXCHANGES)
        n_graphs = ladders.N_EXCHANGES if self._ladders else max(2, int(n_moves / self._moves_per_block / spacing))

        def advance(walk: Walk) -> tuple[np.ndarray, np.ndarray, int, int]:
            began, on_blocks, parts = walk.nanoseconds, 0, []
            for _ in range(n_turns):
                parts += [self._ladders.climb(walk)] if self._ladders else []
                before = walk.nanoseconds
                parts.append(walk.run(blocks, n_graphs, spacing))
                on_blocks += walk.nanoseconds - before
            graphs = np.concatenate(parts)
            return self._tables.edge_counts(graphs), graphs, walk.nanoseconds - began, on_blocks

        done = in_threads(advance, self._walks, self._n_jobs)
        counts, graphs, spent, on_blocks = map(np.array, zip(*done, strict=True))
        made = math.ceil(spent.mean() / _MOVE)
        self._moves_per_block = on_blocks.mean() / _MOVE / (n_turns * n_graphs * spacing)
        self._n_moves += made
        if self._ladders:
            self._ladders.rekey()
        return counts, graphs, made

    def _warm_up(self, n_moves: int, shares: tuple[float, ...]) -> Blocks:
        """Run without counting, and learn which nodes belong in a block together."""
        for share in shares:
            self._affinity = self._round(plan_blocks(self._sizes, self._affinity), share * n_moves)[0].sum(axis=0)
            if self._ladders:
                self._ladders.respace()
        return plan_blocks(self._sizes, self._affinity)

    def _escape(self, undominated: list[Families], max_moves: int) -> Blocks:
        """Give each chain a ladder or, in a graph too large for that, let it find a mode afresh. Then warm up."""
        d = len(self._affinity)
        if d <= ladders.MAX_NODES:
            self._sizes = _MIDDLE_SIZES if self._dense else _LARGER_SIZES
            self._ladders = ladders.Ladders(self._tables, self._walks, self._affinity, self._n_jobs)
            return self._warm_up(min(100 * d**2, max_moves // 8), (1 / _N_TUNINGS,) * _N_TUNINGS)
        streams, starts = [walk.rng for walk in self._walks], [walk.edges() for walk in self._walks]
        n_moves = max_moves // 16
        self._start_from(anneal(undominated, starts, self._affinity, n_moves * _MOVE, streams, self._n_jobs), streams)
        self._n_moves += n_moves
        return self._warm_up(n_moves // 3, (0.01, 0.33, 0.33, 0.33))


def _focused(sizes: tuple[int, ...], edges: np.ndarray, errors: np.ndarray) -> Blocks:
    """Begin blocks, and grow them, where the chains differ most, but pass no node over."""
    variances = errors**2
    doubt = np.maximum(variances.max(axis=0), variances.max(axis=1))
    blocks = plan_blocks(sizes, edges / edges.sum() + variances / variances.sum())
    return blocks._replace(firsts=lottery(doubt / doubt.mean() + 0.3, 16 * len(edges)))

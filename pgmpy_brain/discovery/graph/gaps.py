"""Missing cells, drawn in turn with the graph (data augmentation, Tanner and Wong 1987).

Given a filled table, a chain's graph moves as usual. Given the graph, parameters are drawn from their posterior, and
then each missing cell from its Markov blanket. Every chain has its own cells, so their doubt shows in the errors.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.sampler.tables import build_tables
from pgmpy_brain.discovery.graph.sampler.tally import Tally
from pgmpy_brain.discovery.graph.sampler.walk import Walk, plan_blocks
from pgmpy_brain.discovery.graph.summary import Summary
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS
from pgmpy_brain.families.base import Family
from pgmpy_brain.families.states import States, family_counts
from pgmpy_brain.parallel import in_threads, progress

TOLERANCE = 0.05  # Each draw of the cells scores every family again, so a smaller error would take minutes.
N_WARM_UP, _FEWEST_COUNTED = 4, 8  # draws of the cells
_N_SWEEPS, _N_GRAPHS, _SIZES = 3, 40, (2, 3, 4, 6)


class FillingChain:
    """A filled table and a graph. ``gaps`` marks the cells to draw, and ``listed`` scores a filled table."""

    def __init__(
        self,
        filled: Columns,
        gaps: np.ndarray,
        family: Family,
        listed: Callable[[Columns], list[Families]],
        start: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.filled, self._edges, self._affinity = filled, start, start + 0.0
        self._gaps, self._family, self._listed, self._rng = gaps, family, listed, rng
        self._width = MAX_PARENTS + start.sum(axis=0).max()

    def step(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Draw graphs, and then the cells. Give the graphs' edge counts, their parents and the last one's score."""
        families, d = self._listed(self.filled), len(self._edges)
        relevance, tables = np.exp(np.minimum([node.relevance for node in families], 0)), build_tables(families)
        walk = Walk(tables, tables.best_within(self._edges), self._rng)
        blocks = plan_blocks(_SIZES, self._affinity + relevance / d)
        graphs = walk.run(blocks, _N_GRAPHS + 10, 3 * d)[10:]
        counts, self._edges = tables.edge_counts(graphs), walk.edges()
        self._affinity = (self._affinity + counts / _N_GRAPHS) / 2
        for _ in range(_N_SWEEPS):
            self.filled = redrawn(self.filled, self._gaps, self._edges, self._family, self._rng)
        padding = [(0, 0), (0, 0), (0, self._width - tables.parents.shape[1])]
        return counts, np.pad(tables.parents[graphs], padding, constant_values=d), tables.log_weight[graphs[-1]].sum()


def sample_with_gaps(
    chains: list[FillingChain], tolerance: float, n_steps: int, moves_per_step: int, n_jobs: int | None, show: bool
) -> Summary:
    """Advance the chains until they agree, or have drawn the cells ``n_steps`` times."""
    tally, scores, errors = Tally(), [], []
    for step in progress(iter(range(n_steps)), "Drawing missing cells", show, unit="draw"):
        counts, graphs, score = map(np.array, zip(*in_threads(FillingChain.step, chains, n_jobs), strict=True))
        if step >= N_WARM_UP:
            tally.add(counts, graphs, moves_per_step)
            scores.append(score)
            errors.append(((step + 1) * moves_per_step, tally.errors().max()))
            if len(errors) >= _FEWEST_COUNTED and errors[-1][1] <= tolerance:
                break
    draws = tally.in_turns()
    draws = draws[:, :, : max(1, (draws < draws.shape[1]).any(axis=(0, 1)).sum())]
    typical = _most_typical(draws, tally.probabilities())
    return Summary(*tally.estimates(), tolerance, typical, draws, np.transpose(scores), np.array(errors))


def _most_typical(draws: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Give the drawn graph that is nearest to the probabilities, less its improbable links.

    Scores of differently filled tables cannot be compared, so no graph is known to be the best.
    """
    d = draws.shape[1]
    worth = np.vstack([(probabilities - 0.5).sum(axis=0), np.zeros(d)])
    best = draws[worth[draws, np.arange(d)[:, None]].sum(axis=(1, 2)).argmax()]
    return (best == np.arange(d)[:, None, None]).any(axis=2) & (probabilities[1] >= 0.5)


def redrawn(filled: Columns, gaps: np.ndarray, edges: np.ndarray, family: Family, rng: np.random.Generator) -> Columns:
    """Draw the graph's parameters, and then the cells that ``gaps`` marks, one variable after another."""
    filled = replace(filled, values=filled.values.copy())
    families = [[child, *np.flatnonzero(edges[:, child])] for child in range(len(edges))]
    (_redraw_states if family.counted else _redraw_numbers)(filled, gaps, families, family, rng)
    return filled


def _redraw_states(
    filled: Columns, gaps: np.ndarray, families: list[list[int]], family: Family, rng: np.random.Generator
) -> None:
    log_tables, sample_size = [], family.sample_size if isinstance(family, States) else None
    for rows in families:
        counts = family_counts(filled, rows)
        shapes = counts + (sample_size / counts.size if sample_size else 1.0)
        # The logarithm of a gamma draw, which for a small shape would itself underflow.
        logs = np.log(rng.standard_gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
        log_tables.append(log_softmax(logs, axis=0))
    for row in np.flatnonzero(gaps.any(axis=1)):
        codes, states = filled.values[:, gaps[row]].astype(int), np.arange(filled.n_states[row])[:, None]
        logs = sum(
            table[tuple(states if member == row else codes[member] for member in rows)]
            for rows, table in zip(families, log_tables, strict=True)
            if row in rows
        )
        filled.values[row, gaps[row]] = (logs + rng.gumbel(size=np.shape(logs))).argmax(axis=0)


def _redraw_numbers(
    filled: Columns, gaps: np.ndarray, families: list[list[int]], family: Family, rng: np.random.Generator
) -> None:
    values, (d, n) = filled.values, filled.values.shape
    # The standardized residuals of all the regressions are ``weights @ values - shifts``.
    weights, shifts = np.zeros((d, d)), np.zeros((d, 1))
    for child, *parents in families:
        fit = LeastSquares(np.vstack([np.ones(n), values[parents]]))
        unexplained = max((fit.residuals(values[child]) ** 2).sum(), values[child].var()) or 1.0
        deviation = np.sqrt(unexplained / rng.chisquare(max(n - fit.rank, 1)))
        drawn = fit.coefficients(values[child]) / deviation + rng.standard_normal(fit.rank) @ fit.whitening
        weights[child, child], weights[child, parents], shifts[child] = 1 / deviation, -drawn[1:], drawn[0]
    for row in np.flatnonzero(gaps.any(axis=1)):
        known, precision = values[:, gaps[row]], weights[:, row] @ weights[:, row]
        mean = known[row] - weights[:, row] @ (weights @ known - shifts) / precision
        if filled.n_states[row]:
            second = rng.logistic(size=len(mean)) < precision * (mean - 0.5)
            values[row, gaps[row]] = second & (filled.n_states[row] > 1)
        else:
            values[row, gaps[row]] = rng.normal(mean, precision**-0.5)

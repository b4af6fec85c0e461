"""States: K2 and BDeu, the marginal likelihood of a discrete child under a Dirichlet prior."""

import copy
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtri

from pgmpy_brain.data.variables import Columns
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.base import Effect, Family, Fit, Prediction, Scorer, yes_no_prediction
from pgmpy_brain.families.counting import pack, score_by_bits, score_by_rows
from pgmpy_brain.families.design import Design
from pgmpy_brain.families.yes_no import YesNo

_MAX_BIT_COUNTS = 256  # Past this many counts a family, one pass over the subjects is quicker.


MAX_TABLE = 10_000_000


class States(Family):
    """A probability table. Its predictions add ``pseudo_count`` to every count: 1 as K2 does, or 0."""

    counted = True

    def __init__(self, equivalent_sample_size: float | None = None, pseudo_count: float = 1.0) -> None:
        self.sample_size, self._pseudo_count = equivalent_sample_size, pseudo_count
        self.name, self.description = "k2", "the K2 marginal likelihood (Cooper and Herskovits 1992)"
        if equivalent_sample_size is not None:
            self.name = "bdeu"
            size = f"equivalent sample size {equivalent_sample_size:g}"
            self.description = f"the BDeu marginal likelihood (Heckerman et al. 1995; {size})"

    def scorer(self, design: Design) -> DirichletScorer:
        return DirichletScorer(design.columns, design.held, self.sample_size)

    def fit(self, design: Design, child: int, regions: Sequence[int]) -> Fit:
        return TableFit(design, child, regions, self._pseudo_count)

    def effect(self, design: Design, child: int, regions: Sequence[int]) -> Effect:
        return YesNo().effect(design, child, regions) if design.columns.n_states[child] == 2 else Effect()


def family_counts(columns: Columns, rows: Sequence[int]) -> np.ndarray:
    """Count the subjects who have all of these variables, with an axis for each. The first is the child."""
    shape, values = columns.n_states[rows].tolist(), columns.values[rows]
    if math.prod(shape) > MAX_TABLE:
        raise InputError(
            f"The probability table of {columns.names[rows[0]]!r} would have {math.prod(shape):,} cells; the limit is "
            f"{MAX_TABLE:,}. Use fewer states, covariates or parents."
        )
    cells = np.ravel_multi_index(values[:, ~np.isnan(values).any(axis=0)].astype(int), shape)
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)


def conditional(counts: np.ndarray, pseudo_count: float) -> np.ndarray:
    """Normalize along the first axis. Where no subject was seen, maximum likelihood is undefined: give even odds."""
    weights = counts + np.where(counts.sum(axis=0) > 0, pseudo_count, 1.0)
    return weights / weights.sum(axis=0)


class TableFit(Fit):
    """The counts of a child's states for each joint state of its parents."""

    def __init__(self, design: Design, child: int, regions: Sequence[int], pseudo_count: float) -> None:
        super().__init__(design, child, regions)
        self._parents, self._pseudo_count = [*regions, *design.held], pseudo_count
        self._counts = family_counts(design.columns, [child, *self._parents])

    def _counts_of(self, design: Design) -> np.ndarray:
        """Give states x subjects, from the table of the parents that are known for each."""
        values = design.columns.values[self._parents]
        found, unknown = np.empty((len(self._counts), values.shape[1])), np.isnan(values.T)
        for pattern in set(map(tuple, unknown.tolist())) if unknown.any() else [(False,) * len(values)]:
            hidden = np.array(pattern, bool)
            subjects = (unknown == hidden).all(axis=1)
            table = self._counts.sum(axis=tuple(np.flatnonzero(hidden) + 1))
            found[:, subjects] = table[(slice(None), *values[~hidden][:, subjects].astype(int))].reshape(len(found), -1)
        return found

    def residuals(self, rng: np.random.Generator) -> np.ndarray:
        below = np.pad(conditional(self._counts_of(self.design), 1.0).cumsum(axis=0), [(1, 0), (0, 0)])
        states, subjects = self.y.astype(int), np.arange(len(self.y))
        return ndtri(rng.uniform(below[states, subjects], below[states + 1, subjects]))

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        # States that have no order have no nearest regression, so each subject has no weight.
        return self.y, np.full(len(self.y), float(len(self._counts) == 2))

    @classmethod
    def averaged(cls, fits: Sequence[Any], weights: np.ndarray, new: Sequence[Design]) -> Prediction:
        counts = np.stack([fit._counts_of(own) for fit, own in zip(fits, new, strict=True)], axis=1)
        chances = conditional(counts, fits[0]._pseudo_count)
        mixed = (weights @ chances).T
        if len(counts) != 2:
            return Prediction(mixed.argmax(axis=1).astype(float), None, mixed)
        variances = conditional(counts, 1.0).prod(axis=0) / (counts.sum(axis=0) + 3)
        return yes_no_prediction(chances[1], variances, weights)._replace(probabilities=mixed)


@lru_cache(maxsize=64)
def _terms(n_subjects: int, n_states: int, pseudo_count: float) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate the log-gamma terms, on a grid so coarse that their sums are exact in any order."""
    counts = np.arange(n_subjects + 1)
    per_count = gammaln(counts + pseudo_count) - gammaln(pseudo_count)
    per_cell = gammaln(n_states * pseudo_count) - gammaln(counts + n_states * pseudo_count)
    largest_sum = n_subjects * (math.log(n_subjects + n_states * pseudo_count) + abs(math.log(pseudo_count)) + 1)
    grid = math.ulp(2 * largest_sum)
    return np.rint(per_count / grid) * grid, np.rint(per_cell / grid) * grid


class DirichletScorer(Scorer):
    """K2, which gives each count a pseudo-count of 1, or BDeu, which shares out an equivalent sample size."""

    def __init__(self, columns: Columns, held: np.ndarray, equivalent_sample_size: float | None = None) -> None:
        self._held, self._sample_size = held, equivalent_sample_size
        self.n_states = columns.n_states
        self._descending = sorted(self.n_states.tolist(), reverse=True)
        self.first_state = np.concatenate([[0], self.n_states.cumsum()])
        self._codes = np.ascontiguousarray(columns.values, np.uint8)
        self.bits = pack(self._codes, self.first_state)

    def replacing(self, child: int, values: np.ndarray) -> DirichletScorer:
        """Give the scorer of the same data with other values of the child."""
        other = copy.copy(self)
        other._codes, other.bits = self._codes.copy(), self.bits.copy()
        other._codes[child] = values
        bounds = self.first_state[child : child + 2]
        other.bits[bounds[0] : bounds[1]] = pack(other._codes[child : child + 1], bounds - bounds[0])
        return other

    def cost(self, size: int) -> float:
        n, n_counts = self._codes.shape[1], math.prod(self._descending[: len(self._held) + size + 1])
        return 10 + (n_counts * (1.5 + n / 800) if n_counts <= _MAX_BIT_COUNTS else 3 * n)

    def subjects_per_count(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        return self._codes.shape[1] / self._n_counts(child, candidates, sets)

    def gain_from_emptiness(self, child: int) -> float:
        # A cell of one subject pays nothing for its parameters, which cost a full one about half of this.
        return self.n_states[child] * math.log(self._codes.shape[1])

    def _n_counts(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        n_states = self.n_states.astype(float)
        shared, own = n_states[self._held].prod() * n_states[child], n_states[candidates]
        return math.prod((own[members] for members in sets.T), start=np.full(len(sets), shared))

    def pooled(self, child: int) -> int:
        """Give the ``pooled`` of `cell_terms` for the parents of a child."""
        return int(self.n_states[child]) if self._sample_size is None else 1

    def cell_terms(self, n_cells: float, pooled: int) -> np.ndarray:
        """Tabulate what a cell adds by its count, if there are ``n_cells`` that each pool this many pseudo-counts."""
        pseudo_count = 1.0 if self._sample_size is None else self._sample_size / n_cells
        return -self._tabulated(pooled, pseudo_count)[1]

    def _tabulated(self, n_states: int, pseudo_count: float) -> tuple[np.ndarray, np.ndarray]:
        return _terms(self._codes.shape[1], n_states, pseudo_count)

    def penalty(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray | float:
        """Give what a score takes off besides its sums over cells."""
        return 0.0

    def score_sets(self, child: int, candidates: np.ndarray, sets: np.ndarray) -> np.ndarray:
        if self._sample_size is None:
            return self._score(child, candidates, sets, 1.0)
        n_counts, scores = self._n_counts(child, candidates, sets), np.empty(len(sets))
        for count in set(n_counts.tolist()):
            alike = n_counts == count
            scores[alike] = self._score(child, candidates, sets[alike], self._sample_size / count)
        return scores

    def _score(self, child: int, candidates: np.ndarray, sets: np.ndarray, pseudo_count: float) -> np.ndarray:
        size = len(self._held) + sets.shape[1]
        family = (child, self._held, candidates, sets)
        terms = self._tabulated(int(self.n_states[child]), pseudo_count)
        if size and math.prod(self._descending[: size + 1]) <= _MAX_BIT_COUNTS:
            # One spare cell: a cell is written before it is known to be empty.
            max_cells = math.prod(self._descending[: size - 1]) + 1
            return score_by_bits(self.bits, self.first_state, max_cells, *family, *terms)
        return score_by_rows(self._codes, self.first_state, self._descending[0], *family, *terms)

"""Priors over parent sets, and the edges that expert knowledge requires or allows."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import InputError, check_known, listing

type Prior = str | pd.DataFrame | Mapping[tuple[Hashable, Hashable], float]
DEFAULT_PRIOR = "sparse"
_HONOURED = ("required_edges", "forbidden_edges", "search_space", "temporal_order", "temporal_ordering")

# The log weight of one set of k parents out of m allowed. K2 already charges heavily for a parent, which doubles the
# table, so "sparse" is lenient to a function scored by counts, where the permutation test holds false findings down.
# Everywhere else it keeps the weights of "fair".
_BY_SIZE = {
    "sparse": lambda m, k: -k / 2 * math.log(m + 10),
    "fair": lambda m, k: -math.log(math.comb(m, k)),
    "uniform": lambda m, k: 0.0,
}


@dataclass(frozen=True)
class ParentPrior:
    """One child's choice of parents. Sets are rows of positions in ``candidates``."""

    name: str
    required: np.ndarray
    candidates: np.ndarray
    edge_log_odds: np.ndarray | None  # NaN for an edge that the prior model does not mention

    def among(self, kept: np.ndarray) -> ParentPrior:
        """Narrow the choice to the candidates that a mask keeps."""
        odds = None if self.edge_log_odds is None else self.edge_log_odds[kept]
        return ParentPrior(self.name, self.required, self.candidates[kept], odds)

    def free_places(self, max_indegree: int) -> int:
        """Count the parents that may be chosen beside the required ones."""
        return min(max_indegree - len(self.required), len(self.candidates))

    def log_weights(self, sets: np.ndarray) -> np.ndarray | float:
        """Weigh sets of one size."""
        by_size = self._by_size(sets.shape[1])
        return by_size if self.edge_log_odds is None else by_size + self._log_tilts()[sets].sum(axis=1)

    def log_step(self, size: int) -> float:
        """Give the log prior odds of a set of this size against one of its subsets that is one smaller."""
        return self._by_size(size) - self._by_size(size - 1) if size <= len(self.candidates) else 0.0

    def masses(self, max_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Give the total weight of the sets of each size, and each candidate's prior inclusion probability."""
        m = len(self.candidates)
        by_size = np.exp([self._by_size(size) for size in range(max_size + 1)])
        tilts = np.exp(self._log_tilts())
        # Elementary symmetric polynomials of the tilts: row j leaves candidate j out, and the last row none.
        sums = np.zeros((m + 1, max_size + 1))
        sums[:, 0] = 1
        for candidate, tilt in enumerate(tilts):
            sums[:, 1:] += tilt * sums[:, :-1] * (np.arange(m + 1) != candidate)[:, None]
        return by_size * sums[m], tilts * (sums[:m, :-1] @ by_size[1:]) / (by_size @ sums[m])

    def _by_size(self, size: int) -> float:
        if self.edge_log_odds is None:
            return _BY_SIZE[self.name](len(self.candidates), size)
        # In a prior model edges are independent, and one that it does not mention has the odds of a first parent.
        return size * _BY_SIZE[self.name](max(len(self.candidates), 1), 1)

    def _log_tilts(self) -> np.ndarray:
        if self.edge_log_odds is None:
            return np.zeros(len(self.candidates))
        return np.nan_to_num(self.edge_log_odds - self._by_size(1))


class GraphPrior:
    """A prior and expert knowledge over named variables, as matrices with row = parent and column = child.

    ``known`` holds every name that they may mention; edges outside ``names`` are not part of this analysis.
    """

    def __init__(
        self,
        names: Sequence[Hashable],
        functions: Sequence[Hashable],
        prior: Prior,
        knowledge: Any,
        max_indegree: int | None,
        known: Sequence[Hashable],
    ) -> None:
        if knowledge is not None and not hasattr(knowledge, "required_edges"):
            raise InputError(
                f"expert_knowledge must be a pgmpy.causal_discovery.ExpertKnowledge, not {type(knowledge).__name__}."
            )
        self.names, self._known = pd.Index(names), known
        self.required = self._matrix(knowledge.required_edges if knowledge else ())
        self.allowed = ~np.eye(len(names), dtype=bool)
        self.allowed[self.names.isin(functions)] = False
        self._log_odds: np.ndarray | None = None
        if knowledge:
            self._apply_knowledge(knowledge)
        if isinstance(prior, str):
            check_known([prior], _BY_SIZE, "prior")
            self._name = prior
        else:
            self._name = DEFAULT_PRIOR
            self._apply_edge_probabilities(prior)
        self._check_required(max_indegree)

    def of(self, child: int, counted_function: bool = False) -> ParentPrior:
        """Give one child's choice of parents. ``counted_function`` says that it is a function scored by counts."""
        candidates = np.flatnonzero(self.allowed[:, child] & ~self.required[:, child])
        odds = None if self._log_odds is None else self._log_odds[candidates, child]
        name = "fair" if self._name == "sparse" and not counted_function else self._name
        return ParentPrior(name, np.flatnonzero(self.required[:, child]), candidates, odds)

    def _matrix(self, edges: Any, values: Any = True, fill: Any = False) -> np.ndarray:
        for edge in edges:
            if not isinstance(edge, tuple | list) or len(edge) != 2:
                raise InputError(f"An edge is a (parent, child) pair, not {edge!r}.")
        ends = [end for edge in edges for end in edge]
        check_known(ends, self._known, "variable")
        parents, children = self.names.get_indexer(ends).reshape(-1, 2).T
        # A name outside this analysis has position -1, and lands in a spare row or column.
        matrix = np.full((len(self.names) + 1,) * 2, fill)
        matrix[parents, children] = values
        return matrix[:-1, :-1]

    def _apply_knowledge(self, knowledge: Any) -> None:
        if unknown := [name for name, value in vars(knowledge).items() if value and name not in _HONOURED]:
            raise InputError(f"expert_knowledge sets {listing(unknown)}, which cannot be honoured. State it as edges.")
        self.allowed &= ~self._matrix(knowledge.forbidden_edges)
        if knowledge.search_space:
            self.allowed &= self._matrix(knowledge.search_space) | self.required
        check_known(knowledge.temporal_ordering, self._known, "variable")
        tiers = np.array([knowledge.temporal_ordering.get(name, np.nan) for name in self.names])
        self.allowed &= ~(tiers[:, None] > tiers)

    def _apply_edge_probabilities(self, prior: Any) -> None:
        if not isinstance(prior, pd.DataFrame | Mapping):
            raise InputError(f"prior must be {listing(_BY_SIZE)}, or edge probabilities in a DataFrame or a dict.")
        edges = prior.stack().dropna().to_dict() if isinstance(prior, pd.DataFrame) else prior
        if not all(isinstance(value, Real) for value in edges.values()):
            raise InputError("The prior's edge probabilities must be numbers.")
        probabilities = self._matrix(edges, list(edges.values()), np.nan)
        if ((probabilities < 0) | (probabilities > 1)).any():
            raise InputError("The prior's edge probabilities must lie between 0 and 1.")
        self.required |= probabilities == 1
        self.allowed &= probabilities != 0
        with np.errstate(divide="ignore"):
            self._log_odds = np.log(probabilities) - np.log1p(-probabilities)

    def _check_required(self, max_indegree: int | None) -> None:
        for parent, child in np.argwhere(self.required & ~self.allowed):
            raise InputError(
                f"The edge {self.names[parent]!r} -> {self.names[child]!r} is required, but it is also forbidden, "
                "runs against the temporal order, or leaves a function variable, which has no children."
            )
        check_acyclic([(self.names[a], self.names[b]) for a, b in np.argwhere(self.required)], "The required edges")
        if max_indegree is not None and (crowded := self.names[self.required.sum(axis=0) > max_indegree]).size:
            raise InputError(f"{listing(crowded)} has more required parents than max_indegree={max_indegree}.")


def check_acyclic(edges: Sequence[tuple[Hashable, Hashable]], what: str) -> None:
    """Refuse edges that form a cycle, and show it."""
    graph = nx.DiGraph(list(edges))
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [str(parent) for parent, _ in nx.find_cycle(graph)]
        raise InputError(f"{what} form a cycle: {' -> '.join([*cycle, cycle[0]])}. Remove one of its edges.")

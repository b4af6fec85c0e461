"""What the chains have seen, and how far they disagree."""

import numpy as np

_KEPT = 2500  # graphs kept from each chain


class Tally:
    """Edge counts by chain, and evenly spaced graphs, in memory that does not grow with the run."""

    def __init__(self, n_chains: int, n_nodes: int) -> None:
        self._sums, self.n_moves, self._n_graphs = np.zeros((n_chains, n_nodes, n_nodes)), 0, 0
        self.kept, self._stride = np.empty((n_chains, 0, n_nodes), np.int32), 1
        self._round_variances = np.zeros((n_nodes, n_nodes))

    def add(self, counts: np.ndarray, graphs: np.ndarray, n_moves: int) -> None:
        """Take in each chain's edge counts and graphs. A round weighs as its moves: large blocks give few graphs."""
        sums = counts * (n_moves / graphs.shape[1])
        self._sums += sums
        self.n_moves += n_moves
        self._round_variances += sums.var(axis=0, ddof=1)
        self.kept = np.concatenate([self.kept, graphs[:, -self._n_graphs % self._stride :: self._stride]], axis=1)
        self._n_graphs += graphs.shape[1]
        while self.kept.shape[1] > _KEPT:
            self.kept, self._stride = self.kept[:, ::2], 2 * self._stride

    def edges(self) -> np.ndarray:
        """Give each edge's probability."""
        return np.minimum(self._sums.mean(axis=0) / self.n_moves, 1)

    def errors(self) -> np.ndarray:
        """Give each edge's standard error, from two estimates of its variance.

        The spread of the chains' totals sees slow mixing, but rests on few numbers: stopping whenever it dips would
        stop too soon. The sum of their spreads in each round is steady, but blind to anything slower than a round.
        """
        totals, rounds = self._sums.var(axis=0, ddof=1), self._round_variances
        blend = np.maximum(rounds, (rounds + 3 * totals) / 4)
        return np.sqrt(np.where(totals > 4 * rounds, totals, blend) / len(self._sums)) / self.n_moves

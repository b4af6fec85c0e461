"""What the chains have seen, and how far they disagree."""

import numpy as np

from pgmpy_brain.discovery.graph.summary import with_links

N_CHAINS = 8
_KEPT = 2500  # graphs kept from each chain


class Tally:
    """Counts of edges and links by chain, and evenly spaced graphs, in memory that does not grow with the run."""

    def __init__(self) -> None:
        self._sums, self._round_variances = np.zeros(1), np.zeros(1)
        self.kept: np.ndarray = np.empty(0)  # [chain, draw, node]
        self._stride, self.n_moves, self._n_graphs = 1, 0, 0

    def add(self, counts: np.ndarray, graphs: np.ndarray, n_moves: int) -> None:
        """Take in each chain's edge counts and graphs. A round weighs as its moves: large blocks give few graphs."""
        sums = with_links(counts) * (n_moves / graphs.shape[1])
        self._sums = self._sums + sums
        self.n_moves += n_moves
        self._round_variances = self._round_variances + sums.var(axis=0, ddof=1)
        new = graphs[:, -self._n_graphs % self._stride :: self._stride]
        self.kept = np.concatenate([self.kept, new], axis=1) if self._n_graphs else new
        self._n_graphs += graphs.shape[1]
        while self.kept.shape[1] > _KEPT:
            self.kept, self._stride = self.kept[:, ::2], 2 * self._stride

    def in_turns(self) -> np.ndarray:
        """Give the kept graphs, one from each chain in turn."""
        return self.kept.swapaxes(0, 1).reshape(-1, *self.kept.shape[2:])

    def probabilities(self) -> np.ndarray:
        """Give the probability of each edge and link."""
        return np.minimum(self._sums.mean(axis=0) / self.n_moves, 1)

    def estimates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Give the probabilities, their standard errors, and the lowest and highest in any chain."""
        by_chain = np.minimum(self._sums / self.n_moves, 1)
        return self.probabilities(), self.errors(), by_chain.min(axis=0), by_chain.max(axis=0)

    def errors(self) -> np.ndarray:
        """Give their standard errors, from two estimates of the variance.

        The spread of the chains' totals sees slow mixing, but rests on few numbers: stopping whenever it dips would
        stop too soon. The sum of their spreads in each round is steady, but blind to anything slower than a round.
        """
        totals, rounds = self._sums.var(axis=0, ddof=1), self._round_variances
        blend = np.maximum(rounds, (rounds + 3 * totals) / 4)
        return np.sqrt(np.where(totals > 4 * rounds, totals, blend) / len(self._sums)) / self.n_moves

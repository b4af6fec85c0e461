"""The exact posterior, from every node's families."""

from collections.abc import Callable

import numpy as np

from pgmpy_brain.discovery.graph.exact.draws import draw_rows
from pgmpy_brain.discovery.graph.exact.subsets import best_rows, lay_out
from pgmpy_brain.discovery.graph.exact.sums import Terms, edge_probabilities, sum_completions
from pgmpy_brain.discovery.graph.families import Families
from pgmpy_brain.discovery.graph.summary import Summary, with_links
from pgmpy_brain.parallel import in_threads

MAX_NODES = 17  # Each node more triples the time. Past this, chains are far quicker.
_WORTH_THREADS = 13
_N_DRAWS = 10_000


def sum_over_graphs(families: list[Families], rng: np.random.Generator, n_jobs: int | None) -> Summary:
    """Give exact edge probabilities, the best graph of all, and independent draws."""
    d, subsets = len(families), lay_out(families)
    completions = sum_completions(subsets.within, Terms.for_nodes(d))
    jobs: list[Callable[[], np.ndarray]] = [
        lambda: edge_probabilities(subsets.within, completions, Terms.for_nodes(d)).clip(0, 1),
        lambda: subsets.parents[draw_rows(subsets, completions, _N_DRAWS, rng)],
        lambda: subsets.masks[best_rows(subsets)] >> np.arange(d)[:, None] & 1 > 0,
    ]
    edges, draws, best = in_threads(lambda job: job(), jobs, n_jobs if d > _WORTH_THREADS else 1)
    both = with_links(edges).clip(0, 1)
    return Summary(both, 0 * both, both, both, 0.0, best, draws, np.empty((0, 0)), np.empty((0, 2)))

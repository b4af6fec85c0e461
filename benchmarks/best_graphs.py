"""The best K2 score found, beside pyAgrum's and pgmpy's searches."""

import itertools
from collections.abc import Iterator
from unittest import mock

import networkx as nx
import pandas as pd
import pyagrum

from benchmarks.harness import Row
from benchmarks.sampler import FIRST_SEED, hill_climb, untuned_tables
from pgmpy_brain import GibbsSearch, MemoizedK2, simulate
from pgmpy_brain.discovery.graph.posterior import as_dag


def agrum_graphs(table: pd.DataFrame, max_indegree: int | None) -> Iterator[object]:
    for algorithm in ("useGreedyHillClimbing", "useLocalSearchWithTabuList"):
        learner = pyagrum.BNLearner(table.astype(str))  # Chaining its setters would free the learner that they return.
        learner.useScoreK2()
        learner.useNoPrior()
        getattr(learner, algorithm)()
        if max_indegree:
            learner.setMaxIndegree(max_indegree)
        yield as_dag(table.columns, [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()])


def detours(graph: nx.DiGraph, source: object, target: object) -> Iterator[list]:
    """Stand in for the list of all paths, of which pgmpy only asks whether one is longer than the edge itself."""
    return ([source, step, target] for step in graph[source] if step != target and nx.has_path(graph, step, target))


def compare(name: str, table: pd.DataFrame, cap: int | None) -> Row:
    score = MemoizedK2(table)
    # Only the best graph is wanted here, and its search does not wait for the chains to agree.
    ours = score.score(GibbsSearch(table).estimate(prior="uniform", max_indegree=cap, max_moves=20_000))
    peers = {"pyAgrum": max(map(score.score, agrum_graphs(table, cap)))}
    if cap is None:  # pgmpy climbs with this score, which is quicker than its own, and on binary data the same.
        with mock.patch.object(nx, "all_simple_paths", detours):  # Listing them takes too long at 116 regions.
            peers["pgmpy"] = score.score(hill_climb(table, score))
    what = f"Best log K2, {name}, {f'up to {cap} parents' if cap else 'no cap'}"
    said = "; ".join(f"{peer} {value:,.1f}" for peer, value in peers.items())
    return Row(what, f"{ours:,.1f}", "never lower", ours >= max(peers.values()), said)


def run(quick: bool) -> Iterator[Row]:
    for name, table in () if quick else untuned_tables().items():
        yield compare(name, table, None)
        if name.startswith("a pyAgrum"):  # With few subjects, the best graphs have nearly empty tables.
            yield compare("its first 100 subjects", table.head(100).astype(str), None)
    for n_regions, cap in itertools.product((21,) if quick else (21, 48, 116), (3, None)):
        yield compare(
            f"{n_regions} regions x 100", simulate.study("d", n_regions=n_regions, seed=FIRST_SEED).table, cap
        )

import itertools
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from pgmpy_brain import BrainBehaviorModel
from pgmpy_brain.report import plot_network
from pgmpy_brain.report.orientation import compelled_parents, oriented_edges


def test_compelled_edges_are_those_that_all_equivalent_graphs_share():
    pairs, classes = list(itertools.combinations(range(5), 2)), {}
    for choice in itertools.product(range(3), repeat=len(pairs)):
        edges = {pair[:: 3 - 2 * way] for pair, way in zip(pairs, choice, strict=True) if way}
        if len(edges) <= 6 and nx.is_directed_acyclic_graph(nx.DiGraph(edges)):
            skeleton = frozenset(map(frozenset, edges))
            colliders = {(a, b, c) for a, b in edges for c, d in edges if b == d and a < c and {a, c} not in skeleton}
            classes.setdefault((skeleton, frozenset(colliders)), []).append(edges)
    for graphs in classes.values():
        for edges in graphs:
            found = compelled_parents({node: {a for a, b in edges if b == node} for node in range(5)})
            assert {(a, b) for b, parents in found.items() for a in parents} == set.intersection(*graphs)


def arrowheads(model):
    return [line.get_marker() for line in plot_network(model).axes[0].lines if line.get_gid() == "arrowhead"]


def test_a_lone_edge_gets_no_arrowhead_however_much_k2_prefers_one_way():
    rng = np.random.default_rng(0)
    a = rng.integers(8, size=400)
    table = pd.DataFrame({"A": a.astype(str), "B": (a == 0) ^ (rng.random(400) < 0.01), "F": rng.random(400) < 0.5})
    model = BrainBehaviorModel("F").fit(table)
    assert model.edge_probabilities_.to_numpy().max() > 0.95
    assert arrowheads(model) == []


def test_a_collider_is_oriented_unless_the_chains_disagree():
    rng = np.random.default_rng(0)
    a, b, f = rng.random((3, 3000)) < 0.5
    table = pd.DataFrame({"A": a, "B": b, "C": (a | b) ^ (rng.random(3000) < 0.1), "F": f})
    # Among three regions the usual prior leaves A - B open, and with it the collider. This one favours no direction.
    model = BrainBehaviorModel("F", prior=dict.fromkeys(itertools.permutations("ABC", 2), 0.01)).fit(table)
    graph = model.region_graph_
    assert oriented_edges(graph) == {("A", "C"), ("B", "C")}
    axes = plot_network(model).axes[0]
    row_of_c = next(text.get_position()[1] for text in axes.texts if text.get_text() == "C")
    heads = [line for line in axes.lines if line.get_gid() == "arrowhead"]
    assert len(heads) == 2
    assert all(line.get_marker() == ("v" if line.get_ydata()[0] < row_of_c else "^") for line in heads)
    assert oriented_edges(replace(graph, diagnostics=replace(graph.diagnostics, converged=False))) == set()

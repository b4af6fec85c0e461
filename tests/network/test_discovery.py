import itertools
import math
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.base import DAG, PDAG
from pgmpy.structure_score import get_scoring_method
from scipy.special import logsumexp
from sklearn.base import clone

from pgmpy_brain import BrainBehaviorModel, GibbsDiscovery, GibbsSearch, InputError, MemoizedK2, report, simulate
from pgmpy_brain.discovery.graph import gaps
from pgmpy_brain.exceptions import BrainWarning, ConvergenceWarning
from tests import oracles

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    from pgmpy.causal_discovery import ExpertKnowledge

NAMES = ["R1", "R2", "R3", "R4"]


def small(n_subjects=60):
    return simulate.study("b", n_subjects, seed=3).table[NAMES]


def all_dags(data, score):
    subsets = {child: oracles.subsets(data.columns.drop(child), 3) for child in data}
    return oracles.all_dags({child: {own: score(child, own) for own in subsets[child]} for child in data})


def as_dag(edges):
    dag = DAG(edges)
    dag.add_nodes_from(NAMES)
    return dag


def chain(n_subjects, n_variables=4, seed=0):
    steps = np.random.default_rng(seed).normal(size=(n_subjects, n_variables))
    return pd.DataFrame(steps.cumsum(axis=1)).add_prefix("v")


def test_every_result_matches_brute_force():
    data = small()
    dags = all_dags(data, lambda child, parents: oracles.dirichlet_score(data, child, parents, 10))
    search = GibbsDiscovery(prior="uniform", max_indegree=3).fit(data)
    edges = oracles.edge_probabilities(dags, NAMES)
    paths, blanket, answer = 0 * edges, pd.Series(0.0, NAMES[1:]), 0.0
    for found, probability in dags.items():
        dag = as_dag(found)
        paths += probability * nx.to_pandas_adjacency(nx.transitive_closure_dag(nx.DiGraph(dag)), NAMES, weight=None)
        blanket[dag.get_markov_blanket("R1")] += probability
        joint = np.ones((2,) * 4)
        for states, child in itertools.product(np.ndindex(joint.shape), range(4)):
            same = data.to_numpy() == states
            alike = same[:, [NAMES.index(parent) for parent in dag.pred[NAMES[child]]]].all(axis=1)
            joint[states] *= (same[alike, child].sum() + 1) / (alike.sum() + 2)
        answer += probability * joint[1].sum(axis=1).T / joint[1].sum()
    assert search.edge_probabilities_.to_numpy() == pytest.approx(edges.to_numpy(), abs=1e-3)
    assert search.link_probabilities_.to_numpy() == pytest.approx((edges + edges.T).to_numpy(), abs=1e-3)
    assert search.ancestor_probabilities_.to_numpy() == pytest.approx(paths.to_numpy(), abs=0.02)
    assert search.markov_blanket("R1").to_numpy() == pytest.approx(blanket.to_numpy(), abs=0.02)
    assert search.query(["R4", "R2"], {"R1": 1}, 1000).values == pytest.approx(answer, abs=0.005)
    assert set(search.causal_graph_.edges) == set(as_dag(max(dags, key=dags.get)).to_pdag().edges)


@pytest.mark.parametrize("name", ["bic-d", "aic-d", "ll-d", "bds", "bic-g", "aic-g", "bic-cg"])
def test_pgmpys_scores_by_name_match_pgmpys_own_numbers(name):
    data = chain(30, 3) / 3 + np.random.default_rng(1).normal(size=(30, 3))
    if name == "bic-cg":
        data["v0"] = pd.qcut(data["v0"], 3, list("abc")).astype(str)
    elif not name.endswith("-g"):
        data = data.apply(pd.qcut, q=3, labels=False)
    score = get_scoring_method(name, data)
    dags = all_dags(
        data, lambda child, own: score.local_score(child, own) + len(own) * score.structure_prior_ratio("+")
    )
    found = GibbsDiscovery(name, prior="uniform", max_indegree=2).fit(data).edge_probabilities_
    assert found.to_numpy() == pytest.approx(oracles.edge_probabilities(dags, list(data)).to_numpy(), abs=1e-3)


def test_it_is_an_estimator_in_pgmpys_style():
    data = chain(400)
    search = clone(GibbsDiscovery()).fit(data.to_numpy())
    assert isinstance(search.causal_graph_, PDAG)
    assert search.adjacency_matrix_.to_numpy().tolist() == (np.eye(4, k=1) + np.eye(4, k=-1)).tolist()
    assert search.ancestor_probabilities_.shape == (4, 4)
    search.set_params(return_type="dag").fit(data.iloc[:, :3])
    assert search.ancestor_probabilities_.shape == (3, 3)
    assert search.score(true_graph=search.causal_graph_, metric="SHD") == 0
    assert search.network_.check_model()
    assert clone(GibbsDiscovery(MemoizedK2(small()))).fit(small()).diagnostics_.exact
    with pytest.raises(InputError, match="discrete"):
        search.query("v0")


def test_the_default_equivalence_class_can_be_scored_on_a_table():
    data = simulate.study("a").table.iloc[:, :4]
    search, directed = GibbsDiscovery().fit(data), GibbsDiscovery(return_type="dag").fit(data)
    assert search.score(data) == directed.score(data)
    assert search.score(true_graph=directed.causal_graph_) == 0
    assert isinstance(search.causal_graph_, PDAG)


def test_prior_knowledge_orients_the_class_and_other_knowledge_is_refused():
    knowledge = ExpertKnowledge(required_edges=[("v0", "v1")])
    found = GibbsDiscovery(expert_knowledge=knowledge).fit(chain(400)).causal_graph_
    assert found.directed_edges == {("v0", "v1"), ("v1", "v2"), ("v2", "v3")}
    knowledge.root_nodes = ["v0"]
    with pytest.raises(InputError, match="root_nodes"):
        GibbsDiscovery(expert_knowledge=knowledge).fit(chain(400))


def test_drawn_cells_give_the_posterior_that_summing_over_them_does(monkeypatch):
    data = small(14).iloc[:, :3].astype(float)
    cells = [(0, 0), (1, 0), (2, 1), (3, 1), (4, 2), (5, 2), (6, 0), (6, 1)]
    graphs, weights = list(all_dags(data, lambda *_: 0.0)), []
    for states in itertools.product([0, 1], repeat=len(cells)):
        for cell, state in zip(cells, states, strict=True):
            data.iloc[cell] = state
        score = MemoizedK2(data).local_score
        weights.append([sum(score(c, [a for a, b in edges if b == c]) for c in data) for edges in graphs])
    exact = dict(zip(graphs, np.exp(logsumexp(weights, axis=0) - logsumexp(weights)), strict=True))
    for cell in cells:
        data.iloc[cell] = np.nan

    def error(tolerance):
        search = GibbsDiscovery("k2", prior="uniform", tolerance=tolerance, n_jobs=1).fit(data)
        assert search.n_subjects_ == 14
        return (search.edge_probabilities_ - oracles.edge_probabilities(exact, list(data))).abs().max().max()

    assert error(0.007) < 0.02
    monkeypatch.setattr(gaps, "redrawn", lambda filled, *_: filled)  # The control: one draw for good.
    assert error(0.01) > 0.04


def test_missing_numbers_neither_lose_links_nor_make_them():
    data = chain(4000, 5)  # So many rows that any bias of the drawn cells would make a link.
    holed = data.mask(np.random.default_rng(0).random(data.shape) < 0.25)

    def links(table):
        return (GibbsDiscovery(n_jobs=1).fit(table).link_probabilities_.to_numpy() > 0.5).tolist()

    assert links(holed) == links(data) == (np.eye(5, k=1) + np.eye(5, k=-1)).tolist()
    assert links(holed.fillna(holed.mean())) != links(data)  # the control


def test_names_change_nothing_where_cells_are_missing():
    data = small().mask(np.random.default_rng(0).random((60, 4)) < 0.1)
    other = data.map({0: "z", 1: "a"}.get).iloc[::-1, ::-1]
    first, second = (GibbsDiscovery().fit(table).edge_probabilities_ for table in (data, other))
    pd.testing.assert_frame_equal(first, second, check_like=True)


def test_the_limits_on_missing_cells_are_announced():
    data = small().mask(np.random.default_rng(0).random((60, 4)) < 0.1)
    with pytest.warns(BrainWarning, match="drawn only once"):
        GibbsDiscovery(max_moves=100).fit(data)
    with pytest.warns(BrainWarning, match="rows are left out"):
        assert GibbsDiscovery("bds").fit(data).n_subjects_ == len(data.dropna())
    search = GibbsSearch(data)
    search.estimate("R4")
    assert (search.n_subjects_, search.n_left_out_) == (data["R4"].count(), data["R4"].isna().sum())


@pytest.mark.parametrize("kind", ["numbers", "yes/no by age", "grades by age", "yes/no by site"])
def test_a_covariate_does_not_pass_for_a_link_between_regions(kind):
    rng = np.random.default_rng(0)
    cause = rng.integers(2, size=400) * 2.0 if kind.endswith("site") else rng.normal(size=400)
    regions = pd.DataFrame(cause[:, None] + rng.normal(size=(400, 4)), columns=NAMES)
    regions["R4"] += 2 * (regions["R3"] - cause)
    if kind != "numbers":
        regions = regions.apply(pd.qcut, q=3 if kind.startswith("grades") else 2, labels=False).astype("category")
    table = regions.assign(cause=cause, f=rng.integers(2, size=400))
    plain, adjusted = (BrainBehaviorModel("f", NAMES, held).fit(table) for held in ([], ["cause"]))
    links = [(model.region_graph_.link_probabilities > 0.5).to_numpy().sum() / 2 for model in (plain, adjusted)]
    assert links[0] >= 3 and links[1] == 1
    assert adjusted.region_graph_.link_probabilities.at["R3", "R4"] > 0.95
    assert set(NAMES) < set(adjusted.causal_graph_["cause"])
    if kind.endswith("site"):  # The network still knows that the regions go together.
        assert adjusted.query("R1", {"R2": 1}).values[1] > 0.62
        assert adjusted.query_interval("R1", {"R2": 1}, n_draws=50).at[1, "mean"] > 0.62


def test_undetermined_links_are_neither_drawn_nor_written_as_known(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 5)) @ np.random.default_rng(1).normal(size=(5, 19)))
    table = (table + np.random.default_rng(2).normal(size=table.shape)).add_prefix("v")
    with pytest.warns(ConvergenceWarning, match="undetermined"):
        model = BrainBehaviorModel("v0", max_indegree=3, max_moves=300).fit(table)
    rows = model.diagnostics_.undetermined
    links = rows[rows["kind"] == "link"]
    assert model.region_graph_.link_probabilities.isna().sum().sum() == 2 * len(links) > 0
    dotted = [line for line in report.plot_network(model).axes[0].lines if line.get_linestyle() == ":"]
    assert len(dotted) == (links["high"] >= 0.5).sum() > 0
    model.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "undetermined_edges.tsv", sep="\t")) == len(rows)
    written = pd.read_csv(tmp_path / "edge_probabilities.tsv", sep="\t", index_col=0)
    assert all(math.isnan(written.at[row.parent, row.child]) for row in rows.itertuples() if row.kind == "edge")
    pd.testing.assert_frame_equal(BrainBehaviorModel.load(tmp_path).diagnostics_.undetermined, rows)
    with pytest.warns(ConvergenceWarning):
        search = GibbsDiscovery(max_indegree=3, max_moves=300).fit(table)
    assert search.ancestor_probabilities_.isna().any(axis=None)
    assert search.markov_blanket("v1").isna().any()

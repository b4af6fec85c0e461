"""The posterior over graphs, as an estimator in the style of ``pgmpy.causal_discovery``."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.base import DAG, PDAG
from pgmpy.factors.discrete import DiscreteFactor
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.data.columns import Names, as_names
from pgmpy_brain.data.variables import Columns, Declaration, encode, is_discrete
from pgmpy_brain.discovery.graph.features import ancestor_probabilities, blanket_probabilities
from pgmpy_brain.discovery.graph.inputs import encoded, graph_table
from pgmpy_brain.discovery.graph.posterior import GraphSettings, as_dag, commonest_dags, graph_posterior, start_edges
from pgmpy_brain.discovery.priors import GraphPrior, Prior
from pgmpy_brain.exceptions import ConvergenceWarning, InputError, check_count, check_known, warn
from pgmpy_brain.network.parameters import fit_network
from pgmpy_brain.network.query import check_question, checked_query

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # about parts of pgmpy.estimators that are not used here
    from pgmpy.causal_discovery._base import _BaseCausalDiscovery


class GibbsDiscovery(_BaseCausalDiscovery):
    """Find how probable every edge of a Bayesian network is, and the best graph.

    Up to 17 variables, the posterior is summed exactly over all graphs. Past that, eight Markov chains sample it until
    they agree. Missing cells are drawn along with the graph. Edges are causal only if no common cause is unmeasured.

    Parameters
    ----------
    scoring_method : str or BaseStructureScore, optional
        "bdeu", "k2", "gaussian", or any other score that pgmpy names, such as "bic-d", "bds" or "bic-g". By default
        "bdeu" if every column is text, categorical or at most 12 whole numbers; else "gaussian", or "bic-cg" if some
        column has three or more states that are not numbers.
    max_indegree : int, optional
        The most parents of a node, up to 8. By default every set of up to 3, and the promising larger ones.
    prior : {"fair", "uniform"}, DataFrame or dict, default "fair"
        A set of k out of m parents weighs 1 / C(m, k) under "fair" and 1 under "uniform". Or give the probabilities
        of independent edges, with row = parent or keyed by (parent, child).
    expert_knowledge : pgmpy.causal_discovery.ExpertKnowledge, optional
        Required and forbidden edges, a temporal order and a search space. It is not changed.
    start_dag : pgmpy.base.DAG, optional
        Where half of the chains, and the search for the best graph, begin.
    return_type : {"pdag", "cpdag", "dag"}, default "pdag"
        Whether `causal_graph_` is the best graph's equivalence class, as in pgmpy's searches, or that graph itself.
    tolerance : float, optional
        The chains agree when no edge or link has a larger standard error. By default about 0.01, or 0.03 where that
        would take long, and 0.05 with missing cells.
    max_moves : int, optional
        The budget of each chain, in which a costly move counts as several. By default 4 to 15 million.
    seed : int, default 0
        The same seed gives the same result.
    n_jobs : int, optional
        Threads; by default all cores. The result does not depend on it.
    show_progress : bool, default True
        Show progress bars, unless ``pgmpy.config`` has turned them off.

    Attributes
    ----------
    causal_graph_ : pgmpy.base.PDAG or pgmpy.base.DAG
        The best graph found, as `return_type` says. With missing cells, the most typical of the drawn graphs.
    adjacency_matrix_ : pandas.DataFrame
        That graph as 0 and 1, with row = parent. An undirected edge has a 1 both ways.
    edge_probabilities_ : pandas.DataFrame
        The probability of each edge, with row = parent and column = child. NaN if the chains disagree on it.
    link_probabilities_ : pandas.DataFrame
        The probability of an edge in either direction.
    ancestor_probabilities_ : pandas.DataFrame
        The probability of a directed path from the row to the column.
    network_ : DiscreteBayesianNetwork or LinearGaussianBayesianNetwork
        The best graph with fitted parameters.
    diagnostics_ : Diagnostics
        Whether the result is exact, or else how well the chains agree, and the range of every undetermined edge.
    n_subjects_ : int
        The rows that were used.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rain, sprinkler, noise = np.random.default_rng(0).random((3, 500)) < [[0.3], [0.4], [0.05]]
    >>> data = pd.DataFrame({"rain": rain, "sprinkler": sprinkler, "wet": (rain | sprinkler) ^ noise})
    >>> search = GibbsDiscovery().fit(data)
    >>> sorted(search.causal_graph_.edges)
    [('rain', 'wet'), ('sprinkler', 'wet')]
    >>> search.markov_blanket("rain").round(1).to_dict()
    {'sprinkler': 1.0, 'wet': 1.0}
    >>> print(search.query("rain", {"wet": True, "sprinkler": False}).get_value(rain=True).round(1))
    0.8
    """

    def __init__(
        self,
        scoring_method: Any = None,
        *,
        max_indegree: int | None = None,
        prior: Prior = "fair",
        expert_knowledge: Any = None,
        start_dag: DAG | None = None,
        return_type: str = "pdag",
        tolerance: float | None = None,
        max_moves: int | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
        show_progress: bool = True,
    ) -> None:
        self.scoring_method = scoring_method
        self.max_indegree = max_indegree
        self.prior = prior
        self.expert_knowledge = expert_knowledge
        self.start_dag = start_dag
        self.return_type = return_type
        self.tolerance = tolerance
        self.max_moves = max_moves
        self.seed = seed
        self.n_jobs = n_jobs
        self.show_progress = show_progress

    def __sklearn_clone__(self) -> Self:
        # pgmpy's scores change their data on construction, which scikit-learn refuses to clone. Clones share the score.
        parameters = self.get_params(deep=False)
        return type(self)(parameters.pop("scoring_method"), **clone(parameters, safe=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: pd.DataFrame, y: None = None) -> Self:
        """Fit to a table with a row for each case. An array's columns are named x0, x1 and so on; ``y`` is not used."""
        check_known([str(self.return_type).lower()], ["dag", "pdag", "cpdag"], "return_type")
        settings = GraphSettings(
            self.max_indegree, self.seed, self.n_jobs, self.show_progress, self.tolerance, self.max_moves
        )
        whole = graph_table(pd.DataFrame(X).add_prefix("x") if isinstance(X, np.ndarray) and X.ndim == 2 else X)
        method = _usual_score(whole) if self.scoring_method is None else self.scoring_method
        method, table, columns = encoded(whole, method, Declaration())
        if len(table) < len(whole):
            warn(
                f"This score needs every cell, so {len(whole) - len(table):,} of {len(whole):,} rows are left out. "
                '"bdeu", "k2", "gaussian", "bic-d" and "bic-g" use them all.'
            )
        names = list(table.columns)
        prior = GraphPrior(columns.names, (), self.prior, self.expert_knowledge, self.max_indegree, names)
        graph = graph_posterior(columns, method, prior, settings, start_edges(self.start_dag, names))

        for stale in ("ancestor_probabilities_", "network_"):
            self.__dict__.pop(stale, None)
        self._graph, self._dag = graph, as_dag(names, graph.best_edges)
        self._columns = _with_own_states(columns, table)
        self.n_subjects_, self.diagnostics_ = len(table), graph.diagnostics
        self.n_features_in_, self.feature_names_in_ = len(names), table.columns.to_numpy(object)
        self.edge_probabilities_ = graph.edge_probabilities.loc[names, names]
        self.link_probabilities_ = graph.link_probabilities.loc[names, names]
        self.causal_graph_ = self._dag.copy() if self.return_type.lower() == "dag" else _as_class(self._dag, prior)
        self.adjacency_matrix_ = nx.to_pandas_adjacency(self.causal_graph_, names, weight=None, dtype=int)
        return self

    def score(self, X: pd.DataFrame | None = None, true_graph: Any = None, metric: Any = None) -> Any:
        """Judge the best graph by one of ``pgmpy.metrics``, against a table or else against the true graph.

        Parameters
        ----------
        X : pandas.DataFrame, optional
            A table with the fitted columns and no missing cell.
        true_graph : pgmpy.base.DAG or pgmpy.base.PDAG, optional
            A DAG is compared with the best DAG, whose directions may be arbitrary, and a PDAG with `causal_graph_`.
        metric : str or a metric, optional
            By default pgmpy's own choice for a table or for a graph.

        Returns
        -------
        float, or whatever else the metric gives
        """
        check_is_fitted(self)
        judged = copy(self)
        if not isinstance(true_graph, PDAG):  # pgmpy's default metrics refuse an equivalence class.
            judged.causal_graph_ = self._dag
        return _BaseCausalDiscovery.score(judged, X, true_graph, metric)

    @cached_property
    def ancestor_probabilities_(self) -> pd.DataFrame:
        """The probability of a directed path from each row to each column."""
        check_is_fitted(self)
        return ancestor_probabilities(self._graph).reindex_like(self.edge_probabilities_)

    @cached_property
    def network_(self) -> Any:
        """The best graph as a pgmpy network. Its tables add 1 to every count."""
        check_is_fitted(self)
        return fit_network(self._dag, self._columns, 1.0)

    def markov_blanket(self, variable: Hashable) -> pd.Series:
        """Give the probability that each other variable is in the Markov blanket of this one.

        Parameters
        ----------
        variable : hashable
            A column. Its blanket is its parents, its children and their other parents.

        Returns
        -------
        pandas.Series
        """
        check_is_fitted(self)
        check_known([variable], self._dag, "variable")
        found = blanket_probabilities(self._graph, self._graph.edge_probabilities.index.get_loc(variable))
        return found.loc[[name for name in self._dag if name != variable]].rename(variable)

    def sampled_dags(self, most: int | None = 100) -> pd.DataFrame:
        """List the graphs that were drawn most often.

        Parameters
        ----------
        most : int or None, default 100
            How many to list; None for all of the 10,000 to 20,000 that were drawn.

        Returns
        -------
        pandas.DataFrame
            Each ``dag``, a pgmpy DAG, with its ``frequency``, the commonest first.
        """
        check_is_fitted(self)
        names = list(self._graph.edge_probabilities.index)
        return commonest_dags(list(self._graph.draws.transpose(1, 0, 2)), names, list(self._dag), most)

    def query(
        self, variables: Names, evidence: Mapping[Hashable, Any] | None = None, n_graphs: int = 200
    ) -> DiscreteFactor:
        """Answer a question about discrete variables, averaged over graphs drawn from the posterior.

        Each graph gets tables that add 1 to every count, and answers by pgmpy's variable elimination.

        Parameters
        ----------
        variables : hashable or list
            What to ask about.
        evidence : dict, optional
            The known state of other variables.
        n_graphs : int, default 200
            How many graphs to average over.

        Returns
        -------
        pgmpy.factors.discrete.DiscreteFactor
            The joint distribution of the variables.
        """
        check_is_fitted(self)
        asked, evidence, names = as_names(variables), evidence or {}, self._graph.edge_probabilities.index
        check_question(asked, evidence, names)
        check_count("n_graphs", n_graphs, 1, 20_000)
        if not self._columns.n_states.all():
            raise InputError("Queries need discrete variables. For continuous ones, use network_.predict.")
        if not self.diagnostics_.converged:
            warn("The chains disagree, so this answer may depend on the seed. Raise max_moves.", ConvergenceWarning)
        # Only ancestors bear on a query, and graphs that share them share the answer.
        mentioned, relevant = [*asked, *evidence], Counter[tuple[tuple[Hashable, Hashable], ...]]()
        for draw in np.random.default_rng(0).permutation(self._graph.draws)[:n_graphs]:
            upward = nx.from_dict_of_lists({names[a]: names[row[row >= 0]] for a, row in enumerate(draw)}, nx.DiGraph)
            relevant[tuple((parent, child) for child, parent in nx.edge_bfs(upward, mentioned))] += 1
        total = 0
        for edges, count in relevant.items():
            dag = as_dag(mentioned, edges)
            answer = checked_query(fit_network(dag, self._columns, 1.0), asked, evidence)
            total += count * answer.values.transpose([answer.variables.index(name) for name in asked])
        states = {name: answer.state_names[name] for name in asked}
        return DiscreteFactor(asked, np.shape(total), total / relevant.total(), states)


def _usual_score(table: pd.DataFrame) -> str:
    if all(is_discrete(column) for _, column in table.items()):
        return "bdeu"
    return "gaussian" if (encode(table).n_states <= 2).all() else "bic-cg"


def _with_own_states(columns: Columns, table: pd.DataFrame) -> Columns:
    """Encode the table again, with its states in their own order and not in the canonical one."""
    return encode(table, Declaration(as_states=bool(columns.n_states.all())))


def _as_class(dag: DAG, prior: GraphPrior) -> PDAG:
    """Give the equivalence class, and keep the directions that prior knowledge settles."""
    pdag, position = dag.to_pdag(), prior.names.get_loc
    for parent, child in dag.edges:
        edge = position(parent), position(child)
        if pdag.has_undirected_edge(parent, child) and (prior.required[edge] or not prior.allowed[edge[::-1]]):
            pdag.orient_undirected_edge(parent, child, inplace=True)
            pdag.apply_meeks_rules(apply_r4=True, inplace=True)
    pdag.add_nodes_from(dag)
    return pdag

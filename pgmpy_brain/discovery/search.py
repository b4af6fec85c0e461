"""Gibbs sampling of Bayesian networks, as a pgmpy structure estimator."""

from typing import Any

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.data.columns import Names, as_names
from pgmpy_brain.data.missing import without_gaps
from pgmpy_brain.data.variables import Declaration, Role, is_discrete
from pgmpy_brain.discovery.graph.inputs import encoded, graph_table
from pgmpy_brain.discovery.graph.posterior import GraphSettings, as_dag, commonest_dags, graph_posterior, start_edges
from pgmpy_brain.discovery.leaf.posterior import first_cap, rescored, set_posterior, warn_of_limits, widened
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.memoized import StateNames
from pgmpy_brain.discovery.priors import DEFAULT_PRIOR, GraphPrior, Prior
from pgmpy_brain.discovery.quiet_pgmpy import StructureEstimator
from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.families.choice import choose_family


class GibbsSearch(StructureEstimator):
    """Find the posterior over directed acyclic graphs, with no need of a node order.

    Up to 17 variables besides the functions, it is summed exactly. Past that, Markov chains sample it.
    `GibbsDiscovery` is the same search in the style of ``pgmpy.causal_discovery``, with more results.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject. Missing cells are drawn along with the graph. A subject who lacks a function is left out,
        and so is one who lacks any cell if the score is an instance, which keeps its own data.
    state_names : dict, optional
        The states of some variables, where they include ones that do not occur.

    Attributes
    ----------
    edge_probabilities_ : pandas.DataFrame
        The posterior probability of each edge, with row = parent and column = child. NaN if the chains disagree on it.
    diagnostics_ : Diagnostics
        Whether the result is exact, or else how well the chains agree.
    n_subjects_, n_left_out_ : int
        How many subjects were used, and how many were left out.

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> search = GibbsSearch(simulate.study("b", n_subjects=500).table)
    >>> dag = search.estimate(functions=["Fa", "Fb"])
    >>> dag.get_parents("Fa")
    ['R5']
    >>> print(round(search.edge_probabilities_.loc["R5", "Fa"], 2))
    1.0
    """

    def __init__(self, data: pd.DataFrame, state_names: StateNames | None = None) -> None:
        self._table, self._declared = graph_table(data), state_names
        super().__init__(self._table, state_names=state_names)
        self.n_subjects_, self.n_left_out_ = len(self._table), len(data) - len(self._table)

    def estimate(
        self,
        functions: Names = (),
        scoring_method: Any = "states",
        max_indegree: int | None = None,
        prior: Prior = DEFAULT_PRIOR,
        expert_knowledge: Any = None,
        start_dag: DAG | None = None,
        seed: int = 0,
        show_progress: bool = True,
        *,
        tolerance: float | None = None,
        max_moves: int | None = None,
        n_jobs: int | None = None,
    ) -> DAG:
        """Sum over all graphs, or run eight chains until they agree, and give the best graph found.

        No test is applied, so in pure noise the best graph may have edges. `blanket_posterior` guards against that.

        Parameters
        ----------
        functions : list, optional
            Variables that have no children. Their parents are weighed exactly, without the chains.
        scoring_method : str, BaseStructureScore or None, default "states"
            "states" is K2, and refuses a column of numbers unless it has at most 12 whole values, since an age or a
            score would become dozens of unordered states. "k2" takes every value as a state. "bdeu", "gaussian" and
            pgmpy's other names, such as "bic-d", work too. None chooses from the types of the columns.
        max_indegree : int, optional
            The most parents of a node, up to 8. By default every set of up to 3 and the promising larger ones, but
            unless the prior is uniform none that only gains from a nearly empty table. ``diagnostics_.complete_up_to``
            says how far all were considered.
        prior : {"sparse", "fair", "uniform"}, DataFrame or dict, default "sparse"
            A set of k out of m parents weighs 1 under "uniform" and 1 / C(m, k) under "fair". "sparse" is "fair"
            except for a function scored by counts, where it is (m + 10) ** (-k / 2). Or give the probabilities of
            independent edges, with row = parent or keyed by (parent, child).
        expert_knowledge : pgmpy.causal_discovery.ExpertKnowledge, optional
            Required and forbidden edges, a temporal order and a search space. It is not changed.
        start_dag : pgmpy.base.DAG, optional
            Where half of the chains, and the search for the best graph, begin.
        seed : int, default 0
            The same seed gives the same result.
        show_progress : bool, default True
            Show progress bars, unless ``pgmpy.config`` has turned them off.
        tolerance : float, optional
            The chains agree when no edge or link has a larger standard error. By default from 0.007 for 18 variables
            to 0.011 for 48 or more; 0.03 where that would take long; and 0.05 with missing cells.
        max_moves : int, optional
            The budget of each chain, in which a costly move counts as several; by default 50,000 a variable, from 4
            to 15 million. If it cannot suffice, a ``ConvergenceWarning`` names the worst edge.
        n_jobs : int, optional
            Threads; by default all cores. The result does not depend on it.

        Returns
        -------
        pgmpy.base.DAG
        """
        settings = GraphSettings(max_indegree, seed, n_jobs, show_progress, tolerance, max_moves)
        known, leaves = list(self._table.columns), as_names(functions)
        check_known(leaves, known, "variable")
        start = [edge for edge in start_edges(start_dag, known) if set(edge).isdisjoint(leaves)]
        if len(leaves) == len(known):
            raise InputError("Every variable is a function, so none can be a parent.")
        if scoring_method == "states":
            self._check_states()
            scoring_method = "k2"
        declared = Declaration(dict.fromkeys(leaves, Role.FUNCTION), state_names=self._declared)
        scoring_method, table, columns = encoded(self._table, scoring_method, declared)
        self.n_subjects_, self.n_left_out_ = len(table), self.n_subjects_ + self.n_left_out_ - len(table)
        names = list(columns.names)
        inner = names[: len(names) - len(leaves)]
        whole = GraphPrior(names, leaves, prior, expert_knowledge, max_indegree, known)

        among = GraphPrior(inner, (), prior, expert_knowledge, max_indegree, known)
        graph = graph_posterior(columns.select(inner), scoring_method, among, settings, start)

        probabilities = graph.edge_probabilities.reindex(index=names, columns=names, fill_value=0.0)
        edges, draws, rng = list(graph.best_edges), list(graph.draws.transpose(1, 0, 2)), np.random.default_rng(seed)
        for child in range(len(inner), len(names)):
            name = names[child]
            own = without_gaps(columns.select([*inner, name]))
            family = choose_family(scoring_method, own, [len(inner)])
            leaf = Leaf(own, len(inner), family, whole.of(child, family.counted), keeps_constants=True)
            posterior = set_posterior(leaf, first_cap(leaf, max_indegree), seed, n_jobs)
            if max_indegree is None:
                posterior = widened(leaf, posterior, seed, n_jobs)
            posterior = rescored(leaf, posterior)
            warn_of_limits(leaf, posterior)
            candidates, required = leaf.prior.candidates, leaf.prior.required
            probabilities.iloc[candidates, child], probabilities.iloc[required, child] = posterior.inclusion, 1.0
            edges += [(names[parent], name) for parent in sorted([*candidates[posterior.best], *required])]
            drawn = np.append(candidates, -1)[posterior.draw(len(graph.draws), rng)]
            draws.append(np.hstack([drawn, np.tile(required, (len(drawn), 1))]))

        self.edge_probabilities_, self.diagnostics_ = probabilities.loc[known, known], graph.diagnostics
        self._names, self._draws = names, draws
        return as_dag(known, edges)

    def _check_states(self) -> None:
        for name, column in self._table.items():
            if not is_discrete(column) and name not in (self._declared or ()):
                raise InputError(
                    f"Column {name!r} has {column.nunique()} different numbers, which K2 would take as unordered "
                    'states. Cut it into states or make it categorical, or give scoring_method="gaussian" or "k2".'
                )

    def sampled_dags(self, most: int | None = 100) -> pd.DataFrame:
        """List the graphs that were drawn most often.

        Parameters
        ----------
        most : int or None, default 100
            How many to list; None for all. They are counted among 10,000 independent draws from an exact posterior, or
            up to 20,000 from the chains.

        Returns
        -------
        pandas.DataFrame
            Each ``dag``, a pgmpy DAG, with its ``frequency``, the commonest first.
        """
        if not hasattr(self, "_draws"):
            raise InputError("No graphs have been sampled yet. Call estimate first.")
        return commonest_dags(self._draws, self._names, self.variables, most)

"""Gibbs sampling of Bayesian networks, as a pgmpy structure estimator."""

from typing import Any

import numpy as np
import pandas as pd
from pgmpy.base import DAG

from pgmpy_brain.data.columns import Names, as_names, check_variables, complete_rows
from pgmpy_brain.data.ordering import in_canonical_order
from pgmpy_brain.data.variables import Declaration, Role, is_discrete
from pgmpy_brain.discovery.graph.posterior import as_dag, graph_posterior
from pgmpy_brain.discovery.leaf.posterior import first_cap, rescored, set_posterior, warn_of_limits, widened
from pgmpy_brain.discovery.leaf.preparation import check_seed
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.memoized import StateNames
from pgmpy_brain.discovery.parent_sets import check_max_indegree
from pgmpy_brain.discovery.priors import DEFAULT_PRIOR, GraphPrior, Prior
from pgmpy_brain.discovery.quiet_pgmpy import StructureEstimator
from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.families.choice import choose_family, encode_for


class GibbsSearch(StructureEstimator):
    """Find the posterior over directed acyclic graphs, with no need of a node order.

    Up to 17 variables besides the functions, it is summed exactly. Past that, Markov chains sample it.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject. Subjects with a missing value are left out.
    state_names : dict, optional
        The states of some variables, where they include ones that do not occur.

    Attributes
    ----------
    edge_probabilities_ : pandas.DataFrame
        The posterior probability of each edge, with row = parent and column = child.
    diagnostics_ : Diagnostics
        Whether the result is exact, or else how well the chains agree.
    n_subjects_, n_left_out_ : int
        How many subjects were used, and how many had a missing value.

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
        self._table, self._declared = complete_rows(data), state_names
        check_variables(self._table)  # Refuses a date or an ID more clearly than pgmpy would.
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
        scoring_method : {"states", "k2", "bdeu", "gaussian"}, BaseStructureScore or None, default "states"
            "states" is K2, and refuses a column of numbers unless it has at most 12 whole values, since an age or a
            score would become dozens of unordered states. "k2" takes every value as a state. None chooses from the
            types of the columns.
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
            The chains agree when no edge probability has a larger standard error. By default from 0.007 for 18
            variables to 0.011 for 48 or more, since the largest of many estimated errors overstates the true one.
        max_moves : int, optional
            The budget of each chain, in which a costly move counts as several; by default 50,000 a variable, from 2.5
            to 15 million. If it cannot suffice, a ``ConvergenceWarning`` names the worst edge.
        n_jobs : int, optional
            Threads; by default all cores. The result does not depend on it.

        Returns
        -------
        pgmpy.base.DAG
        """
        check_max_indegree(max_indegree)
        check_seed(seed)
        if start_dag is not None and not hasattr(start_dag, "edges"):
            raise InputError("start_dag must be a graph. Make one of a list of edges with pgmpy.base.DAG(edges).")
        known, leaves = list(self._table.columns), as_names(functions)
        check_known([*leaves, *(start_dag.nodes if start_dag is not None else ())], known, "variable")
        if len(leaves) == len(known):
            raise InputError("Every variable is a function, so none can be a parent.")
        if scoring_method == "states":
            self._check_states()
            scoring_method = "k2"
        declared = Declaration(dict.fromkeys(leaves, Role.FUNCTION), state_names=self._declared)
        columns, _ = in_canonical_order(encode_for(scoring_method, self._table, declared))
        names = list(columns.names)
        inner = names[: len(names) - len(leaves)]
        whole = GraphPrior(names, leaves, prior, expert_knowledge, max_indegree, known)

        among = GraphPrior(inner, (), prior, expert_knowledge, max_indegree, known)
        start = [edge for edge in (start_dag.edges if start_dag is not None else ()) if set(edge).isdisjoint(leaves)]
        settings = (max_indegree, seed, n_jobs, show_progress, start, tolerance, max_moves)
        graph = graph_posterior(columns.select(inner), scoring_method, among, *settings)

        probabilities = graph.edge_probabilities.reindex(index=names, columns=names, fill_value=0.0)
        edges, draws, rng = list(graph.best_edges), list(graph.draws.transpose(1, 0, 2)), np.random.default_rng(seed)
        for child in range(len(inner), len(names)):
            name = names[child]
            own = columns.select([*inner, name])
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
        children = np.concatenate([np.full(parents.shape[1], child) for child, parents in enumerate(self._draws)])
        graphs, counts = np.unique(np.hstack([np.sort(parents) for parents in self._draws]), axis=0, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:most]
        dags = [
            as_dag(
                self.variables, [(self._names[a], self._names[b]) for a, b in zip(row, children, strict=True) if a >= 0]
            )
            for row in graphs[order]
        ]
        return pd.DataFrame({"dag": pd.Series(dags, dtype=object), "frequency": counts[order] / counts.sum()})

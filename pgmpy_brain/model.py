"""The study: blankets, the graph of regions, and a pgmpy network, from one table."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.factors.discrete import DiscreteFactor
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain import report
from pgmpy_brain.evidence.adjustment import compare_adjustment
from pgmpy_brain.evidence.cross_prediction import cross_prediction
from pgmpy_brain.evidence.dissociation import dissociation
from pgmpy_brain.evidence.overlap import dice
from pgmpy_brain.evidence.query_interval import query_interval
from pgmpy_brain.evidence.stability import stability
from pgmpy_brain.evidence.thresholds import threshold_sweep
from pgmpy_brain.exceptions import BrainWarning, InputError, check_known, warn
from pgmpy_brain.network import prediction
from pgmpy_brain.network.parameters import PSEUDO_COUNTS, fit_network
from pgmpy_brain.network.query import query
from pgmpy_brain.storage.folder import staged
from pgmpy_brain.storage.results import write_results
from pgmpy_brain.storage.saved_model import read_model
from pgmpy_brain.structure.blanket import DEFAULT_ALPHA, Names, blanket_posterior, prepare_leaf, region_names
from pgmpy_brain.structure.encoding import canonical
from pgmpy_brain.structure.graph import GraphPosterior, as_dag, check_size, graph_posterior
from pgmpy_brain.structure.leaf.problem import Leaf
from pgmpy_brain.structure.priors import DEFAULT_PRIOR, GraphPrior, Prior
from pgmpy_brain.structure.sampler.diagnostics import Diagnostics
from pgmpy_brain.structure.scores.choice import encode_for
from pgmpy_brain.tables.columns import as_names, complete_rows


class BrainBehaviorModel(BaseEstimator):
    """Find which regions each function depends on, and how the regions depend on one another.

    Edges are associations. ``causal_graph_`` has pgmpy's name for the best graph, and claims no more than that.

    Parameters
    ----------
    functions : list
        The columns of the behaviours. Each may be discrete or continuous.
    regions : list, optional
        The columns of the regions; by default all the others.
    covariates, scoring_method, max_indegree, prior, expert_knowledge, n_jobs, seed
        As for `blanket_posterior` and `GibbsSearch.estimate`.
    alpha, rule, min_subjects, damage
        As for `blanket_posterior`.
    higher_is_better : bool or dict, optional
        As for `blanket_posterior`, for all functions or by name.
    parameters : {"posterior_mean", "mle"}, default "posterior_mean"
        Probability tables under K2's prior, or by maximum likelihood as in the paper.
    region_graph : bool, default True
        False skips the edges between regions. Blankets, effects and predictions do not depend on them.
    max_moves : int, optional
        The budget of each chain over the region graph, as for `GibbsSearch.estimate`.

    Attributes
    ----------
    markov_blankets_ : dict
        The set of regions to report for each function.
    posteriors_ : dict
        Each function's `BlanketPosterior`.
    inclusion_ : pandas.DataFrame
        Regions x functions: the probability of being in the blanket, NaN where untestable.
    effects_ : pandas.DataFrame
        Every posterior's ``effects``, one row a function and region.
    edge_probabilities_ : pandas.DataFrame
        Row = parent, column = child. NaN where an edge was not examined.
    causal_graph_ : pgmpy.base.DAG
        The best graph of regions, with each function's blanket and covariates as its parents.
    adjacency_matrix_ : pandas.DataFrame
        That graph as 0 and 1.
    network_ : DiscreteBayesianNetwork or LinearGaussianBayesianNetwork
        That graph with its parameters. For a mix of types, reading it raises an error that explains.
    diagnostics_ : Diagnostics or None
        Whether the chains over the region graph agree.
    table_ : pandas.DataFrame
        The columns and subjects that were analysed.
    n_subjects_ : int
        The subjects who have every column.
    left_out_ : list
        The index labels of the others.
    warnings_ : list of str
        What `fit` warned of.

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("b", n_subjects=300).table)
    >>> model.markov_blankets_
    {'Fa': {'R5'}, 'Fb': {'R6'}}
    >>> bool(model.query("Fa", {"R5": 1}).get_value(Fa=1) > 0.7)
    True
    """

    def __init__(
        self,
        functions: Names = (),
        regions: Names | None = None,
        covariates: Names = (),
        scoring_method: Any = None,
        max_indegree: int | None = None,
        prior: Prior = DEFAULT_PRIOR,
        expert_knowledge: Any = None,
        n_jobs: int | None = None,
        seed: int = 0,
        *,
        alpha: float = DEFAULT_ALPHA,
        rule: str = "calibrated",
        min_subjects: int | None = None,
        damage: str | None = "high",
        higher_is_better: bool | Mapping[Hashable, bool] | None = None,
        parameters: str = "posterior_mean",
        region_graph: bool = True,
        max_moves: int | None = None,
    ) -> None:
        self.functions = functions
        self.regions = regions
        self.covariates = covariates
        self.scoring_method = scoring_method
        self.max_indegree = max_indegree
        self.prior = prior
        self.expert_knowledge = expert_knowledge
        self.n_jobs = n_jobs
        self.seed = seed
        self.alpha = alpha
        self.rule = rule
        self.min_subjects = min_subjects
        self.damage = damage
        self.higher_is_better = higher_is_better
        self.parameters = parameters
        self.region_graph = region_graph
        self.max_moves = max_moves

    def __sklearn_clone__(self) -> Self:
        # pgmpy's scores change their data on construction, which scikit-learn refuses to clone. Clones share the score.
        parameters = self.get_params(deep=False)
        score = parameters.pop("scoring_method")
        return type(self)(
            scoring_method=score, **{name: clone(value, safe=False) for name, value in parameters.items()}
        )

    def fit(self, table: pd.DataFrame, y: None = None) -> Self:
        """Fit to a table with one row a subject. ``y`` is ignored: the functions are columns of the table."""
        check_known([self.parameters], PSEUDO_COUNTS, "choice of parameters")
        functions, covariates = as_names(self.functions), as_names(self.covariates)
        if not functions:
            raise InputError("Name at least one function. For a network without any, use GibbsSearch.")
        regions = region_names(table, functions, self.regions, covariates)
        used = complete_rows(table, [*regions, *covariates, *functions])
        if self.region_graph:
            check_size(len(regions))
        GraphPrior(list(used.columns), functions, self.prior, self.expert_knowledge, None, list(table.columns))
        better: Any = self.higher_is_better
        better = better if isinstance(better, Mapping) else dict.fromkeys(functions, better)
        check_known(better, functions, "function")

        complete = table[used.columns].notna().all(axis=1).to_numpy()
        shared = ("scoring_method", "max_indegree", "prior", "seed", "expert_knowledge", "n_jobs")
        settings = {name: getattr(self, name) for name in (*shared, "alpha", "rule", "min_subjects", "damage")}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BrainWarning)
            posteriors = {
                name: blanket_posterior(
                    table[complete], name, regions, covariates, higher_is_better=better.get(name), **settings
                )
                for name in functions
            }
            untestable = set.intersection(*(set(posterior.untestable) for posterior in posteriors.values()))
            testable = canonical([region for region in regions if region not in untestable])
            graph = self._region_graph(used[testable], list(table.columns)) if self.region_graph and testable else None
        for warning in caught:
            warn(str(warning.message), warning.category)

        self.table_, self.regions_, self.region_graph_ = used, regions, graph
        self.known_columns_, self.left_out_ = list(table.columns), list(table.index[~complete])
        self.posteriors_ = {name: replace(found, n_left_out=len(self.left_out_)) for name, found in posteriors.items()}
        self.warnings_ = [str(warning.message) for warning in caught if issubclass(warning.category, BrainWarning)]
        self._derive()
        return self

    def _region_graph(self, table: pd.DataFrame, known: list[Hashable]) -> GraphPosterior:
        # A regression score is a choice about the functions. Regions keep the score that their own types call for.
        method = None if self.scoring_method in ("gaussian", "logistic") else self.scoring_method
        columns = encode_for(method, table)
        prior = GraphPrior(columns.names, (), self.prior, self.expert_knowledge, self.max_indegree, known)
        return graph_posterior(
            columns, method, prior, self.max_indegree, self.seed, self.n_jobs, max_moves=self.max_moves
        )

    def _derive(self) -> None:
        """Set the attributes that follow from the table and the posteriors."""
        posteriors, graph, names = self.posteriors_, self.region_graph_, list(self.table_.columns)
        self.n_subjects_ = len(self.table_)
        self.markov_blankets_ = {name: set(found.blanket) for name, found in posteriors.items()}
        self.inclusion_ = pd.concat([found.inclusion for found in posteriors.values()], axis=1)
        effects = pd.concat({name: found.effects for name, found in posteriors.items()}, names=["function"])
        self.effects_ = effects.reset_index()
        self.diagnostics_: Diagnostics | None = graph.diagnostics if graph else None

        edges, probabilities = list(graph.best_edges) if graph else [], pd.DataFrame(0.0, names, names)
        probabilities.loc[self.regions_, self.regions_] = np.where(np.eye(len(self.regions_)), 0.0, np.nan)
        if graph:
            probabilities.loc[graph.edge_probabilities.index, graph.edge_probabilities.columns] = (
                graph.edge_probabilities
            )
        for name, found in posteriors.items():
            probabilities.loc[self.regions_, name] = found.inclusion
            probabilities.loc[list(found.covariates), name] = 1.0
            edges += [(parent, name) for parent in (*canonical(found.blanket), *found.covariates)]
        self.edge_probabilities_, self.causal_graph_ = probabilities, as_dag(names, edges)
        self.adjacency_matrix_ = nx.to_pandas_adjacency(self.causal_graph_, weight=None, dtype=int)
        self._network: Any = None

    @property
    def network_(self) -> Any:
        """The fitted pgmpy network."""
        check_is_fitted(self)
        if self._network is None:
            self._network = fit_network(
                self.causal_graph_, encode_for(self.scoring_method, self.table_), self.parameters
            )
        return self._network

    # Each takes the model as its first argument, and is documented beside its logic.
    compare_adjustment = compare_adjustment
    cross_prediction = cross_prediction
    dissociation = dissociation
    query_interval = query_interval
    stability = stability
    threshold_sweep = threshold_sweep

    def leaf(self, function: Hashable, regions: pd.DataFrame | None = None) -> Leaf:
        """Give one function's encoded problem, with the subjects of ``table_`` and optionally other ``regions``."""
        check_is_fitted(self)
        check_known([function], self.posteriors_, "function")
        names = self.regions_ if regions is None else list(regions.columns)
        roles = (function, names, list(self.posteriors_[function].covariates))
        settings = (self.scoring_method, self.max_indegree, self.prior, self.expert_knowledge)
        return prepare_leaf(self._known_table(regions), *roles, *settings, self.min_subjects)

    def _without_graph(self, regions: pd.DataFrame | None = None, **changes: Any) -> Self:
        """Fit the blankets again on the same subjects, with other regions or parameters."""
        names = self.regions_ if regions is None else list(regions.columns)
        return clone(self).set_params(regions=names, region_graph=False, **changes).fit(self._known_table(regions))

    def query(self, variables: Names, evidence: Mapping[Hashable, Any] | None = None) -> DiscreteFactor:
        """Ask a discrete network a question, by pgmpy's variable elimination.

        Parameters
        ----------
        variables : hashable or list
            What to ask about.
        evidence : dict, optional
            The known state of other variables.

        Returns
        -------
        pgmpy.factors.discrete.DiscreteFactor
            Their joint distribution. A query that would need more than 1 GB is refused before it starts.
        """
        network, names, evidence = self.network_, as_names(variables), evidence or {}
        if not self.region_graph and not self._screened_off(names, evidence):
            raise InputError(
                "Without the region graph, a query must ask about functions and give all their parents as evidence. "
                "Fit with region_graph=True."
            )
        return query(network, names, evidence)

    def _screened_off(self, names: list[Hashable], evidence: Mapping[Hashable, Any]) -> bool:
        return all(name in self.posteriors_ and evidence.keys() >= set(self.causal_graph_.pred[name]) for name in names)

    def blanket_overlap(self, first: Hashable, second: Hashable) -> float:
        """Give the Dice overlap of two functions' blankets: 0 if disjoint, 1 if the same, NaN if both are empty."""
        check_is_fitted(self)
        check_known([first, second], self.markov_blankets_, "function")
        return dice(self.markov_blankets_[first], self.markov_blankets_[second])

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Predict every function for new subjects, from its blanket and covariates.

        Parameters
        ----------
        table : pandas.DataFrame
            One row a subject. A missing or unseen state is treated as unknown; a missing measurement gives NaN.

        Returns
        -------
        pandas.DataFrame
            A column for each function: its most probable state, or its expected value.
        """
        check_is_fitted(self)
        predicted = {}
        for name, found in self.posteriors_.items():
            values = self._predicted(name, table)
            if found.states is None:
                predicted[name] = pd.Series(values[:, 0], table.index)
            else:
                states = pd.Series(list(found.states)).take(values.argmax(axis=1))
                predicted[name] = states.set_axis(table.index).mask(np.isnan(values[:, 0]))
        return pd.DataFrame(predicted, table.index)

    def predict_proba(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give new subjects' probabilities, in a column for each (function, state) of the discrete functions."""
        check_is_fitted(self)
        probabilities = {
            name: pd.DataFrame(self._predicted(name, table), table.index, list(found.states))
            for name, found in self.posteriors_.items()
            if found.states
        }
        if not probabilities:
            raise InputError("Every function is continuous, so there are no probabilities. Use predict.")
        return pd.concat(probabilities, axis=1, names=["function", "state"])

    def _predicted(self, function: Hashable, table: pd.DataFrame) -> np.ndarray:
        leaf = self.leaf(function)
        regions = sorted(leaf.columns.position[region] for region in self.markov_blankets_[function])
        values = prediction.encode_like(leaf.columns, [*regions, *leaf.covariates], table)
        return prediction.predict(leaf, regions, values, PSEUDO_COUNTS[self.parameters])

    def _known_table(self, regions: pd.DataFrame | None = None) -> pd.DataFrame:
        table = (
            self.table_ if regions is None else pd.concat([regions, self.table_.drop(columns=self.regions_)], axis=1)
        )
        # Priors and expert knowledge may name columns that the model does not use.
        return table.reindex(columns=list(dict.fromkeys([*self.known_columns_, *table.columns])))

    def summary(self) -> str:
        """Say what was found, in a few lines."""
        check_is_fitted(self)
        counts = f"{self.n_subjects_} subjects, {len(self.regions_)} regions"
        lines = [counts + (f"; {len(self.left_out_)} left out for missing values" if self.left_out_ else "")]
        lines += map(repr, self.posteriors_.values())
        return "\n".join([*lines, f"Region graph: {self.diagnostics_ or 'not sampled'}"])

    def save(self, out: str | PathLike[str]) -> None:
        """Write the results, the model and report.html into a folder. If that fails, what it held is left whole.

        model.json holds the analysed table with its subject IDs: share it only where you may share the data.
        """
        check_is_fitted(self)
        with staged(out) as folder:
            write_results(self, folder, {})
            report.write_report(folder, self, {})

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Restore a model from `save`'s folder, or a command's ``--out``. Nothing is refitted, and no code is run.

        Examples
        --------
        >>> import tempfile
        >>> from pgmpy_brain import simulate
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table).save(folder)
        ...     BrainBehaviorModel.load(folder).markov_blankets_
        {'Fa': {'R1'}, 'Fb': {'R2'}}
        """
        parameters, results = read_model(Path(folder))
        check_known(parameters, cls().get_params(), f"setting, as saved in {folder}, named")
        model = cls(**parameters)
        model.__dict__.update(results)
        model._derive()
        return model

    def _repr_html_(self) -> str:
        return report.summary_html(self) if hasattr(self, "posteriors_") else super()._repr_html_()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        # Notebooks ask this first, and scikit-learn's would answer with its diagram of the parameters.
        if not hasattr(self, "posteriors_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": self.summary(), "text/html": self._repr_html_()}

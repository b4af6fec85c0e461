"""Fitting a study: blankets, the graph of regions, and a pgmpy network, from one table."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

import networkx as nx
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.data.columns import Names, as_names, complete_rows
from pgmpy_brain.discovery.blanket import DEFAULT_ALPHA, blanket_posterior
from pgmpy_brain.discovery.graph.diagnostics import Diagnostics
from pgmpy_brain.discovery.graph.posterior import check_size
from pgmpy_brain.discovery.leaf.preparation import prepare_leaf, region_names
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.priors import DEFAULT_PRIOR, GraphPrior, Prior
from pgmpy_brain.exceptions import BrainWarning, InputError, check_known, warn
from pgmpy_brain.families.choice import encode_for
from pgmpy_brain.network.graph import edge_probabilities, region_graph, reported_dag
from pgmpy_brain.network.parameters import PSEUDO_COUNTS, fit_network
from pgmpy_brain.network.prediction import predict, predict_proba
from pgmpy_brain.network.query import query


class BlanketEstimator(BaseEstimator):
    """The parameters and results that `BrainBehaviorModel` documents. Checks and reports read nothing else."""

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
        known = list(table.columns)
        if self.region_graph:
            check_size(len(regions))
        # Built only to be checked, before any long work.
        GraphPrior(list(used.columns), functions, self.prior, self.expert_knowledge, None, known)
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
            graph = region_graph(self, used[regions], posteriors.values(), known) if self.region_graph else None
        for warning in caught:
            warn(str(warning.message), warning.category)

        self.table_, self.regions_, self.region_graph_ = used, regions, graph
        self.known_columns_, self.left_out_ = known, list(table.index[~complete])
        self.posteriors_ = {name: replace(found, n_left_out=len(self.left_out_)) for name, found in posteriors.items()}
        self.warnings_ = [str(warning.message) for warning in caught if issubclass(warning.category, BrainWarning)]
        self._derive()
        return self

    def _derive(self) -> None:
        """Set the attributes that follow from the table and the posteriors."""
        posteriors, graph, names = self.posteriors_, self.region_graph_, list(self.table_.columns)
        self.n_subjects_ = len(self.table_)
        self.markov_blankets_ = {name: set(found.blanket) for name, found in posteriors.items()}
        self.inclusion_ = pd.concat([found.inclusion for found in posteriors.values()], axis=1)
        effects = pd.concat({name: found.effects for name, found in posteriors.items()}, names=["function"])
        self.effects_ = effects.reset_index()
        self.diagnostics_: Diagnostics | None = graph.diagnostics if graph else None
        self.edge_probabilities_ = edge_probabilities(names, posteriors, graph)
        self.causal_graph_ = reported_dag(names, posteriors, graph)
        self.adjacency_matrix_ = nx.to_pandas_adjacency(self.causal_graph_, weight=None, dtype=int)
        self._network: Any = None
        self._loaded_files: dict[str, bytes] = {}  # of the folder that these results came from

    @property
    def network_(self) -> Any:
        """The fitted pgmpy network."""
        check_is_fitted(self)
        if self._network is None:
            self._network = fit_network(
                self.causal_graph_, encode_for(self.scoring_method, self.table_), self.parameters
            )
        return self._network

    predict = predict
    predict_proba = predict_proba
    query = query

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
        return "\n".join([*lines, f"Region graph: {self.diagnostics_ or 'not examined'}"])

"""Fitting a study: blankets, the graph of regions, and a pgmpy network, from one table."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, replace
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.factors.discrete import DiscreteFactor
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.data.columns import Names, as_names, complete_rows
from pgmpy_brain.data.overall import Totals
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.blanket import DEFAULT_ALPHA, blanket_posteriors
from pgmpy_brain.discovery.graph.diagnostics import Diagnostics
from pgmpy_brain.discovery.graph.posterior import check_size
from pgmpy_brain.discovery.leaf.prediction import as_columns, predicted
from pgmpy_brain.discovery.leaf.preparation import PSEUDO_COUNTS, Settings, Study, as_study, prepare_leaf
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.priors import DEFAULT_PRIOR, GraphPrior, Prior
from pgmpy_brain.exceptions import InputError, check_known, collected_warnings, warn_again
from pgmpy_brain.families.base import Prediction
from pgmpy_brain.families.choice import encode_for, is_external
from pgmpy_brain.network.graph import edge_probabilities, region_graph, reported_dag
from pgmpy_brain.network.parameters import fit_network
from pgmpy_brain.network.query import checked_query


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
        overall: Hashable | Totals = None,
        min_load: float = 0.0,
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
        self.overall = overall
        self.min_load = min_load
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

    def fit(self, table: pd.DataFrame, y: Any = None) -> Self:
        """Find each function's blanket, and the graph of the regions.

        Parameters
        ----------
        table : pandas.DataFrame
            One row a subject, with a column for each region, covariate and function.
        y : array-like, optional
            A single function, in place of its column. The model then predicts arrays, as scikit-learn expects.
            The table may then be an array too, whose columns are called x0, x1, ... The model is known as a classifier
            only once it is fitted, so give ``cross_val_score`` a ``StratifiedKFold`` for groups.

        Returns
        -------
        self

        Examples
        --------
        >>> from pgmpy_brain import BrainBehaviorModel, simulate
        >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table)
        >>> model.markov_blankets_
        {'Fa': {'R1'}, 'Fb': {'R2'}}
        """
        table = table if y is None else _with_names(table)
        settings, functions = self._settings(), as_names(self.functions)
        self._gives_arrays = y is not None and len(functions) < 2
        if self._gives_arrays and isinstance(table, pd.DataFrame):
            functions = functions or [getattr(y, "name", None) or "y"]
            if functions[0] not in table.columns:
                table = table.copy(deep=False)
                table[functions[0]] = y.array if isinstance(y, pd.Series) else y
        if not functions:
            raise InputError("Name at least one function. For a network without any, use GibbsSearch.")
        study = as_study(table, functions, self.regions, self.covariates, self.overall)
        if self.region_graph:
            check_size(len(study.regions))
        # Built only to be checked, before any long work.
        GraphPrior(list(study.table.columns), functions, self.prior, self.expert_knowledge, None, study.known)
        better: Any = self.higher_is_better
        better = better if isinstance(better, Mapping) else dict.fromkeys(functions, better)
        check_known(better, functions, "function")
        used = np.any([study.has(name) for name in functions], axis=0)
        if is_external(self.scoring_method) or used.sum() < 2:  # Such a score has one set of subjects for all.
            complete_rows(study.table)
            used = study.table.notna().to_numpy().all(axis=1)
        study = replace(study, table=study.table[used])
        with collected_warnings() as caught:
            posteriors = blanket_posteriors(study, settings, better)
            graph = region_graph(study, posteriors.values(), settings, self.max_moves) if self.region_graph else None
        self.warnings_ = warn_again(caught)
        self.table_, self.regions_, self.region_graph_ = study.table, study.regions, graph
        self.known_columns_, self.left_out_ = study.known, list(table.index[~used])
        self.posteriors_ = {
            name: replace(found, n_left_out=len(table) - found.n_subjects) for name, found in posteriors.items()
        }
        self._derive()
        return self

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _derive(self) -> None:
        """Set the attributes that follow from the table and the posteriors."""
        posteriors, graph = self.posteriors_, self.region_graph_
        names = [*self.regions_, *next(iter(posteriors.values())).covariates, *posteriors]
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
            self._network = fit_network(self.causal_graph_, self.nodes(), PSEUDO_COUNTS[self.parameters])
        return self._network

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

        Examples
        --------
        >>> from pgmpy_brain import BrainBehaviorModel, simulate
        >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table)
        >>> bool(model.query("Fa", {"R1": 1}).get_value(Fa=1) > 0.5)
        True
        """
        network, names, evidence = self.network_, as_names(variables), evidence or {}
        given = (name in self.posteriors_ and evidence.keys() >= set(network.pred[name]) for name in names)
        if not self.region_graph and not all(given):
            raise InputError(
                "Without the region graph, a query must ask about functions and give all their parents as evidence. "
                "Fit with region_graph=True."
            )
        return checked_query(network, names, evidence)

    def predict(self, table: pd.DataFrame, intervals: bool = False) -> Any:
        """Predict every function for new subjects, averaging over the blankets that the posterior allows.

        Parameters
        ----------
        table : pandas.DataFrame
            One row a subject, with at least the blankets, the covariates and any probable overall damage. A missing
            measurement among those gives NaN, and other missing values are integrated out. A value far outside those
            of the fitted table, such as a percentage for a fraction, is refused.
        intervals : bool, default False
            Add the columns ``NAME_low`` and ``NAME_high``, which hold 95% of such subjects. A yes/no function gets
            ``NAME_probability``, of the state in ``NAME_probability_of``, and the interval is for that.

        Returns
        -------
        pandas.DataFrame
            A column for each function: its most probable state, or its expected value, inside the range seen.

        Examples
        --------
        >>> from pgmpy_brain import BrainBehaviorModel, simulate
        >>> model = BrainBehaviorModel("Fa", ["R1", "R2"]).fit(simulate.study("a").table)
        >>> list(model.predict(pd.DataFrame({"R1": [1]}), intervals=True))
        ['Fa', 'Fa_probability', 'Fa_probability_of', 'Fa_low', 'Fa_high']
        """
        table = self._new_table(table)
        parts = (
            as_columns(self._predicted(name, table), name, found.states, intervals)
            for name, found in self.posteriors_.items()
        )
        columns = pd.DataFrame({name: values for part in parts for name, values in part.items()}, table.index)
        return columns.iloc[:, 0].to_numpy() if self._gives_arrays and not intervals else columns

    def predict_proba(self, table: pd.DataFrame) -> Any:
        """Give new subjects' probabilities of each state of the discrete functions.

        Parameters
        ----------
        table : pandas.DataFrame
            One row a subject, with at least the blankets, the covariates and any probable overall damage.

        Returns
        -------
        pandas.DataFrame
            A column for each function and state.

        Examples
        --------
        >>> from pgmpy_brain import BrainBehaviorModel, simulate
        >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table)
        >>> list(model.predict_proba(pd.DataFrame({"R1": [1], "R2": [0]})))
        [('Fa', 0), ('Fa', 1), ('Fb', 0), ('Fb', 1)]
        """
        table = self._new_table(table)
        probabilities = {
            name: pd.DataFrame(self._predicted(name, table).probabilities, table.index, list(found.states))
            for name, found in self.posteriors_.items()
            if found.states
        }
        if not probabilities:
            raise InputError("Every function is continuous, so there are no probabilities. Use predict.")
        columns = pd.concat(probabilities, axis=1, names=["function", "state"])
        return columns.to_numpy() if self._gives_arrays else columns

    def score(self, table: pd.DataFrame, y: Any = None) -> float:
        """Give the accuracy of a discrete function or the R² of a continuous one; with several, their mean.

        Parameters
        ----------
        table : pandas.DataFrame
            One row a subject. Those who lack a true value or a prediction are skipped.
        y : array-like, optional
            The true values; by default the table's own columns.

        Returns
        -------
        float

        Examples
        --------
        >>> from pgmpy_brain import BrainBehaviorModel, simulate
        >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table)
        >>> model.score(simulate.study("a", seed=1).table) > 0.7
        True
        """
        from sklearn.metrics import r2_score  # Slow to import.

        check_is_fitted(self)
        if y is None:
            check_known(self.posteriors_, table.columns)
        truth = table[list(self.posteriors_)] if y is None else pd.DataFrame(y)
        guesses, scores = pd.DataFrame(self.predict(table)), []
        for place, found in enumerate(self.posteriors_.values()):
            actual = truth[found.function] if found.function in truth else truth.iloc[:, place]
            pairs = pd.DataFrame({0: actual.to_numpy(object), 1: guesses.iloc[:, place].to_numpy(object)}).dropna()
            scores.append((pairs[0] == pairs[1]).mean() if found.states else r2_score(pairs[0], pairs[1]))
        return float(np.mean(scores))

    @property
    def classes_(self) -> np.ndarray:
        """The states of the one function, in the order of `predict_proba`."""
        first, *others = self.posteriors_.values()
        if others or not first.states:
            raise AttributeError("Only a model of one discrete function has classes_.")
        return pd.Series(list(first.states)).to_numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if len(getattr(self, "posteriors_", ())) == 1:
            tags.estimator_type = "classifier" if hasattr(self, "classes_") else "regressor"
        return tags

    def _new_table(self, table: Any) -> Any:
        check_is_fitted(self)
        named = _with_names(table)
        if named is not table and {*named, *self.posteriors_} != set(self.known_columns_):
            raise InputError("An array needs the columns of the array that was fitted. Or give a DataFrame.")
        return named

    def _predicted(self, function: Hashable, table: pd.DataFrame) -> Prediction:
        return predicted(self.leaf(function), self.posteriors_[function], table, average=self.rule != "best")

    def nodes(self) -> Columns:
        """Give the variables of the graph, encoded."""
        return encode_for(self.scoring_method, self.table_[list(self.causal_graph_.nodes)])

    def study(self, regions: pd.DataFrame | None = None) -> Study:
        """Give the fitted table with its columns' roles, and optionally with other ``regions``."""
        check_is_fitted(self)
        table, names = self.table_, self.regions_
        if regions is not None:
            table, names = pd.concat([regions, table.drop(columns=names)], axis=1), list(regions.columns)
        covariates = list(next(iter(self.posteriors_.values())).covariates)
        known = list(dict.fromkeys([*self.known_columns_, *names]))
        return Study(table, list(self.posteriors_), names, covariates, self.overall, known)

    def leaf(self, function: Hashable, regions: pd.DataFrame | None = None) -> Leaf:
        """Give one function's encoded problem as it was fitted, and optionally with other ``regions``."""
        study = self.study(regions)
        check_known([function], self.posteriors_, "function")
        found = self.posteriors_[function]
        study = replace(study, overall=False) if found.overall is None else study
        settings = replace(self._settings(), scoring_method=self.scoring_method or found.scoring_method)
        return prepare_leaf(study, function, settings, found.higher_is_better)

    def _without_graph(self, regions: pd.DataFrame | None = None, **changes: Any) -> Self:
        """Fit the blankets again on the same subjects, with other regions or parameters."""
        study, changes = self.study(regions), {"functions": list(self.posteriors_)} | changes
        # Priors and expert knowledge may name columns that the model does not use.
        table = study.table.reindex(columns=study.known)
        return clone(self).set_params(regions=study.regions, region_graph=False, **changes).fit(table)

    def summary(self) -> str:
        """Say what was found, in a few lines."""
        check_is_fitted(self)
        counts = f"{self.n_subjects_} subjects, {len(self.regions_)} regions"
        lines = [counts + (f"; {len(self.left_out_)} left out for missing values" if self.left_out_ else "")]
        lines += map(repr, self.posteriors_.values())
        return "\n".join([*lines, f"Region graph: {self.diagnostics_ or 'not examined'}"])


def _with_names(table: Any) -> Any:
    """Name the columns of an array as scikit-learn does."""
    return pd.DataFrame(table).add_prefix("x") if isinstance(table, np.ndarray) and table.ndim == 2 else table

"""Rival hypotheses, compared by their marginal likelihoods."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import softmax

from pgmpy_brain.data.columns import Names, complete_rows
from pgmpy_brain.data.covariates import with_codes
from pgmpy_brain.data.variables import Declaration, Role, is_discrete
from pgmpy_brain.discovery.leaf.preparation import with_categories
from pgmpy_brain.discovery.priors import check_acyclic
from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.families.averaged import AveragedScorer
from pgmpy_brain.families.choice import choose_family, encode_for
from pgmpy_brain.families.design import Design

type Hypothesis = nx.DiGraph | Iterable[tuple[Hashable, Hashable]]
_STRENGTHS = ((150, "very strong"), (20, "strong"), (3, "positive"))  # Kass and Raftery's scale


@dataclass(frozen=True)
class BayesFactor:
    """How many times more probable the data are under the first hypothesis than under the second.

    Attributes
    ----------
    log : float
        The natural logarithm of the Bayes factor.
    n_subjects : int
        The subjects who have every variable of both hypotheses.
    scoring_method : str
        The score that was used; with several, their names joined by "+".

    Examples
    --------
    >>> BayesFactor(log=4.03, n_subjects=100)
    Bayes factor 56.3 (log 4.03) on 100 subjects: strong evidence for the first hypothesis (score: k2)
    """

    log: float
    n_subjects: int
    scoring_method: str = "k2"

    @property
    def value(self) -> float:
        """The Bayes factor itself; infinite where a float cannot hold it."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log))

    def __repr__(self) -> str:
        exponent, fraction = divmod(self.log / math.log(10), 1)
        size = f"{self.value:.3g}" if abs(self.log) < 700 else f"{10**fraction:.2f}e{exponent:+.0f}"
        side = "first" if self.log > 0 else "second"
        readings = [f"{word} evidence for the {side}" for bar, word in _STRENGTHS if abs(self.log) >= math.log(bar)]
        reading = readings[0] if readings else "little evidence for either"
        factor = f"Bayes factor {size} (log {self.log:.2f}) on {self.n_subjects} subjects"
        return f"{factor}: {reading} hypothesis (score: {self.scoring_method})"


def bayes_factor(
    data: pd.DataFrame, first: Hypothesis, second: Hypothesis, scoring_method: Any = None, *, covariates: Names = ()
) -> BayesFactor:
    """Compare two hypotheses, over the union of their variables and on the same subjects.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject.
    first, second : list of (parent, child), or pgmpy.base.DAG
        An empty list says that all the variables are independent.
    scoring_method : {"k2", "bdeu", "ranks", "gaussian", "logistic"} or BaseStructureScore, optional
        By default K2, if every column involved is discrete or has at most 12 whole values. Otherwise each child has
        the model's score: logistic if it is yes/no, and ranks for numbers and ordered categories. K2 and BDeu take
        every value as a state.
    covariates : list, optional
        Parents, in every hypothesis, of each variable that has a parent in any. Under K2 each of their values splits
        the table, so beside one such as years of education, name the score "logistic" or "ranks".

    Returns
    -------
    BayesFactor

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> bayes_factor(simulate.study("a").table, [("R1", "Fa")], [("R2", "Fa")])
    Bayes factor ... on 100 subjects: very strong evidence for the first hypothesis (score: k2)
    """
    both: dict[Hashable, Hypothesis] = {"first": first, "second": second}
    scores, n_subjects, method = _log_marginal_likelihoods(data, both, scoring_method, covariates)
    return BayesFactor(float(scores["first"] - scores["second"]), n_subjects, method)


def compare_hypotheses(
    data: pd.DataFrame, hypotheses: Mapping[Hashable, Hypothesis], scoring_method: Any = None, *, covariates: Names = ()
) -> pd.DataFrame:
    """Rank hypotheses, over the union of their variables and on the same subjects.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject.
    hypotheses : dict
        Edge lists or DAGs by name.
    scoring_method : {"k2", "bdeu", "ranks", "gaussian", "logistic"} or BaseStructureScore, optional
        By default K2, if every column involved is discrete or has at most 12 whole values. Otherwise each child has
        the model's score: logistic if it is yes/no, and ranks for numbers and ordered categories. K2 and BDeu take
        every value as a state.
    covariates : list, optional
        Parents, in every hypothesis, of each variable that has a parent in any.

    Returns
    -------
    pandas.DataFrame
        The best first: its ``log_score``, the ``log_bayes_factor`` against the best, the ``probability`` if exactly
        one of them is true and all were equally likely beforehand, ``n_subjects`` and the ``scoring_method``.

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> rivals = {"R2": [("R2", "Fa")], "R1": [("R1", "Fa")]}
    >>> list(compare_hypotheses(simulate.study("a").table, rivals).index)
    ['R1', 'R2']
    """
    scores, n_subjects, score = _log_marginal_likelihoods(data, hypotheses, scoring_method, covariates)
    scores = scores.sort_values(ascending=False, kind="stable").rename_axis("hypothesis")
    return scores.to_frame("log_score").assign(
        log_bayes_factor=scores - scores.max(),
        probability=softmax(scores.to_numpy()),
        n_subjects=n_subjects,
        scoring_method=score,
    )


def _log_marginal_likelihoods(
    data: pd.DataFrame, hypotheses: Mapping[Hashable, Hypothesis], method: Any, covariates: Names
) -> tuple[pd.Series, int, str]:
    if not isinstance(hypotheses, Mapping):
        raise InputError('Give the hypotheses by name, as in {"smg": [("smg", "Aging")], "none": []}.')
    graphs = {name: _as_graph(name, hypothesis) for name, hypothesis in hypotheses.items()}
    names = list(dict.fromkeys(node for graph in graphs.values() for node in graph))
    if not names:
        raise InputError("The hypotheses name no variables. Give each as a list of (parent, child) pairs.")
    data, held = with_categories(data, covariates)
    if both := [name for name in held if name in names]:
        raise InputError(f"{listing(both)} is in a hypothesis and among the covariates. Keep it in one.")
    table, by_type = complete_rows(data, [*names, *held]), method is None
    if by_type and all(is_discrete(column) for _, column in table.items()):
        method = "k2"
    columns = encode_for(method, table, Declaration(dict.fromkeys(held, Role.COVARIATE)))
    totals, used = np.zeros(len(graphs)), set()
    for child, name in enumerate(names):
        sets = [[columns.position[parent] for parent in graph.pred.get(name, ())] for graph in graphs.values()]
        if not any(sets) and not columns.n_states.all():
            continue  # It scores the same in every hypothesis, and only a score of counts gives it a value.
        family = choose_family(method, columns, [child] if any(sets) else [])
        own = columns if family.counted else with_codes(columns, [columns.values[[row]] for row in range(len(names))])
        design = Design(own, columns.rows_of(Role.COVARIATE)) if any(sets) else Design(own)
        scorer, variables = AveragedScorer(family, design, saturate=by_type), np.arange(len(names))
        none, *scores = (scorer.score_sets(child, variables, np.array([rows], np.int16))[0] for rows in ([], *sets))
        # A regression is scored against no parents, which gives children of every kind a common origin.
        totals += np.array(scores) - (0 if family.counted else none)
        used.add(family.name)
    return pd.Series(totals, pd.Index(list(graphs), tupleize_cols=False)), columns.n_subjects, "+".join(sorted(used))


def _as_graph(name: Hashable, hypothesis: Hypothesis) -> nx.DiGraph:
    graph = hypothesis
    if not isinstance(graph, nx.DiGraph):
        edges = list(graph) if isinstance(graph, Iterable) else [graph]
        if not all(isinstance(edge, tuple | list) and len(edge) == 2 for edge in edges):
            raise InputError(f"Hypothesis {name!r} must be a DAG or a list of (parent, child) pairs, not {edges!r}.")
        graph = nx.DiGraph([tuple(edge) for edge in edges])
    check_acyclic(list(graph.edges), f"The edges of hypothesis {name!r}")
    return graph

"""Rival hypotheses, compared by their marginal likelihoods."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import softmax

from pgmpy_brain.data.columns import complete_rows
from pgmpy_brain.discovery.priors import check_acyclic
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.choice import by_type, check_children, encode_for, make_scorer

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

    Examples
    --------
    >>> BayesFactor(log=4.03, n_subjects=100)
    Bayes factor 56.3 (log 4.03) on 100 subjects: strong evidence for the first hypothesis
    """

    log: float
    n_subjects: int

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
        return f"Bayes factor {size} (log {self.log:.2f}) on {self.n_subjects} subjects: {reading} hypothesis"


def bayes_factor(data: pd.DataFrame, first: Hypothesis, second: Hypothesis, scoring_method: Any = "k2") -> BayesFactor:
    """Compare two hypotheses, over the union of their variables and on the same subjects.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject.
    first, second : list of (parent, child), or pgmpy.base.DAG
        An empty list says that all the variables are independent.
    scoring_method : {"k2", "bdeu", "gaussian", "logistic"} or BaseStructureScore, default "k2"
        K2 and BDeu take every value as a state. None chooses from the types of the columns.

    Returns
    -------
    BayesFactor

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> bayes_factor(simulate.study("a").table, [("R1", "Fa")], [("R2", "Fa")])
    Bayes factor ... on 100 subjects: very strong evidence for the first hypothesis
    """
    scores, n_subjects = _log_marginal_likelihoods(data, {"first": first, "second": second}, scoring_method)
    return BayesFactor(float(scores["first"] - scores["second"]), n_subjects)


def compare_hypotheses(
    data: pd.DataFrame, hypotheses: Mapping[Hashable, Hypothesis], scoring_method: Any = "k2"
) -> pd.DataFrame:
    """Rank hypotheses, over the union of their variables and on the same subjects.

    Parameters
    ----------
    data, scoring_method
        As for `bayes_factor`.
    hypotheses : dict
        Edge lists or DAGs by name.

    Returns
    -------
    pandas.DataFrame
        The best first: its ``log_score``, the ``log_bayes_factor`` against the best, the ``probability`` if exactly
        one of them is true and all were equally likely beforehand, and ``n_subjects``.

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> rivals = {"R2": [("R2", "Fa")], "R1": [("R1", "Fa")]}
    >>> list(compare_hypotheses(simulate.study("a").table, rivals).index)
    ['R1', 'R2']
    """
    scores, n_subjects = _log_marginal_likelihoods(data, hypotheses, scoring_method)
    scores = scores.sort_values(ascending=False, kind="stable").rename_axis("hypothesis")
    return scores.to_frame("log_score").assign(
        log_bayes_factor=scores - scores.max(), probability=softmax(scores.to_numpy()), n_subjects=n_subjects
    )


def _log_marginal_likelihoods(
    data: pd.DataFrame, hypotheses: Mapping[Hashable, Hypothesis], method: Any
) -> tuple[pd.Series, int]:
    if not isinstance(hypotheses, Mapping):
        raise InputError('Give the hypotheses by name, as in {"smg": [("smg", "Aging")], "none": []}.')
    graphs = {name: _as_graph(name, hypothesis) for name, hypothesis in hypotheses.items()}
    names = list(dict.fromkeys(node for graph in graphs.values() for node in graph))
    if not names:
        raise InputError("The hypotheses name no variables. Give each as a list of (parent, child) pairs.")
    columns = encode_for(method, complete_rows(data, names))
    children = [name for name in names if any(name in graph and graph.in_degree(name) for graph in graphs.values())]
    method = by_type(columns, children) if method is None else method
    check_children(method, columns, children)
    scorer, variables = make_scorer(method, columns), np.arange(len(names))

    def local_score(graph: nx.DiGraph, child: Hashable) -> float:
        parents = [columns.position[parent] for parent in (graph.predecessors(child) if child in graph else ())]
        return scorer.score_sets(columns.position[child], variables, np.array([parents], np.int16))[0]

    # A variable without parents scores the same in every hypothesis, and only a discrete score gives it a value.
    scored = children if method == "logistic" else names
    scores = {name: math.fsum(local_score(graph, child) for child in scored) for name, graph in graphs.items()}
    return pd.Series(list(scores.values()), pd.Index(list(scores), tupleize_cols=False)), columns.n_subjects


def _as_graph(name: Hashable, hypothesis: Hypothesis) -> nx.DiGraph:
    graph = hypothesis
    if not isinstance(graph, nx.DiGraph):
        edges = list(graph) if isinstance(graph, Iterable) else [graph]
        if not all(isinstance(edge, tuple | list) and len(edge) == 2 for edge in edges):
            raise InputError(f"Hypothesis {name!r} must be a DAG or a list of (parent, child) pairs, not {edges!r}.")
        graph = nx.DiGraph([tuple(edge) for edge in edges])
    check_acyclic(list(graph.edges), f"The edges of hypothesis {name!r}")
    return graph

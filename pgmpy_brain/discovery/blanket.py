"""The Markov blanket of a function variable, with everything that says how sure it is."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import Names, as_names
from pgmpy_brain.discovery.leaf import effects
from pgmpy_brain.discovery.leaf.posterior import first_room, set_posterior, warn_of_limits, widened
from pgmpy_brain.discovery.leaf.preparation import check_seed, prepare_leaf, region_names
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.discovery.leaf.selection import choose_blanket, inclusion_bar, ties
from pgmpy_brain.discovery.leaf.significance import p_value
from pgmpy_brain.discovery.priors import DEFAULT_PRIOR, Prior
from pgmpy_brain.exceptions import InputError, check_known, warn

DEFAULT_ALPHA = 0.025
_N_TOP_SETS, _N_DRAWS = 20, 4000


def blanket_posterior(
    data: pd.DataFrame,
    function: Hashable,
    regions: Names | None = None,
    covariates: Names = (),
    scoring_method: Any = None,
    max_indegree: int | None = None,
    prior: Prior = DEFAULT_PRIOR,
    seed: int = 0,
    *,
    expert_knowledge: Any = None,
    alpha: float = DEFAULT_ALPHA,
    rule: str = "calibrated",
    min_subjects: int | None = None,
    damage: str | None = "high",
    higher_is_better: bool | None = None,
    n_jobs: int | None = None,
) -> BlanketPosterior:
    """Find the regions that a function depends on, by weighing every set of them.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject. A column is discrete if it is text, boolean or categorical, or has two distinct values.
        Subjects who lack one of the columns involved are left out.
    function : hashable
        The column of the behaviour.
    regions : list, optional
        The candidate columns; by default all the others.
    covariates : list, optional
        Columns that are always parents and never reported, such as age or lesion volume.
    scoring_method : {"k2", "bdeu", "gaussian", "logistic"} or BaseStructureScore, optional
        By default K2 if all columns are discrete, else Gaussian or logistic as the function is continuous or yes/no.
    max_indegree : int, optional
        The most regions in a set, up to 8. By default 3, and more for as long as the data ask for more.
    prior : {"sparse", "fair", "uniform"}, DataFrame or dict, default "sparse"
        A set of k out of m regions weighs 1 under "uniform" and 1 / C(m, k) under "fair". "sparse" is "fair" except
        for a function scored by counts, where it is (m + 10) ** (-k / 2). Or give the probabilities of independent
        edges, with row = parent or keyed by (parent, child).
    seed : int, default 0
        For the permutation test and any sampling.
    expert_knowledge : pgmpy.causal_discovery.ExpertKnowledge, optional
        Edges into the function that are required or ruled out.
    alpha : float, default 0.025
        The level of the test. The default keeps the two functions of a dissociation study under 5% together.
    rule : {"calibrated", "best"}, default "calibrated"
        "best" reports the most probable set whatever the test says, as the paper does. It finds regions in noise.
    min_subjects : int, optional
        A region is untestable unless this many subjects differ from its commonest value. By default 5, or a tenth
        of the subjects if that is fewer.
    damage : {"high", "low", None}, default "high"
        Whether a region's higher values are damage (lesion loads) or its lower ones (volumes). None if neither is.
    higher_is_better : bool, optional
        Which way the function points. By default, the way that goes with more damage overall is the worse one.
    n_jobs : int, optional
        Threads; by default all cores. The result does not depend on it.

    Returns
    -------
    BlanketPosterior

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> table = simulate.study("c", n_subjects=300).table.drop(columns="Fb")
    >>> posterior = blanket_posterior(table, "Fa")
    >>> sorted(posterior.blanket)
    ['R1', 'R5']
    >>> posterior.effects.loc["R5", "verdict"]
    'evidence for'
    """
    check_known([rule], ["calibrated", "best"], "rule")
    check_known([damage], ["high", "low", None], "damage")
    if not 1e-4 <= alpha < 1:
        raise InputError(f"alpha must be at least 0.0001 and below 1, not {alpha!r}.")
    if not isinstance(function, Hashable):
        raise InputError(f"function is one column's name, not {function!r}. For several, use BrainBehaviorModel.")
    check_seed(seed)
    roles = region_names(data, [function], regions, covariates), as_names(covariates)
    leaf = prepare_leaf(data, function, *roles, scoring_method, max_indegree, prior, expert_knowledge, min_subjects)
    for parent, child in expert_knowledge.required_edges if expert_knowledge else ():
        if child == function and parent not in leaf.columns.names:
            warn(f"The required edge {parent!r} -> {child!r} is ignored, as {parent!r} is no region or covariate.")

    posterior = set_posterior(leaf, first_room(leaf, max_indegree), seed, n_jobs)
    p = p_value(leaf, posterior, alpha, seed)
    reported = p <= alpha or rule == "best"
    if reported and max_indegree is None:
        posterior = widened(leaf, posterior, seed, n_jobs)
    binds = warn_of_limits(leaf, posterior, reported)
    chosen, groups = choose_blanket(leaf, posterior, rule) if reported else (set(), [])

    def named(members: Iterable[int], *held: int) -> tuple[Hashable, ...]:
        return tuple(leaf.columns.names[row] for row in sorted([*leaf.prior.candidates[list(members)], *held]))

    required, tied = leaf.prior.required.tolist(), ties(leaf)
    table, higher_is_better = effects.effects_table(leaf, posterior, chosen, tied, roles[0], damage, higher_is_better)
    top_sets = [(named(members, *required), probability) for members, probability in posterior.top(_N_TOP_SETS)]
    places = np.append(table.index.get_indexer([leaf.columns.names[row] for row in leaf.prior.candidates]), -1)
    draws = places[posterior.draw(_N_DRAWS, np.random.default_rng(seed))]
    always = np.tile(table.index.get_indexer(list(named([], *required))), (_N_DRAWS, 1))
    return BlanketPosterior(
        function=function,
        blanket=set(named(chosen, *required)),
        effects=table,
        top_sets=pd.DataFrame(top_sets, columns=["regions", "probability"]),
        groups=pd.DataFrame([(named(g.members), g.probability) for g in groups], columns=["regions", "probability"]),
        tied=[named(members) for members in tied],
        draws=np.hstack([always, draws]).astype(np.int16),
        p_value=float(p),
        alpha=alpha,
        bar=inclusion_bar(posterior.inclusion),
        scoring_method=leaf.scorer.name,
        exact=posterior.exact,
        max_indegree=posterior.room + len(required),
        cap_binds=binds,
        covariates=tuple(roles[1]),
        states=leaf.columns.states[leaf.child],
        higher_is_better=higher_is_better,
        n_subjects=leaf.columns.n_subjects,
        n_left_out=len(data) - leaf.columns.n_subjects,
    )

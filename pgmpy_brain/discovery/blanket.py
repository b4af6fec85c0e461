"""The Markov blanket of a function variable, with everything that says how sure it is."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import Names
from pgmpy_brain.data.overall import Form, OverallDamage, Totals
from pgmpy_brain.data.variables import Role, look_like_loads
from pgmpy_brain.discovery.leaf.distribution import SetDistribution
from pgmpy_brain.discovery.leaf.effects import effects_table
from pgmpy_brain.discovery.leaf.mixture import components
from pgmpy_brain.discovery.leaf.posterior import first_cap, rescored, set_posterior, warn_of_limits, widened
from pgmpy_brain.discovery.leaf.preparation import Settings, Study, as_study, prepare_leaf
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.discovery.leaf.selection import choose_blanket, inclusion_threshold, ties
from pgmpy_brain.discovery.leaf.significance import PValue, corrected_p_values, p_value
from pgmpy_brain.discovery.priors import DEFAULT_PRIOR, Prior
from pgmpy_brain.exceptions import InputError, warn

DEFAULT_ALPHA = 0.025
_N_TOP_SETS, _N_SETS_FOR_OVERALL, _N_DRAWS = 20, 300, 4000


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
    overall: Hashable | Totals = None,
    min_load: float = 0.0,
    n_jobs: int | None = None,
) -> BlanketPosterior:
    """Find the regions that a function depends on, by weighing every set of them.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject. A column is discrete if it is text, boolean or categorical, or has two distinct values.
        Subjects who lack the function or a covariate are left out. A region's missing value is integrated out.
    function : hashable
        The column of the behaviour.
    regions : list, optional
        The candidate columns; by default all the others.
    covariates : list, optional
        Columns that are always parents and never reported, such as age. ``"C(clinic)"`` takes a column of numbers as
        categories.
    scoring_method : {"k2", "bdeu", "ranks", "gaussian", "logistic"} or BaseStructureScore, optional
        By default K2 if all columns are discrete, else logistic for a yes/no function, and ranks for numbers and
        ordered categories.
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
        of the subjects if that is fewer. It still competes, and has a probability.
    damage : {"high", "low", None}, default "high"
        Whether a region's higher values are damage (lesion loads) or its lower ones (volumes). None if neither is.
    higher_is_better : bool, optional
        Which way the function points. It changes no probability, only ``better_with_damage`` and the wording.
    overall : hashable, dict or False, optional
        The column of overall damage, such as lesion volume, which competes with the regions under a regression score.
        By default it is the mean of the standardized regions, if 8 or more are continuous. False leaves it out.
        A dict such as ``{"total volume": {"R1": 1, "R2": 1}}`` offers weighted sums of regions beside that mean.
    min_load : float, default 0
        For lesion loads: a region is also untestable unless `min_subjects` have this load, and as many 1 less that.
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
    if not isinstance(function, Hashable):
        raise InputError(f"function is one column's name, not {function!r}. For several, use BrainBehaviorModel.")
    settings = Settings(
        scoring_method, max_indegree, prior, seed, expert_knowledge, alpha, rule, min_subjects, min_load, damage, n_jobs
    )
    study = as_study(data, [function], regions, covariates, overall)
    return blanket_posteriors(study, settings, {function: higher_is_better})[function]


def blanket_posteriors(
    study: Study, settings: Settings, higher_is_better: Mapping[Hashable, bool | None]
) -> dict[Hashable, BlanketPosterior]:
    """Weigh and test each function's parents. From three functions on, the test is corrected for the whole run."""
    leaves = {name: prepare_leaf(study, name, settings, higher_is_better.get(name)) for name in study.functions}
    for parent, child in settings.expert_knowledge.required_edges if settings.expert_knowledge else ():
        if child in leaves and parent not in (*study.regions, *study.covariates):
            warn(f"The required edge {parent!r} -> {child!r} is ignored, as {parent!r} is no region or covariate.")
    corrected = _corrected(study, leaves, settings) if len(leaves) > 2 else {}
    return {name: _analysed(study, leaves.pop(name), settings, corrected.get(name)) for name in study.functions}


def _corrected(study: Study, leaves: Mapping[Hashable, Leaf], settings: Settings) -> dict[Hashable, PValue]:
    columns, order = study.in_canonical_order()
    functions = [columns.names[row] for row in columns.rows_of(Role.FUNCTION)]
    caps = {name: cap for name in functions if (cap := first_cap(leaves[name], settings.max_indegree))}
    tested, level = [leaves[name] for name in caps], min(2 * settings.alpha, 0.999)
    found = corrected_p_values(tested, list(caps.values()), order, level, settings.seed) if caps else []
    return dict.fromkeys(functions, PValue(1.0)) | dict(zip(caps, found, strict=True))


def _analysed(study: Study, leaf: Leaf, settings: Settings, corrected: PValue | None) -> BlanketPosterior:
    seed, alpha, columns = settings.seed, settings.alpha, leaf.columns
    posterior = set_posterior(leaf, first_cap(leaf, settings.max_indegree), seed, settings.n_jobs)
    own = p_value(_tested(leaf, posterior), posterior, alpha, seed, settings.n_jobs)
    corrected = corrected and max(corrected, own)
    passed = own.value <= alpha and (corrected is None or corrected.value <= 2 * alpha)
    reported = passed or settings.rule == "best"
    # By its own test, so that no probability depends on which other functions are in the run.
    if (own.value <= alpha or reported) and settings.max_indegree is None:
        posterior = widened(leaf, posterior, seed, settings.n_jobs)
    posterior = rescored(leaf, posterior)
    binds = warn_of_limits(leaf, posterior, reported)
    chosen, groups = choose_blanket(leaf, posterior, settings.rule) if reported else (set(), [])
    places = pd.Index(study.regions).get_indexer(list(columns.names[: leaf.child]))

    def named(members: Iterable[int], *held: int) -> tuple[Hashable, ...]:
        return tuple(sorted((columns.names[row] for row in (*leaf.prior.candidates[list(members)], *held)), key=str))

    required, tied = leaf.prior.required.tolist(), ties(leaf)
    overall, probability, form = _overall(leaf, posterior)
    top_sets = [(named(members, *required), probability) for members, probability in posterior.top(_N_TOP_SETS)]
    draws = np.append(places[leaf.prior.candidates], -1)[posterior.draw(_N_DRAWS, np.random.default_rng(seed))]
    function = columns.variables[leaf.child]
    return BlanketPosterior(
        function=function.name,
        blanket=set(named(chosen, *required)),
        effects=effects_table(leaf, posterior, study.regions, chosen, tied, form, alpha, reported),
        top_sets=pd.DataFrame(top_sets, columns=["regions", "probability"]),
        groups=pd.DataFrame([(named(g.members), g.probability) for g in groups], columns=["regions", "probability"]),
        tied=[named(members) for members in tied],
        draws=np.hstack([np.tile(places[required], (_N_DRAWS, 1)), draws]).astype(np.int16),
        p_value=own.value,
        p_is_bound=own.is_bound,
        p_corrected=corrected and corrected.value,
        p_corrected_is_bound=bool(corrected and corrected.is_bound),
        alpha=alpha,
        bar=inclusion_threshold(posterior.inclusion),
        overall=overall,
        overall_probability=probability,
        size_unknown=study.overall is None and look_like_loads(columns.variables[: leaf.child]),
        scoring_method=leaf.family.name,
        exact=posterior.exact,
        standard_error=float(posterior.standard_error),
        max_indegree=posterior.cap + len(required),
        cap_binds=binds,
        covariates=tuple(study.covariates),
        codes=tuple(name for name in study.covariates if columns.variables[columns.position[name]].codes),
        states=function.states,
        higher_is_better=function.worse < 0 if function.worse else None,
        n_subjects=columns.n_subjects,
        n_left_out=len(study.table) - columns.n_subjects,
        n_filled=int(study.table[study.regions].isna().to_numpy()[leaf.subjects].sum()),
    )


def _tested(leaf: Leaf, posterior: SetDistribution) -> Leaf:
    """Leave a mean of loads out of the test where the data speak against it.

    It only stands in for lesion size, which the result then does not rule out, and it costs a yes/no function power.
    """
    stands_in = leaf.damage.are_sums and look_like_loads(leaf.columns.variables[: leaf.child])
    if not stands_in or (_overall(leaf, posterior)[1] or 0) >= 0.5:
        return leaf
    return replace(leaf, columns=leaf.columns.select(leaf.columns.names[: leaf.overall[0]]), damage=OverallDamage())


def _overall(leaf: Leaf, posterior: SetDistribution) -> tuple[Hashable, float | None, list[int]]:
    """Give overall damage's name, its probability and, if it is more probable than not, its likeliest form."""
    if not len(leaf.overall):
        return None, None, []
    name, weights = leaf.columns.names[leaf.overall[0]], np.zeros(len(leaf.columns.names))
    for part in components(leaf, posterior.weights(leaf.prior.candidates, _N_SETS_FOR_OVERALL)):
        weights[part.form] += part.weight
    form = [int(weights.argmax())] if weights.sum() > 0.5 else []
    name = leaf.columns.names[form[0]] if form and leaf.damage.are_sums else name
    return name.value if isinstance(name, Form) else name, min(float(weights.sum()), 1.0), form

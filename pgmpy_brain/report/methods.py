"""The methods paragraph, written from the settings that a model was fitted with."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from pgmpy_brain.report.wording import counted, joined
from pgmpy_brain.structure.blanket import BlanketPosterior

if TYPE_CHECKING:
    from pgmpy_brain.model import BrainBehaviorModel

_SCORES = {
    "k2": "the K2 marginal likelihood",
    "bdeu": "the BDeu marginal likelihood",
    "gaussian": "the marginal likelihood of a linear regression under Zellner's g-prior (g = n)",
    "logistic": "the approximate marginal likelihood of a logistic regression",
}
_PRIORS = {
    "sparse": "a prior weight of (m + 10)^(-k/2) on each set of k out of m regions",
    "fair": "a prior weight of 1 / C(m, k) on each set of k out of m regions",
    "uniform": "the same prior weight on every set",
}


def software() -> str:
    """Name the software and its versions, in one sentence."""
    packages = [f"{name} {version(name)}" for name in ("pgmpy", "numpy", "scipy", "scikit-learn", "nilearn")]
    return f"We used pgmpy-brain {version('pgmpy-brain')} with Python {platform.python_version()}, {joined(packages)}."


def methods(model: "BrainBehaviorModel", notes: Sequence[str]) -> str:
    """Describe the fit. ``notes`` say how the table was made."""
    left_out = f", after leaving out {len(model.left_out_):,} with missing values" if model.left_out_ else ""
    prior = _PRIORS[model.prior] if isinstance(model.prior, str) else "prior probabilities supplied for the edges"
    scored: dict[str, list[object]] = {}
    for name, found in model.posteriors_.items():
        scored.setdefault(_scoring(model, found), []).append(name)
    sentences = [
        *notes,
        f"We related {joined(model.posteriors_, 100)} to {counted(len(model.regions_), 'region')} in "
        f"{counted(model.n_subjects_, 'subject')}{left_out}, with a Bayesian network in which a function has no "
        "children, so that its Markov blanket is its set of parents.",
        *(f"For {joined(names, 100)}, {how}." for how, names in scored.items()),
        f"We placed {prior}{'' if model.expert_knowledge is None else ', within constraints from prior knowledge'}.",
        "A region's inclusion probability is the posterior probability of the sets that contain it.",
        *_reporting(model),
        *_region_graph(model),
        f"The random seed was {model.seed}.",
    ]
    return " ".join(sentences)


def _scoring(model: "BrainBehaviorModel", found: BlanketPosterior) -> str:
    score = _SCORES.get(found.scoring_method, f"the score {found.scoring_method}")
    if getattr(model.leaf(found.function).scorer, "curved", None):
        score += ", averaged over a straight and a square-root response to the regions' values"
    sets = f"up to {counted(found.max_indegree, 'region')}"
    how = f"every set of {sets} was scored by" if found.exact else f"sets of {sets} were sampled according to"
    return f"{how} {score}" + (f", with {joined(found.covariates, 100)} in every model" if found.covariates else "")


def _reporting(model: "BrainBehaviorModel") -> list[str]:
    bars = joined((f"{found.bar:.2f} for {name}" for name, found in model.posteriors_.items()), 100)
    rule = (
        f"Regions were reported only if a permutation test of the Bayes factor of any region against none was "
        f"significant at {model.alpha:g} for that function. We then reported those whose inclusion probability reached "
        f"the value that maximizes the expected Dice overlap with the true set ({bars}), and any probable group of "
        "regions that are too strongly correlated to tell apart."
    )
    sentences = [
        rule if model.rule == "calibrated" else "The most probable set was reported, with no test against chance.",
        "An inclusion Bayes factor of 3 or more, for a reported region with a probability above 0.5, counted as "
        "evidence for it, and one of 1/3 or less as evidence against.",
    ]
    for name, found in model.posteriors_.items():
        if found.untestable:
            sentences.append(
                f"Regions in which fewer than {model.leaf(name).min_subjects} subjects differed from the commonest "
                f"value were not tested ({len(found.untestable):,} of {len(found.effects):,})."
            )
    return list(dict.fromkeys(sentences))


def _region_graph(model: "BrainBehaviorModel") -> list[str]:
    chains = model.diagnostics_
    if chains is None:
        return []
    return [
        f"Edges between regions were sampled by {chains.n_chains} Markov chains of {chains.n_moves:,} moves each"
        f"{', over screened parent sets' if chains.screened else ''}; the largest Monte Carlo standard error of an "
        f"edge probability was {chains.standard_error:.3f}"
        f"{'' if chains.converged else f', which missed the tolerance of {chains.tolerance:.2g}'}."
    ]

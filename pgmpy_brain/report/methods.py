"""The methods paragraph, written from the settings that a model was fitted with."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.families.choice import choose_family
from pgmpy_brain.report.wording import counted, joined

if TYPE_CHECKING:
    from pgmpy_brain.imaging import Atlas

_PRIORS = {
    "sparse": "a prior weight of (m + 10)^(-k/2) on each set of k out of m regions",
    "fair": "a prior weight of 1 / C(m, k) on each set of k out of m regions",
    "uniform": "the same prior weight on every set",
}


def software() -> str:
    """Name the software and its versions, in one sentence."""
    packages = [f"{name} {version(name)}" for name in ("pgmpy", "numpy", "scipy", "scikit-learn", "nilearn")]
    packages[0] += " (Ankan and Textor 2024)"
    return f"We used pgmpy-brain {version('pgmpy-brain')} with Python {platform.python_version()}, {joined(packages)}."


def anatomy(atlas: Atlas | None, template: object, sources: Mapping[str, Any]) -> list[str]:
    """Name the atlas and the template. ``sources`` has the names of their files."""
    if atlas is None:
        return []
    name, space = sources.get("atlas", "given"), f", in {atlas.space} space" if atlas.space else ""
    brain = "the ICBM152 2009a symmetric template (Fonov et al. 2011)"
    if template is not None:
        brain = f"the template {sources.get('template', 'given')}"
    kinds = [f"those of the atlas {name}{space}"] if len(atlas.names) > len(atlas.bundles) else []
    kinds += [f"the bundles of streamlines ({sources.get('tracts', 'given')})"] if atlas.bundles else []
    return [f"Regions were {' and '.join(kinds)}, and are shown on {brain}."]


def methods(model: BlanketEstimator, notes: Sequence[str]) -> str:
    """Describe the fit. ``notes`` say how the table was made."""
    left_out = f", after leaving out {len(model.left_out_):,} with missing values" if model.left_out_ else ""
    leaves = {name: model.leaf(name) for name in model.posteriors_}
    scored: dict[str, list[object]] = {}
    for name, found in model.posteriors_.items():
        scored.setdefault(_scoring(model, found, leaves[name]), []).append(name)
    sentences = [
        *notes,
        f"We related {joined(model.posteriors_, 100)} to {counted(len(model.regions_), 'region')} in "
        f"{counted(model.n_subjects_, 'subject')}{left_out}, by Bayesian brain-behavior modeling (Chen and Herskovits "
        "2015): a Bayesian network in which a function has no children, so that its Markov blanket is its set of "
        "parents.",
        *(f"For {joined(names, 100)}, {how}." for how, names in scored.items()),
        *(["Prior knowledge constrained the edges."] if model.expert_knowledge is not None else []),
        *_covariates(model, leaves.values()),
        "A region's inclusion probability is the posterior probability of the sets that contain it.",
        *_reporting(model),
        *_effects(model),
        *_region_graph(model),
        f"The random seed was {model.seed}.",
    ]
    return " ".join(sentences)


def _scoring(model: BlanketEstimator, found: BlanketPosterior, leaf: Leaf) -> str:
    score = leaf.family.description if leaf.family.refittable else f"the score {found.scoring_method}"
    if len(leaf.scorer.designs) > 1:
        score += ", averaged over a straight and a square-root response to the regions' values"
    sets = f"up to {counted(found.max_indegree, 'region')}"
    how = f"every set of {sets} was scored by" if found.exact else f"sets of {sets} were sampled according to"
    held = f"{joined(found.covariates, 100)} in every model and " if found.covariates else ""
    return f"{how} {score}, with {held}{_prior(model, leaf.choice.name)}"


def _prior(model: BlanketEstimator, name: str) -> str:
    return _PRIORS[name] if isinstance(model.prior, str) else "prior probabilities supplied for the edges"


def _covariates(model: BlanketEstimator, leaves: Iterable[Leaf]) -> list[str]:
    sentences, posteriors = [], model.posteriors_.values()
    for leaf, found in zip(leaves, posteriors, strict=True):
        if found.overall is not None:
            forms = ", as it is or as its square root or logarithm," if len(leaf.overall) > 1 else ""
            if forms and leaf.damage.are_sums:
                forms = f", the likeliest of {len(leaf.overall)} averages or totals of the regions,"
            sentences.append(f"Overall damage ({found.overall}){forms} competed with the regions, at even prior odds.")
        if not leaf.columns.n_states[leaf.design.held].all():
            sentences.append("Each numeric covariate entered as a line and, where subjects sufficed, a cubic spline.")
        if found.codes:
            sentences.append(
                f"For {found.function}, {joined(found.codes)} fitted better as categories, and entered so."
            )
        if found.covariates or found.overall is not None:
            how = (
                "Subjects were permuted" if leaf.family.counted else "Residuals were permuted (Freedman and Lane 1983)"
            )
            sentences.append(f"{how} within strata of similar covariates or overall damage.")
        if found.scoring_method == "ranks":
            sentences.append("The permutation test of a score used its normal scores.")
        if found.n_filled:
            sentences.append("Missing values of regions were integrated out, given the other regions and covariates.")
    if len({found.n_subjects for found in posteriors}) > 1:
        counts = joined((f"{found.n_subjects:,} for {found.function}" for found in posteriors), 100)
        sentences.append(f"Each function used the subjects who had it ({counts}).")
    return list(dict.fromkeys(sentences))


def _effects(model: BlanketEstimator) -> list[str]:
    fits = dict.fromkeys(
        "logistic regression"
        if len(found.states or ()) == 2
        else "least squares with HC3 standard errors (MacKinnon and White 1985)"
        for found in model.posteriors_.values()
        if found.effects["effect"].notna().any()
    )
    sentence = (
        f"A region's effect was estimated by {joined(fits, last='or')}, adjusted for any covariates and the rest of "
        "the most probable set that holds the region; intervals do not allow for that selection."
    )
    return [sentence] if fits else []


def _reporting(model: BlanketEstimator) -> list[str]:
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
    if any(found.p_corrected is not None for found in model.posteriors_.values()):
        sentences.insert(
            1,
            "A function also had to pass a step-down permutation correction for all the functions (Westfall and Young "
            f"1993), at {2 * model.alpha:g}.",
        )
    if untestable := {region for found in model.posteriors_.values() for region in found.untestable}:
        sentences.append(
            f"Regions in which too few subjects differed from the rest ({len(untestable):,} of "
            f"{len(model.regions_):,}) competed with the others, but were not reported."
        )
    return sentences


def _region_graph(model: BlanketEstimator) -> list[str]:
    graph = model.region_graph_
    if graph is None:
        return []
    own = None if isinstance(model.scoring_method, str | None) else model.scoring_method
    family = choose_family(own or graph.scoring_method, model.nodes(), [])
    score = family.description if family.refittable else f"the score {graph.scoring_method}"
    uniform = str(model.prior) == "uniform"
    chains, prior = graph.diagnostics, _prior(model, "uniform" if uniform else "fair")
    sets = f"All sets of up to {counted(chains.complete_up_to, 'parent')} were considered"
    if chains.complete_up_to < (MAX_PARENTS if model.max_indegree is None else model.max_indegree):
        sets += ", and the promising larger ones"
    if model.max_indegree is None and not uniform and graph.scoring_method in ("k2", "bdeu"):
        sets += "; those whose tables were nearly empty had to score well above all their subsets"
    sampled = (
        f"sampled by {chains.n_chains} Markov chains of {chains.n_moves:,} moves each; the largest Monte Carlo "
        f"standard error was {chains.standard_error:.3f}"
        f"{'' if chains.converged else f', which missed the tolerance of {chains.tolerance:.2g}'}"
    )
    return [
        f"Edges between regions were scored{', given the covariates,' if graph.covariates else ''} by {score}, with "
        f"{prior}. {sets}{'; they were screened' if chains.screened else ''}.",
        f"Edge probabilities were {'summed exactly over their acyclic graphs' if chains.exact else sampled}.",
    ]

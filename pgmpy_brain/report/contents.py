"""The sections of a model's report."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.report import charts, network
from pgmpy_brain.report.finding import qualifications, ranked
from pgmpy_brain.report.findings_table import findings_table, shown_findings
from pgmpy_brain.report.sections import Section
from pgmpy_brain.report.wording import bayes_factor, counted, intervals, joined, probability, rounded

if TYPE_CHECKING:
    from nibabel import Nifti1Image

    from pgmpy_brain.imaging import Atlas
    from pgmpy_brain.imaging.images import Source

MAX_DRAWN = 8  # functions that get a figure of their own
_N_RIVALS, _N_SETS, _N_NAMES = 5, 5, 2000


def findings_section(model: BlanketEstimator, atlas: Atlas | None, template: Source | None) -> Section:
    """Show the regions that are reported, in a table and on the brain."""
    table, brains = findings_table(model, atlas), []
    if table.empty:
        return Section("Findings")
    if atlas is not None:
        from pgmpy_brain.report import brain  # nilearn's plotting is slow to import, and a table needs none.

        brains = [(partial(brain.plot_blankets, model, atlas, template), "The regions that are reported.")]
    return Section("Findings", tables=[shown_findings(model, table)], brains=brains)


def regions_section(
    model: BlanketEstimator, overlap: Nifti1Image | None, template: Source | None, slices: Sequence[float] | None
) -> Section:
    """Show how probable each region is, and where the lesions are."""
    caption = (
        "The probability that each of the leading regions belongs to a function's Markov blanket: the regions that, "
        "once known, leave the others with nothing to add. Those in colour are reported. A star marks a region in "
        "which too few subjects differ for a test. inclusion.tsv has them all."
    )
    figures = [(charts.plot_inclusion(model), caption)]
    if overlap is not None:
        from pgmpy_brain.report import brain

        caption = "Where the lesions are. The study can say nothing of tissue that few of them reach."
        figures.append((brain.plot_overlap(overlap, template, slices=slices), caption))
    unguarded = (
        found.blanket and not found.covariates and found.overall is None for found in model.posteriors_.values()
    )
    bare = overlap is not None and any(unguarded)
    caution = "Nothing was adjusted for, so a region that large lesions reach may stand in for lesion size."
    return Section("Regions", figures=figures, finding=caution if bare else "")


def function_section(model: BlanketEstimator, function: Hashable) -> Section:
    """Show one function's data, effects and most probable sets."""
    found, figures = model.posteriors_[function], []
    if found.blanket and list(model.posteriors_).index(function) < MAX_DRAWN:
        if charts.has_probability_table(model, function):
            caption = (
                f"The probability table of {function}, with 95% credible intervals, for up to {charts.MAX_ROWS} "
                "combinations that occur. The intervals take these regions as given."
            )
            figures.append((charts.plot_probability_table(model, function), caption))
        else:
            caption = f"{function} against the leading regions reported, with no adjustment. Each dot is a subject."
            figures.append((charts.plot_blanket_data(model, function), caption))
    sets = found.top_sets.head(_N_SETS)
    tables = [
        _effects(found),
        (
            pd.DataFrame({"Regions": sets["regions"], "Probability": sets["probability"].map(probability)}),
            f"The most probable sets of regions for {function}.",
        ),
    ]
    return Section(str(function), [" ".join(qualifications(found))], figures, tables)


def _effects(found: BlanketPosterior) -> tuple[pd.DataFrame, str]:
    effects = found.effects.loc[ranked(found)[: len(found.blanket) + _N_RIVALS]]
    effects = effects.assign(contrast=effects["contrast"].map(rounded))
    table = pd.DataFrame(
        {
            "Region": effects.index,
            "Probability": effects["inclusion"].map(probability),
            "Bayes factor": effects["log_bayes_factor"].map(bayes_factor),
            "Verdict": effects["verdict"] + effects["reason"].map(lambda reason: reason and f": {reason}"),
        }
    )
    caption = f"The leading regions for {found.function}; effects.tsv has them all."
    if effects["effect"].notna().any():
        table["Effect (95% interval)"] = intervals(effects[["effect", "effect_low", "effect_high"]])
        contrasts = list(effects["contrast"][effects["effect"].notna()].unique())
        contrast = f", {contrasts[0].replace('per unit', 'per unit of the region')}," if len(contrasts) == 1 else ""
        if len(contrasts) > 1:
            table["Contrast"] = effects["contrast"]
        if "per unit" in contrasts:
            table["Per SD"] = effects["effect_per_sd"]
        table["Detectable"] = effects["detectable_effect"]
        scale = f"the log odds of {found.function} = {rounded(found.states[1])}" if found.states else found.function
        caption += (
            f" An effect is the difference in {scale}{contrast} adjusted "
            f"for {'the covariates and ' if found.covariates else ''}the rest of the most probable set that holds "
            "the region. Regions chosen for their effects tend to overstate them. "
            "The detectable effect is the size that this cohort would have reported four times in five."
        )
    return table.reset_index(drop=True), caption


def network_section(model: BlanketEstimator) -> Section:
    """Show the network around the functions, and whether any chains that sampled it agree."""
    caption = (
        f"Links to functions with a probability of at least {network.TO_FUNCTIONS}, and between regions of at least "
        f"{network.BETWEEN_REGIONS}. An arrowhead marks a link that the data orient, which does not make it causal. "
        "That links run into the functions is an assumption. edge_probabilities.tsv has every link."
    )
    chains = model.diagnostics_
    if chains is not None and not chains.converged:
        caption += " The chains disagree, so no link has an arrowhead."
    if chains is not None and len(chains.undetermined):
        caption += " A dotted link is undetermined: undetermined_edges.tsv gives its range over the chains."
    if chains is None:
        caption += " Links between regions were not examined."
    elif model.region_graph_ and any(found.covariates for found in model.posteriors_.values()):
        caption += (
            f" Links between regions are {'' if model.region_graph_.covariates else 'not '}adjusted for the covariates."
        )
    figures = [(network.plot_network(model), caption)]
    if chains is not None and not chains.exact:
        verdict = "agree" if chains.converged else "disagree, so do not rely on those links"
        caption = (
            f"The {chains.n_chains} chains that sampled the links between regions {verdict}: the largest standard "
            f"error of a probability is {chains.standard_error:.3f}. Links to functions do not depend on these chains."
        )
        figures.append((charts.plot_chains(chains), caption))
    return Section("Network", figures=figures)


def left_out_section(model: BlanketEstimator, account: Mapping[str, Any]) -> Section:
    """Count the subjects and list the columns that were left out, by reason. People pass a report on."""
    untestable = dict.fromkeys(region for found in model.posteriors_.values() for region in found.untestable)
    fixed = ", or the covariates fix it" if any(found.covariates for found in model.posteriors_.values()) else ""
    subjects = {**account.get("subjects_left_out", {}), "a value is missing": model.left_out_}
    counts = {reason: own if isinstance(own, int) else len(own) for reason, own in subjects.items()}
    by_kind = {
        "Columns": account.get("columns_left_out", {}),
        "Regions": {f"untestable: too few subjects differ from the rest{fixed}": list(untestable)},
    }
    rows = [("Subjects", reason, count, "see private_subjects.tsv") for reason, count in counts.items() if count]
    rows += [
        (kind, reason, len(names), joined(names, _N_NAMES))
        for kind, reasons in by_kind.items()
        for reason, names in reasons.items()
        if len(names)
    ]
    text = f"The analysis used {counted(model.n_subjects_, 'subject')} and {counted(len(model.regions_), 'region')}."
    if not rows:
        return Section("Left out", [f"{text} Nothing was left out."])
    table = pd.DataFrame(rows, columns=["What", "Why", "How many", "Which"])
    return Section("Left out", [text], tables=[(table, "Who and what was left out.")])

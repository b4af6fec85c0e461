"""The sections that put a finding to the test: adjustment, dissociation, cross-prediction and stability."""

from typing import TYPE_CHECKING

import pandas as pd

from pgmpy_brain.checks.fit import FIT_ALPHA
from pgmpy_brain.checks.stability import STABLE_FROM, Stability
from pgmpy_brain.discovery.leaf.effects import FOR
from pgmpy_brain.report.sections import Section
from pgmpy_brain.report.wording import bayes_factor, counted, intervals, joined, probability

if TYPE_CHECKING:
    from pgmpy_brain.checks.dissociation import Dissociation

_NOTABLE = 0.2  # the least inclusion probability that earns a row
_N_RIVALS = 4


def adjustment_section(comparison: pd.DataFrame, covariates: list[object], warnings: list[str]) -> Section:
    """Show the table of ``compare_adjustment``, with what the unadjusted fit warned of."""
    changes = []
    for function, rows in comparison.groupby("function", sort=False):
        adjusted, unadjusted = rows["verdict_adjusted"] == FOR, rows["verdict_unadjusted"] == FOR
        for fit, only in (("without", unadjusted & ~adjusted), ("with", adjusted & ~unadjusted)):
            if only.any():
                regions = joined(rows["region"][only])
                changes.append(f"For {function}, there is evidence for {regions} only {fit} adjustment.")
    best = comparison[["inclusion_adjusted", "inclusion_unadjusted"]].max(axis=1)
    shown = comparison[best >= _NOTABLE].sort_values(["inclusion_adjusted", "inclusion_unadjusted"], ascending=False)
    shown = shown.iloc[pd.Index(comparison["function"].unique()).get_indexer(shown["function"]).argsort(kind="stable")]
    table = pd.DataFrame({"Function": shown["function"], "Region": shown["region"]})
    for fit in ("adjusted", "unadjusted"):
        table[f"Probability, {fit}"] = shown[f"inclusion_{fit}"].map(probability)
        table[f"Effect, {fit}"] = shown[f"effect_{fit}"]
    text = [
        f"The same subjects were analysed again without {joined(covariates)}. "
        + (" ".join(changes) or "The regions that have evidence for them are the same."),
        *(f"Without the covariates: {warning}" for warning in warnings),
    ]
    caption = f"Regions with a probability of at least {_NOTABLE} either way; adjusted_and_unadjusted.tsv has them all."
    return Section("Adjustment", text, tables=[(table, caption)] if len(table) else [])


def dissociation_section(answers: list[Dissociation]) -> Section:
    """Show whether each pair of functions depends on separate regions. The hypotheses came from the data."""
    text, tables = [], []
    for answer in answers:
        (first, second), shared = answer.functions, answer.regions.set_index("region")["both"]
        sentences = [answer.conclusion]
        sentences += [
            f"{region} is linked to both with probability {probability(both)}."
            for region, both in shared[shared >= 0.5].sort_values(ascending=False).items()
        ]
        if answer.hypothesis:
            verdict = {True: "is met", False: "is not met", None: "cannot be computed"}[answer.classical]
            claim = f"{answer.hypothesis[0]} for {first} and {answer.hypothesis[1]} for {second}"
            sentences.append(
                f"The classical test of a double dissociation, with {claim}, {verdict}. Those regions were chosen "
                "from these data, which flatters both it and the Bayes factors."
            )
            tests, rivals = answer.anova, answer.rivals.head(_N_RIVALS)
            anovas = tests[["region", "function", "predicted", "F", "p_value"]]
            factors = rivals[["rival", "first", "second"]].assign(factor=rivals["log_bayes_factor"].map(bayes_factor))
            tables += [
                (
                    anovas.set_axis(["Region", "Function", "Effect predicted", "F", "p"], axis=1),
                    "The four ANOVAs. The classical test asks for p < 0.05 in just the two that are predicted.",
                ),
                (
                    factors.set_axis(["Rival", f"Regions of {first}", f"Regions of {second}", "Bayes factor"], axis=1),
                    "That double dissociation against its strongest rivals. A factor below 1 favours the rival.",
                ),
            ]
        text.append(" ".join(sentences))
    return Section(
        "Dissociation",
        text,
        tables=tables,
        finding=answers[0].conclusion if len(answers) == 1 else "",
        methods="The probability that two functions share a region was computed from the posteriors of their parents, "
        "allowing for any clear correlation of their residuals.",
    )


def prediction_section(scores: pd.DataFrame, n_folds: int, with_thresholds: bool) -> Section:
    """Show the table of ``cross_prediction``."""
    refitted = f"{'thresholds, ' if with_thresholds else ''}regions and parameters chosen anew in every fold"
    table = pd.DataFrame(
        {
            "Predicted": scores["function"],
            "From the regions of": scores["blanket_of"],
            "Measure": scores["metric"].replace({"r2": "R²"}),
            "Score (95% interval)": intervals(scores[["score", "low", "high"]], 2),
            "Chance": scores["chance"].map("{:z.2f}".format),
            "Without regions": scores["baseline"].map("{:z.2f}".format),
            "Gain (95% interval)": intervals(scores[["gain", "gain_low", "gain_high"]], 2),
        }
    )
    if "auc" in scores:
        table["AUC"], table["Calibration slope"] = scores["auc"], scores["calibration_slope"]
    own = scores[scores["function"] == scores["blanket_of"]]
    clear = own["predictive"]
    better, no_better = (
        f"In held-out subjects, the regions chosen for {joined(own['function'][rows])} {outcome} prediction."
        if rows.any()
        else ""
        for rows, outcome in ((clear, "improve"), (~clear, "do not clearly improve"))
    )
    text = [f"{better} {no_better}".strip()]
    if (lucky := (own["gain_low"] > 0) & ~clear).any():
        text.append(
            f"The gain for {joined(own['function'][lucky])} does not count, because the test that any region matters "
            "did not pass. Folds choose regions without that test, and one that is lucky in the sample is so in each."
        )
    caption = (
        f"{n_folds}-fold cross-validation, with {refitted}. The gain is over the score without regions, which uses any "
        "covariates and overall damage; an accuracy below chance counts there as chance. Where regions vary together, "
        "one function's regions may well predict another."
    )
    methods = f"Prediction was assessed by {n_folds}-fold cross-validation, with {refitted}."
    return Section("Prediction", text, [], [(table, caption)], no_better, methods)


def stability_section(stability: Stability) -> Section:
    """Show how often the blankets recur in bootstrap samples."""
    summary, samples = stability.summary, counted(stability.n_resamples, "bootstrap sample")
    patterns = pd.DataFrame(
        {
            "Function": summary["function"],
            "Regions reported": summary["blanket"],
            "Recur in": summary["frequency"].map(_share),
            "Stable": summary["stable"],
            "Commonest set": summary["mode"],
            "Occurs in": summary["mode_frequency"].map(_share),
        }
    )
    reported = stability.regions[stability.regions["in_blanket"]]
    regions = reported[["function", "region"]].assign(share=reported["frequency"].map(_share))
    doubtful = summary[summary["blanket"].map(bool) & ~summary["stable"]]
    recurs = doubtful["frequency"] >= STABLE_FROM[stability.method]
    outcomes = (
        (~recurs, "is not stable under resampling"),
        (recurs, "recurs, but does not count as stable: it did not pass the test"),
    )
    return Section(
        "Stability",
        [
            f"The regions were chosen again in each of {samples}, without the test. A set counts as stable if it "
            "passed the test on all subjects, and recurs exactly in half of them."
        ],
        tables=[
            (patterns, "How often each whole set recurs; stability_patterns.tsv has every set."),
            (
                regions.set_axis(["Function", "Region", "Chosen in"], axis=1),
                "How often each reported region is chosen; stability_regions.tsv has every region.",
            ),
        ],
        finding=" ".join(
            f"The exact set of regions for {joined(doubtful['function'][rows])} {outcome}."
            for rows, outcome in outcomes
            if rows.any()
        ),
        methods=f"Stability was assessed in {samples}, in which a subject who was drawn twice counted once.",
    )


def fit_section(checks: pd.DataFrame) -> Section:
    """Show the table of ``check_fit``."""
    flagged = checks[checks["flagged"]]
    signs = [
        f"For {function}, the model's fit is in doubt: {joined(rows['meaning'])}."
        for function, rows in flagged.groupby("function", sort=False)
    ]
    table = checks.sort_values("flagged", ascending=False, kind="stable")[["function", "check", "p_value", "flagged"]]
    return Section(
        "Fit",
        signs or ["No check of the residuals found a fault in the model's fit."],
        tables=[
            (
                table.set_axis(["Function", "Check", "p", "Flagged"], axis=1),
                f"Tests of the residuals, flagged below {FIT_ALPHA}. A large study flags a slight misfit too.",
            )
        ],
        finding=f"The residuals of {joined(flagged['function'].unique())} show some misfit; see Fit." if signs else "",
        methods="The fit was checked by tests of randomized quantile residuals.",
    )


def _share(frequency: float) -> str:
    return ">99%" if 0.99 < frequency < 1 else f"{frequency:.0%}"

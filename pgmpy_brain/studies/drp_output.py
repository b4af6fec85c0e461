"""DRP's results as files and as a report."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import nibabel as nib
import pandas as pd

from pgmpy_brain.data.writing import write_table
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.validation import CrossValidation
from pgmpy_brain.imaging.images import describe
from pgmpy_brain.report.brain import plot_cuboids
from pgmpy_brain.report.page import write_page
from pgmpy_brain.report.sections import Section
from pgmpy_brain.results.results import versions, write_json
from pgmpy_brain.studies.account import Account
from pgmpy_brain.studies.table import Study

NO_CANDIDATE = "No region was found: there was no candidate to test."
_TESTS = {
    "t": "a linear model's t- or F-test",
    "ranksum": "a rank test",
    "pearson": "Pearson's correlation",
    "chi2": "a chi-square test",
    "fisher": "Fisher's exact test",
}
_SHOWN = ["x", "y", "z", "anatomy", "depth", "n_voxels", "effect", "effect_sd", "p", "p_corrected", "found_for"]


def settings(drp: DRP) -> dict[str, Any]:
    """Give the parameters, with each image as its file's name."""
    parameters = drp.get_params() | {"atlas": drp.atlas and drp.atlas.image}
    for name in ("mask", "background", "atlas"):
        parameters[name] = None if parameters[name] is None else Path(describe(parameters[name])).name
    return parameters


def rule_note(drp: DRP) -> str:
    """Say how the cuboids were chosen, for a methods paragraph."""
    steps = [f"Maps were smoothed by {drp.smoothing_fwhm:g} mm FWHM."] if drp.smoothing_fwhm else []
    steps += [] if drp.background is None else ["Each map's mean background was subtracted."]
    cut = "the cut of most mutual information" if drp.threshold is None else f"{drp.threshold:g}"
    test = _TESTS[drp.test] + (f" of the mean split at {cut}" if drp.test in ("chi2", "fisher") else "")
    steps.append(
        f"Cuboids were split, to a depth of at most {drp.max_depth}, until their mean discriminated by {test} at "
        f"{drp.level} (Kontos et al. 2004)."
    )
    if drp.correction:
        steps.append(
            f"The correction used the largest statistic in the tree under {drp.n_permutations:,} permutations."
        )
    return " ".join(steps)


def write_cuboids(regions: pd.DataFrame, labels: nib.Nifti1Image, means: pd.DataFrame, folder: Path) -> None:
    """Write the region table, the label image, and each subject's means."""
    write_table(regions, folder / "regions.tsv")
    write_table(means.rename_axis("participant_id"), folder / "means.tsv")
    labels.to_filename(folder / "labels.nii.gz")


def cuboid_section(title: str, text: list[str], regions: pd.DataFrame, labels: nib.Nifti1Image) -> Section:
    """Show the cuboids on the brain and in a table."""
    table = regions[[name for name in _SHOWN if name in regions]].dropna(axis=1, how="all")
    table = table.round(dict.fromkeys("xyz", 0)).astype(dict.fromkeys("xyz", int))
    figure = (
        plot_cuboids(labels),
        "The cuboids on the MNI template, which is their place if the maps are in MNI space.",
    )
    return Section(
        title, text, [figure], [(table, "The centre of each cuboid is in mm. All bounds are in regions.tsv.")]
    )


def write_no_network(study: Study, parameters: Mapping[str, Any], folder: Path) -> None:
    """Write the results of a network study in which nothing was proposed."""
    account = study.record()
    results = {"n_subjects": len(study.table), "markov_blankets": {name: [] for name in study.functions}}
    write_json(results | {"study": account, "settings": parameters, "versions": versions()}, folder / "results.json")
    write_table(pd.DataFrame(columns=study.functions).rename_axis("region"), folder / "inclusion.tsv")
    write_page(folder, "Regions and functions", [NO_CANDIDATE], [], " ".join(study.notes), warnings=account["warnings"])


def write_partition(
    drp: DRP,
    function: Hashable,
    means: pd.DataFrame,
    scores: CrossValidation | None,
    account: Account,
    folder: Path,
) -> None:
    """Write a fitted DRP's tables, images, results.json and report."""
    write_cuboids(drp.regions_, drp.label_image_, means, folder)
    drp.mask_image_.to_filename(folder / "mask.nii.gz")
    counts = ("n_subjects", "classes", "p_value", "n_tests", "n_cuboids", "n_untestable", "n_voxels")
    results = {name: getattr(drp, f"{name}_") for name in counts} | {"function": function, "cross_validation": None}
    results["regions"] = drp.regions_.reset_index().to_dict("records")

    outcome, extent, effect, *_ = (line.strip() for line in drp.summary().splitlines())
    finding, sections, methods = [f"{function}: {outcome}.", f"{extent}."], [], [rule_note(drp)]
    if not drp.correction:
        finding.append("Without correction, noise alone gives dozens of regions.")
    if covariates := account.sources["covariates"]:
        methods.append(f"Tests were adjusted for {', '.join(covariates)}.")
    if len(drp.regions_):
        text = [f"Here {effect}.", "Effects are overestimates, since the cuboids were chosen for having large ones."]
        sections.append(cuboid_section("Cuboids", text, drp.regions_, drp.label_image_))
    if scores is not None:
        write_table(scores.by_group, folder / "accuracy.tsv")
        write_table(scores.predictions, folder / "predictions.tsv", index=False)
        numbers = {name: value for name, value in asdict(scores).items() if name != "predictions"}
        results["cross_validation"] = numbers | {"by_group": scores.by_group.to_dict("index")}
        total, groups = repr(scores).splitlines()
        finding.append(f"{total}.")
        sections.append(
            Section("Accuracy", [f"Accuracy {groups.strip()}."], tables=[(scores.by_group, "With 95% intervals.")])
        )
        methods.append(
            f"A pocket perceptron was cross-validated in {len(scores.n_regions)} folds, with the cuboids and their "
            "scaling found anew in each."
        )
    if left_out := account.subjects_left_out:
        text = [f"{reason}: {', '.join(map(str, subjects))}" for reason, subjects in left_out.items()]
        sections.append(Section("Subjects left out", text))
    results |= {"study": account.record(), "settings": settings(drp), "versions": versions()}
    write_json(results, folder / "results.json")
    paragraph = " ".join([*account.notes, *methods])
    write_page(folder, "Regions that discriminate", finding, [*sections, *account.sections], paragraph)

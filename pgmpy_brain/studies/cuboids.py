"""DRP's cuboids as parts of a result, and new subjects' means in them."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain import report
from pgmpy_brain.imaging.drp.cells import Cells, Reader
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.tree import Tree
from pgmpy_brain.imaging.drp.validation import CrossValidation
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.imaging.sites import PEAK, site_in_words
from pgmpy_brain.report.sections import Section
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part

_TESTS = {
    "t": "a linear model's t- or F-test",
    "ranksum": "a rank test",
    "pearson": "Pearson's correlation",
    "chi2": "a chi-square test",
    "fisher": "Fisher's exact test",
}
_SHOWN = ["x", "y", "z", "anatomy", "depth", "n_voxels", "effect", "effect_sd", "p", "p_corrected", "found_for"]


def settings(drp: DRP, account: Account) -> dict[str, Any]:
    """Give the parameters, with each image as its file's name."""
    images = {"mask": drp.mask, "background": drp.background, "atlas": drp.atlas}
    account.add_files(**images)
    names = {role: account.sources.get(role, "an image") for role, image in images.items() if image is not None}
    return drp.get_params() | names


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


def cuboids_part(
    title: str, text: list[str], regions: pd.DataFrame, labels: nib.Nifti1Image, means: pd.DataFrame
) -> Part:
    """Give the region table, the label image and each subject's means, and show any cuboids on the brain."""
    table = regions[[name for name in _SHOWN if name in regions]]
    table = table.round(dict.fromkeys("xyz", 0)).astype(dict.fromkeys("xyz", int)).dropna(axis=1, how="all")
    where = "The cuboids on the MNI template, which is their place if the maps are in MNI space."
    caption = "The centre of each cuboid is in mm. All bounds are in regions.tsv."
    section = Section(title, text, tables=[(table, caption)], brains=[(partial(_figure, labels), where)])
    tables = {"regions": regions, "means": means.rename_axis("participant_id")}
    return Part(tables=tables, images={"labels": labels}, sections=[section] if len(regions) else [])


def _figure(labels: nib.Nifti1Image, **view: Any) -> Any:
    return report.plot_cuboids(labels, **view)  # Looked up only now, since plotting is slow to import.


def partition_parts(drp: DRP, function: Hashable, means: pd.DataFrame, account: Account) -> list[Part]:
    """Give what a fitted DRP found."""
    counts = ("n_subjects", "classes", "p_value", "n_tests", "n_cuboids", "n_untestable", "n_voxels")
    values = {name: getattr(drp, f"{name}_") for name in counts} | {"function": function, "cross_validation": None}
    values |= {"regions": drp.regions_.reset_index().to_dict("records"), "settings": settings(drp, account)}
    outcome, extent, effect, *_ = (line.strip() for line in drp.summary().splitlines())
    finding = [f"{function}: {outcome}.", f"{extent}."]
    finding += [] if drp.correction else ["Without correction, noise alone gives dozens of regions."]
    text = [f"Here {effect}.", "Effects are overestimates, since the cuboids were chosen for having large ones."]
    methods = [Section("", methods=rule_note(drp))]
    return [
        Part(
            images={"mask": drp.mask_image_}, values=values, finding=finding, summary=[drp.summary()], sections=methods
        ),
        cuboids_part("Cuboids", text, drp.regions_, drp.label_image_, means),
        _extent_part(drp),
    ]


def _extent_part(drp: DRP) -> Part:
    sites, image = drp.extent_, drp.extent_image_
    table = sites.filter([*PEAK, "anatomy", "volume", "effect", "cuboid"]).round(dict.fromkeys([*PEAK, "volume"], 0))
    text = (
        "Cuboids get coarser as a study grows. These sites estimate where the effect that they detected lies, voxel "
        "by voxel. They are no test of each voxel."
    )
    methods = "Each site was grown from a cuboid, over the connected voxels above about half of the effect's plateau."
    section = Section(
        "The extent of the effect",
        [text],
        brains=[(partial(_figure, image), "The sites of extent.nii.gz on the MNI template.")],
        tables=[(table.astype(dict.fromkeys([*PEAK, "volume"], int)), "Peaks are in mm, and volumes in mm³.")],
        methods=methods,
    )
    places = [f"Site {site['label']:.0f}: {site_in_words(site)}." for _, site in sites.head(3).iterrows()]
    return Part(
        tables={"extent": sites},
        images={"extent": image},
        values={"extent": sites.reset_index().to_dict("records")},
        sections=[section] if len(sites) else [],
        finding=[" ".join(places)] if places else [],
    )


def accuracy_part(scores: CrossValidation) -> Part:
    """Give a classifier's cross-validated accuracy."""
    numbers = {name: value for name, value in asdict(scores).items() if name != "predictions"}
    total, groups = repr(scores).splitlines()
    methods = (
        f"A pocket perceptron was cross-validated in {len(scores.n_regions)} folds, with the cuboids and their "
        "scaling found anew in each."
    )
    tables = [(scores.by_group, "With 95% intervals.")]
    return Part(
        tables={"accuracy": scores.by_group, "predictions": scores.predictions},
        values={"cross_validation": numbers | {"by_group": scores.by_group.rename(index=str).to_dict("index")}},
        sections=[Section("Accuracy", [f"Accuracy {groups.strip()}."], tables=tables, methods=methods)],
        finding=[f"{total}."],
        summary=[repr(scores)],
    )


def reading_steps(cells: Cells, labels: np.ndarray, means: pd.DataFrame) -> dict[str, Any]:
    """Give, as plain data, what `new_means` needs."""
    reader, tree = cells.reader, cells.reader.tree
    steps = {"tree": [tree.mask, tree.affine, tree.max_depth], "fwhm": reader.fwhm, "background": reader.background}
    return steps | {"labels": labels, "names": list(means.columns)}


def new_means(maps: Mapping[Hashable, Source], steps: Mapping[str, Any], n_jobs: int | None) -> pd.DataFrame:
    """Read new maps as the study's were read, and give their means in its cuboids."""
    reader = Reader(Tree(*steps["tree"]), steps["fwhm"], steps["background"])
    return reader.read(maps, n_jobs).region_means(steps["labels"], steps["names"])

"""Options that several commands share, and how a command runs."""

import re
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
LEVEL = click.FloatRange(0, 1, min_open=True, max_open=True)
CACHE = "registered"
_COMMON_FILES = "report.html results.json study.json saved_atlas.npz private_subjects.tsv private_warnings.tsv"
_COMMON_FILES += "".join(f" figure_{number}.png figure_{number}.svg" for number in range(1, 7))


def together(*options: Callable[..., Any]) -> Callable[..., Any]:
    """Apply several options as one decorator."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


out_option = click.option(
    "--out",
    type=FOLDER,
    default="out",
    show_default=True,
    help="Folder for the results.",
)
jobs_option = click.option("--n-jobs", type=click.IntRange(1), help="Cores to use.  [default: all]")
run_options = together(
    click.option(
        "--seed", type=click.IntRange(0), default=0, show_default=True, help="The same seed, the same result."
    ),
    jobs_option,
)
table_options = together(
    click.option("--id", "id_column", metavar="COLUMN", help="The column of subject IDs, if it has an unusual name."),
    click.option("--sheet", metavar="NAME", help="The sheet to read from a workbook."),
    click.option("--missing", multiple=True, metavar="CODE", help="A code for a missing value, such as 999. Repeats."),
    click.option("--not-missing", multiple=True, metavar="VALUE", help="A value that only looks like one. Repeats."),
)
subject_options = together(
    click.option(
        "--covariate",
        "covariates",
        multiple=True,
        metavar="SPEC",
        help="A column to adjust for; 'C(column)' takes it as categories. Repeats.",
    ),
    click.option("--where", multiple=True, metavar="CONDITION", help="Keep only subjects such as 'Age>=60'. Repeats."),
    click.option(
        "--order", multiple=True, metavar="SPEC", help="States from lowest to highest: 'grade=mild,severe'. Repeats."
    ),
    table_options,
)
design_options = together(
    click.option(
        "--function",
        "functions",
        multiple=True,
        required=True,
        metavar="SPEC",
        help="A behaviour: 'column', 'Name=column' or 'Name=column>=value'. Repeats.",
    ),
    subject_options,
    click.option("--regions", multiple=True, metavar="PATTERN", help="A region's name, or a pattern with *. Repeats."),
    click.option(
        "--overall",
        metavar="COLUMN",
        help="Overall damage, which competes with the regions.  [default: lesion_volume, or the regions' mean]",
    ),
)
model_options = together(
    click.option(
        "--score",
        "scoring_method",
        type=click.Choice(["k2", "bdeu", "ranks", "gaussian", "logistic"]),
        help="[default: from the columns' types]",
    ),
    click.option("--prior", type=click.Choice(["sparse", "fair", "uniform"]), help="[default: sparse]"),
    click.option(
        "--max-indegree", type=click.IntRange(0, 8), help="The most parents of a node.  [default: as the data ask]"
    ),
    click.option("--alpha", type=LEVEL, help="The level of each function's test.  [default: 0.025]"),
    click.option("--rule", type=click.Choice(["calibrated", "best"]), help="'best' is the paper's, with no test."),
    click.option("--higher-is-better/--higher-is-worse", default=None, help="Which way the functions point."),
    click.option(
        "--region-graph/--no-region-graph", default=True, help="Sample the edges between regions, or skip them."
    ),
    click.option(
        "--max-moves", type=click.IntRange(1), help="The budget of each chain.  [default: from the number of regions]"
    ),
    run_options,
)


in_order_option = click.option(
    "--in-order", is_flag=True, help="The table's rows follow the order of the images, as for a 4D file; ignore IDs."
)
measure_options = together(
    in_order_option,
    click.option(
        "--threshold",
        multiple=True,
        metavar="RULE",
        help="Cut regions into states, as the paper does: at a number, mean, median, 25% or 2sd. "
        "Repeats, for more states.  [default: no cut]",
    ),
    click.option(
        "--min-subjects",
        type=click.IntRange(1),
        help="The damaged, and the spared, subjects that a region needs to be tested.  [default: 5, or a tenth]",
    ),
)
cache_option = click.option(
    "--cache", type=FOLDER, help=f"Folder for registered scans, from which a later run resumes.  [default: OUT/{CACHE}]"
)
registration_options = together(
    click.option("--template", type=FILE, help="The skull-stripped T1 to register scans to.  [default: MNI152 2009]"),
    cache_option,
)

view_options = together(
    click.option(
        "--slice",
        "slices",
        multiple=True,
        type=float,
        metavar="Z",
        help="A slice's height in mm, for figures. Repeats.",
    ),
    click.option("--surface", is_flag=True, help="Also draw the findings on the cortical surface."),
)


def atlas_options(purpose: str) -> Callable[..., Any]:
    """Give --atlas and --labels."""
    return together(
        click.option("--atlas", multiple=True, metavar="IMAGE|NAME", help=f"{purpose} Repeats."),
        click.option("--labels", multiple=True, type=FILE, help="The table that names the label values. Repeats."),
        view_options,
    )


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Keep the options that have a value, so that the library's defaults hold for the others."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def stems(options: dict[str, Any]) -> list[str]:
    """Give the functions' names as they stand in the names of files."""
    return [re.sub(r"[^\w-]+", "_", spec.partition("=")[0].strip()) for spec in options.get("functions", ())]


def model_files(options: dict[str, Any]) -> str:
    """Name what a run with a model may write, so that a folder with a user's file of such a name is refused at once."""
    names = "model.json network.json network.xmlbif edges.tsv inclusion.tsv effects.tsv edge_probabilities.tsv fit.tsv"
    names += " findings.tsv sample.tsv cross_prediction.tsv stability.tsv stability_patterns.tsv stability_regions.tsv"
    names += " undetermined_edges.tsv"
    functions = stems(options)
    if options.get("covariates"):
        names += " adjusted_and_unadjusted.tsv"
    if functions[1:]:
        names += " dissociation.tsv dissociation_regions.tsv dissociation_anova.tsv dissociation_rivals.tsv"
    return " ".join([names, *(f"inclusion_{name}.nii.gz" for name in functions)])


def run(analyze: Callable[..., Any], options: dict[str, Any], files: Iterable[str]) -> None:
    """Call a public function with a command's options, and save its result into --out, which is checked first."""
    from pgmpy_brain.report.drawing import Drawing
    from pgmpy_brain.results.folder import check_folder

    out, views = options.pop("out"), given({name: options.pop(name, None) for name in ("slices", "surface")})
    values = [item for value in options.values() for item in (value if isinstance(value, tuple) else [value])]
    inputs = {Path(value).resolve() for value in values if isinstance(value, PathLike)}
    check_folder(out, " ".join([_COMMON_FILES, *files]).split(), inputs)
    Drawing.of(options.get("template"), **views)
    result = analyze(**given(options))
    result.save(out, **views)
    click.echo(f"{result.summary()}\nResults are in {out}")

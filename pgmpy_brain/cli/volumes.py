"""``pgmpy-brain volumes``."""

from typing import Any

import click

from pgmpy_brain.cli.options import (
    CACHE,
    FILE,
    atlas_options,
    design_options,
    measure_options,
    model_files,
    model_options,
    out_option,
    registration_options,
    run,
)


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--behavior", type=FILE, help="A table with a column of subject IDs.  [default: SOURCES itself]")
@design_options
@click.option("--icv", metavar="COLUMN", help="Intracranial volume.  [default: a column such as eTIV, TIV or ICV]")
@click.option(
    "--icv-method",
    type=click.Choice(["ratio", "residual", "none"]),
    default="ratio",
    show_default=True,
    help="How to correct for it.",
)
@click.option("--sum-sides/--separate-sides", default=True, show_default=True, help="Join left and right, or not.")
@click.option("--parcellation", default="aparc", show_default=True, help="The cortical stats files of FreeSurfer.")
@click.option(
    "--measure",
    "measures",
    multiple=True,
    type=click.Choice(["volume", "thickness", "area"]),
    help="What to read from them for each parcel. Repeats.  [default: volume]",
)
@click.option("--keep-outliers", is_flag=True, help="Analyse the values that look like failures of segmentation.")
@atlas_options("For density maps or scans: a label image, or a name such as aal.")
@measure_options
@click.option("--controls", metavar="CONDITION", help="Learn the threshold from subjects such as 'CDR==0'.")
@click.option("--native", is_flag=True, help="SOURCES are T1 scans, to be registered and segmented.")
@click.option("--tissue", type=click.Choice(["brain", "gray", "white"]), help="What --native counts.  [default: brain]")
@registration_options
@model_options
@out_option
def volumes(**options: Any) -> None:
    """Analyse regional volumes, areas or thicknesses, and behaviours.

    SOURCES is one or more tables of them, a FreeSurfer or FastSurfer subjects directory, or images (a folder, a quoted
    pattern or several files): tissue-density maps with --atlas, and each subject's own label image without.
    """
    from pgmpy_brain import analyze_volumes

    if options["native"]:
        options["cache"] = options["cache"] or options["out"] / CACHE
    run(
        analyze_volumes,
        options,
        [model_files(options), "volumes.tsv states.tsv", "registration.tsv" if options["native"] else ""],
    )

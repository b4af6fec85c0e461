"""``pgmpy-brain drp``."""

from typing import Any

import click

from pgmpy_brain.cli.options import (
    FILE,
    LEVEL,
    atlas_options,
    in_order_option,
    model_files,
    out_option,
    run,
    run_options,
    subject_options,
)


@click.command()
@click.argument("maps", nargs=-1, required=True)
@click.option("--behavior", type=FILE, required=True, help="A CSV, TSV or xlsx table with one row a subject.")
@click.option(
    "--function",
    "functions",
    multiple=True,
    required=True,
    metavar="SPEC",
    help="The groups or score: 'column', 'Name=column' or 'Name=column>=value'. Repeats with --network.",
)
@subject_options
@in_order_option
@click.option("--mask", type=FILE, help="[default: voxels finite in most maps and not constant]")
@click.option("--background", metavar="IMAGE|outside", help="Subtract each map's mean there, or outside the mask.")
@click.option("--smoothing-fwhm", type=float, metavar="MM", help="Smooth the maps first.")
@atlas_options("Name the cuboids by this atlas.")
@click.option("--max-depth", type=int, help="How often the brain may be halved.  [default: 4]")
@click.option("--test", type=click.Choice(["t", "ranksum", "pearson", "chi2", "fisher"]), help="[default: t]")
@click.option("--target", type=click.Choice(["groups", "continuous"]), help="[default: from the column's values]")
@click.option("--threshold", type=float, help="Where chi2 and fisher cut a mean.  [default: by mutual information]")
@click.option("--min-correlation", type=float, help="The correlation that pearson must exceed.")
@click.option("--alpha", type=LEVEL, help="[default: 0.05; with --network, 0.001]")
@click.option(
    "--correction",
    type=click.Choice(["fwer", "none"]),
    help="'none' is the paper's rule, and finds regions in noise.  [default: fwer; with --network, none]",
)
@click.option("--n-permutations", type=int, help="Shuffles for the correction.  [default: 1000]")
@click.option("--accuracy/--no-accuracy", default=True, help="Cross-validate a classifier, or skip that.")
@click.option("--folds", type=click.IntRange(2), help="[default: leave one subject of each group out]")
@click.option("--accuracy-permutations", type=click.IntRange(0), default=0, help="Shuffles for the accuracy's p-value.")
@click.option("--network", is_flag=True, help="Propose cuboids in half the subjects; fit a network to the rest.")
@click.option("--damage", type=click.Choice(["high", "low"]), help="With --network, which signal is damage, if either.")
@click.option("--region-graph/--no-region-graph", default=None, help="With --network, sample edges between cuboids.")
@run_options
@out_option
def drp(**options: Any) -> None:
    """Find the regions that tell groups apart, without an atlas.

    MAPS are one image a subject, all in one space: files, a folder, a pattern with *, or a 4D image.
    """
    from pgmpy_brain import analyze_maps

    accuracy = "accuracy.tsv predictions.tsv" if options["accuracy"] else ""
    own = model_files(options) if options["network"] else f"mask.nii.gz extent.tsv extent.nii.gz {accuracy}"
    run(analyze_maps, options, ["regions.tsv means.tsv labels.nii.gz", own])

"""``pgmpy-brain volumes``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.images import CACHE, measure_options, registration_options
from pgmpy_brain.cli.options import FILE, design_options, given, model_options, out_option, show, take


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
@click.option("--sum-sides/--separate-sides", default=True, show_default=True, help="Add left to right, or not.")
@click.option("--parcellation", default="aparc", show_default=True, help="The cortical stats files of FreeSurfer.")
@click.option("--atlas", help="For density maps or scans: a label image, or a name such as aal.")
@measure_options
@click.option("--controls", metavar="CONDITION", help="Learn the threshold from subjects such as 'CDR==0'.")
@click.option("--native", is_flag=True, help="SOURCES are T1 scans, to be registered and segmented.")
@click.option("--tissue", type=click.Choice(["brain", "gray", "white"]), help="What --native counts.  [default: brain]")
@registration_options
@model_options
@out_option
def volumes(
    thresholds: tuple[str, ...],
    native: bool,
    tissue: str | None,
    template: Path | None,
    cache: Path | None,
    out: Path,
    **options: Any,
) -> None:
    """Analyse regional volumes and behaviours.

    SOURCES is one or more tables of volumes, a FreeSurfer subjects directory, or images (a folder, a quoted pattern or
    several files): tissue-density maps with --atlas, and each subject's own label image without.
    """
    if (template or cache or tissue) and not native:
        raise click.UsageError("--template, --cache and --tissue apply only with --native.")
    from pgmpy_brain.studies.cohort import Registration
    from pgmpy_brain.studies.measures import Cutting
    from pgmpy_brain.studies.table import Design
    from pgmpy_brain.studies.volume_files import VolumeFiles
    from pgmpy_brain.studies.volumes import Preparation, volume_study

    options["tissue"] = (tissue or "brain") if native else None
    files, design, preparation = take(options, VolumeFiles), take(options, Design), take(options, Preparation)
    cutting = Cutting(thresholds, options["min_subjects"])
    registration = Registration(cache or out / CACHE, template, options["seed"])
    study = volume_study(files, design, cutting, preparation, registration, options["n_jobs"])
    show(study.run(given(options), out), out)

"""``pgmpy-brain lesions``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.images import CACHE, measure_options, registration_options
from pgmpy_brain.cli.options import FILE, design_options, given, model_options, out_option, show, take


@click.command()
@click.argument("masks", nargs=-1, required=True)
@click.option("--atlas", required=True, help="A label image in the masks' space, or a name such as aal.")
@click.option("--behavior", required=True, type=FILE, help="A CSV, TSV or xlsx table with a column of subject IDs.")
@design_options
@measure_options
@click.option(
    "--min-load",
    type=click.FloatRange(0, 0.5),
    default=0.1,
    show_default=True,
    help="Without --threshold, the load from which a subject counts towards --min-subjects.",
)
@click.option("--merge-sides", is_flag=True, help="Take each left region and its right one as one.")
@click.option("--scans", metavar="FOLDER", help="The scans that the masks were drawn on, to register them by.")
@registration_options
@model_options
@out_option
def lesions(
    masks: tuple[str, ...],
    atlas: str,
    labels: Path | None,
    behavior: Path,
    thresholds: tuple[str, ...],
    template: Path | None,
    cache: Path | None,
    out: Path,
    **options: Any,
) -> None:
    """Analyse lesion masks and behaviours.

    MASKS is a folder, a quoted pattern, several files or, with --in-order, one 4D file. Each file's name holds its
    subject's ID. lesion_volume, in mm3, can be used as if it were a column of the table.
    """
    own = {name: options.pop(name) for name in ("min_load", "merge_sides", "scans", "in_order")}
    if (template or cache) and not own["scans"]:
        raise click.UsageError("--template and --cache apply only with --scans.")
    from pgmpy_brain.studies.cohort import Registration
    from pgmpy_brain.studies.lesions import lesion_files_study
    from pgmpy_brain.studies.measures import Cutting
    from pgmpy_brain.studies.table import Design

    plan = take(options, Design), Cutting(thresholds, options["min_subjects"])
    registration = Registration(cache or out / CACHE, template, options["seed"])
    study = lesion_files_study(
        masks, atlas, labels, behavior, *plan, registration=registration, n_jobs=options["n_jobs"], **own
    )
    show(study.run(given(options), out), out)

"""``pgmpy-brain table``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.options import FILE, design_options, model_options, out_option, split


@click.command()
@click.argument("file", type=FILE)
@design_options
@click.option(
    "--damage", type=click.Choice(["high", "low"]), help="Which values of a region are damage.  [default: high]"
)
@model_options
@out_option
def table(file: Path, out: Path, **options: Any) -> None:
    """Analyse a table of regions and behaviours.

    FILE is a CSV, TSV or xlsx file with one row a subject. Regions may be states or numbers.
    """
    from pgmpy_brain.storage.folder import staged
    from pgmpy_brain.studies.analysis import analyse, summary
    from pgmpy_brain.studies.table import Design, table_study

    design, settings = split(options)
    study = table_study(file, Design(**design))
    with staged(out) as folder:
        model = analyse(study, settings, folder)
    click.echo(f"{summary(study, model)}\nResults are in {out}")

"""``pgmpy-brain table``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.options import FILE, design_options, given, model_options, out_option, show, take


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
    from pgmpy_brain.studies.table import Design, table_study

    study = table_study(file, take(options, Design))
    show(study.run(given(options), out), out)

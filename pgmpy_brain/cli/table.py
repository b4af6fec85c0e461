"""``pgmpy-brain table``."""

from typing import Any

import click

from pgmpy_brain.cli.options import FILE, atlas_options, design_options, model_files, model_options, out_option, run


@click.command()
@click.argument("table", type=FILE, metavar="FILE")
@design_options
@click.option(
    "--damage", type=click.Choice(["high", "low"]), help="Which values of a region are damage.  [default: high]"
)
@atlas_options("An atlas that names the regions, for brain figures.")
@model_options
@out_option
def table(**options: Any) -> None:
    """Analyse a table of regions and behaviours.

    FILE is a CSV, TSV or xlsx file with one row a subject. Regions may be states or numbers.
    """
    from pgmpy_brain import analyze_table

    run(analyze_table, options, [model_files(options)])

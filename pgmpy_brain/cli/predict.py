"""``pgmpy-brain predict``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.options import (
    CACHE,
    FILE,
    FOLDER,
    cache_option,
    given,
    in_order_option,
    jobs_option,
    table_options,
)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("inputs", nargs=-1, required=True)
@click.option("--behavior", type=FILE, help="A table of the new subjects' covariates, with a column of their IDs.")
@table_options
@in_order_option
@click.option("--scans", metavar="FOLDER", help="The scans that the masks were drawn on, to register them by.")
@cache_option
@jobs_option
@click.option("--out", type=FOLDER, default="predictions", show_default=True, help="Folder for predictions.tsv.")
def predict(folder: Path, out: Path, cache: Path | None, **options: Any) -> None:
    """Predict the functions of new subjects from saved results.

    FOLDER is the --out of an earlier run. INPUTS are of the kind that it was given: masks, volumes, maps or a table.
    """
    from pgmpy_brain import load
    from pgmpy_brain.data.writing import write_table
    from pgmpy_brain.results.folder import check_folder, staged

    inputs = {Path(name).resolve() for name in filter(None, [*options["inputs"], options["behavior"]])}
    check_folder(out, ["predictions.tsv"], inputs)
    predictions = load(folder).predict(cache=cache or out / CACHE, **given(options))
    with staged(out, inputs, keep_earlier=True) as stage:
        write_table(predictions, stage / "predictions.tsv")
    click.echo(f"{predictions.to_string(max_rows=20, float_format='{:.3g}'.format)}")
    click.echo(f"Predictions are in {out / 'predictions.tsv'}")

"""``pgmpy-brain demo``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.options import out_option, run_options


@click.command()
@run_options
@out_option
def demo(out: Path, **settings: Any) -> None:
    """Analyse a simulated study, offline."""
    from pgmpy_brain import simulate
    from pgmpy_brain.storage.folder import staged
    from pgmpy_brain.studies.analysis import analyse, summary
    from pgmpy_brain.studies.table import Study

    truth = simulate.study("c", seed=settings["seed"])
    notes = [
        f"Simulated: {name} depends on {' and '.join(sorted(regions))}." for name, regions in truth.blankets.items()
    ]
    study = Study(truth.table, list(truth.blankets), list(truth.table.columns[:-2]), [], notes=notes)
    with staged(out) as folder:
        model = analyse(study, settings, folder)
    click.echo(f"{summary(study, model)}\nResults are in {out}")

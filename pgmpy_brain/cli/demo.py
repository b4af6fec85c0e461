"""``pgmpy-brain demo``."""

from typing import Any

import click

from pgmpy_brain.cli.lesions import LESION_FILES
from pgmpy_brain.cli.options import model_files, out_option, run, run_options


@click.command()
@run_options
@out_option
def demo(**options: Any) -> None:
    """Analyse simulated lesion masks, offline."""
    from pgmpy_brain.studies.demo import analyze_demo

    run(analyze_demo, options, [model_files(options), LESION_FILES])

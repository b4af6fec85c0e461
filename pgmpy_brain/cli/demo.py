"""``pgmpy-brain demo``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.options import out_option, run_options, show


@click.command()
@run_options
@out_option
def demo(out: Path, **settings: Any) -> None:
    """Analyse simulated lesion masks, offline."""
    from pgmpy_brain.studies.demo import demo_study

    show(demo_study(**settings).run(settings, out), out)

"""``pgmpy-brain demo``."""

from pathlib import Path
from typing import Any

import click

from pgmpy_brain.cli.options import out_option, run_options


@click.command()
@run_options
@out_option
def demo(out: Path, **settings: Any) -> None:
    """Analyse simulated lesion masks, offline."""
    from pgmpy_brain.studies.demo import demo_study

    click.echo(demo_study(**settings).run(settings, out))

"""The command line. Commands import the library only once they run, so that --help is quick."""

import atexit
import gc
import warnings
from typing import Any

import click

from pgmpy_brain.cli.demo import demo
from pgmpy_brain.cli.drp import drp
from pgmpy_brain.cli.interrupts import interruptible
from pgmpy_brain.cli.lesions import lesions
from pgmpy_brain.cli.predict import predict
from pgmpy_brain.cli.table import table
from pgmpy_brain.cli.volumes import volumes
from pgmpy_brain.exceptions import BrainWarning, InputError


class _Commands(click.Group):
    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        """Refuse an option that is given twice and takes one value, since click would keep only the last."""
        name, command, arguments = super().resolve_command(context, arguments)
        if command is not None and not context.resilient_parsing:
            inner = click.Context(command, context, name)
            used = command.make_parser(inner).parse_args(list(arguments))[2]
            for option in used:
                if isinstance(option, click.Option) and not option.multiple and used.count(option) > 1:
                    raise click.UsageError(
                        f"{' / '.join(option.opts + option.secondary_opts)} is given twice. Give it once."
                    )
        return name, command, arguments

    def invoke(self, context: click.Context) -> Any:
        """Show a user's mistake, or a warning, as one line."""
        atexit.register(gc.freeze)  # Or Python spends up to a second collecting the libraries before it exits.
        with interruptible(), warnings.catch_warnings():
            warnings.simplefilter("default", BrainWarning)
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(context)
            except (InputError, OSError) as error:
                raise click.ClickException(" ".join(str(error).splitlines())) from None
            except click.UsageError as error:
                raise click.UsageError(error.format_message()) from None


@click.group(
    cls=_Commands,
    commands=[demo, table, lesions, volumes, drp, predict],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="pgmpy-brain")
def main() -> None:
    """Find which brain regions a behaviour depends on, and how sure you can be."""

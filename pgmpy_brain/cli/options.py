"""Options that several commands share, and how their values reach the library."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LEVEL = click.FloatRange(0, 1, min_open=True, max_open=True)


def together(*options: Callable[..., Any]) -> Callable[..., Any]:
    """Apply several options as one decorator."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="out",
    show_default=True,
    help="Folder for the results.",
)
run_options = together(
    click.option(
        "--seed", type=click.IntRange(0), default=0, show_default=True, help="The same seed, the same result."
    ),
    click.option("--n-jobs", type=click.IntRange(1), help="Cores to use.  [default: all]"),
)
subject_options = together(
    click.option("--covariate", "covariates", multiple=True, metavar="SPEC", help="A column to adjust for. Repeats."),
    click.option("--where", multiple=True, metavar="CONDITION", help="Keep only subjects such as 'Age>=60'. Repeats."),
    click.option("--id", "id_column", metavar="COLUMN", help="The column of subject IDs, if it has an unusual name."),
)
design_options = together(
    click.option(
        "--function",
        "functions",
        multiple=True,
        required=True,
        metavar="SPEC",
        help="A behaviour: 'column', 'Name=column' or 'Name=column>=value'. Repeats.",
    ),
    subject_options,
    click.option("--regions", multiple=True, metavar="PATTERN", help="A region's name, or a pattern with *. Repeats."),
)
model_options = together(
    click.option(
        "--score",
        "scoring_method",
        type=click.Choice(["k2", "bdeu", "gaussian", "logistic"]),
        help="[default: from the columns' types]",
    ),
    click.option("--prior", type=click.Choice(["sparse", "fair", "uniform"]), help="[default: sparse]"),
    click.option(
        "--max-indegree", type=click.IntRange(0, 8), help="The most parents of a node.  [default: as the data ask]"
    ),
    click.option("--alpha", type=LEVEL, help="The level of each function's test.  [default: 0.025]"),
    click.option("--rule", type=click.Choice(["calibrated", "best"]), help="'best' is the paper's, with no test."),
    click.option("--higher-is-better/--higher-is-worse", default=None, help="Which way the functions point."),
    click.option(
        "--region-graph/--no-region-graph", default=True, help="Sample the edges between regions, or skip them."
    ),
    click.option(
        "--max-moves", type=click.IntRange(1), help="The budget of each chain.  [default: from the number of regions]"
    ),
    run_options,
)


def take[Plan](options: dict[str, Any], kind: type[Plan]) -> Plan:
    """Make a dataclass of the options that are its fields, and remove those."""
    names = options.keys() & {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: options.pop(name) for name in names})


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Keep the options that have a value, so that the library's defaults hold for the others."""
    return {name: value for name, value in options.items() if value is not None}


def show(summary: str, out: Path) -> None:
    """End a command."""
    click.echo(f"{summary}\nResults are in {out}")

"""Run benchmarks, print their rows, and with --write put them in docs/benchmarks.md."""

import importlib
import re
import warnings
from pathlib import Path

import click
from pgmpy import config

from benchmarks.harness import Row

MODULES = (
    "simulated",
    "planted",
    "clinical",
    "prognosis",
    "sampler",
    "best_graphs",
    "sizes",
    "growth",
    "resampling",
    "report",
    "imaging",
    "drp",
    "extent",
    "lesion_map",
    "tracts",
    "registration",
    "ravens",
    "atrophy",
)
DOCS = Path(__file__).parents[1] / "docs"
HEADER = "| What | Measured | Peer | Target | |\n|---|---|---|---|---|\n"


def line(row: Row) -> str:
    verdict = "" if row.met is None else "met" if row.met else "**missed**"
    return f"| {row.what} | {row.measured} | {row.peer} | {row.target} | {verdict} |\n"


def plot_ratios(page: str) -> None:
    from matplotlib.figure import Figure

    races = re.findall(r"^\| (.+?) \| [^|]+ \(([\d,.]+)x\) \| [^|]+ \| ([\d.]+)x \|", page, re.MULTILINE)
    names = [name.replace("`", "") for name, _, _ in races]
    figure = Figure((9, 0.8 + 0.26 * len(races)), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        [float(ratio.replace(",", "")) for _, ratio, _ in races], range(len(races)), "o", c="#0072B2", label="measured"
    )
    axes.plot(
        [float(target) for *_, target in races], range(len(races)), "|", c="#D55E00", ms=12, mew=2, label="target"
    )
    axes.set_yticks(range(len(races)), names, fontsize=8)
    axes.set(xscale="log", xlabel="Times as fast as the peer", ylim=(len(races) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(color="0.9")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(DOCS / "images/speed.png", dpi=100)


@click.command()
@click.argument("modules", nargs=-1, type=click.Choice(MODULES))
@click.option("--quick", is_flag=True, help="Fewer studies and smaller inputs.")
@click.option("--write", is_flag=True, help="Replace the tables and the plot of docs/benchmarks.md.")
def main(modules: tuple[str, ...], quick: bool, write: bool) -> None:
    """Measure the named MODULES, or all of them."""
    config.set_show_progress(False)
    warnings.simplefilter("ignore")
    for name in modules or MODULES:
        print(f"\n{name}\n{HEADER}", end="")
        table = HEADER
        for row in importlib.import_module(f"benchmarks.{name}").run(quick):
            table += line(row)
            print(line(row), end="", flush=True)
        if write:
            before, marker, rest = (DOCS / "benchmarks.md").read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
            page = before + marker + table + re.sub(r"\A(\|.*\n)*", "", rest)
            (DOCS / "benchmarks.md").write_text(page, encoding="utf-8")
            plot_ratios(page)


if __name__ == "__main__":
    main()

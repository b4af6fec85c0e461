"""Whole jobs that are awkward in one way, at a usual size and at ten times that. Time must grow no faster."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.harness import Row, duration, seconds
from pgmpy_brain import analyze_table
from pgmpy_brain.data.variables import Declaration, encode
from pgmpy_brain.network.files import write_network
from pgmpy_brain.network.parameters import fit_network


def loads(n_subjects: int, n_regions: int) -> tuple[pd.DataFrame, np.random.Generator]:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_subjects, n_regions + 1))
    return pd.DataFrame((values[:, 1:] + values[:, :-1] - 0.5).clip(0, 4) / 4).add_prefix("R"), rng


def sites(count: int, out: Path) -> Callable[[], object]:
    table, rng = loads(2000, 20)
    site = rng.integers(count, size=2000)
    table = table.assign(F=5 * table["R3"] + rng.normal(size=count)[site] + rng.logistic(size=2000) > 0.5, site=site)
    return lambda: analyze_table(table, "F", "C(site)", region_graph=False).save(out)


def functions(count: int, out: Path) -> Callable[[], object]:
    table, rng = loads(300, 20)
    scores = {f"F{k}": 8 * table[f"R{k % 20}"] + rng.logistic(size=300) > 0.5 for k in range(count)}
    return lambda: analyze_table(table.assign(**scores), list(scores), region_graph=False).save(out)


def regions(count: int, out: Path) -> Callable[[], object]:
    table, rng = loads(300, count)
    table = table.assign(F=5 * table["R3"] + 5 * table["R40"] + rng.normal(size=300))
    return lambda: analyze_table(table, "F", region_graph=False).save(out)


def probabilities(count: int, out: Path) -> Callable[[], object]:
    names = [f"R{k}" for k in range(round(np.log10(count)))]
    table = pd.DataFrame(np.random.default_rng(0).integers(10, size=(1000, len(names))), columns=names)
    graph = nx.DiGraph([(name, names[0]) for name in names[1:]])
    network = fit_network(graph, encode(table, Declaration(as_states=True)), 1.0)
    return lambda: write_network(network, out)


JOBS = {
    "sites as a covariate of a yes/no function": (sites, 10),
    "yes/no functions": (functions, 3),
    "regions, without their graph": (regions, 120),
    "probabilities in network.xmlbif": (probabilities, 100_000),
}


def run(quick: bool) -> Iterator[Row]:
    for what, (job, count) in JOBS.items():
        with tempfile.TemporaryDirectory() as out:
            usual, tenfold = (seconds(job(count * factor, Path(out)), runs) for factor, runs in ((1, 2), (10, 1)))
        measured = f"{duration(usual)} / {duration(tenfold)}"
        yield Row(f"{count:,} and {10 * count:,} {what}", measured, "at most 10 times as long", tenfold <= 10 * usual)

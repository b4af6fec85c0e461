"""The table functions and commands at a small, a usual and a tenfold size; start-up; and the largest study."""

import json
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, cost, duration, process, seconds, side_by_side, timings
from pgmpy_brain import (
    BrainBehaviorModel,
    GibbsSearch,
    MemoizedK2,
    bayes_factor,
    blanket_posterior,
    compare_hypotheses,
    read_table,
    simulate,
)

FUNCTIONS = ["Fa", "Fb"]
SIZES = ((10, 50), (48, 200), (48, 2000))  # regions, subjects


def calls(table: pd.DataFrame, path: Path) -> dict[str, float]:
    model, regions = BrainBehaviorModel(FUNCTIONS), table.columns[:-2]
    rivals = {region: [(region, "Fa")] for region in regions}
    work = {
        "BrainBehaviorModel.fit": lambda: model.fit(table),
        "GibbsSearch.estimate": lambda: GibbsSearch(table).estimate(FUNCTIONS),
        "read_table": lambda: read_table(path),
        "MemoizedK2(data)": lambda: MemoizedK2(table),
        "blanket_posterior": lambda: blanket_posterior(table, "Fa", regions),
        "bayes_factor": lambda: bayes_factor(table, rivals["R1"], rivals["R2"]),
        "compare_hypotheses": lambda: compare_hypotheses(table, rivals),
        "query": lambda: model.query("Fa", {"R1": 1}),
        "predict": lambda: model.predict(table),
    }
    return {name: seconds(call, 2) for name, call in work.items()}


def command(path: Path) -> list[str]:
    functions = [f"--function={name}" for name in FUNCTIONS]
    return ["-m", "pgmpy_brain", "table", str(path), *functions, "--out", str(path.parent / "out")]


def interrupted(path: Path, delays: tuple[int, ...]) -> Row:
    waits = []
    for delay in delays:
        with subprocess.Popen([sys.executable, *command(path)], stderr=subprocess.DEVNULL) as run:
            time.sleep(delay)
            if run.poll() is not None:
                raise RuntimeError(f"The run ended before it could be interrupted at {delay} s.")
            run.send_signal(signal.SIGINT)
            waits.append(seconds(run.wait, 1))
    what = f"Ctrl-C in that run, the slowest of {len(delays)} at {delays[0]} to {delays[-1]} s"
    return Row(what, duration(max(waits)), "≤ 2 s", max(waits) <= 2)


def start_up(folder: Path) -> Iterator[Row]:
    taken = min(process("-m", "pgmpy_brain", "--help")[0] for _ in range(3))
    yield Row("`--help`", duration(taken), "≤ 0.5 s", taken <= 0.5)
    ours, theirs = (
        min(process("-c", statement)[0] for _ in range(2))
        for statement in (
            "from pgmpy_brain import BrainBehaviorModel",
            "from pgmpy.causal_discovery import HillClimbSearch",
        )
    )
    yield Row("Importing `BrainBehaviorModel`", duration(ours), peer=f"pgmpy `HillClimbSearch`: {duration(theirs)}")
    demo = ("-m", "pgmpy_brain", "demo", "--out", folder / "demo")
    (cold, _), (warm, megabytes) = (process(*demo, NUMBA_CACHE_DIR=str(folder / "cache")) for _ in range(2))
    yield Row("Compiling, on the first run of the demo", duration(cold - warm), "≤ 30 s", cold - warm <= 30)
    large = command(folder / "table.csv")
    cold, usual = (process(*large, NUMBA_CACHE_DIR=str(folder / "other cache"))[0] for _ in range(2))
    yield Row("Compiling, on the first run of `table` above", duration(cold - usual), "≤ 30 s", cold - usual <= 30)
    yield Row("`pgmpy-brain demo`", cost(warm, megabytes), "≤ 30 s", warm <= 30)


def continuous() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 150)).cumsum(axis=1).clip(0))
    table["F"] = table[[10, 70, 140]].sum(axis=1) + rng.normal(0, 8, 300)
    for score, most in {"gaussian": 1, "ranks": 3}.items():
        taken = seconds(partial(blanket_posterior, table, "F", scoring_method=score, max_indegree=3, n_jobs=1))
        what = f"`blanket_posterior`, 150 continuous regions, up to 3 parents, `{score}`"
        yield Row(what, duration(taken), f"< {most} s", taken < most)


def wide_file(folder: Path) -> Row:
    path, readers = folder / "wide.csv", {"pandas": pd.read_csv, "ours": read_table}
    volumes = np.random.default_rng(0).normal(5000, 900, (6000, 900)).round(1)
    pd.DataFrame(volumes, pd.Index([f"sub-{k}" for k in range(6000)], name="ID")).add_prefix("R").to_csv(path)
    taken, peaks = {name: seconds(partial(read, path)) for name, read in readers.items()}, {}
    for name, read in readers.items():
        tracemalloc.start()
        read(path)
        peaks[name] = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
    return Row(
        "`read_table`, 6,000 rows x 900 columns",
        cost(taken["ours"], peaks["ours"]),
        "≤ 3x the time and memory",
        taken["ours"] <= 3 * taken["pandas"] and peaks["ours"] <= 3 * peaks["pandas"],
        f"`pandas.read_csv`: {cost(taken['pandas'], peaks['pandas'])}",
        taken["pandas"] / taken["ours"],
    )


def largest(folder: Path) -> Row:
    study = simulate.study("d", 10_000, 400, seed=20_000)
    study.table.to_csv(folder / "large.csv", index=False)
    taken, megabytes = process(*command(folder / "large.csv"))
    results = json.loads((folder / "out/results.json").read_text(encoding="utf-8"))
    agreed = "agree" if results["region_graph"]["converged"] else "disagree, and say so"
    dice = simulate.dice(results["markov_blankets"], study.blankets)
    measured = f"{duration(taken)}, {megabytes:,.0f} MB; Dice {dice:.2f}; chains {agreed}"
    return Row(
        "`pgmpy-brain table`, 400 regions x 10,000", measured, "≤ 300 s, 4 GB", taken <= 300 and megabytes <= 4096
    )


def run(quick: bool) -> Iterator[Row]:
    BrainBehaviorModel(FUNCTIONS).fit(simulate.study("b").table)
    with tempfile.TemporaryDirectory() as name:
        folder, times, commands = Path(name), [], []
        for n_regions, n_subjects in SIZES[: 1 if quick else None]:
            table = simulate.study("d", n_subjects, n_regions, seed=20_000).table
            table.to_csv(folder / "table.csv", index=False)
            times.append(calls(table, folder / "table.csv"))
            commands.append(process(*command(folder / "table.csv")))
        yield from timings(times)
        yield from side_by_side([{"`pgmpy-brain table`": cost(*run)} for run in commands])
        yield from continuous()
        yield wide_file(folder)
        yield from start_up(folder)
        if not quick:
            yield largest(folder)
            yield interrupted(folder / "large.csv", (2, 6, 12, 20, 30, 45))

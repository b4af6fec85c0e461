"""What every benchmark shares. A benchmark is a module with ``run(quick)``, which yields rows."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Row:
    """One measurement. ``met`` is None where there is no target; ``ratio`` is the peer's time over ours."""

    what: str
    measured: str
    target: str = ""
    met: bool | None = None
    peer: str = ""
    ratio: float | None = None


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Give the shortest of several runs, so that compiling and cold caches are left out."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(time_taken: float) -> str:
    unit, scale = ("µs", 1e6) if time_taken < 1e-3 else ("ms", 1e3) if time_taken < 1 else ("s", 1)
    return f"{time_taken * scale:.3g} {unit}"


def race(what: str, ours: float, peer: str, theirs: float, factor: float) -> Row:
    """Compare two times against a target ratio."""
    ratio = theirs / ours
    measured = f"{duration(ours)} ({ratio:,.1f}x)"
    return Row(what, measured, f"{factor:g}x", ratio >= factor, f"{peer}: {duration(theirs)}", ratio)


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def false_rate(what: str, n_false: int, n_studies: int, peer: str = "") -> Row:
    """Judge a rate that must be at most 5%, allowing two binomial standard errors."""
    allowed = 0.05 + 2 * math.sqrt(0.05 * 0.95 / n_studies)
    return Row(what, f"{n_false / n_studies:.1%} of {n_studies:,}", "≤ 5%", n_false / n_studies <= allowed, peer)


def process(*arguments: object, **environment: str) -> tuple[float, float]:
    """Run Python with these arguments, and give its seconds and its peak memory in MB."""
    # A child starts with its parent's peak, so the measuring is left to a parent that is small.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    elapsed, megabytes = map(float, done.stdout.split())
    return elapsed, megabytes


def real_data() -> Path | None:
    """Find the public data sets. Benchmarks that need them are skipped without."""
    return Path(folder) if (folder := os.environ.get("PGMPY_BRAIN_DATA")) else None


def cost(time_taken: float, megabytes: float) -> str:
    return f"{duration(time_taken)}, {megabytes:.0f} MB"


def timings(sizes: Sequence[Mapping[str, float]]) -> Iterator[Row]:
    """Give a row for each named call, with its time at every size."""
    return side_by_side([{f"`{name}`": duration(taken) for name, taken in times.items()} for times in sizes])


def side_by_side(sizes: Sequence[Mapping[str, str]]) -> Iterator[Row]:
    """Give a row for each thing measured, with its figure at every size."""
    for what in sizes[0]:
        yield Row(what, " / ".join(figures[what] for figures in sizes))

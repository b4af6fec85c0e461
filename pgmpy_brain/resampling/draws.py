"""Bootstrap samples, and the sharing out of work on them among threads or a cluster."""

from collections.abc import Callable, Iterable
from typing import Any

import joblib
import numpy as np

from pgmpy_brain.parallel import progress


def bootstrap(n_subjects: int, rng: np.random.Generator, keep_repeats: bool = True) -> np.ndarray:
    """Draw subjects with replacement. Without ``keep_repeats``, one who is drawn twice counts once."""
    subjects = rng.integers(n_subjects, size=n_subjects)
    return subjects if keep_repeats else np.flatnonzero(np.bincount(subjects))


def in_parallel(
    work: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], n_tasks: int, description: str, n_jobs: int | None
) -> list[Any]:
    """Give ``work(*task)`` in order: in threads, or on the backend of the caller's ``joblib.parallel_config``."""
    parallel = joblib.Parallel(-1 if n_jobs is None else n_jobs, prefer="threads", return_as="generator")
    return list(progress(parallel(joblib.delayed(work)(*task) for task in tasks), description, total=n_tasks))


def repeated(work: Callable[[int], Any], count: int, batch: int, description: str, n_jobs: int | None) -> list[Any]:
    """Give ``work(0)``, ``work(1)``, ..., sent out in batches so that cheap work is worth sending."""
    starts = range(0, count, batch)
    tasks = ((work, range(start, min(start + batch, count))) for start in starts)
    return [result for results in in_parallel(_each, tasks, len(starts), description, n_jobs) for result in results]


def _each(work: Callable[[int], Any], numbers: range) -> list[Any]:
    return [work(number) for number in numbers]

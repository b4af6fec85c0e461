"""Threads for compiled work, and progress bars that follow pgmpy's setting."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib
from pgmpy import config
from tqdm import tqdm


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Generator[Result]:
    """Yield ``work(item)`` in order, on every core when ``n_jobs`` is None. For kernels that release the GIL."""
    n_threads = 1 if len(items) < 2 else joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs)
    if n_threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)  # So that Ctrl-C waits only for the items in hand.


def progress(items: Iterable[Any] | None, description: str, show: bool = True, **options: Any) -> tqdm:
    """Wrap ``items`` in a bar that appears once the work has taken a second."""
    return tqdm(items, description, disable=not (show and config.SHOW_PROGRESS), delay=1, leave=False, **options)

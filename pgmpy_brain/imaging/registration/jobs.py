"""Run the pipeline on several scans at a time, and keep the results by content."""

import hashlib
import shutil
import tempfile
import time
import zipfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.registration import pipeline
from pgmpy_brain.imaging.registration.programs import Ants, ants_version

type Arrays = Mapping[str, Any]
_PIPELINE = "alignment fields grids pipeline programs quality refinement scan tissues transform"
UNFINISHED = ".unfinished-scan-"
_ABANDONED = 24 * 3600  # seconds. A younger folder may belong to another run that shares the cache.


def fingerprint(arrays: Arrays, version: str) -> str:
    """Name a result by all that it depends on: these inputs, the pipeline's code and the version of ANTs."""
    digest = hashlib.sha256(version.encode())
    for name in _PIPELINE.split():
        digest.update(Path(__file__).with_name(f"{name}.py").read_bytes())
    for name, value in arrays.items():
        array = np.ascontiguousarray(value)
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()[:32]


def run_jobs[Tag](
    jobs: Iterable[tuple[Tag, Arrays]], cache: Path, n_jobs: int | None
) -> Generator[tuple[Tag, Path | InputError]]:
    """Yield each job's tag with its result file or its error, as they finish. Closing this stops the programs."""
    n_threads, version, stop = joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs), ants_version(), Event()
    running: dict[Future[Path | InputError], Tag] = {}
    _clear_leftovers(cache)

    def until(n_left: int) -> Iterator[tuple[Tag, Path | InputError]]:
        while len(running) > n_left:
            done = next(as_completed(running))
            yield running.pop(done), done.result()

    # BLAS's threads gain nothing on 3 x 3 matrices, and would spin on the cores that ANTs needs.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(n_threads) as pool:
        try:
            for tag, job in jobs:
                result = cache / f"{fingerprint(job, version)}.npz"
                if zipfile.is_zipfile(result):
                    yield tag, result
                else:
                    running[pool.submit(_run, job, result, stop)] = tag
                    yield from until(n_threads - 1)  # The next scan is read only once a thread is free.
            yield from until(0)
        finally:
            stop.set()


def _run(job: Arrays, result: Path, stop: Event) -> Path | InputError:
    # Beside the result, so that it appears whole or not at all.
    with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=result.parent) as folder:
        try:
            np.savez_compressed(Path(folder, result.name), **pipeline.run(Ants(Path(folder), stop), job))
        except ValueError as error:  # Also numpy's, since one odd scan must not end a cohort's run.
            return InputError(str(error))
        return Path(folder, result.name).replace(result)


def _clear_leftovers(cache: Path) -> None:
    """Remove the scratch folders of runs that were killed."""
    for folder in cache.glob(f"{UNFINISHED}*"):
        with suppress(OSError):  # Another run may get there first.
            if time.time() - folder.stat().st_mtime > _ABANDONED:
                shutil.rmtree(folder)

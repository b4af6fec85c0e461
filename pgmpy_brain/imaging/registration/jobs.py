"""Run ANTs in a process for each scan, and keep the results by content.

ITK repeats itself only on one thread, cannot be interrupted, and may crash. A process of its own settles all three.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

import joblib
import numpy as np

from pgmpy_brain.exceptions import InputError

Tag = TypeVar("Tag")
Arrays = Mapping[str, Any]
_THREAD_LIMITS = ("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_PIPELINE = ("worker.py", "alignment.py", "tissues.py", "quality.py", "scan.py", "transform.py")
UNFINISHED = ".unfinished-scan-"
_ABANDONED = 24 * 3600  # seconds. A younger folder may belong to another run that shares the cache.


def require_ants() -> None:
    """Give the install command if the extra is missing."""
    if find_spec("ants") is None:
        raise InputError("Native-space scans need antspyx. Install it with: pip install antspyx")


def fingerprint(arrays: Arrays) -> str:
    """Name a result by all that it depends on: these inputs, the pipeline's code and the version of ANTs."""
    digest = hashlib.sha256(version("antspyx").encode())
    for name in _PIPELINE:
        digest.update(Path(__file__).with_name(name).read_bytes())
    for name, value in arrays.items():
        array = np.ascontiguousarray(value)
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()[:32]


def run_jobs(
    jobs: Iterable[tuple[Tag, Arrays]], cache: Path, n_jobs: int | None
) -> Generator[tuple[Tag, Path | InputError], None, None]:
    """Yield each job's tag with its result file or its error, as they finish. Closing this stops the processes."""
    n_workers = joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs)
    running: list[_Run[Tag]] = []
    _clear_leftovers(cache)

    def until(n_left: int) -> Iterator[tuple[Tag, Path | InputError]]:
        while len(running) > n_left:
            time.sleep(0.05)
            for run in [run for run in running if run.process.poll() is not None]:
                running.remove(run)
                yield run.tag, run.finish()

    try:
        for tag, job in jobs:
            result = cache / f"{fingerprint(job)}.npz"
            if zipfile.is_zipfile(result):
                yield tag, result
            else:
                running.append(_Run(tag, job, result))
                yield from until(n_workers - 1)
        yield from until(0)
    finally:
        for run in running:
            run.cleanup.close()


def _clear_leftovers(cache: Path) -> None:
    """Remove the scratch folders of runs that were killed together with their guards."""
    for folder in cache.glob(f"{UNFINISHED}*"):
        with suppress(OSError):  # Another run may get there first.
            if time.time() - folder.stat().st_mtime > _ABANDONED:
                shutil.rmtree(folder)


class _Run(Generic[Tag]):
    def __init__(self, tag: Tag, job: Arrays, result: Path) -> None:
        self.tag, self.result = tag, result
        with ExitStack() as stack:
            # Beside the result, so that it appears whole or not at all.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=result.parent)))
            np.savez(self.folder / "job.npz", **job)
            log = stack.enter_context((self.folder / "log").open("wb"))
            search_path = os.pathsep.join(map(os.path.abspath, sys.path))
            environment = os.environ | dict.fromkeys(_THREAD_LIMITS, "1") | {"PYTHONPATH": search_path}
            command = [sys.executable, "-m", f"{__package__}.guard"]
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log
            )
            stack.callback(self.process.communicate, b"stop")
            self.cleanup = stack.pop_all()

    def finish(self) -> Path | InputError:
        with self.cleanup:
            if code := self.process.returncode:
                lines = (self.folder / "log").read_text(errors="replace").strip().splitlines()
                return InputError(lines[-1] if lines and code > 0 else f"ANTs ended with code {code}")
            return (self.folder / "result.npz").replace(self.result)

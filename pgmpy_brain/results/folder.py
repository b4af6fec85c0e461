"""An output folder that an interrupted or failed run leaves whole."""

import json
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from pgmpy_brain.exceptions import InputError

MANIFEST = ".pgmpy-brain-files.json"


@contextmanager
def staged(out: str | PathLike[str]) -> Iterator[Path]:
    """Give a folder to write files in. If all goes well they replace the last run's, and other files are left alone."""
    out = Path(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=out))
    except OSError as error:
        raise InputError(f"Results cannot be written to {out}: {error.strerror}. Choose another folder.") from None
    try:
        yield stage
        names, earlier = sorted(path.name for path in stage.iterdir()), []
        with suppress(OSError, ValueError):
            earlier = json.loads((out / MANIFEST).read_text(encoding="utf-8"))
        (stage / MANIFEST).write_text(json.dumps(names), encoding="utf-8")
        with _uninterrupted():
            for name in [*names, MANIFEST]:
                (stage / name).replace(out / name)
            for path in out.iterdir():
                if path.name in earlier and path.name not in names and path.is_file():
                    path.unlink()
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # Signals reach only the main thread.
        yield
        return
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)

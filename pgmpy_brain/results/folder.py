"""An output folder in which only our own files are replaced, and that a failed or killed run leaves whole.

A manifest holds the digest of each file that we wrote. New files are written aside. Then the old ones are moved aside
and the new ones in, the manifest last: until that has happened, every move can be undone, also by a later run.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pgmpy_brain.exceptions import InputError

MANIFEST, STAGE = ".pgmpy-brain-files.json", ".unfinished-pgmpy-brain"
_MOVES = "moves.json"
_COPY_SECONDS = 1  # how much later than its manifest a file may be stamped when a folder is copied


def check_folder(out: Path, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Refuse, before any long work, a folder that cannot take files of these names."""
    with _named_errors(out):
        tempfile.TemporaryFile(dir=next(folder for folder in (out, *out.absolute().parents) if folder.exists())).close()
        if out.exists():
            _recover(out)
            recorded = _recorded(out)
            for path in filter(os.path.lexists, (out / name for name in names)):
                _check_replaceable(path, recorded, inputs)


@contextmanager
def staged(out: str | os.PathLike[str], inputs: Collection[Path] = (), keep_earlier: bool = False) -> Iterator[Path]:
    """Give a folder to write files in. If all goes well they replace the last run's or, if asked, join them."""
    out = Path(out)
    with _named_errors(out), _stage(out) as stage:
        (stage / "new").mkdir()
        yield stage / "new"
        _move_in(stage, out, inputs, keep_earlier)


def read_folder(folder: Path) -> dict[str, bytes]:
    """Give the content of the files that we wrote into a folder."""
    folder = folder.parent if folder.is_file() else folder
    try:
        _recover(folder)
        names = list(_recorded(folder))
        with suppress(OSError, ValueError, LookupError, TypeError):  # A copy may have lost the hidden manifest.
            names += json.loads((folder / "results.json").read_bytes())["files"]
        return {
            path.name: path.read_bytes() for path in sorted(folder.glob("*")) if path.name in names and path.is_file()
        }
    except OSError as error:
        raise InputError(f"{error.filename or folder} cannot be read: {error.strerror}.") from None


@contextmanager
def _named_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(
            f"Results cannot be written to {out}: {error.strerror or error}. Any earlier results are as they were. "
            "Make room or get access there, or choose another folder."
        ) from None


@contextmanager
def _stage(out: Path) -> Iterator[Path]:
    """Hold the place where files wait. The system frees the lock of a killed run, which marks its files as left."""
    stage = out / STAGE
    stage.mkdir(parents=True, exist_ok=True)
    with FileLock(stage / "lock", blocking=False):
        _clear(stage, out)
        try:
            yield stage
        finally:
            _clear(stage, out)
            with suppress(OSError):  # Windows frees the lock's file only with the lock.
                (stage / "lock").unlink()
                stage.rmdir()
    with suppress(OSError):
        stage.rmdir()


def _recover(out: Path) -> None:
    if (out / STAGE / _MOVES).exists():
        with _named_errors(out), _stage(out):
            pass


def _clear(stage: Path, out: Path) -> None:
    """Undo any moves that did not reach the manifest, and remove what waits."""
    if (stage / "old").is_dir() and (stage / "new" / MANIFEST).exists():
        for name, digest in json.loads((stage / _MOVES).read_bytes()).items():
            if Path(name).name == name and _digest(out / name) == digest:
                (out / name).unlink()
        for path in (stage / "old").iterdir():
            if not os.path.lexists(out / path.name):
                path.replace(out / path.name)
    for folder in ("old", "new"):
        shutil.rmtree(stage / folder, ignore_errors=True)
    (stage / _MOVES).unlink(missing_ok=True)


def _move_in(stage: Path, out: Path, inputs: Collection[Path], keep_earlier: bool) -> None:
    new, old, recorded = stage / "new", stage / "old", _recorded(out)
    written = {path.name: _digest(path) for path in sorted(new.iterdir())}
    # A file that already has the right content is left where it is, and stays whose it was.
    moving = {name: digest for name, digest in written.items() if _digest(out / name) != digest}
    replaced = [name for name in moving if os.path.lexists(out / name)]
    for name in replaced:
        _check_replaceable(out / name, recorded, inputs)
    others = [] if keep_earlier else [name for name in recorded if name not in written]
    ours = [name for name in others if _digest(out / name) == recorded[name]]
    stale = [name for name in ours if (out / name).resolve() not in inputs]
    manifest = {name: digest for name, digest in recorded.items() if name not in others or name in {*ours} - {*stale}}
    (new / MANIFEST).write_text(json.dumps(manifest | moving, indent=1, sort_keys=True), encoding="utf-8")
    (stage / _MOVES).write_text(json.dumps(moving), encoding="utf-8")
    old.mkdir()
    for name in [*stale, *replaced]:
        _move(out / name, old / name, out / name)
    for name in [*moving, MANIFEST]:
        _move(new / name, out / name, out / name)


def _move(source: Path, target: Path, shown: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        raise InputError(
            f"{shown} cannot be replaced: {error.strerror}. Close it in any other program, or choose another folder. "
            "Any earlier results are as they were."
        ) from None


def _check_replaceable(path: Path, recorded: dict[str, str], inputs: Collection[Path]) -> None:
    if path.resolve() in inputs:
        why = "is an input"
    elif path.name not in recorded:
        why = "is not from an earlier run"
    elif _digest(path) != recorded[path.name]:
        why = "has been changed since it was written"
    else:
        return
    raise InputError(f"{path} {why}, and the results would replace it. Move it, or choose another folder for them.")


def _recorded(out: Path) -> dict[str, str]:
    """Give the digest that each of our files had when we wrote it."""
    try:
        manifest = json.loads((out / MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return {}
    paths = [path for path in sorted(out.iterdir()) if isinstance(manifest, dict | list) and path.name in manifest]
    if isinstance(manifest, dict):
        return {path.name: manifest[path.name] for path in paths}
    # Format 1 listed only the names, so there a file counts as changed if it is newer than the list.
    latest = (out / MANIFEST).stat().st_mtime + _COPY_SECONDS
    return {path.name: (path.lstat().st_mtime <= latest and _digest(path)) or "changed" for path in paths}


def _is_plain_file(path: Path) -> bool:
    return path.is_file(follow_symlinks=False)


def _digest(path: Path) -> str | None:
    if not _is_plain_file(path):
        return None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Close it in any other program.") from None

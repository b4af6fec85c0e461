"""The cache, and the processes that ANTs runs in."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from pgmpy_brain.imaging.registration import jobs

pytest.importorskip("ants")

SCAN, OTHER = np.random.default_rng(0).normal(size=(2, 4, 4, 4))


def test_the_cache_tells_content_and_settings_apart():
    job = {"scan": SCAN, "seed": 1}
    assert jobs.fingerprint(job) == jobs.fingerprint(job | {"scan": np.asfortranarray(SCAN)})
    assert len({jobs.fingerprint(job | change) for change in ({}, {"seed": 2}, {"scan": OTHER})}) == 3


def test_a_killed_runs_folder_is_cleared_and_nothing_else(tmp_path):
    old, live, other = (
        tmp_path / name for name in (f"{jobs.UNFINISHED}old", f"{jobs.UNFINISHED}live", ".unfinished-x")
    )
    for folder in (old, live, other):
        folder.mkdir()
        (folder / "log").touch()
    for folder in (old, other):
        os.utime(folder, (1e9, 1e9))
    assert not list(jobs.run_jobs([], tmp_path, 1))
    assert set(tmp_path.iterdir()) == {live, other}


@pytest.mark.parametrize(
    ("ants", "message"),
    [("raise RuntimeError('no head')", "RuntimeError: no head"), ("import os; os.kill(os.getpid(), 9)", "signal 9")],
)
def test_a_failed_or_crashed_process_is_reported(ants, message, tmp_path, tmp_path_factory, monkeypatch):
    (tmp_path / "ants.py").write_text(ants)
    monkeypatch.syspath_prepend(tmp_path)
    cache = tmp_path_factory.mktemp("cache")
    ((tag, error),) = jobs.run_jobs([("subject", {"seed": 1})], cache, 1)
    assert tag == "subject" and message in str(error)
    assert not list(cache.iterdir())


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_neither_worker_nor_files_outlive_the_parent(name, tmp_path):
    cache, mark = tmp_path / "cache", tmp_path / "worker"
    cache.mkdir()
    # Like ANTs, this sum lets no other Python run until it returns.
    (tmp_path / "ants.py").write_text(f"import os; os.symlink(str(os.getpid()), {str(mark)!r}); sum(range(10**10))")
    script = (
        "import pathlib, signal; from pgmpy_brain.imaging.registration.jobs import run_jobs;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # A background job starts with it ignored.
        "list(run_jobs([(0, {'seed': 1})], pathlib.Path('cache').resolve(), 1))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as parent:
        wait_for(mark.is_symlink)
        parent.send_signal(signal.Signals[name])
        wait_for(lambda: not list(cache.iterdir()))
    with pytest.raises(ProcessLookupError):
        os.kill(int(os.readlink(mark)), 0)

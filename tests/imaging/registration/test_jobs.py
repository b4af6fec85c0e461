"""The cache, and how programs fail and stop, with a script in the place of ANTs."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from nilearn.datasets import load_mni152_template

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import as_image
from pgmpy_brain.imaging.registration import jobs
from pgmpy_brain.imaging.registration.programs import PROGRAMS
from pgmpy_brain.studies.native import native_lesions

SCAN, OTHER = np.random.default_rng(0).normal(size=(2, 4, 4, 4))
HEAD = load_mni152_template(resolution=4)


@pytest.fixture
def fake_ants(tmp_path_factory, monkeypatch):
    """Call it with the shell commands that every program is to run."""
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def install(commands):
        for program in PROGRAMS:
            (folder / program).write_text(f'#!/bin/sh\n[ "$1" = --version ] && exit\n{commands}\n')
            (folder / program).chmod(0o755)

    return install


def test_the_cache_tells_content_settings_and_versions_apart():
    job = {"scan": SCAN, "seed": 1}
    names = [jobs.fingerprint(job | change, "2.6") for change in ({}, {"seed": 2}, {"scan": OTHER})]
    assert names[0] == jobs.fingerprint(job | {"scan": np.asfortranarray(SCAN)}, "2.6")
    assert len({*names, jobs.fingerprint(job, "2.7")}) == 4


def test_a_killed_runs_folder_is_cleared_and_nothing_else(tmp_path, fake_ants):
    fake_ants("")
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
    ("commands", "message"), [("echo no head >&2; exit 3", "code 3: no head"), ("kill -9 $$", "signal 9")]
)
def test_a_failed_or_crashed_program_is_reported_with_its_subject(commands, message, tmp_path, fake_ants):
    fake_ants(commands)
    lesion = as_image(np.zeros(HEAD.shape, bool), HEAD.affine)
    with pytest.raises(InputError, match=f"'sub-7'.*N4BiasFieldCorrection ended with {message}"):
        native_lesions({"sub-7": HEAD}, {"sub-7": lesion}, tmp_path, template=HEAD, resolution=4)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_leaves_neither_program_nor_files(tmp_path, fake_ants):
    mark = tmp_path / "program"
    fake_ants(f"ln -s $$ '{mark}'; exec sleep 100")
    HEAD.to_filename(tmp_path / "head.nii")
    script = (
        "import signal; from pgmpy_brain.imaging import normalize;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # A background job starts with it ignored.
        "normalize('head.nii', template='head.nii', resolution=4, cache='cache')"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as parent:
        while not mark.is_symlink():
            assert parent.poll() is None
            time.sleep(0.02)
        parent.send_signal(signal.SIGINT)
        parent.wait(20)
    assert not list((tmp_path / "cache").iterdir())
    with pytest.raises(ProcessLookupError):
        os.kill(int(os.readlink(mark)), 0)

"""What a run may replace in its folder, and what it leaves when it fails."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.results.folder import MANIFEST, STAGE, check_folder, read_folder, staged

FIRST, SECOND = {"a.tsv": b"1", "b.tsv": b"1", "old.tsv": b"1"}, {"a.tsv": b"2", "b.tsv": b"2", "new.tsv": b"2"}
N_MOVES = 7  # from FIRST to SECOND: three files aside, three in, and the manifest


def write(out, files, **options):
    with staged(out, **options) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)


def held(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.name != MANIFEST}


@pytest.fixture
def out(tmp_path):
    write(tmp_path, FIRST)
    return tmp_path


def test_a_run_replaces_the_last_one_and_nothing_else(out):
    (out / "notes.txt").write_bytes(b"mine")
    write(out, SECOND)
    assert held(out) == SECOND | {"notes.txt": b"mine"}
    write(out, {"more.tsv": b"3"}, keep_earlier=True)
    assert read_folder(out) == SECOND | {"more.tsv": b"3"}


@pytest.mark.parametrize(("name", "why"), [("new.tsv", "not from an earlier run"), ("a.tsv", "has been changed")])
def test_a_users_file_with_one_of_our_names_is_refused(out, name, why):
    (out / name).write_bytes(b"mine")
    for attempt in (lambda: write(out, SECOND), lambda: check_folder(out, SECOND)):
        with pytest.raises(InputError, match=f"{name} .*{why}"):
            attempt()
        assert held(out) == FIRST | {name: b"mine"}


def test_a_link_with_one_of_our_names_is_not_ours(out):
    (out / "a.tsv").rename(out / "kept.tsv")
    (out / "a.tsv").symlink_to(out / "kept.tsv")
    with pytest.raises(InputError, match="changed"):
        write(out, SECOND)


def test_an_edited_file_is_not_removed_and_does_not_become_ours(out):
    (out / "old.tsv").write_bytes(b"mine")
    write(out, read_folder(out))
    write(out, SECOND)
    write(out, SECOND)
    assert held(out) == SECOND | {"old.tsv": b"mine"}


def test_an_input_stays_even_if_we_wrote_it(out):
    with pytest.raises(InputError, match="is an input"):
        write(out, SECOND, inputs={(out / "a.tsv").resolve()})
    write(out, SECOND, inputs={(out / "old.tsv").resolve()})
    assert held(out) == SECOND | {"old.tsv": b"1"}


def test_a_list_of_names_from_format_1_covers_the_files_that_are_no_newer(out):
    (out / MANIFEST).write_text(json.dumps(list(FIRST)))
    later = (out / MANIFEST).stat().st_mtime + 60
    os.utime(out / "old.tsv", (later, later))
    write(out, SECOND)
    assert held(out) == SECOND | {"old.tsv": b"1"}


def test_a_full_disk_is_named(out):
    with pytest.raises(InputError, match=f"{out.name}: No space left"), staged(out) as folder:
        (folder / "a.tsv").write_bytes(b"2")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert held(out) == FIRST


@pytest.mark.parametrize("failing", range(N_MOVES))
def test_a_locked_file_leaves_the_earlier_results_whole(out, monkeypatch, failing):
    replace, count = Path.replace, iter(range(100))

    def locked(source, target):
        if next(count) == failing:
            raise PermissionError(errno.EACCES, "The file is in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match=f"{out.name}.* cannot be replaced: The file is in use"):
        write(out, SECOND)
    assert held(out) == read_folder(out) == FIRST


@pytest.mark.parametrize("last", [0, 2, 5, N_MOVES - 1])
def test_a_killed_run_is_undone_and_cleared(out, last):
    script = f"""
import os, pathlib
from pgmpy_brain.results.folder import staged
replace, count = os.replace, iter(range(100))
pathlib.Path.replace = lambda source, target: os._exit(9) if next(count) == {last} else replace(source, target)
with staged({str(out)!r}) as folder:
    for name, content in {SECOND!r}.items():
        (folder / name).write_bytes(content)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9 and (out / STAGE).is_dir()
    assert read_folder(out) == FIRST
    write(out, SECOND)
    assert held(out) == SECOND


def test_two_runs_do_not_write_at_once(out):
    with staged(out) as folder:
        (folder / "a.tsv").write_bytes(b"3")
        with pytest.raises(InputError, match="Another run"):
            write(out, SECOND)
    assert held(out) == {"a.tsv": b"3"}

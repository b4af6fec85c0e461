import signal
import sys
import time

import pytest
from click.testing import CliRunner

from pgmpy_brain.cli import main
from pgmpy_brain.studies import analysis


class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def plainly(*_):
    signal.raise_signal(signal.SIGINT)


def in_a_finalizer(*_):
    Finalized()
    for _ in range(1000):
        time.sleep(0.01)
    pytest.fail("The interrupt was lost.")


def in_an_import(*_):
    try:
        plainly()
    except KeyboardInterrupt as error:
        raise ImportError("initialization failed") from error


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    (tmp_path / "table.csv").write_text("insula,score\n0.1,3\n0.2,5\n0,9\n")
    (tmp_path / "notes.txt").write_text("earlier")

    def run(analyse):
        monkeypatch.setattr(analysis, "analyse", analyse)
        arguments = ["table", str(tmp_path / "table.csv"), "--function", "score", "--out", str(tmp_path)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    yield run
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize("interrupt", [plainly, in_a_finalizer, in_an_import])
def test_ctrl_c_ends_in_one_word_and_leaves_the_results(run, tmp_path, interrupt):
    result = run(interrupt)
    assert (result.exit_code, result.output.strip()) == (1, "Aborted!")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.txt", "table.csv"]
    assert (tmp_path / "notes.txt").read_text() == "earlier"


def test_a_fault_is_not_taken_for_ctrl_c(run):
    with pytest.raises(ZeroDivisionError):
        run(lambda *_: 1 / 0)

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from pgmpy.models import DiscreteBayesianNetwork

from pgmpy_brain import read_table, simulate
from pgmpy_brain.cli import main
from pgmpy_brain.discovery.parent_sets import MAX_PARENTS

NAMES = {"R1": "=left, <b>é</b>", "R2": "right $x$ lobe", "Fa": "naming (%)", "Fb": "Fb"}
STATES = ["not damaged", "lésé, <1>"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    table = simulate.study("a").table.map(STATES.__getitem__).rename(columns=NAMES)
    table["scan"], table["seen"] = (
        [f"scan {number}" for number in range(100)],
        ["2020-01-01", "2020-02-01", "2020-03-01", ""] * 25,
    )
    table.insert(0, "ID", [f"p{number}" for number in range(100)])
    table.loc[0, "Fb"] = "n/a"
    table.to_csv(tmp_path / "states.csv", index=False)
    return tmp_path / "states.csv"


def test_results_keep_every_name_and_a_failed_run_leaves_them_whole(file, tmp_path):
    out = tmp_path / "out"
    result = run("table", file, "--function", NAMES["Fa"], "--function", "Fb", "--out", out)
    assert "an ID or free text: 'scan'" in result.output
    assert "a date: 'seen'" in result.output
    results = json.loads((out / "results.json").read_text(encoding="utf-8"))
    assert results["markov_blankets"] == {NAMES["Fa"]: [NAMES["R1"]], "Fb": [NAMES["R2"]]}
    assert (results["format_version"], results["n_subjects"]) == (2, 100)
    assert results["functions"]["Fb"]["n_subjects"] == 99
    assert read_table(out / "inclusion.tsv", 0).loc[NAMES["R1"], NAMES["Fa"]] > 0.99
    assert read_table(out / "edge_probabilities.tsv", 0).shape == (4, 4)
    network = DiscreteBayesianNetwork.load(str(out / "network.xmlbif"))
    assert network.check_model()
    assert network.states == {name: sorted(STATES) for name in NAMES.values()}

    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert run("table", file, "--function", "scan", "--out", out).exit_code == 1
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--function", "fb"], "no column 'fb'"),
        (["--function", "Fb", "--regions", "hippo*"], "no region that matches 'hippo*'"),
        (["--function", "Fb", "--regions", "scan"], "'scan' looks like an ID"),
        (["--function", "Fb", "--max-indegree", "99"], f"0<=x<={MAX_PARENTS}"),
        ([], "--function"),
    ],
)
def test_a_mistake_ends_in_one_line(file, tmp_path, options, message):
    result = run("table", file, *options, "--out", tmp_path / "out")
    assert result.exit_code
    assert message in result.output
    assert len(result.output.splitlines()) == 1


def test_help_loads_no_scientific_library():
    script = "import sys, pgmpy_brain.cli; sys.exit(bool({'numpy', 'pandas', 'pgmpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_oasis(real_data, tmp_path):
    run(
        "table",
        real_data / "oasis1/elderly_states.csv",
        "--function",
        "Aging",
        "--function",
        "Dementia",
        "--out",
        tmp_path,
    )
    results = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert (results["n_subjects"], results["markov_blankets"]["Dementia"]) == (188, ["Amygdala", "Hippocampus"])

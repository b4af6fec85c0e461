from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "tutorials").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=[path.stem for path in NOTEBOOKS])


def shown_in(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return "".join(output.get("text", "") + output.get("data", {}).get("text/plain", "") for output in outputs)


def assert_no_local_paths(notebook):
    for folder in ("/tmp/", "/home/", "/Users/", "site-packages", str(NOTEBOOKS[0].parents[1])):
        assert folder not in shown_in(notebook)


@each_notebook
def test_it_runs(path, tmp_path, request):
    if path.name.startswith(("5-", "6-")):
        request.getfixturevalue("real_data")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert "Warning" not in shown_in(notebook)
    assert_no_local_paths(notebook)


@each_notebook
def test_it_is_kept_with_small_outputs_and_no_local_paths(path):
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert path.stat().st_size < 600_000
    assert_no_local_paths(notebook)

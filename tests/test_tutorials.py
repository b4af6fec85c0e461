from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "tutorials").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=[path.stem for path in NOTEBOOKS])


@each_notebook
def test_it_runs(path, tmp_path, request):
    if path.name.startswith("5-"):
        request.getfixturevalue("real_data")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert "DeprecationWarning" not in nbformat.writes(notebook)


@each_notebook
def test_it_is_kept_with_small_outputs_and_no_local_paths(path):
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    assert path.stat().st_size < 600_000
    outputs = [output for cell in cells for output in cell.outputs]
    shown = "".join(output.get("text", "") + output.get("data", {}).get("text/plain", "") for output in outputs)
    assert not any(folder in shown for folder in ("/tmp/", "/home/", "/Users/", "site-packages", str(path.parents[1])))

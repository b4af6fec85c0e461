"""A fitted model's results, as files for people and for other programs."""

import json
import math
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgmpy_brain.data.writing import write_table
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.network.files import write_network
from pgmpy_brain.network.parameters import NoNetworkError
from pgmpy_brain.results.saved_model import EDGE_LISTS, FORMAT_VERSION, write_model

_PACKAGES = ("pgmpy-brain", "pgmpy", "numpy", "scipy", "pandas", "numba", "scikit-learn", "nibabel", "nilearn")
_DIAGNOSTICS = (
    "exact",
    "converged",
    "standard_error",
    "worst_edge",
    "tolerance",
    "n_chains",
    "n_moves",
    "complete_up_to",
    "screened",
)


def versions() -> dict[str, str]:
    """Give the versions of Python and of the packages that results depend on."""
    return {"python": platform.python_version()} | {package: version(package) for package in _PACKAGES}


def write_json(content: Mapping[str, Any], path: Path) -> None:
    """Write strict JSON, with the format version first. NaN and infinity become null."""
    text = json.dumps(_plain({"format_version": FORMAT_VERSION, **content}), indent=1, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_results(model: BlanketEstimator, folder: Path, account: Mapping[str, Any]) -> None:
    """Write results.json, model.json, the tables and the network. ``account`` says how the table was made."""
    diagnostics = model.diagnostics_
    results = {
        "n_subjects": model.n_subjects_,
        "markov_blankets": model.markov_blankets_,
        "functions": {function: _summary(posterior) for function, posterior in model.posteriors_.items()},
        "left_out_for_missing_values": model.left_out_,
        "region_graph": diagnostics and {name: getattr(diagnostics, name) for name in _DIAGNOSTICS},
        "warnings": model.warnings_,
        "study": account,
        "settings": model.get_params(deep=False),
        "versions": versions(),
    }
    write_json(results, folder / "results.json")
    write_model(model, folder)
    write_table(model.inclusion_, folder / "inclusion.tsv")
    write_table(model.effects_, folder / "effects.tsv", index=False)
    write_table(model.edge_probabilities_.rename_axis("parent"), folder / "edge_probabilities.tsv")
    try:
        write_network(model.network_, folder)
    except NoNetworkError:
        write_table(
            pd.DataFrame(list(model.causal_graph_.edges), columns=["parent", "child"]), folder / "edges.tsv", False
        )


def _summary(posterior: BlanketPosterior) -> dict[str, Any]:
    fields = ("scoring_method", "exact", "max_indegree", "cap_binds", "p_value", "alpha", "bar", "states")
    summary = {name: getattr(posterior, name) for name in (*fields, "higher_is_better", "tied", "untestable")}
    return summary | {name: getattr(posterior, name).to_dict("records") for name in ("groups", "top_sets")}


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("split"))
    if isinstance(value, Mapping):
        return {
            " -> ".join(map(str, key)) if isinstance(key, tuple) else str(key): _plain(item)
            for key, item in value.items()
        }
    if isinstance(value, set | frozenset):
        return _plain(sorted(value, key=str))
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "required_edges"):
        return _plain({name: getattr(value, name) for name in EDGE_LISTS})
    return type(value).__name__ if hasattr(value, "local_score") else str(value)

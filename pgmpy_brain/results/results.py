"""results.json: the findings for other programs. People pass it on, so it counts subjects and never lists them."""

import json
import platform
from collections.abc import Mapping, Set
from importlib.metadata import version
from typing import Any

import pandas as pd

from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.results.findings import Findings
from pgmpy_brain.results.saved_model import EDGE_LISTS, FORMAT_VERSION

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


def results_json(findings: Findings, account: Mapping[str, Any], files: list[str]) -> str:
    """Give strict JSON, with the format version first. NaN and infinity become null."""
    content = {"format_version": FORMAT_VERSION, **({} if findings.model is None else _of_model(findings.model))}
    for part in findings.parts:
        content |= part.values
    versions = {"python": platform.python_version()} | {package: version(package) for package in _PACKAGES}
    text = json.dumps(content | {"study": account, "files": files, "versions": versions}, default=_encodable)
    return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=1, ensure_ascii=False) + "\n"


def _of_model(model: BlanketEstimator) -> dict[str, Any]:
    diagnostics, settings = model.diagnostics_, model.get_params(deep=False)
    return {
        "n_subjects": model.n_subjects_,
        "markov_blankets": _text_keys(model.markov_blankets_),
        "functions": {str(function): _summary(posterior) for function, posterior in model.posteriors_.items()},
        "left_out_for_missing_values": len(model.left_out_),
        "region_graph": diagnostics and {name: getattr(diagnostics, name) for name in _DIAGNOSTICS},
        "warnings": model.warnings_,
        "settings": {name: _text_keys(own) if isinstance(own, Mapping) else own for name, own in settings.items()},
    }


def _summary(posterior: BlanketPosterior) -> dict[str, Any]:
    fields: tuple[str, ...] = (
        "scoring_method",
        "exact",
        "max_indegree",
        "cap_binds",
        "p_value",
        "alpha",
        "bar",
        "states",
    )
    fields += ("p_is_bound", "p_corrected", "p_corrected_is_bound", "passed", "standard_error", "codes")
    fields += ("overall", "overall_probability", "size_unknown", "n_subjects", "n_filled")
    summary = {name: getattr(posterior, name) for name in (*fields, "higher_is_better", "tied", "untestable")}
    return summary | {name: getattr(posterior, name).to_dict("records") for name in ("groups", "top_sets")}


def _text_keys(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {" -> ".join(map(str, key)) if isinstance(key, tuple) else str(key): item for key, item in values.items()}


def _encodable(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return value.to_dict("split")
    if isinstance(value, Set):
        return sorted(value, key=str)
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "required_edges"):
        return {name: getattr(value, name) for name in EDGE_LISTS}
    return type(value).__name__ if hasattr(value, "local_score") else str(value)

"""model.json: everything that a fitted model needs to answer again, without being refitted."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.choice import is_external
from pgmpy_brain.results.migrations import posterior_from_format_1
from pgmpy_brain.results.values import dump, restore

FORMAT_VERSION = 2
FILE_NAME = "model.json"
EDGE_LISTS = ("required_edges", "forbidden_edges", "search_space", "temporal_order")
_RESULTS = ("table_", "regions_", "known_columns_", "left_out_", "posteriors_", "region_graph_", "warnings_")


@dataclass(frozen=True, eq=False)
class AbsentScore:
    """Stands for a user's own score, which is code and so is not saved. It says how the table was read."""

    name: str
    datatype: str | None
    data: pd.DataFrame

    def get_tag(self, *_: Any, **__: Any) -> str | None:
        """Give the kind of data that the score supported."""
        return self.datatype

    def local_score(self, *_: Any) -> float:
        """Refuse to score."""
        raise InputError(f"The score {self.name} was not saved. Give it again with set_params(scoring_method=...).")


def write_model(model: BlanketEstimator, folder: Path) -> None:
    """Write the model's parameters and results."""
    parameters = model.get_params(deep=False)
    score, knowledge = parameters["scoring_method"], parameters["expert_knowledge"]
    if knowledge is not None:
        parameters["expert_knowledge"] = {name: getattr(knowledge, name) for name in EDGE_LISTS}
    if score is not None and not isinstance(score, str):
        parameters["scoring_method"] = _describe_score(score)
    content = {
        "format_version": FORMAT_VERSION,
        "parameters": {name: dump(value) for name, value in parameters.items()},
        "results": {name: dump(getattr(model, name)) for name in _RESULTS},
    }
    (folder / FILE_NAME).write_text(json.dumps(content, allow_nan=False) + "\n", encoding="utf-8")


def read_model(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Give a saved model's parameters, and its fitted attributes."""
    path = folder if folder.name == FILE_NAME else folder / FILE_NAME
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {content['format_version']}, and this version of pgmpy-brain reads up to "
                f"{FORMAT_VERSION}. Upgrade pgmpy-brain."
            )
        parameters = {name: restore(value) for name, value in content["parameters"].items()}
        upgrades = {"BlanketPosterior": posterior_from_format_1} if content["format_version"] == 1 else {}
        results = {name: restore(content["results"][name], upgrades) for name in _RESULTS}
        if isinstance(score := parameters["scoring_method"], dict):
            parameters["scoring_method"] = _rebuild_score(score, results["table_"])
        if knowledge := parameters["expert_knowledge"]:
            from pgmpy.causal_discovery import ExpertKnowledge  # Slow to import, and seldom needed.

            parameters["expert_knowledge"] = ExpertKnowledge(**knowledge)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give a folder from save or --out.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a saved model. Fit and save the model again.") from error
    return parameters, results


def _describe_score(score: Any) -> dict[str, Any]:
    if is_external(score):
        name = score.name if isinstance(score, AbsentScore) else type(score).__name__
        return {"name": name, "datatype": score.get_tag("supported_datatype", None, raise_error=False)}
    return {"equivalent_sample_size": score.equivalent_sample_size, "state_names": score.state_names}


def _rebuild_score(described: dict[str, Any], table: pd.DataFrame) -> Any:
    if "name" in described:
        return AbsentScore(**described, data=table)
    from pgmpy_brain.discovery.memoized import MemoizedBDeu, MemoizedK2  # They import all of pgmpy's scores.

    size = described["equivalent_sample_size"]
    states = {name: own for name, own in described["state_names"].items() if name in table}
    return MemoizedK2(table, states) if size is None else MemoizedBDeu(table, size, states)

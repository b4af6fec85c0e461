"""Fit a study's model, and save it with the account of the study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pgmpy_brain.exceptions import listing
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.storage.results import write_results
from pgmpy_brain.studies.table import Study
from pgmpy_brain.tables.writing import write_table


def analyse(study: Study, settings: Mapping[str, Any], folder: Path) -> BrainBehaviorModel:
    """Fit the model with these parameters, and write its results into ``folder``."""
    roles = {name: getattr(study, name) for name in ("functions", "regions", "covariates", "damage")}
    model = BrainBehaviorModel(**{**roles, **settings}).fit(study.table)
    account = {name: getattr(study, name) for name in ("sources", "subjects_left_out", "columns_left_out", "notes")}
    write_results(model, folder, account)
    if study.covariates:
        write_table(model.compare_adjustment(), folder / "adjusted_and_unadjusted.tsv", index=False)
    return model


def summary(study: Study, model: BrainBehaviorModel) -> str:
    """Say what was left out and what was found."""
    lines = [
        f"Subjects left out, {reason}: {len(ids)} ({listing(ids, 3)})"
        for reason, ids in study.subjects_left_out.items()
    ]
    lines += [f"Columns left out, {reason}: {listing(names)}" for reason, names in study.columns_left_out.items()]
    return "\n".join([*study.notes, *lines, model.summary()])

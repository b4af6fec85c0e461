"""Fit a study's model, and save it with the account of the study."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.report.page import write_report
from pgmpy_brain.results.results import write_results
from pgmpy_brain.studies.checks import run_checks
from pgmpy_brain.studies.table import Study

if TYPE_CHECKING:
    from pgmpy_brain.imaging import Atlas

_MAX_NAME = 50  # characters of up to 4 bytes, where a file's name may have 255


def analyse(study: Study, settings: Mapping[str, Any], folder: Path) -> BrainBehaviorModel:
    """Fit the model with these parameters, and write its results, maps and report into ``folder``."""
    roles = {name: getattr(study, name) for name in ("functions", "regions", "covariates", "damage")}
    model = BrainBehaviorModel(**{**roles, **settings}).fit(study.table)
    account = study.record()
    write_results(model, folder, account)
    if study.atlas is not None:
        _write_maps(model, study.atlas, folder)
    sections = [*run_checks(study, model, folder), *study.sections]
    write_report(folder, model, account, sections, study.atlas, study.overlap, study.template)
    return model


def _write_maps(model: BrainBehaviorModel, atlas: Atlas, folder: Path) -> None:
    """Paint each function's inclusion. A region that was not tested is NaN, since 0 would say that it is unrelated."""
    taken = set()
    for number, (function, inclusion) in enumerate(model.inclusion_.items(), 1):
        name = re.sub(r"[^\w-]+", "_", str(function))[:_MAX_NAME]
        while name.casefold() in taken:  # Some file systems ignore case.
            name += f"_{number}"
        taken.add(name.casefold())
        atlas.paint(inclusion.reindex(list(atlas.names.values()))).to_filename(folder / f"inclusion_{name}.nii.gz")

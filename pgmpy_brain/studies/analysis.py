"""The one pipeline: from a study's table, by the model and its checks, to a result."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.report.sample import sample_section, sample_table
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part, file_stems
from pgmpy_brain.studies.checks import run_checks
from pgmpy_brain.studies.result import Result
from pgmpy_brain.studies.study import Study


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Refuse a parameter that the model lacks, before any long work."""
    roles = {"functions", "regions", "covariates"}
    check_known(parameters, [name for name in BrainBehaviorModel().get_params() if name not in roles], "parameter")


def fit(study: Study, parameters: Mapping[str, Any]) -> BrainBehaviorModel:
    """Fit the model with these parameters."""
    return BrainBehaviorModel(**study.roles() | dict(parameters)).fit(study.table())


def analyse(study: Study, parameters: Mapping[str, Any]) -> Result:
    """Fit the model with these parameters, and check it."""
    model = fit(study, parameters)
    thin = all(len(found.untestable) == len(model.regions_) for found in model.posteriors_.values())
    if thin and study.preparation.kind in ("lesions", "volumes"):
        raise InputError(
            f"No region is both damaged and spared in enough of the {model.n_subjects_} subjects to be tested. "
            "Check the inputs, or change --threshold or --min-subjects (or, for lesions, --min-load)."
        )
    maps = [] if study.atlas is None else [_inclusion_maps(model, study.atlas)]
    return Result(
        model=model,
        account=study.account,
        parts=[
            sample_part(study.variables.loc[model.table_.index], study.account),
            *run_checks(study, model),
            *study.parts,
            *maps,
        ],
        atlas=study.atlas,
        template=study.template,
        preparation=study.preparation,
    )


def sample_part(analysed: pd.DataFrame, account: Account) -> Part:
    """Describe the subjects who were analysed, beside those who met the conditions and were left out."""
    table = sample_table(analysed, account.eligible.drop(index=analysed.index, errors="ignore"))
    return Part(tables={"sample": table}, sections=[sample_section(table)])


def _inclusion_maps(model: BrainBehaviorModel, atlas: Atlas) -> Part:
    """Paint each function's inclusion. A region that was not tested is NaN, since 0 would say that it is unrelated."""
    inclusion = model.inclusion_.reindex(list(atlas.names.values()))
    named = zip(file_stems(inclusion.columns), inclusion.items(), strict=True)
    return Part(images={f"inclusion_{stem}": atlas.paint(column) for stem, (_, column) in named})

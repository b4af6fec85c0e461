"""The checks that a command runs on its model, as far as they are quick. Each writes its tables and gives a section."""

import itertools
import warnings
from pathlib import Path

import pandas as pd

from pgmpy_brain.checks.resampling import refit_nanoseconds
from pgmpy_brain.data.writing import write_table
from pgmpy_brain.exceptions import BrainWarning
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.report import checks
from pgmpy_brain.report.sections import Section
from pgmpy_brain.studies.table import Study

MAX_FUNCTIONS_PAIRED = 4
# Of one core, for each check. Costs are estimated and never timed, so that every machine writes the same files.
_BUDGET_NANOSECONDS = 4e9
_N_FOLDS, _N_RESAMPLES = 10, (1000, 200)


def run_checks(study: Study, model: BrainBehaviorModel, folder: Path) -> list[Section]:
    """Compare with no adjustment, pair the functions, cross-validate and bootstrap. Say what was skipped."""
    sections, skipped, refit = [], [], refit_nanoseconds(model)
    if study.covariates:
        sections.append(_adjustment(study, model, folder))
    if len(study.functions) > MAX_FUNCTIONS_PAIRED:
        skipped.append("dissociation(first, second)")
    elif len(study.functions) > 1:
        sections.append(_dissociation(study, model, folder))
    if _N_FOLDS * refit > _BUDGET_NANOSECONDS:
        # The saved model has only the states, whose thresholds saw every subject.
        skipped.append("cross_prediction()" if study.states is None else "cross_prediction(measures=..., states=...)")
    else:
        sections.append(_prediction(study, model, folder))
    affordable = [count for count in _N_RESAMPLES if count * refit <= _BUDGET_NANOSECONDS]
    if any(model.markov_blankets_.values()):
        if affordable:
            sections.append(_stability(model, affordable[0], folder))
        else:
            skipped.append("stability()")
    if skipped:
        text = (
            "These checks would take more than a few seconds, and were not run. In Python, load this folder with "
            f"model = BrainBehaviorModel.load(folder), and call {', '.join(f'model.{call}' for call in skipped)}."
        )
        sections.append(Section("Checks not run", [text]))
    return sections


def _adjustment(study: Study, model: BrainBehaviorModel, folder: Path) -> Section:
    with warnings.catch_warnings(record=True) as caught:  # Shown bare, they would seem to be about the adjusted fit.
        warnings.simplefilter("always", BrainWarning)
        comparison = model.compare_adjustment()
    _write(comparison, folder / "adjusted_and_unadjusted.tsv")
    return checks.adjustment_section(comparison, study.covariates, [str(warning.message) for warning in caught])


def _dissociation(study: Study, model: BrainBehaviorModel, folder: Path) -> Section:
    # Without states, the measures are the model's own regions.
    measures = None if study.states is None else study.measures
    answers = [model.dissociation(*pair, measures=measures) for pair in itertools.combinations(study.functions, 2)]
    parts = {
        "dissociation": [answer.probabilities.to_frame().T for answer in answers],
        "dissociation_regions": [answer.regions for answer in answers],
        "dissociation_anova": [answer.anova for answer in answers],
        "dissociation_rivals": [answer.rivals for answer in answers],
    }
    for name, tables in parts.items():
        if by_pair := {answer.functions: table for answer, table in zip(answers, tables, strict=True) if len(table)}:
            pairs = ["first_function", "second_function"]
            _write(pd.concat(by_pair, names=pairs).reset_index(pairs), folder / f"{name}.tsv")
    return checks.dissociation_section(answers)


def _prediction(study: Study, model: BrainBehaviorModel, folder: Path) -> Section:
    cutting = {} if study.states is None else {"measures": study.measures, "states": study.states}
    n_folds = min(_N_FOLDS, model.n_subjects_)
    scores = model.cross_prediction(n_folds, **cutting)
    _write(scores, folder / "cross_prediction.tsv")
    return checks.prediction_section(scores, n_folds, bool(cutting))


def _stability(model: BrainBehaviorModel, n_resamples: int, folder: Path) -> Section:
    stability = model.stability(n_resamples=n_resamples)
    _write(stability.summary, folder / "stability.tsv")
    _write(stability.patterns, folder / "stability_patterns.tsv")
    _write(stability.regions, folder / "stability_regions.tsv")
    return checks.stability_section(stability)


def _write(table: pd.DataFrame, path: Path) -> None:
    listed = table.map(lambda cell: "; ".join(map(str, cell)) if isinstance(cell, tuple) else cell)
    write_table(listed, path, index=False)

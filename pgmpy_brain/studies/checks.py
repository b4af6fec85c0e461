"""The checks that the pipeline runs on its model. Each gives its tables and its section of the report."""

import itertools
from collections.abc import Callable

import pandas as pd

from pgmpy_brain.checks.resampling import refit_nanoseconds
from pgmpy_brain.data.columns import as_names
from pgmpy_brain.exceptions import InputError, ParentCapWarning, collected_warnings
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.report import checks
from pgmpy_brain.report.sections import Section
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies.study import Study

MAX_FUNCTIONS_PAIRED = 4
# Of one core, for the bootstrap. Its cost is estimated and never timed, so that every machine writes the same files.
_BUDGET_NANOSECONDS = 4e9
_N_FOLDS, _N_RESAMPLES = 10, (1000, 200)


def run_checks(study: Study, model: BrainBehaviorModel) -> list[Part]:
    """Compare with no adjustment, pair the functions, check the fit, cross-validate and bootstrap."""
    planned: dict[str, Callable[[], Part]] = {}
    slow, refit = [], refit_nanoseconds(model)
    if model.covariates:
        planned["Adjustment"] = lambda: _adjustment(model)
    if len(model.posteriors_) > MAX_FUNCTIONS_PAIRED:
        slow.append("model.dissociation(first, second)")
    elif len(model.posteriors_) > 1:
        planned["Dissociation"] = lambda: _dissociation(study, model)
    planned["The model's fit"] = lambda: _fit(model)
    planned["Cross-prediction"] = lambda: _prediction(study, model)
    if any(model.markov_blankets_.values()):
        if affordable := [count for count in _N_RESAMPLES if count * refit <= _BUDGET_NANOSECONDS]:
            planned["Stability"] = lambda: _stability(model, affordable[0])
        else:
            slow.append("model.stability()")

    parts, not_run = [], []
    for name, check in planned.items():
        try:
            parts.append(check())
        except InputError as error:  # A check that does not apply must not cost the user the model.
            not_run.append(f"{name} could not be checked. {error}")
    study.account.warnings += not_run
    if slow:
        text = (
            "These checks would take more than a few seconds, and were not run. In Python, load this folder with "
            f"model = pgmpy_brain.load(folder).model, and call {', '.join(slow)}."
        )
        parts.append(Part(sections=[Section("Checks not run", [text])]))
    return [*parts, Part(summary=not_run)]


def _adjustment(model: BrainBehaviorModel) -> Part:
    with collected_warnings() as caught:  # Shown bare, they would seem to be about the adjusted fit.
        comparison = model.compare_adjustment()
    said = [str(warning) for warning in caught if not isinstance(warning, ParentCapWarning)]
    section = checks.adjustment_section(comparison, [*as_names(model.covariates)], said)
    return Part(tables={"adjusted_and_unadjusted": comparison}, sections=[section])


def _dissociation(study: Study, model: BrainBehaviorModel) -> Part:
    measures = study.measures if study.preparation.states else None  # Uncut, they are the model's own regions.
    answers = [model.dissociation(*pair, measures=measures) for pair in itertools.combinations(model.posteriors_, 2)]
    by_name = {
        "dissociation": [answer.probabilities.to_frame().T for answer in answers],
        "dissociation_regions": [answer.regions for answer in answers],
        "dissociation_anova": [answer.anova for answer in answers],
        "dissociation_rivals": [answer.rivals for answer in answers],
    }
    tables, pairs = {}, ["first_function", "second_function"]
    for name, own in by_name.items():
        if by_pair := {answer.functions: table for answer, table in zip(answers, own, strict=True) if len(table)}:
            tables[name] = pd.concat(by_pair, names=pairs).reset_index(pairs).reset_index(drop=True)
    return Part(tables=tables, sections=[checks.dissociation_section(answers)])


def _fit(model: BrainBehaviorModel) -> Part:
    table = model.check_fit()
    return Part(tables={"fit": table}, sections=[checks.fit_section(table)])


def _prediction(study: Study, model: BrainBehaviorModel) -> Part:
    states, n_folds = study.preparation.states, min(_N_FOLDS, model.n_subjects_)
    scores = model.cross_prediction(n_folds, measures=study.measures if states else None, states=states)
    section = checks.prediction_section(scores, n_folds, states is not None)
    return Part(tables={"cross_prediction": scores}, sections=[section])


def _stability(model: BrainBehaviorModel, n_resamples: int) -> Part:
    found = model.stability(n_resamples=n_resamples)
    tables = {"stability": found.summary, "stability_patterns": found.patterns, "stability_regions": found.regions}
    return Part(tables=tables, sections=[checks.stability_section(found)])

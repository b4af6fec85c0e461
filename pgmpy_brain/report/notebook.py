"""A fitted model in a notebook."""

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.report.finding import CAVEAT, finding, qualifications
from pgmpy_brain.report.markup import render
from pgmpy_brain.report.wording import counted


def summary_html(model: BlanketEstimator) -> str:
    """Give a fitted model's finding and warnings as a few lines of HTML.

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("a").table)
    >>> "Fb is associated with R2" in summary_html(model)
    True
    """
    about = f"{counted(model.n_subjects_, 'subject')}, {counted(len(model.regions_), 'region')}"
    about += f"; {len(model.left_out_):,} more left out for missing values" if model.left_out_ else ""
    answers = zip(finding(model), map(qualifications, model.posteriors_.values()), strict=True)
    paragraphs = [" ".join([answer, *more]) for answer, more in answers]
    return render("summary.html", about=about, finding=[*paragraphs, CAVEAT], warnings=model.warnings_)

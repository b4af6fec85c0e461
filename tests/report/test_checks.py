import pytest

from pgmpy_brain import BrainBehaviorModel, simulate
from pgmpy_brain.report.checks import prediction_section, stability_section


@pytest.fixture(scope="module")
def model():
    return BrainBehaviorModel(["Fa", "Fb"], region_graph=False).fit(simulate.study("a", n_subjects=300).table)


def test_a_gain_without_the_test_is_not_called_an_improvement(model):
    scores = model.cross_prediction()
    scores.loc[scores["blanket_of"] == "Fb", "predictive"] = False
    section = prediction_section(scores, 10, False)
    assert "for Fa improve" in section.text[0] and "for Fb do not clearly improve" in section.finding
    assert "The gain for Fb does not count" in section.text[1]


def test_a_set_that_recurs_is_not_said_to_fail_under_resampling(model):
    stability = model.stability(n_resamples=10)
    stability.summary["frequency"], stability.summary["stable"] = [0.9, 0.3], False
    finding = stability_section(stability).finding
    assert "for Fa recurs, but" in finding and "for Fb is not stable under resampling" in finding

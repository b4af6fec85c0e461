import numpy as np
import pytest

from pgmpy_brain import simulate


def test_dropping_an_idle_covariate_does_not_change_the_score(fit):
    table = simulate.study("b").table
    aged = table.assign(age=np.random.default_rng(0).normal(size=len(table)))
    both = fit(aged, covariates=["age"], higher_is_better={"Fb": True}).compare_adjustment()
    same_score = fit(table, scoring_method="logistic").effects_["inclusion"]
    assert list(both["inclusion_unadjusted"]) == pytest.approx(list(same_score))
    assert list(same_score) != pytest.approx(list(fit(table).effects_["inclusion"]), abs=0.02)

import numpy as np
import pandas as pd
import pytest

from pgmpy_brain.imaging.outliers import failures


def cohort(n=120, width=20, seed=0):
    """Sizes that vary by 10%, of which most is common to a subject's regions."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(3000 * (1 + 0.09 * rng.normal(size=(n, 1)) + 0.04 * rng.normal(size=(n, width))))


def marked(measures):
    return list(zip(*np.nonzero(failures(measures).to_numpy()), strict=True))


@pytest.mark.parametrize("n", [20, 60, 500])
def test_sound_cohorts_are_nearly_always_left_alone(n):
    assert sum(len(marked(cohort(n, seed=seed))) for seed in range(20)) <= 0.001 * 20 * n * 20


@pytest.mark.parametrize("factor", [0.05, 0.4, 2.5, 1000])
@pytest.mark.parametrize("width", [3, 20])
def test_one_failed_cell_is_found_alone(factor, width):
    measures = cohort(width=width)
    measures.iloc[7, 2] *= factor
    measures.iloc[:5, 1] = np.nan
    assert marked(measures) == [(7, 2)]


def test_a_value_that_suits_the_cohort_but_not_its_subject():
    measures = cohort()
    measures.iloc[largest := measures.mean(axis=1).argmax(), 2] = 2300
    assert measures[2].min() > 2000
    assert marked(measures) == [(largest, 2)]


def test_a_subject_who_fails_as_a_whole():
    measures = cohort()
    measures.iloc[7] = 1600
    assert marked(measures) == [(7, column) for column in range(20)]


def test_patients_with_severe_atrophy_are_no_failures_but_a_failure_among_them_is():
    measures = cohort()
    measures.iloc[:6, 2] *= np.linspace(0.4, 0.55, 6)
    assert not marked(measures)
    measures.iloc[50, 2] *= 0.03
    assert marked(measures) == [(50, 2)]


def test_too_few_subjects_are_not_judged():
    measures = cohort(12)
    measures.iloc[7, 2] = 1
    assert not marked(measures)

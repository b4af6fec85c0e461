import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import BrainBehaviorModel, simulate


@pytest.fixture(scope="session")
def fit():
    def fit(table, functions=("Fa", "Fb"), **settings):
        return BrainBehaviorModel(functions, **{"region_graph": False, "n_jobs": 1, **settings}).fit(table)

    return fit


@pytest.fixture(scope="session")
def separate(fit):
    """Fa depends on R5, and Fb on R6."""
    return fit(simulate.study("b", n_subjects=300).table, region_graph=True)


@pytest.fixture(scope="session")
def noise(fit):
    return [fit(simulate.study("null", n_regions=12, seed=seed).table) for seed in range(40)]


@pytest.fixture(scope="session")
def loads():
    """Two continuous scores: Fa = 2 A + noise, and Fb = B + age + noise. C follows A."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 7)), columns=["A", "B", "C", "D", "age", "Fa", "Fb"])
    table["C"] = 0.6 * table["A"] + 0.8 * table["C"]
    table["Fa"] += 2 * table["A"]
    table["Fb"] += table["B"] + table["age"]
    return table.set_axis([f"sub-{number}" for number in range(400)])


@pytest.fixture(scope="session")
def continuous(fit, loads):
    return fit(loads, covariates=["age"])

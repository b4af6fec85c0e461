import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pgmpy_brain import BrainBehaviorModel, bayes_factor
from tests import oracles

# Words that a program might be tempted to read, among names that sort in any order.
WORDS = ["log_volume", "site", "clinic", "scanner", "age", "lesion_volume", "Left-Hippocampus", "sex", "total", "z"]
NAMES = st.sampled_from(WORDS) | st.text("abzAZ_ é", min_size=3, max_size=6).map("{}x".format)
STATES = st.sampled_from(["normal", "lesioned", "yes", "no", "high", "low", "severe", "a", "Z"])
ROLES = {"functions": ["F", "G", "H"], "covariates": ["size", "code", "group"]}


def study(seed, discrete):
    rng = np.random.default_rng(seed)
    loads, code = oracles.lesion_like_loads(rng, 150, 5), rng.integers(15, size=150)
    score = 2 * loads.R2 + rng.normal(0, 0.3, 15)[code] + rng.normal(0, 0.6, 150)
    table = loads.assign(F=score, G=(loads.R4 + rng.normal(0, 0.4, 150) > 0.2), H=rng.normal(size=150).round())
    table = table.assign(size=np.log(loads.sum(axis=1)), code=code, group=rng.random(150) < 0.5)
    if discrete:
        table = table.astype(float).pipe(lambda own: own.gt(own.mean()))
    table = table.apply(lambda column: column.map({False: "p", True: "q"}) if column.dtype == bool else column)
    table.loc[:4, "R1"] = np.nan
    return table


@pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.BrainWarning")
@settings(max_examples=10, phases=[Phase.generate])
@given(
    st.integers(0, 100),
    st.booleans(),
    st.lists(NAMES, min_size=11, max_size=11, unique=True),
    st.lists(STATES, min_size=2, max_size=2, unique=True),
)
def test_renaming_columns_and_states_changes_no_probability(seed, discrete, names, states):
    table = study(seed, discrete)
    new = dict(zip(table.columns, names, strict=True))
    renamed = table.replace(dict(zip("pq", states, strict=True))).rename(columns=new)
    first = BrainBehaviorModel(**ROLES).fit(table)
    second = BrainBehaviorModel(**{role: [new[name] for name in own] for role, own in ROLES.items()}).fit(renamed)

    np.testing.assert_allclose(first.inclusion_, second.inclusion_, atol=1e-6)
    np.testing.assert_allclose(first.edge_probabilities_, second.edge_probabilities_, atol=1e-6)
    for name, found in first.posteriors_.items():
        other = second.posteriors_[new[name]]
        assert (found.p_value, found.p_corrected) == pytest.approx((other.p_value, other.p_corrected))
        assert {new[region] for region in found.blanket} == other.blanket
    pd.testing.assert_series_equal(first.cross_prediction(3)["score"], second.cross_prediction(3)["score"])
    factors = [
        bayes_factor(data, [(own["R2"], own["F"])], [], covariates=[own["size"], own["code"]]).log
        for data, own in ((table, dict(zip(new, new, strict=True))), (renamed, new))
    ]
    assert factors[0] == pytest.approx(factors[1])

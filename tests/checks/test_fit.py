import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import BrainBehaviorModel
from tests.oracles import assert_rare


def flags(score, seed=0, **options):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.random((400, 4)), columns=list("abcd"))
    model = BrainBehaviorModel("F", region_graph=False, **options).fit(data.assign(F=score(data, rng.normal(size=400))))
    return set(model.check_fit().query("flagged")["check"])


@pytest.mark.parametrize("record", [np.exp, lambda z: z.round().clip(upper=2), lambda z: z > 2])
def test_a_model_that_holds_is_rarely_flagged(record):
    assert_rare(sum(bool(flags(lambda x, e: record(2 * x.a + 2 * x.b + e), seed)) for seed in range(20)), 20)


@pytest.mark.parametrize(
    ("check", "score"),
    [
        ("curve", lambda x, e: 20 * (x.a - 0.35) ** 2 + e),
        ("interaction", lambda x, e: 12 * (x.a - 0.25) * (x.b - 0.25) + e),
        ("spread", lambda x, e: 4 * x.a + e * (0.1 + 2 * x.a)),
        ("outlier", lambda x, e: 8 * x.a + e - 12 * (x.a == x.a.max())),
    ],
)
def test_each_misfit_is_named(check, score):
    assert check in flags(score)

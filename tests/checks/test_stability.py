from collections import Counter

import numpy as np
import pytest
from pgmpy.structure_score import K2
from sklearn.exceptions import NotFittedError

from pgmpy_brain import BrainBehaviorModel, InputError, blanket_posterior, simulate


def test_the_jackknife_equals_refitting_without_each_subject(fit):
    table = simulate.study("c", n_subjects=30, seed=4).table
    # Slightly unequal odds, so that no two sets tie for the best.
    prior = {(f"R{number}", name): 0.2 + number / 1000 for number in range(1, 6) for name in ("Fa", "Fb")}
    settings = {"rule": "best", "max_indegree": 2, "min_subjects": 1, "prior": prior}
    found = fit(table, **settings).stability("jackknife")
    regions = [name for name in table if name.startswith("R")]
    refits = Counter(
        tuple(tuple(sorted(blanket_posterior(table.drop(row), f, regions, **settings).blanket)) for f in ("Fa", "Fb"))
        for row in table.index
    )
    assert len(refits) > 1
    assert found.joint.to_dict() == {pattern: count / 30 for pattern, count in refits.items()}
    in_r5 = sum(count for (own, _), count in refits.items() if "R5" in own) / 30
    assert found.regions.set_index(["function", "region"]).loc[("Fa", "R5"), "frequency"] == pytest.approx(in_r5)


@pytest.mark.parametrize(("name", "truth"), [("separate", [("R5",), ("R6",)]), ("continuous", [("A",), ("B",)])])
def test_a_real_blanket_is_the_mode_and_is_stable(request, name, truth):
    found = request.getfixturevalue(name).stability(n_resamples=100)
    assert found.summary["mode"].tolist() == truth
    assert found.summary["stable"].all()
    assert found.patterns.groupby("function")["frequency"].sum().tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("method", ["bootstrap", "jackknife"])
def test_noise_is_not_stable(noise, method):
    summaries = [model.stability(method, 50).summary for model in noise]
    assert sum(summary["stable"].any() for summary in summaries) <= 2
    if method == "jackknife":  # The control: frequency alone would call many of them stable.
        assert sum((summary["mode"].map(bool) & (summary["mode_frequency"] > 0.8)).any() for summary in summaries) > 5


def test_the_papers_rule_does_not_make_noise_stable(fit, noise):
    summary = fit(noise[0].table_, rule="best", prior="uniform").stability("jackknife").summary
    assert summary["blanket"].map(bool).all()
    assert not summary["stable"].any()


def test_counting_repeats_adds_false_regions(noise):
    once, repeated = (
        np.mean([model.stability(n_resamples=30, keep_repeats=keep).regions["frequency"].sum() for model in noise[:5]])
        for keep in (False, True)
    )
    assert repeated > 1.3 * once


def test_an_untestable_region_has_no_frequency(fit, separate):
    regions = fit(separate.table_.assign(spared=0)).stability(n_resamples=5).regions
    assert regions.loc[regions["frequency"].isna(), "region"].tolist() == ["spared", "spared"]


def test_mistakes_are_named(fit, separate):
    with pytest.raises(InputError, match="Did you mean 'jackknife'"):
        separate.stability("jacknife")
    with pytest.raises(InputError, match="n_resamples"):
        separate.stability(n_resamples=0)
    with pytest.raises(NotFittedError):
        BrainBehaviorModel("Fa").stability()
    table = simulate.study("a").table
    with pytest.raises(InputError, match="keeps its own copy"):
        fit(table, scoring_method=K2(table)).stability()

"""Resampling against pgmpy's hill climb, its behaviour in noise, and the evidence methods at three sizes."""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Row, duration, false_rate, race, seconds, timings
from benchmarks.sampler import hill_climb
from pgmpy_brain import BrainBehaviorModel, simulate
from pgmpy_brain.imaging import RegionStates

FUNCTIONS = ["Fa", "Fb"]
SIZES = ((10, 50), (21, 200), (21, 2000))  # regions, subjects


def blankets(table: pd.DataFrame) -> BrainBehaviorModel:
    return BrainBehaviorModel(FUNCTIONS, region_graph=False, n_jobs=1).fit(table)


def speed() -> Iterator[Row]:
    table = simulate.study("d", n_regions=21).table
    ours, theirs = seconds(blankets(table).stability), seconds(lambda: hill_climb(table), 2)
    yield race("1,000 bootstrap samples of two blankets, 21 regions x 100", ours, "one pgmpy hill climb", theirs, 1)


def ranks() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    table = pd.DataFrame((rng.normal(size=(300, 21)).cumsum(axis=1) / 4).clip(0, 1))
    table["F"] = 3 * table[[4, 15]].sum(axis=1) + rng.normal(size=300)
    models = [
        BrainBehaviorModel("F", scoring_method=score, region_graph=False, n_jobs=1).fit(table)
        for score in ("ranks", "gaussian")
    ]
    for check, options in {"stability": {"n_resamples": 200}, "cross_prediction": {}}.items():
        ours, linear = (seconds(partial(getattr(model, check), **options)) for model in models)
        what, peer = f"`{check}` under ranks, 21 loads x 300", f"Gaussian: {duration(linear)}"
        yield Row(what, duration(ours), "at most 3 times as long", ours <= 3 * linear, peer)


def noise(n_studies: int) -> Iterator[Row]:
    stable, scores, dissociated = {"bootstrap": 0, "jackknife": 0}, [], 0
    for seed in range(n_studies):
        model = blankets(simulate.study("null", n_regions=21, seed=seed).table)
        for method in stable:
            stable[method] += model.stability(method, 40).summary["stable"].any()
        scores.append(model.cross_prediction().query("function == blanket_of"))
        if any(model.markov_blankets_.values()):  # Otherwise the answer is "undetermined" by definition.
            dissociated += model.dissociation(*FUNCTIONS).probabilities["disjoint"] > 0.5
    for method, count in stable.items():
        yield false_rate(f"Noise: studies with a stable pattern, {method}", count, n_studies)
    yield false_rate("Noise: studies with a probable dissociation", dissociated, n_studies)
    predictive = sum(score["predictive"].any() for score in scores)
    yield false_rate("Noise: studies with a blanket marked predictive", predictive, n_studies)
    # A coin can be predicted to 0.5. The commonest state of a sample of coins has a larger share, which is `chance`.
    accuracy, chance = pd.concat(scores)[["score", "chance"]].mean()
    measured = f"{accuracy:.3f} (commonest state: {chance:.3f})"
    yield Row("Noise: cross-validated accuracy", measured, "0.48 to the commonest state", 0.48 <= accuracy <= chance)


def signal(n_studies: int) -> Iterator[Row]:
    right, stable, covered = {False: [], True: []}, {False: [], True: []}, []
    for seed in range(n_studies):
        study = simulate.study("d", n_regions=21, seed=seed)
        model = blankets(study.table)
        for keep in right:
            summary = model.stability(n_resamples=100, keep_repeats=keep).summary
            right[keep] += [set(row.mode) == study.blankets[row.function] for row in summary.itertuples()]
            stable[keep] += summary["stable"].tolist()
        evidence = study.table.drop(columns=FUNCTIONS).iloc[0].to_dict()
        risk = study.network.get_cpds("Fa").get_value(Fa=1, **{name: evidence[name] for name in study.blankets["Fa"]})
        interval = blankets(study.table.iloc[1:]).query_interval("Fa", evidence, n_draws=200).loc[1]
        covered.append(interval["low"] <= risk <= interval["high"])
    for what, found in [("the bootstrap's mode is the true blanket", right), ("the blanket is stable", stable)]:
        peer = f"counting repeats: {np.mean(found[True]):.0%}"
        yield Row(f"Network d at 21 regions: {what}", f"{np.mean(found[False]):.0%} of {2 * n_studies}", peer=peer)
    yield Row(
        "Network d at 21 regions: a query's 95% interval holds the truth", f"{np.mean(covered):.0%} of {n_studies}"
    )


def calls(n_regions: int, n_subjects: int) -> dict[str, float]:
    table = simulate.study("d", n_subjects, n_regions).table
    model, regions = BrainBehaviorModel(FUNCTIONS).fit(table), table.drop(columns=FUNCTIONS)
    measures = regions + np.random.default_rng(0).normal(0, 0.1, regions.shape)
    adjusted = BrainBehaviorModel(FUNCTIONS, covariates="R1", region_graph=False).fit(table)
    with tempfile.TemporaryDirectory() as folder:
        work = {
            "stability": model.stability,
            "cross_prediction": model.cross_prediction,
            "threshold_sweep": lambda: model.threshold_sweep([0.3, 0.5, 0.7], measures, RegionStates()),
            "dissociation": lambda: model.dissociation(*FUNCTIONS, regions=("R1", "R2")),
            "query_interval": lambda: model.query_interval("Fa", {"R1": 1}),
            "compare_adjustment": adjusted.compare_adjustment,
            "save": lambda: model.save(folder),
            "load": lambda: BrainBehaviorModel.load(folder),
        }
        return {name: seconds(call, 2) for name, call in work.items()}


def run(quick: bool) -> Iterator[Row]:
    yield from speed()
    yield from ranks()
    yield from noise(40 if quick else 1000)
    yield from signal(10 if quick else 100)
    times = [calls(*size) for size in SIZES[: 2 if quick else None]]
    yield from timings(times)

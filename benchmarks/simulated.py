"""Blankets of simulated studies, with default settings and with the paper's."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row, false_rate
from pgmpy_brain import BrainBehaviorModel, simulate

FIRST_SEED = 10_000  # None of these studies was seen when the defaults were chosen.
PAPER = {"prior": "uniform", "rule": "best", "max_indegree": 3}


def blankets(study: simulate.Study, **settings: object) -> dict:
    return BrainBehaviorModel(["Fa", "Fb"], region_graph=False, **settings).fit(study.table).markov_blankets_


def run(quick: bool) -> Iterator[Row]:
    for name in "abcde":
        studies = [simulate.study(name, seed=FIRST_SEED + number) for number in range(20 if quick else 200)]
        ours, paper = (
            [simulate.dice(blankets(s, **settings), s.blankets) for s in studies] for settings in ({}, PAPER)
        )
        mean, median = np.mean(ours), np.median(ours)
        target, met = (
            ("mean ≥ 0.75", mean >= 0.75) if name == "e" else ("median 1, mean ≥ 0.95", median == 1 and mean >= 0.95)
        )
        measured = f"mean {mean:.3f}, median {median:.2f}"
        yield Row(f"Dice, network {name}", measured, target, met, f"paper's settings: mean {np.mean(paper):.2f}")

    for n_regions in (21, 48, 116):
        found, paper = [], []
        for number in range(50 if quick else 1000):
            study = simulate.study("null", n_regions=n_regions, seed=FIRST_SEED + number)
            found.append(any(blankets(study).values()))
            if number < 50:
                paper.append(any(blankets(study, **PAPER).values()))
        what = f"Studies in which either of two noise functions gets a blanket, {n_regions} regions"
        yield false_rate(what, sum(found), len(found), f"paper's settings: {np.mean(paper):.0%}")

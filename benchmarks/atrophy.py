"""Diffuse against focal loss, and failed segmentations, with scores planted on ABIDE's real FreeSurfer tables."""

from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import pgmpy_brain as pb
from benchmarks.harness import Row, false_rate, real_data
from pgmpy_brain.discovery.leaf.result import BlanketPosterior
from pgmpy_brain.studies import analysis

COVARIATES = ["AGE_AT_SCAN", "SEX", "SITE_ID"]
FOCAL = ("entorhinal", "precuneus", "middletemporal", "superiorfrontal", "insula")
type Score = Callable[[pd.DataFrame, int], pd.Series]


def abide(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the thicknesses beside the covariates, and the subcortical volumes."""
    names = ("participants.csv", "lh.aparc_table_thickness.tsv", "rh.aparc_table_thickness.tsv", "aseg_table.tsv")
    people, left, right, aseg = (pb.read_table(data / "abide" / name) for name in names)
    return pd.concat([people[COVARIATES], left, right], axis=1, join="inner").copy(), aseg.copy()


def found_in(table: pd.DataFrame, seed: int, **options: object) -> BlanketPosterior:
    """Run `analyze_volumes` as far as the posterior. The graph and the resampling change no finding."""

    def posterior(study: analysis.Study, parameters: dict) -> BlanketPosterior:
        return pb.blanket_posterior(study.table(), "score", covariates=COVARIATES, seed=seed, n_jobs=1, **parameters)

    with patch.object(analysis, "analyse", posterior):
        return pb.analyze_volumes(table, None, "score", COVARIATES, **options)


def standard(values: pd.Series) -> pd.Series:
    return (values - values.mean()) / values.std()


def parcels(table: pd.DataFrame, name: str = "[a-z]+") -> pd.Series:
    return standard(table.filter(regex=f"^[lr]h_{name}_thickness").replace(0, np.nan).mean(axis=1))


def planted(table: pd.DataFrame, n: int, score: Score, seed: int) -> pd.DataFrame:
    """Draw a cohort, whose score also depends on age, sex and site, with noise of standard deviation 1."""
    rng = np.random.default_rng(seed)
    cohort = table.iloc[rng.permutation(len(table))[:n]]
    sites = pd.Series(rng.normal(0, 0.5, table["SITE_ID"].nunique()), table["SITE_ID"].unique())
    others = 0.3 * standard(cohort["AGE_AT_SCAN"]) + 0.3 * cohort["SEX"] + cohort["SITE_ID"].map(sites)
    return cohort.assign(score=score(cohort, seed) + others + rng.normal(size=len(cohort)))


def diffuse(cohort: pd.DataFrame, _: int) -> pd.Series:
    return parcels(cohort)


def by_area(cohort: pd.DataFrame, _: int) -> pd.Series:
    return standard(cohort.filter(like="MeanThickness").mean(axis=1))


def both(cohort: pd.DataFrame, seed: int) -> pd.Series:
    return parcels(cohort) + 0.7 * parcels(cohort, FOCAL[seed % len(FOCAL)])


def run(quick: bool) -> Iterator[Row]:
    if not (data := real_data()):
        return
    cortex, aseg = abide(data)
    everything, unit = cortex.join(aseg), 5 if quick else 25
    for what, table, n, score, count in (
        ("the mean thickness of all regions; 1,035 people", cortex, 1035, diffuse, 8 * unit),
        ("the mean thickness; 200 people", cortex, 200, diffuse, 4 * unit),
        ("the mean thickness; 1,035 people, with subcortical volumes in the run", everything, 1035, diffuse, 2 * unit),
        ("FreeSurfer's `MeanThickness`; 1,035 people", cortex, 1035, by_area, 2 * unit),
    ):
        found = [found_in(planted(table, n, score, seed), seed) for seed in range(count)]
        called = np.mean([not one.passed and one.overall_probability >= 0.9 for one in found])
        row = false_rate(f"A region is named when the score follows {what}", sum(one.passed for one in found), count)
        yield Row(row.what, f'{row.measured}; "diffuse" in {called:.0%}', row.target, row.met)

    count = unit
    truths = [f"{FOCAL[seed % len(FOCAL)]}_thickness" for seed in range(count)]
    for n in (1035, 300):
        found = [found_in(planted(cortex, n, both, seed), seed) for seed in range(count)]
        hits = np.mean([truth in one.blanket for truth, one in zip(truths, found, strict=True)])
        others = np.mean([len(one.blanket - {truth}) for truth, one in zip(truths, found, strict=True)])
        yield Row(
            f"A focal loss on top of a diffuse one is found; {n:,} people",
            f"{hits:.0%} of {count}; {others:.2f} other regions a study",
        )
    yield from failure_rows(cortex, count)


def failure_rows(cortex: pd.DataFrame, count: int) -> Iterator[Row]:
    """Spoil one parcel in the subject with the lowest score, where it does the most harm."""
    for what, effect, factor in (("A false region", 0.0, 0.1), ("The true region", 0.8, 3.0)):
        outcomes = []
        for seed in range(count):
            name = FOCAL[seed % len(FOCAL)]
            sound = planted(
                cortex, 100, lambda cohort, _, name=name, effect=effect: effect * parcels(cohort, name), seed
            )
            spoiled = sound.copy()
            spoiled.loc[sound["score"].idxmin(), sound.filter(like=f"h_{name}_").columns] *= factor
            runs = (found_in(sound, seed), found_in(spoiled, seed), found_in(spoiled, seed, keep_outliers=True))
            outcomes.append([f"{name}_thickness" in one.blanket for one in runs])
        sound_rate, rate, kept = np.mean(outcomes, axis=0)
        measured = f"{rate:.0%} of {count}; without the failure, {sound_rate:.0%}"
        label = f"{what} is named, with its thickness times {factor:g} in one of 100 people"
        yield Row(label, measured, peer=f"`--keep-outliers`: {kept:.0%}")

"""Scores as clinics record them: ceilings, counts and tails, lesion size, awkward covariates and missing cells."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import Row, false_rate, real_data
from benchmarks.planted import cohort, judged, lasso, noisy, region_wise, standardized
from pgmpy_brain import BrainBehaviorModel, blanket_posterior, read_table

SEED = 2027
N_PEER_STUDIES = 30

type Study = Callable[[np.random.Generator], pd.DataFrame]


def latent(loads: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    return standardized(noisy(standardized(loads).sum(axis=1), rng))


def either(loads: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    return noisy(standardized(loads).max(axis=1), rng)


def spoiled(score: pd.Series, rng: np.random.Generator) -> pd.Series:
    score = score.copy()
    score.iloc[rng.choice(len(score), 5, replace=False)] += rng.choice([-10, 10], 5)
    return score


def recorded(shape: Callable) -> Callable:
    return lambda loads, rng: pd.Series(shape(latent(loads, rng), rng), loads.index)


# Each with its least Dice and its most false regions. Those without a target played no part in the design.
SHAPES: dict[str, tuple[Callable, float | None, float]] = {
    "the latent score itself": (latent, 0.97, np.inf),
    "at its ceiling in 70% of patients": (recorded(lambda z, _: (-z).clip(upper=(-z).quantile(0.3))), 0.93, 0.15),
    "a count": (recorded(lambda z, rng: rng.poisson(np.exp(1 + 0.8 * z).clip(upper=1e6))), 0.93, 0.15),
    "log-normal": (recorded(lambda z, _: np.exp(z)), 0.93, 0.15),
    "five ordered grades": (recorded(lambda z, _: pd.qcut(z, [0, 0.3, 0.6, 0.8, 0.93, 1], labels=False)), 0.93, 0.15),
    "impaired if either region is damaged": (either, 0.93, 0.15),
    "spoiled by five gross outliers": (recorded(spoiled), 0.87, 0.15),
    "items passed out of 20, with floor and ceiling": (
        recorded(lambda z, rng: rng.binomial(20, expit(-3 * z))),
        None,
        0,
    ),
    "timed, with a time limit, in whole seconds": (
        recorded(lambda z, _: np.exp(4 + z / 2).clip(upper=120).round()),
        None,
        0,
    ),
    "noisier the larger the deficit": (
        lambda loads, rng: (
            (signal := standardized(standardized(loads).sum(axis=1)))
            + rng.normal(size=len(loads)) * standardized_spread(signal)
        ),
        None,
        0,
    ),
}


def standardized_spread(signal: pd.Series) -> pd.Series:
    spread = np.sqrt(1 + signal - signal.min())
    return spread / np.sqrt((spread**2).mean())


def found_in(table: pd.DataFrame, **options: object) -> set:
    return blanket_posterior(table, "F", overall="volume" if "volume" in table else None, **options).blanket


def shapes(loads: pd.DataFrame, volume: pd.Series, n_studies: int, n_peers: int) -> Iterator[Row]:
    for name, (shape, least, most) in SHAPES.items():
        rng, found = np.random.default_rng(SEED), {"ours": [], "region-wise": [], "lasso": []}
        for number in range(n_studies):
            table = cohort(loads, rng)
            truth = rng.choice(table.columns, 2, replace=False).tolist()
            score = shape(table[truth], rng)
            found["ours"].append((found_in(table.assign(F=score, volume=volume)), set(truth)))
            for peer, run_peer in (("region-wise", region_wise), ("lasso", lasso)) if number < n_peers else ():
                found[peer].append((run_peer(table, score), set(truth)))
        dice, false = judged(found.pop("ours"))
        peers = "; ".join("{} {:.2f} ({:.1f})".format(peer, *judged(own)) for peer, own in found.items() if own)
        target = "" if least is None else f"≥ {least}" + (f" (≤ {most})" if most < np.inf else "")
        met = None if least is None else dice >= least and false <= most
        yield Row(f"Dice (false regions), the score is {name}", f"{dice:.3f} ({false:.2f})", target, met, peers)


def null_rate(what: str, study: Study, n_studies: int, **options: object) -> Row:
    rng = np.random.default_rng(SEED)
    n_found = sum(bool(found_in(study(rng), seed=seed, **options)) for seed in range(n_studies))
    return false_rate(f"Studies that name a region: {what}", n_found, n_studies)


def nulls(data: Path, loads: pd.DataFrame, volume: pd.Series, n_studies: int) -> Iterator[Row]:
    def sized(shape: Callable, covariate: Callable | None = None) -> Study:
        def study(rng: np.random.Generator) -> pd.DataFrame:
            table = cohort(loads[volume > 0], rng)
            size = volume[table.index]
            table = table.assign(F=noisy(shape(size), rng))
            return table.assign(volume=size) if covariate is None else table.assign(x=covariate(size))

        return study

    for name, shape in {"lesion size": np.abs, "its cube root": np.cbrt, "its logarithm": np.log}.items():
        yield null_rate(f"the score follows {name}", sized(shape), n_studies)
    for name, covariate in {"log": np.log, "rank": pd.Series.rank}.items():
        what = f"the score follows size, and the covariate is its {name}, under a neutral name"
        yield null_rate(what, sized(np.abs, covariate), n_studies, covariates="x")

    def sites(rng: np.random.Generator) -> pd.DataFrame:
        table, site = cohort(loads, rng), rng.integers(30, size=300)
        scanned = table + rng.normal(0, 0.1, (30, table.shape[1]))[site]
        return scanned.assign(F=rng.normal(size=30)[site] + rng.normal(size=300), x=site)

    yield null_rate(
        "the covariate is a numeric code for 30 sites, under a neutral name", sites, n_studies, covariates="x"
    )
    thickness = read_table(data / "abide/lh.aparc_table_thickness.tsv", 0).iloc[:, :34]

    def thinning(rng: np.random.Generator) -> pd.DataFrame:
        table = thickness.sample(300, random_state=rng)
        return table.assign(F=noisy(table.mean(axis=1), rng))

    yield null_rate("the score follows the mean thickness of all regions", thinning, n_studies)


def many_functions(loads: pd.DataFrame, volume: pd.Series, most_runs: int) -> Iterator[Row]:
    names = [f"F{number}" for number in range(30)]
    for correlation, n_runs in ((0, most_runs), (0.8, most_runs // 2)):
        rng, n_found = np.random.default_rng(SEED), 0
        for seed in range(n_runs):
            table = cohort(loads, rng).assign(volume=volume)
            noise = correlation**0.5 * rng.normal(size=(300, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(300, 30))
            model = BrainBehaviorModel(names, overall="volume", region_graph=False, seed=seed)
            n_found += any(model.fit(table.join(pd.DataFrame(noise, table.index, names))).markov_blankets_.values())
        yield false_rate(
            f"Runs of 30 noise functions, correlated at {correlation}, that name a region", n_found, n_runs
        )


def guarded(loads: pd.DataFrame, volume: pd.Series, n_studies: int) -> Iterator[Row]:
    """Check that the guards cost a true finding little."""
    rng = np.random.default_rng(SEED)
    found: dict[str, list] = {"one": [], "size": [], "whole": [], "gaps": []}
    n_reported = 0
    for _ in range(n_studies):
        table = cohort(loads, rng)
        truth, size = rng.choice(table.columns, 2, replace=False).tolist(), volume[table.index]
        one = table.assign(F=latent(table[truth[:1]], rng), volume=size)
        found["one"].append((found_in(one), set(truth[:1])))
        found["size"].append((found_in(one.assign(F=latent(one[[truth[0], "volume"]], rng))), set(truth[:1])))
        whole = table.assign(F=latent(table[truth], rng), volume=size)
        found["whole"].append((found_in(whole), set(truth)))
        found["gaps"].append((found_in(whole.assign(**table.mask(rng.random(table.shape) < 0.05))), set(truth)))
        noise = one.assign(F=rng.normal(size=len(one)))
        detectable = blanket_posterior(noise, "F", overall="volume").effects.at[truth[0], "detectable_effect"]
        n_reported += truth[0] in found_in(noise.assign(F=rng.normal(size=len(one)) + detectable * table[truth[0]]))
    dice = {name: judged(studies) for name, studies in found.items()}
    said = {name: "{:.3f} ({:.2f})".format(*own) for name, own in dice.items()}
    yield Row(
        "Dice (false regions), one true region, with lesion volume competing",
        said["one"],
        "≥ 0.95",
        dice["one"][0] >= 0.95,
    )
    yield Row("Dice (false regions), one true region and lesion size, which matter equally", said["size"])
    near = dice["gaps"][0] >= dice["whole"][0] - 0.05
    yield Row(
        "Dice (false regions), 5% of region cells missing",
        said["gaps"],
        "within 0.05",
        near,
        f"none missing: {said['whole']}",
    )
    yield Row(
        "A region with its detectable effect is reported",
        f"{n_reported / n_studies:.0%} of {n_studies}",
        "",
        None,
        "stated: 80%",
    )


def thin_regions(loads: pd.DataFrame, volume: pd.Series, n_studies: int) -> Row:
    rng, named = np.random.default_rng(SEED), []
    while len(named) < n_studies:
        table = loads.sample(rng.integers(60, 200), random_state=rng)
        if len(thin := table.columns[(table >= 0.1).sum().between(1, 4)]):
            score = latent(table[[rng.choice(thin)]], rng)
            found = blanket_posterior(table.assign(F=score, volume=volume), "F", overall="volume", min_load=0.1)
            named.append((found.effects["verdict"] == "evidence for").any())
    what = "The true region is damaged in under 5 patients: studies with evidence for a neighbour"
    return Row(what, f"{np.mean(named):.1%} of {n_studies}", "≤ 10%", np.mean(named) <= 0.1)


def run(quick: bool) -> Iterator[Row]:
    if (data := real_data()) is None:
        return
    loads = read_table(data / "soop/Scripts/artery.tsv")
    volume = loads.pop("lesion_volume").astype(float)
    yield from shapes(loads, volume, 10 if quick else 100, 2 if quick else N_PEER_STUDIES)
    yield from nulls(data, loads, volume, 30 if quick else 1000)
    yield from many_functions(loads, volume, 5 if quick else 200)
    yield from guarded(loads, volume, 10 if quick else 100)
    yield thin_regions(loads, volume, 10 if quick else 200)

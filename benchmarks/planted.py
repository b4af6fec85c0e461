"""Deficits planted on real lesions, beside the region-wise test and the lasso."""

from collections.abc import Callable, Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from nilearn.mass_univariate import permuted_ols
from sklearn.linear_model import LassoCV

from benchmarks.harness import Row, false_rate, real_data
from pgmpy_brain import blanket_posterior, read_table, simulate

CALIBRATION_PLOT = Path(__file__).parents[1] / "docs/images/calibration.png"
SEED = 2024


def standardized(values: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    return (values - values.mean()) / values.std()


def cohort(loads: pd.DataFrame, rng: np.random.Generator, n_patients: int = 300) -> pd.DataFrame:
    drawn = loads.sample(n_patients, random_state=rng)
    return drawn.loc[:, (drawn >= 0.1).sum() >= 10]


def noisy(signal: pd.Series, rng: np.random.Generator) -> pd.Series:
    return signal + rng.normal(0, signal.std(), len(signal))


def region_wise(loads: pd.DataFrame, score: pd.Series) -> set:
    fit = permuted_ols(score.to_numpy(float)[:, None], loads.to_numpy(), n_perm=300, random_state=0)
    return set(loads.columns[fit["logp_max_t"][0] >= -np.log10(0.05)])


def lasso(loads: pd.DataFrame, score: pd.Series) -> set:
    return set(loads.columns[LassoCV(cv=5).fit(standardized(loads), score.astype(float)).coef_ != 0])


def judged(studies: list[tuple[set, set]]) -> tuple[float, float]:
    """Give the mean Dice and the mean number of false regions, from (found, truth) pairs."""
    dice = np.mean([simulate.dice({"F": found}, {"F": truth}) for found, truth in studies])
    return dice, np.mean([len(found - truth) for found, truth in studies])


def whole_regions(loads: pd.DataFrame, n_studies: int, calibration: list) -> Iterator[Row]:
    rng = np.random.default_rng(SEED)
    for kind, sizes, least in (("linear", (1, 2, 3), 0.95), ("saturating", (1, 2), 0.85), ("yes/no", (1, 2), 0.85)):
        for k in sizes:
            found: dict[str, list] = {"ours": [], "region-wise": [], "lasso": []}
            for number in range(n_studies):
                table = cohort(loads, rng)
                truth = rng.choice(table.columns, k, replace=False).tolist()
                score = noisy(standardized(table[truth] ** (0.5 if kind == "saturating" else 1)).sum(axis=1), rng)
                score = score > score.median() if kind == "yes/no" else score
                posterior = blanket_posterior(table.assign(F=score), "F")
                found["ours"].append((posterior.blanket, set(truth)))
                calibration += [(kind, p, region in truth) for region, p in posterior.inclusion.items()]
                for name, peer in (("region-wise", region_wise), ("lasso", lasso)) if number < 50 else ():
                    found[name].append((peer(table, score), set(truth)))
            dice, false = judged(found.pop("ours"))
            peers = "; ".join("{} {:.2f} ({:.1f})".format(name, *judged(studies)) for name, studies in found.items())
            target, met = f"≥ {least}", dice >= least
            if kind == "linear":
                target, met = f"{target} (≤ 0.15)", met and false <= 0.15
            yield Row(f"Dice (false regions), {kind} deficit, k = {k}", f"{dice:.3f} ({false:.2f})", target, met, peers)


def plot_calibration(calibration: list) -> Row:
    table = pd.DataFrame(calibration, columns=["deficit", "stated", "true"])
    table["bin"] = pd.cut(table["stated"], [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1], include_lowest=True)
    figure = Figure((4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7")
    for (kind, rows), colour in zip(table.groupby("deficit"), ("#0072B2", "#009E73", "#D55E00"), strict=True):
        bins = rows.groupby("bin", observed=True).agg(
            stated=("stated", "mean"), true=("true", "mean"), n=("true", "size")
        )
        error = np.sqrt(bins["true"] * (1 - bins["true"]) / bins["n"])
        axes.errorbar(bins["stated"], bins["true"], error, marker="o", color=colour, label=kind)
    axes.set(xlabel="Inclusion probability", ylabel="Share that are true regions (± 1 standard error)")
    axes.legend(frameon=False)
    figure.savefig(CALIBRATION_PLOT, dpi=100)
    bins = table.groupby("bin", observed=True)[["stated", "true"]].mean()
    return Row(
        "Calibration: stated inclusion → share true", ", ".join(f"{a:.2f} → {b:.2f}" for a, b in bins.to_numpy())
    )


def spheres(folder: Path, loads: pd.DataFrame, n_studies: int) -> Row:
    """Plant the deficit in a sphere of 15 mm that no one region holds more than 70% of."""
    rng, labels = np.random.default_rng(SEED), np.asarray(nib.load(folder / "ArterialAtlas136.nii.gz").dataobj)
    coarse = (slice(None, None, 3),) * 3
    table, labels = cohort(loads, rng), labels[coarse]
    masks = np.array(
        [nib.load(folder / f"bwsr{subject}_lesion.nii.gz").dataobj[coarse][labels > 0] > 0 for subject in table.index]
    )
    voxels, owner = np.argwhere(labels > 0) * 3, labels[labels > 0].astype(int)
    shares: dict[str, list] = {"ours": [], "region-wise": [], "lasso": []}
    while len(shares["ours"]) < n_studies:
        inside = np.linalg.norm(voxels - rng.choice(voxels[masks.sum(axis=0) >= 10]), axis=1) <= 15
        held = np.bincount(owner[inside], minlength=33) / inside.sum()
        if held.max() <= 0.7:
            score = noisy(pd.Series(masks[:, inside].mean(axis=1), table.index), rng)
            ours = blanket_posterior(table.assign(F=score), "F").blanket
            for name, found in zip(shares, (ours, region_wise(table, score), lasso(table, score)), strict=True):
                parts = held[[int(region.split("_")[0]) for region in found]]
                shares[name].append((parts.sum(), (parts == 0).sum()))
    said = {name: "{:.0%} ({:.1f})".format(*np.mean(values, axis=0)) for name, values in shares.items()}
    what = "Sphere that straddles regions: share of it in the named regions (named regions that it does not touch)"
    return Row(what, said.pop("ours"), peer="; ".join(f"{name} {value}" for name, value in said.items()))


def null_rate(what: str, study: Callable[[np.random.Generator], pd.DataFrame], n_studies: int, **options: str) -> Row:
    rng = np.random.default_rng(SEED)
    n_found = sum(bool(blanket_posterior(study(rng), "F", seed=seed, **options).blanket) for seed in range(n_studies))
    return false_rate(what, n_found, n_studies)


def run(quick: bool) -> Iterator[Row]:
    if (data := real_data()) is None:
        return
    loads = read_table(data / "soop/Scripts/artery.tsv")
    volume = loads.pop("lesion_volume")
    calibration: list = []
    yield from whole_regions(loads, 10 if quick else 200, calibration)
    if not quick:
        yield plot_calibration(calibration)
    yield spheres(data / "soop/NIfTI", loads, 10 if quick else 100)

    n_studies = 50 if quick else 1000
    scored = loads.join(read_table(data / "soop/Scripts/participants.tsv")["nihss"].dropna().rename("F"), how="inner")
    yield null_rate(
        "Blankets for the real NIHSS, shuffled", lambda rng: scored.assign(F=rng.permutation(scored["F"])), n_studies
    )

    def driven_by(shape: Callable, yes_no: bool) -> Callable[[np.random.Generator], pd.DataFrame]:
        def study(rng: np.random.Generator) -> pd.DataFrame:
            table = cohort(loads[volume > 0], rng).assign(volume=volume)
            score = noisy(shape(table["volume"].astype(float)), rng)
            return table.assign(F=score > score.median() if yes_no else score)

        return study

    for name, shape, yes_no in (
        ("volume", np.abs, False),
        ("log volume", np.log, False),
        ("log volume, yes/no", np.log, True),
    ):
        what = f"Blankets for a score driven by {name}, with volume as covariate"
        yield null_rate(what, driven_by(shape, yes_no), n_studies // (4 if yes_no else 1), covariates="volume")

    def logged(rng: np.random.Generator) -> pd.DataFrame:
        table = driven_by(np.abs, False)(rng)
        return table.assign(log_volume=np.log(table.pop("volume").astype(float)))

    what = "Blankets for a score driven by volume, with `log_volume` as covariate"
    yield null_rate(what, logged, n_studies, covariates="log_volume")

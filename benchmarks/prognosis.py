"""Prediction of the real NIHSS from lesion loads, beside scikit-learn's regressors on the same folds."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.harness import Row, real_data
from pgmpy_brain import BrainBehaviorModel, read_table
from pgmpy_brain.imaging import Atlas, measure_lesions

AAL = Path("/usr/share/mricron/templates/aal.nii.gz")  # from Debian's mricron-data


def compared(name: str, table: pd.DataFrame, score: pd.Series, n_repeats: int) -> Iterator[Row]:
    peers = {
        "volume alone": (RidgeCV(), np.cbrt(table[["volume"]])),
        "ridge": (RidgeCV(np.logspace(-2, 4, 20)), np.sqrt(table).assign(volume=np.log1p(table["volume"]))),
        "extra trees": (ExtraTreesRegressor(200, min_samples_leaf=5, max_features=0.33, random_state=0), table),
    }
    model, found = BrainBehaviorModel(overall="volume", min_load=0.1, region_graph=False), []
    for seed in range(n_repeats):
        folds = KFold(5, shuffle=True, random_state=seed)
        ours = pd.concat(
            model.fit(table.iloc[known], score.iloc[known]).predict(table.iloc[new], intervals=True)
            for known, new in folds.split(table)
        ).loc[table.index]
        row = {peer: r2_score(score, cross_val_predict(*own, score, cv=folds)) for peer, own in peers.items()}
        inside = score.between(ours.iloc[:, 1], ours.iloc[:, 2]).mean()
        found.append(row | {"ours": r2_score(score, ours.iloc[:, 0]), "inside": inside})
    mean = pd.DataFrame(found).mean()
    met = mean["ours"] > mean["ridge"] and mean["ours"] >= mean["extra trees"] - 0.02
    beside = "; ".join(f"{peer} {mean[peer]:.3f}" for peer in peers)
    yield Row(
        f"R² for the NIHSS, {name}", f"{mean['ours']:.3f}", "above ridge; within 0.02 of extra trees", met, beside
    )
    yield Row(f"Inside their 95% interval, {name}", f"{mean['inside']:.1%}", "92-98%", 0.92 <= mean["inside"] <= 0.98)


def run(quick: bool) -> Iterator[Row]:
    if (data := real_data()) is None:
        return
    loads = read_table(data / "soop/Scripts/artery.tsv").rename(columns={"lesion_volume": "volume"})
    score = read_table(data / "soop/Scripts/participants.tsv")["nihss"].reindex(loads.index).dropna().astype(float)
    n_repeats = 1 if quick else 3
    yield from compared("arterial atlas", loads.loc[score.index], score, n_repeats)
    if AAL.exists():
        masks = {subject: data / f"soop/NIfTI/bwsr{subject}_lesion.nii.gz" for subject in score.index}
        lesions = measure_lesions(masks, Atlas.load(AAL))
        yield from compared("AAL", lesions.loads.assign(volume=lesions.volumes), score, n_repeats)

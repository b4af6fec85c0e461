"""The table of findings, as a paper would print it."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pgmpy_brain.checks.associations import EFFECT, associations
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.report.finding import reported
from pgmpy_brain.report.wording import intervals, joined, probability, rounded

if TYPE_CHECKING:
    from pgmpy_brain.imaging import Atlas

_ALONE = ["alone", "alone_low", "alone_high"]
_PLACES = ["x", "y", "z", "x_right", "y_right", "z_right"]  # The last three are for a region in both hemispheres.


def findings_table(model: BlanketEstimator, atlas: Atlas | None) -> pd.DataFrame:
    """Give a row for each reported region of each function."""
    parts = {
        name: found.effects.loc[regions, ["inclusion", "verdict"]].join(associations(model, name, regions))
        for name, found in model.posteriors_.items()
        if (regions := reported(found))
    }
    if not parts:
        return pd.DataFrame(columns=["function", "region"])
    table = pd.concat(parts, names=["function", "region"]).reset_index().astype({"n_damaged": "Int64"})
    if atlas is not None and atlas.bundles:
        table.insert(2, "kind", np.where(table["region"].isin(atlas.bundles), "tract", "region"))
    if atlas is not None:
        places = [dict(zip(_PLACES, np.ravel(atlas.centres(region)), strict=False)) for region in table["region"]]
        table = table.join(pd.DataFrame(places).round(1))
    return table


def shown_findings(model: BlanketEstimator, table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Give the output of `findings_table` as text, with its caption."""
    shown = pd.DataFrame({"Function": table["function"], "Region": table["region"]})
    caption = "The regions that are reported; findings.tsv has the numbers."
    if "kind" in table:
        shown["Kind"] = table["kind"]
    if "x" in table:
        places = (row[~np.isnan(row)].reshape(-1, 3) for row in table.filter(_PLACES).to_numpy())
        shown["x, y, z (mm)"] = ["; ".join("{:z.0f}, {:z.0f}, {:z.0f}".format(*xyz) for xyz in own) for own in places]
        caption += " Coordinates are those of the region's voxel nearest to its centre."
    if table["n_damaged"].notna().any():
        shown["Patients damaged"] = table["n_damaged"].astype(object)
        caption += f" A patient counts as damaged from a load of {model.min_load:g}." if model.min_load else ""
    shown["Probability"] = table["inclusion"].map(probability)
    if table["effect"].notna().any():
        shown["Effect alone"], shown["Effect given the others"] = intervals(table[_ALONE]), intervals(table[EFFECT])
        span = "least to the most damage" if np.all(table["directed"]) else "lowest value or first state to the last"
        caption += (
            f" An effect is the change in the function from the {span} that was observed, with its 95% interval. "
            "Alone, it is adjusted only for any covariates. Given the others, it is also adjusted for the other "
            "regions that matter, and for overall damage if that does."
        )
        states = {name: model.posteriors_[name].states or () for name in table["function"]}
        if odds := [f"{name} = {rounded(own[1])}" for name, own in states.items() if len(own) == 2]:
            caption += f" For {joined(odds)} it is in log odds."
    return shown if len(model.posteriors_) > 1 else shown.drop(columns="Function"), caption

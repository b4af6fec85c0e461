"""Who was analysed, beside those who were left out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, mannwhitneyu

from pgmpy_brain.data.columns import is_number
from pgmpy_brain.report.sections import Section
from pgmpy_brain.report.wording import MISSING, cell, counted, joined

_FEWEST = 5  # A summary of fewer subjects would give their own values away.
_MOST_STATES = 6
_COLUMNS = ["variable", "analysed", "left_out", "p_value"]


def sample_table(analysed: pd.DataFrame, left_out: pd.DataFrame) -> pd.DataFrame:
    """Describe each variable in both groups, and test whether they differ."""
    rows = [("Subjects", str(len(analysed)), str(len(left_out)), np.nan)]
    for name, column in analysed.items():
        rows += _rows(column.dropna(), left_out.get(name, column[:0]).dropna())
    return pd.DataFrame(rows, columns=_COLUMNS)


def _rows(kept: pd.Series, lost: pd.Series) -> Iterator[tuple[str, str, str, float]]:
    if is_number(kept) and kept.nunique() > 2:
        kept, lost = kept.astype(float), pd.to_numeric(lost, errors="coerce").dropna().astype(float)
        enough = min(len(kept), len(lost)) >= _FEWEST
        p = mannwhitneyu(kept, lost).pvalue if enough else np.nan
        yield f"{kept.name}: median (quartiles)", _quartiles(kept), _quartiles(lost), p
        return
    kept, lost = (own.astype(object).astype(str) for own in (kept.map(cell), lost.map(cell)))
    counts = pd.concat([kept.value_counts(), lost.value_counts()], axis=1, keys=[0, 1]).fillna(0).astype(int)
    enough = min(len(kept), len(lost)) >= _FEWEST
    p = chi2_contingency(counts).pvalue if enough else np.nan
    if len(counts) > _MOST_STATES:
        yield f"{kept.name}: categories", str(kept.nunique()), str(lost.nunique()) if enough else MISSING, p
        return
    for place, (state, row) in enumerate(counts.sort_index().iterrows()):
        shares = [f"{row[group]} ({row[group] / max(counts[group].sum(), 1):.0%})" for group in counts]
        yield f"{kept.name}: {state}", shares[0], shares[1] if enough else MISSING, np.nan if place else p


def _quartiles(values: pd.Series) -> str:
    if len(values) < _FEWEST:
        return MISSING
    return "{} ({} to {}); n = {:,}".format(*map(cell, values.quantile([0.5, 0.25, 0.75])), len(values))


def sample_section(table: pd.DataFrame) -> Section:
    """Show the output of `sample_table`."""
    shown = table.set_axis(["", "Analysed", "Left out", "p"], axis=1)
    n_lost, caption = int(table["left_out"].iloc[0]), "The functions, covariates and overall damage."
    if n_lost < _FEWEST:
        return Section("Sample", tables=[(shown.iloc[:, :2], caption)])
    text = f"{counted(n_lost, 'subject')} in the table met the study's conditions, but lacked an image or a value."
    tested = table.dropna(subset="p_value")
    if differing := [name.rpartition(":")[0] for name in tested["variable"][tested["p_value"] < 0.05]]:
        text += f" They differ from those analysed in {joined(differing)}, so the findings may not hold for them."
    shown["p"] = [MISSING if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.2g}" for p in table["p_value"]]
    caption += " The p-values are from Mann-Whitney and chi-squared tests, with no correction."
    return Section("Sample", [text], tables=[(shown, caption)])

"""What a lesion study says about tracts."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.report.finding import reported
from pgmpy_brain.report.sections import Section
from pgmpy_brain.report.wording import joined
from pgmpy_brain.results.findings import Part


def tracts_part(model: BlanketEstimator, tracts: Tracts) -> Part:
    """Say which of the findings are tracts."""
    tables, found = dict[Hashable, pd.DataFrame](), dict[str, list[Any]]()
    for function, posterior in model.posteriors_.items():
        own = posterior.effects.loc[posterior.effects.index.isin(tracts.names), ["inclusion", "verdict"]]
        found[str(function)] = [name for name in reported(posterior) if name in tracts.names]
        own = own.assign(reported=own.index.isin(found[str(function)]), n_streamlines=tracts.n_streamlines)
        tables[function] = own.sort_values("inclusion", ascending=False, kind="stable")
    said = [
        f"For {function}, {joined(names)} {'are white-matter tracts' if names[1:] else 'is a white-matter tract'}."
        if names
        else f"No tract is reported for {function}."
        for function, names in found.items()
    ]
    return Part(
        tables={"tracts": pd.concat(tables, names=["function", "tract"])},
        values={"tracts": {"names": tracts.names, "reported": found}},
        sections=[Section("", finding=" ".join(said))],
        summary=said,
    )

"""A study that is ready for the model, whatever it was measured from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from nibabel import Nifti1Image
from sklearn.base import clone

from pgmpy_brain.data.columns import check_spelling
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.states import DEFAULT_STATES, RegionStates, in_words, parse_thresholds
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies.design import Design


@dataclass(frozen=True)
class Preparation:
    """How inputs became the model's table, so that new subjects' inputs can go the same way."""

    kind: str  # "table", "lesions", "volumes" or "maps"
    design: Design
    steps: dict[str, Any] = field(default_factory=dict)  # plain data, which the code for that kind reads
    atlas: Atlas | None = None  # to measure with
    states: RegionStates | None = None  # fitted, if the measures were cut
    tracts: Tracts | None = None  # to measure with

    @property
    def only_maps(self) -> bool:
        """Whether the study has lesion maps and no model."""
        return "maps" in self.steps


@dataclass(frozen=True, kw_only=True)
class Study:
    """The regions' measures beside the output of `chosen`, for the same subjects."""

    measures: pd.DataFrame
    variables: pd.DataFrame
    preparation: Preparation
    account: Account
    parts: Sequence[Part] = ()
    atlas: Atlas | None = None  # whose names are the regions, for figures and maps
    template: Nifti1Image | None = None

    def table(self) -> pd.DataFrame:
        """Give the model's table."""
        for name in self.measures.columns.intersection(self.variables.columns):
            raise InputError(f"{name!r} names both a region and a function or covariate. Give the latter another name.")
        for _, column in self.measures.items():
            check_spelling(column)
        states = self.preparation.states
        return pd.concat([states.all_states(self.measures) if states else self.measures, self.variables], axis=1)

    def roles(self) -> dict[str, Any]:
        """Give the model's parameters that name columns."""
        design = self.preparation.design
        names: list[Hashable] = list(self.variables.columns)
        functions, others = names[: len(design.functions)], names[len(design.functions) :]
        roles = {"functions": functions, "covariates": others[: len(design.covariates)]}
        overall = dict(zip(design.others, others, strict=True)).get(design.overall)
        return roles | {"regions": list(self.measures.columns), "overall": overall}

    def cut(self, states: RegionStates, asked: bool) -> Study:
        """Describe the measures by their states, and if that was ``asked`` for, analyse those."""
        fitted = clone(states).fit(self.measures)
        cuts = " and ".join(map(in_words, parse_thresholds(states.threshold)))
        rule = f"{DEFAULT_STATES[states.damage][1]} {'from' if states.damage == 'high' else 'below'} {cuts}"
        rule += "" if states.controls is None else " of the controls"
        self.account.notes.append(f"A region counted as {rule}." if asked else "No threshold was applied to regions.")
        self.account.remarks += [] if asked else [f"Only in states.tsv do regions count as {rule}."]
        parts = [*self.parts, Part(tables={"states": fitted.all_states(self.measures)})]
        return replace(self, parts=parts, preparation=replace(self.preparation, states=fitted if asked else None))


def thresholds(threshold: Any) -> Any:
    """Check one threshold, several or none before any image is read, and give them as `RegionStates` takes them."""
    rules = list(threshold) if isinstance(threshold, list | tuple) else [] if threshold is None else [threshold]
    if rules:
        parse_thresholds(rules)
    return rules if rules[1:] else next(iter(rules), None)

"""What the studies of lesions and of volumes share: from a table of measures to the model's regions."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.states import DEFAULT_STATES, RegionStates, in_words, parse_thresholds
from pgmpy_brain.studies.account import Account
from pgmpy_brain.studies.table import Design, Study, assemble


@dataclass(frozen=True)
class Cutting:
    """Whether and where measures are cut into states. With no thresholds they are analysed as they are."""

    thresholds: Sequence[str] = ()
    min_subjects: int | None = None

    def __post_init__(self) -> None:
        if self.thresholds:  # Before any image is read.
            parse_thresholds(self.thresholds)

    def states(self, default: str, **options: Any) -> RegionStates:
        """Give the unfitted transformer."""
        chosen = self.thresholds or [default]
        return RegionStates(list(chosen) if chosen[1:] else chosen[0], min_subjects=self.min_subjects, **options)


def measured_study(
    measures: pd.DataFrame,
    variables: pd.DataFrame,
    design: Design,
    cutting: Cutting,
    states: RegionStates,
    account: Account,
    too_rare: Iterable[Hashable] = (),
) -> Study:
    """Cut the measures if that was asked for. ``too_rare`` regions are untestable if it was not."""
    fitted = clone(states).fit(measures)
    account.tables["states.tsv"] = cut = fitted.all_states(measures)
    untestable = {*(fitted.untestable_ if cutting.thresholds else too_rare), *measures.columns[measures.isna().any()]}
    if len(untestable) == measures.shape[1]:
        raise InputError(
            f"No region is both damaged and spared in enough of the {len(measures)} subjects to be tested. "
            "Check the inputs, or change --threshold or --min-subjects (or, for lesions, --min-load)."
        )
    # The model lists a constant region as untestable, so that it keeps its row in the results.
    regions = (cut if cutting.thresholds else measures).copy()
    for name in untestable:
        constant = pd.Series(fitted.states_[0] if cutting.thresholds else 0, regions.index)
        regions[name] = constant.astype(regions[name].dtype)
    account.notes.append(_cutting_note(states, cutting))
    study = assemble(regions, variables, len(design.functions), account)
    cut_by = states if cutting.thresholds else None
    return replace(study, damage=states.damage, measures=measures.dropna(axis=1), states=cut_by)


def _cutting_note(states: RegionStates, cutting: Cutting) -> str:
    """Say where the regions were cut, or that they were not."""
    cuts = " and ".join(map(in_words, parse_thresholds(states.threshold)))
    rule = f"{DEFAULT_STATES[states.damage][1]} {'from' if states.damage == 'high' else 'below'} {cuts}"
    rule += "" if states.controls is None else " of the controls"
    if cutting.thresholds:
        return f"A region counted as {rule}."
    return f"Regions were analysed without a threshold; only in states.tsv do they count as {rule}."

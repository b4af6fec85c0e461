"""Set aside what a failed segmentation gave, and say whose it was."""

import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import listing
from pgmpy_brain.imaging.anatomy import read_header
from pgmpy_brain.imaging.outliers import FAR, failures
from pgmpy_brain.results.account import Account
from pgmpy_brain.studies.volume_steps import head_size_power

FAILED = "the segmentation seems to have failed"
_MOST_NAMED = 8


def failed_cells(values: pd.DataFrame, icv: pd.Series | None) -> pd.DataFrame:
    """Judge each side apart, beside the other measures of its kind, and for the size of the head."""
    if icv is not None:
        values = values / np.power.outer(icv.to_numpy(), list(map(head_size_power, values.columns)))
    kinds = np.array([read_header(name).measure for name in values.columns])
    return pd.concat([failures(values.loc[:, kinds == kind]) for kind in set(kinds)], axis=1)[values.columns]


def record_zeros(zeros: pd.DataFrame, account: Account) -> None:
    """Account for the cells that were 0."""
    if count := _record(zeros, "exactly 0, taken as missing", account):
        account.notes.append(f"Measures of exactly 0 were taken as missing ({count}).")


def record_failed_heads(failed: pd.Series, account: Account) -> None:
    """Account for the intracranial volumes that were 0 or absurd."""
    if count := _record(failed.to_frame(), "impossible, taken as missing", account):
        account.notes.append(f"Impossible intracranial volumes were taken as missing ({count}).")


def record_failures(failed: pd.DataFrame, set_aside: bool, account: Account) -> None:
    """Account for the failed cells."""
    fate = "taken as missing" if set_aside else "kept"
    if count := _record(failed, f"a likely segmentation failure, {fate}", account):
        account.notes.append(
            f"Likely segmentation failures, over {FAR:g} standard deviations out and far from all other subjects, "
            f"were {fate} ({count})."
        )


def _record(cells: pd.DataFrame, what: str, account: Account) -> str:
    """Note each subject's cells in private, and count them in words."""
    cells = cells[cells.any(axis=1)]
    for subject, row in cells.iterrows():
        names = list(map(str, row.index[row]))
        which = f"{len(names)} measures" if len(names) > _MOST_NAMED else ", ".join(names)
        account.subject_notes.append((subject, f"{which}: {what}"))
    if cells.empty:
        return ""
    account.remarks.append(f"Check the segmentation of {listing(cells.index, 3)} ({what}): see private_subjects.tsv.")
    return f"{int(cells.sum(axis=None)):,} in {len(cells):,} subject{'s' * (len(cells) > 1)}"

"""Find the measurements that a failed segmentation gave, without mistaking disease for one.

A failure lies far from everyone. Atrophy, however severe, comes with other patients who are nearly as far out.
"""

import numpy as np
import pandas as pd
from scipy import special

from pgmpy_brain.data.overall import FEWEST_REGIONS_FOR_A_MEAN

FEWEST_SUBJECTS = 20  # Fewer do not show what is usual.
FAR = 5.0  # standard deviations
_RARE, _ALWAYS_RARE = 0.02, 2  # the share and the number of subjects that may have failed in one column
_GAP = 1.5  # times as far out as the next subject
_MANY, _ALWAYS_FEW = (
    0.1,
    4,
)  # the share and the number of failed cells past which a whole subject fails
_DECILES = 2.563  # standard deviations from the first to the last


def failures(measures: pd.DataFrame) -> pd.DataFrame:
    """Mark the failed cells in columns of one kind, such as thicknesses. A subject may fail in all of them."""
    values = measures.to_numpy(float, copy=True)
    # Failures halve or double a size, which logarithms treat alike.
    sizes = ~(values <= 0).any(axis=0)
    values[:, sizes] = np.log(values[:, sizes])
    scores = _standardized(pd.DataFrame(values, measures.index, measures.columns))
    failed = _isolated(scores)
    if scores.notna().any().sum() < FEWEST_REGIONS_FOR_A_MEAN:
        return failed
    # Regions vary together, so a value can be possible for someone and yet not for this subject.
    level = _standardized(scores.median(axis=1).to_frame())
    shared = level.iloc[:, 0].clip(-3, 3)
    slopes = scores.clip(-3, 3).mul(shared, axis=0).mean() / (shared**2).mean()
    failed |= _isolated(_standardized(scores - np.outer(level, slopes)))
    n_failed = failed.sum(axis=1)
    whole = _isolated(level).iloc[:, 0] | (n_failed > np.maximum(_MANY * scores.count(axis=1), _ALWAYS_FEW))
    return failed | (measures.notna() & whole.to_numpy()[:, None])


def impossible_heads(icv: pd.Series) -> pd.Series:
    """Mark the intracranial volumes that no head in this cohort can have. No head is five times another."""
    return (icv <= 0) | ~(icv / icv.median()).fillna(1).between(0.2, 5)


def failed_heads(icv: pd.Series) -> pd.Series:
    """Mark the impossible intracranial volumes if they are few. Many would be a mixture of units."""
    impossible = impossible_heads(icv)
    return impossible & (icv.count() >= FEWEST_SUBJECTS and impossible.sum() <= _n_rare(len(icv)))


def _n_rare(n_subjects: int) -> int:
    return max(_ALWAYS_RARE, int(_RARE * n_subjects))


def _standardized(values: pd.DataFrame) -> pd.DataFrame:
    """Measure from the median, in a unit that a few wild values do not change."""
    low, middle, high = (values.quantile(share) for share in (0.1, 0.5, 0.9))
    spread = ((high - low) / _DECILES).where((high > low) & (values.count() >= FEWEST_SUBJECTS))
    return (values - middle) / spread


def _isolated(scores: pd.DataFrame) -> pd.DataFrame:
    """Mark the scores that are far out, and well beyond all but a few others at their end."""
    n_rare = min(_n_rare(len(scores)), len(scores) - 1)
    # Few subjects give the unit only roughly, so the limit is Student's for the same tail.
    far, marked = -special.stdtrit(scores.count().clip(1).to_numpy(), special.ndtr(-FAR)), np.zeros(scores.shape, bool)
    for outward in (scores.fillna(0).to_numpy(), -scores.fillna(0).to_numpy()):
        marked |= outward > np.maximum(far, _GAP * np.sort(outward, axis=0)[-1 - n_rare])
    return pd.DataFrame(marked, scores.index, scores.columns)

"""What the cuboids' means are tested against: groups or a score, and covariates."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from pgmpy_brain.data.columns import is_number, too_many_states
from pgmpy_brain.exceptions import InputError, listing

KINDS = ("auto", "groups", "continuous")
_MOST_CODES = 5


@dataclass(frozen=True)
class Target:
    """Each subject's group number or score, and a design matrix of the constant and the covariates."""

    values: np.ndarray
    classes: tuple[Hashable, ...] | None
    nuisance: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        """Keep these subjects, in this order."""
        return replace(self, values=self.values[rows], nuisance=self.nuisance[rows])

    @property
    def columns(self) -> np.ndarray:
        """The score, or an indicator of each group but the first."""
        if self.classes is None:
            return self.values[:, None]
        return (self.values[:, None] == np.arange(1, len(self.classes))).astype(float)

    @property
    def adjusted(self) -> bool:
        """Whether there are covariates."""
        return self.nuisance.shape[1] > 1


def encode_target(column: pd.Series, covariates: pd.DataFrame, kind: str, allow_codes: bool) -> Target:
    """Check and encode the variables of subjects who have all of them. Codes are a few numbers that name groups."""
    name, counts = f"{column.name!r}", column.value_counts()
    counts = counts[counts > 0]
    if len(counts) < 2:
        raise InputError(f"{name} is the same in all {len(column)} subjects. Check its column or cut-off.")
    if kind == "continuous" and not is_number(column):
        raise InputError(f"{name} does not hold numbers, so it cannot be continuous.")
    if kind == "auto" and is_number(column) and len(counts) > 2:
        codes = allow_codes and len(counts) <= _MOST_CODES and counts.min() > 1 and (column % 1 == 0).all()
        kind = "groups" if codes else "continuous"

    nuisance = _nuisance(covariates)
    if kind == "continuous":
        target = Target(_standardized(column, scale=False), None, nuisance)
    else:
        if len(alone := counts.index[counts < 2]):
            raise InputError(f"In {name}, only one subject is in the group {listing(alone)}. Each group needs two.")
        values, classes = pd.factorize(column, sort=True)
        target = Target(values, tuple(classes.tolist()), nuisance)
    fixed, tested = bases(target.nuisance, target.columns)
    if tested.shape[1] < target.columns.shape[1]:
        raise InputError(f"The covariates {listing(covariates.columns)} determine {name}. Leave out the one that does.")
    if len(column) <= fixed.shape[1] + tested.shape[1]:
        raise InputError(f"{len(column)} subjects are too few to test {name}. Add subjects, or use fewer covariates.")
    return target


def _nuisance(covariates: pd.DataFrame) -> np.ndarray:
    columns = [np.ones(len(covariates))]
    for name, column in covariates.items():
        if is_number(column):
            columns.append(_standardized(column))
        elif too_many_states(column.nunique(), len(column)):
            raise InputError(f"The covariate {name!r} is text with {column.nunique()} values. Is it an ID or a date?")
        else:
            columns.append(pd.get_dummies(column, drop_first=True).to_numpy(float))
    return np.column_stack(columns)


def _standardized(column: pd.Series, scale: bool = True) -> np.ndarray:
    values = column.to_numpy(float)
    if not np.isfinite(values).all():
        raise InputError(f"{column.name!r} is infinite for {listing(column.index[np.isinf(values)])}. Empty that cell.")
    return (values - values.mean()) / (values.std() if scale and np.ptp(values) else 1)


def bases(nuisance: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give orthonormal bases of the nuisance, and of what the columns add to it."""
    fixed = linalg.orth(nuisance, rcond=1e-9)
    directions, sizes, _ = np.linalg.svd(columns - fixed @ (fixed.T @ columns), full_matrices=False)
    return fixed, directions[:, sizes > 1e-9 * np.linalg.norm(columns)]

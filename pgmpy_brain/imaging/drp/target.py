"""What the cuboids' means are tested against: groups or a score, and covariates."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pgmpy_brain.data.columns import is_number, numbers
from pgmpy_brain.data.covariates import CovariateBasis, with_codes
from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.data.variables import Declaration, Role, encode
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

    nuisance = np.ones((len(column), 1))
    if kind == "continuous":
        target = Target((numbers(column) - column.mean()).to_numpy(float), None, nuisance)
    else:
        if len(alone := counts.index[counts < 2]):
            raise InputError(f"In {name}, only one subject is in the group {listing(alone)}. Each group needs two.")
        values, classes = pd.factorize(column, sort=True)
        target = Target(values, tuple(classes.tolist()), nuisance)
    target = replace(target, nuisance=_nuisance(covariates, target.columns))
    fixed, tested = bases(target.nuisance, target.columns)
    if tested.shape[1] < target.columns.shape[1]:
        raise InputError(f"The covariates {listing(covariates.columns)} determine {name}. Leave out the one that does.")
    if len(column) <= fixed.shape[1] + tested.shape[1]:
        raise InputError(f"{len(column)} subjects are too few to test {name}. Add subjects, or use fewer covariates.")
    return target


def _nuisance(covariates: pd.DataFrame, outcome: np.ndarray) -> np.ndarray:
    """Give subjects x terms of the covariate basis."""
    columns = encode(covariates, Declaration(dict.fromkeys(covariates.columns, Role.COVARIATE)))
    return CovariateBasis(with_codes(columns, [outcome.T]), range(len(columns.names))).rows.T


def bases(nuisance: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give orthonormal bases of the nuisance, and of what the columns add to it."""
    fixed = LeastSquares(nuisance.T)
    left = fixed.residuals(columns.T)
    kept = np.linalg.norm(left, axis=1) > 1e-7 * np.linalg.norm(columns, axis=0)
    return fixed.directions.T, LeastSquares(left[kept]).directions.T

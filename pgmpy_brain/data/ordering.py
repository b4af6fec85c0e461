"""An order of variables, subjects and states that follows from the values alone.

Random draws are made in this order, so they do not depend on how a table is sorted or on what anything is called.
"""

from dataclasses import replace

import numpy as np

from pgmpy_brain.compiled import helper, kernel
from pgmpy_brain.data.variables import Columns


def in_canonical_order(columns: Columns) -> tuple[Columns, np.ndarray]:
    """Sort the variables, by role first, and the subjects. Also give each subject's former position."""
    roles = np.array([variable.role for variable in columns.variables], np.uint64)
    values = np.nan_to_num(columns.values, nan=np.inf)
    of_variables, of_subjects = _fingerprints(values, np.argsort(values, axis=1), columns.n_states > 0, roles.copy())
    sizes = np.where(columns.n_states, 0, np.fmax.reduce(columns.values, axis=1))
    rows = np.lexsort([sizes, of_variables, roles])
    subjects = np.lexsort([*values[rows], of_subjects])
    return columns.select([columns.names[row] for row in rows]).take(subjects), subjects


def by_first_appearance(codes: np.ndarray) -> np.ndarray:
    """List the distinct values of subjects in canonical order, as they first appear."""
    found, first = np.unique(codes[~np.isnan(codes)], return_index=True)
    return found[np.argsort(first)]


def with_canonical_states(columns: Columns) -> Columns:
    """Renumber the states, unless their order was declared, of subjects in canonical order."""
    variables, values = list(columns.variables), columns.values.copy()
    for row, variable in enumerate(variables):
        if variable.states and not variable.ordered:
            seen = by_first_appearance(np.append(values[row], range(len(variable.states)))).astype(int)
            variables[row] = replace(variable, states=tuple(variable.states[code] for code in seen))
            values[row] = np.interp(values[row], range(len(seen)), np.argsort(seen)) + 0 * values[row]
    return Columns(tuple(variables), values)


@helper
def _mixed(word: np.uint64) -> np.uint64:
    """SplitMix64's finalizer."""
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _fingerprints(
    values: np.ndarray, order: np.ndarray, unordered: np.ndarray, variables: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Hash each value by the subjects who share it, and each subject and variable by its values, in turn.

    Sums make the hashes blind to order. A number also counts by its rank, so a change of units changes nothing.
    """
    d, n = values.shape
    subjects = np.zeros(n, np.uint64)
    for _ in range(4):
        refined = np.zeros(n, np.uint64)
        for row in range(d):
            start, total = 0, np.uint64(0)
            while start < n:
                stop, value = start, variables[row] + np.uint64(0 if unordered[row] else start)
                while stop < n and values[row, order[row, stop]] == values[row, order[row, start]]:
                    value += _mixed(subjects[order[row, stop]])
                    stop += 1
                value = _mixed(value)
                for place in range(start, stop):
                    refined[order[row, place]] += value
                start, total = stop, total + _mixed(value)
            variables[row] = total
        subjects = refined
    return variables, subjects

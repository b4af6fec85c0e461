"""What every resampling method shares: the order of subjects, the blanket of a resample, and joblib."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.data.variables import canonical
from pgmpy_brain.discovery.leaf.posterior import first_room, set_posterior, widened
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.leaf.selection import choose_blanket
from pgmpy_brain.discovery.parent_sets import USUAL_PARENTS, n_sets
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.families.choice import is_external
from pgmpy_brain.parallel import progress

if TYPE_CHECKING:
    import pandas as pd


_OVERHEAD_NANOSECONDS, _VALUE_NANOSECONDS, _SAMPLING_NANOSECONDS = 5e5, 50, 1e9


@dataclass(frozen=True)
class Rule:
    """How a blanket follows from the data, short of the permutation test."""

    name: str
    max_indegree: int | None
    seed: int

    def blanket(self, leaf: Leaf) -> tuple[int, ...]:
        """Give the regions as rows of ``leaf.columns``."""
        posterior = set_posterior(leaf, first_room(leaf, self.max_indegree), self.seed)
        if self.max_indegree is None:
            posterior = widened(leaf, posterior, self.seed, 1)
        chosen = choose_blanket(leaf, posterior, self.name)[0]
        return tuple(sorted([*leaf.prior.candidates[list(chosen)].tolist(), *leaf.prior.required.tolist()]))


def leaves_of(model: BlanketEstimator, regions: pd.DataFrame | None = None) -> dict[Hashable, Leaf]:
    """Give every function's problem, and refuse a score that would go on reading all the subjects."""
    check_is_fitted(model)
    leaves = {function: model.leaf(function, regions) for function in model.posteriors_}
    if any(is_external(leaf.method) for leaf in leaves.values()):
        raise InputError(
            "This model's score keeps its own copy of the data, so it cannot be refitted on other subjects or "
            'thresholds. Fit with scoring_method "k2", "bdeu", "gaussian" or "logistic".'
        )
    return leaves


def refit_nanoseconds(model: BlanketEstimator) -> float:
    """Estimate the time that one core takes to find every function's blanket in one resample."""
    total = 0.0
    for function, found in model.posteriors_.items():
        leaf, room = model.leaf(function), found.max_indegree if found.exact else USUAL_PARENTS
        total += _OVERHEAD_NANOSECONDS + _VALUE_NANOSECONDS * leaf.columns.values.size
        total += n_sets(len(leaf.prior.candidates), room) * leaf.scorer.cost(room)
        total += 0 if found.exact else _SAMPLING_NANOSECONDS
    return total


def subject_order(leaves: Mapping[Hashable, Leaf], *more: np.ndarray) -> np.ndarray:
    """Order subjects by their values, so that random draws do not depend on the order of rows or columns."""
    return np.lexsort(np.vstack([*more, *(leaves[name].columns.values for name in canonical(leaves))]))


def in_parallel(
    work: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], n_tasks: int, description: str, n_jobs: int | None
) -> list[Any]:
    """Give ``work(*task)`` in order: in threads, or on the backend of the caller's ``joblib.parallel_config``."""
    parallel = joblib.Parallel(-1 if n_jobs is None else n_jobs, prefer="threads", return_as="generator")
    return list(progress(parallel(joblib.delayed(work)(*task) for task in tasks), description, total=n_tasks))


def repeated(work: Callable[[int], Any], count: int, batch: int, description: str, n_jobs: int | None) -> list[Any]:
    """Give ``work(0)``, ``work(1)``, ..., sent out in batches so that cheap work is worth sending."""
    starts = range(0, count, batch)
    tasks = ((work, range(start, min(start + batch, count))) for start in starts)
    return [result for results in in_parallel(_each, tasks, len(starts), description, n_jobs) for result in results]


def _each(work: Callable[[int], Any], numbers: range) -> list[Any]:
    return [work(number) for number in numbers]

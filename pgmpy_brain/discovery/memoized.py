"""K2 and BDeu as pgmpy structure scores."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pgmpy.structure_score import BaseStructureScore

from pgmpy_brain.data.columns import check_variables, complete_rows
from pgmpy_brain.data.variables import Declaration, encode
from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.families.states import DirichletScorer

MAX_MEMOIZED = 100_000
StateNames = Mapping[Hashable, Sequence[Any]]


class MemoizedDirichlet(BaseStructureScore):
    """What `MemoizedK2` and `MemoizedBDeu` share."""

    equivalent_sample_size: float | None = None

    def __init__(self, data: pd.DataFrame, state_names: StateNames | None = None) -> None:
        table = complete_rows(data)
        check_variables(table)
        columns = encode(table, Declaration(as_states=True, state_names=state_names))
        super().__init__(table, state_names=dict(zip(columns.names, columns.states, strict=True)))
        self.n_subjects, self.n_left_out = len(table), len(data) - len(table)
        self._position = columns.position
        self._variables = np.arange(len(columns.names))
        self._scorer = DirichletScorer(columns, self._variables[:0], self.equivalent_sample_size)
        self._cached_local_score = lru_cache(MAX_MEMOIZED)(self._local_score)

    def __reduce__(self) -> tuple[Any, ...]:
        # The memo cannot be copied or sent to a worker, and need not be.
        return _rebuild, (type(self), self.get_params())

    def __sklearn_clone__(self) -> MemoizedDirichlet:
        # A score has nothing fitted to forget, so the clones of an estimator share it.
        return self

    def local_score(self, variable: Hashable, parents: Iterable[Hashable]) -> float:
        """Give the log score of ``variable`` with these parents, in any order."""
        return self._cached_local_score(variable, frozenset([parents] if isinstance(parents, str) else parents))

    def _local_score(self, variable: Hashable, parents: frozenset[Hashable]) -> float:
        position = self._position
        if variable not in position or not position.keys() >= parents:
            check_known([variable, *parents], position)
        if variable in parents:
            raise InputError(f"{variable!r} cannot be its own parent.")
        sets = np.array([[position[parent] for parent in parents]], np.int16)
        return self._scorer.score_sets(position[variable], self._variables, sets).item()


def _rebuild(score_type: type[MemoizedDirichlet], parameters: dict[str, Any]) -> MemoizedDirichlet:
    return score_type(**parameters)


class MemoizedK2(MemoizedDirichlet):
    r"""The K2 score of Cooper and Herskovits, compiled and memoized.

    .. math:: \log \prod_j \frac{(r - 1)!}{(N_j + r - 1)!} \prod_k N_{jk}!

    for a child of :math:`r` states, with :math:`N_{jk}` subjects in its state :math:`k` and in the joint state
    :math:`j` of its parents. The latest 100,000 families are remembered.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject. Every value is a state, whatever its type. Subjects with a missing value are left out of
        every family alike, so that all scores can be compared.
    state_names : dict, optional
        The states of some variables, where they include ones that do not occur.

    Attributes
    ----------
    n_subjects, n_left_out : int
        How many subjects were used, and how many had a missing value.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"a": list("xxyyzz"), "b": list("uuvvww"), "c": list("pqrpqr")})
    >>> round(MemoizedK2(data).local_score("c", ("a", "b")), 4)
    -7.4547
    """

    _tags: ClassVar = {"name": "memoized-k2", "supported_datatype": "discrete"}


class MemoizedBDeu(MemoizedDirichlet):
    r"""The BDeu score, on the same counts as `MemoizedK2`. Unlike K2 it scores equivalent graphs alike.

    .. math:: \log \prod_j \frac{\Gamma(s / q)}{\Gamma(N_j + s / q)} \prod_k
              \frac{\Gamma(N_{jk} + s / qr)}{\Gamma(s / qr)}

    for :math:`q` joint states of the parents and an equivalent sample size :math:`s`.

    Parameters
    ----------
    data : pandas.DataFrame
        One row a subject. Every value is a state. Subjects with a missing value are left out of every family alike.
    equivalent_sample_size : float, default 10
        The weight of the prior, in subjects. The default is pgmpy's.
    state_names : dict, optional
        The states of some variables, where they include ones that do not occur.

    Examples
    --------
    >>> import math, pandas as pd
    >>> score = MemoizedBDeu(pd.DataFrame({"a": list("xxxyy"), "b": list("uvwwu")})).local_score
    >>> math.isclose(score("a", ()) + score("b", ("a",)), score("b", ()) + score("a", ("b",)))
    True
    """

    _tags: ClassVar = {"name": "memoized-bdeu", "supported_datatype": "discrete"}

    def __init__(
        self, data: pd.DataFrame, equivalent_sample_size: float = 10, state_names: StateNames | None = None
    ) -> None:
        if not 0 < equivalent_sample_size < np.inf:
            raise InputError(f"equivalent_sample_size must be positive, not {equivalent_sample_size!r}.")
        self.equivalent_sample_size = equivalent_sample_size
        super().__init__(data, state_names)

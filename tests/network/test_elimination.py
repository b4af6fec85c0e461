import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmpy_brain import InputError
from pgmpy_brain.network.elimination import marginal


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_elimination_gives_the_whole_sum(seed, n_kept):
    rng = np.random.default_rng(seed)
    n_states, kept = rng.integers(1, 4, 8).tolist(), rng.permutation(8)[:n_kept].tolist()
    scopes = [sorted({row, *rng.integers(8, size=rng.integers(3)).tolist()}) for row in range(8)]
    factors = [(scope, rng.random([n_states[row] for row in scope])) for scope in scopes]
    expected = np.einsum(*itertools.chain(*((table, scope) for scope, table in factors)), kept)
    np.testing.assert_allclose(marginal(factors, kept, n_states), expected, strict=True)


def test_a_factor_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit"):
        marginal([(pair, np.ones((2, 2))) for pair in itertools.combinations(range(40), 2)], [0], [2] * 40)

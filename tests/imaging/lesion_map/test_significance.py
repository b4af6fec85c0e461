import numpy as np
import pandas as pd
import pytest

from pgmpy_brain.imaging.lesion_map.problem import Variables
from pgmpy_brain.imaging.lesion_map.significance import p_value

N = 200


def p_of(scores, loads, sign=0.0):
    leaf, _ = Variables(pd.DataFrame({"F": scores}), False, "gaussian").leaf(loads[:1].T)
    return p_value(leaf, loads[:, leaf.subjects].astype(np.float32), sign, 0.025, 0).value


@pytest.mark.parametrize("seed", range(3))
def test_two_weak_sites_pass_together_only_if_they_push_the_same_way(seed):
    values = np.random.default_rng(seed).normal(size=(503, N))
    first, second, noise = np.linalg.qr((values[:3] - values[:3].mean(axis=1, keepdims=True)).T)[0].T
    loads = np.vstack([first, second, values[3:]])
    # Each site has z = 3.9. The best of 500 loads of noise reaches that in about one study in 25.
    weak, rest = 3.9 / N**0.5, (1 - 2 * 3.9**2 / N) ** 0.5 * noise
    assert p_of(weak * (first + second) + rest, loads) < 0.025 < p_of(weak * (first + second) + rest, loads[1:])
    assert p_of(weak * (first - second) + rest, loads) > 0.025
    assert p_of(weak * (first + second) + rest, loads, sign=-1) > 0.025

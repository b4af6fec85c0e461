import numpy as np
import pandas as pd
import pytest

from pgmpy_brain import InputError
from pgmpy_brain.data.codes import check_missing_codes

RNG = np.random.default_rng(0)
COLUMNS = {
    "percent": RNG.integers(20, 80, 80),
    "nihss": RNG.integers(0, 36, 80),
    "age": RNG.integers(30, 90, 80),
    "z": RNG.normal(size=80),
    "yes": RNG.integers(0, 2, 80),
    "load": RNG.random(80) * (RNG.random(80) < 0.3),
    "voxels": np.r_[np.zeros(75), 1, 2, 2, 5, 12],
    "volume": RNG.lognormal(8, 1, 80).round(),
    "time": RNG.integers(300, 900, 80),
    "change": RNG.integers(-20, 20, 80),
    "few": np.array([3, 5, 8]),
}


def column(name, extra):
    return pd.DataFrame({name: np.r_[COLUMNS[name], extra, np.nan]})


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("percent", [999]),
        ("percent", [888, 999, 999]),
        ("percent", [-9999, 999]),
        ("percent", [-9]),
        ("percent", [999] * 200),
        ("nihss", [99]),
        ("nihss", [97, 98, 99]),
        ("nihss", [-1, -1, -1, -99]),
        ("age", [777]),
        ("age", [999.9]),
        ("age", [-32768]),
        ("age", [10000, 10000]),
        ("z", [-99]),
        ("z", [-999, -888]),
        ("yes", [9, 9]),
        ("load", [-1]),
        ("load", [99]),
        ("voxels", [9999]),
        ("volume", [-999]),
        ("time", [9999]),
        ("change", [-999]),
        ("few", [-999]),
    ],
)
def test_a_code_is_refused_until_it_is_called_real(name, extra):
    with pytest.raises(InputError, match=f"'{name}' has .*--missing"):
        check_missing_codes(column(name, extra))
    check_missing_codes(column(name, extra), not_missing=extra)


def test_numbers_kept_as_text_are_checked_too():
    with pytest.raises(InputError, match="has 999"):
        check_missing_codes(column("age", [999]).astype(str))


def test_calling_one_value_real_does_not_hide_another():
    with pytest.raises(InputError, match="has -9999"):
        check_missing_codes(column("percent", [-9999, 999]), not_missing=999)


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("percent", [99]),
        ("percent", [99, 99, 98]),
        ("age", [99]),
        ("volume", [250_000, 412_345, 9999]),
        ("time", [999]),
        ("time", [4212, 15_873]),
        ("time", [5000, 5000, 5000]),
        ("voxels", [99]),
        ("voxels", [888]),
        ("nihss", [-1]),
        ("change", [-9, -33]),
        ("few", [99]),
    ],
)
def test_a_real_extreme_is_kept(name, extra):
    check_missing_codes(column(name, extra))


def test_skewed_measurements_are_not_taken_for_codes():
    rng = np.random.default_rng(1)
    volumes = rng.lognormal(rng.uniform(2, 10, 300), 1.5, (60, 300)).round()
    loads = (100 * rng.beta(0.4, 1.5, (60, 300)) * (rng.random((60, 300)) < rng.uniform(0.02, 0.6, 300))).round()
    check_missing_codes(pd.DataFrame(np.c_[volumes, loads]))

import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of the project."""
    if not os.environ.get("PGMPY_BRAIN_DATA"):
        pytest.skip("set PGMPY_BRAIN_DATA to run the tests on real data")
    return Path(os.environ["PGMPY_BRAIN_DATA"])


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    # Test workers share the cores.
    with threadpool_limits(1, "blas"):
        yield

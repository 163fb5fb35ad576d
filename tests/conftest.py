import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pytest
from postgres import location, postgres, postgres_url  # noqa: F401


@pytest.fixture
def rng():
    return np.random.default_rng(0)

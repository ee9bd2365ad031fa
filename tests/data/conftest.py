import numpy as np
import pandas as pd
import pytest


def _people():
    rng, n = np.random.default_rng(0), 120
    return pd.DataFrame(
        {
            "y": rng.integers(0, 2, n),
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "g": rng.choice(["a", "b", "c"], n),
            "h": rng.choice(["u", "v"], n),
            "k": rng.integers(1, 4, n),
            "b": rng.random(n) < 0.4,
        }
    )


@pytest.fixture
def people():
    """A small table with a column of each kind, for the test to change as it likes."""
    return _people()


@pytest.fixture(scope="session")
def fixed_people():
    """The same table for property tests, which must leave it alone."""
    return _people()

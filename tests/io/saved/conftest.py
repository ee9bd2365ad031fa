import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl

COUNT = 60


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    dose = rng.lognormal(2, 0.7, COUNT)
    return pd.DataFrame(
        {
            "y": rng.binomial(1, dose**2 / (50 + dose**2)),
            "dose µg": dose,
            "群": rng.choice(["北/1", "None", '<b>"é"'], COUNT),
            "site": rng.integers(1, 4, COUNT),
            "flag": rng.random(COUNT) < 0.5,
            "n": rng.integers(1, 5, COUNT),
            "shift": rng.normal(0, 0.3, COUNT),
            "name": [f"patient{i}" for i in range(COUNT)],
            "ward": [f"ward{i % 20}" for i in range(COUNT)],
        }
    )


@pytest.fixture(scope="module")
def fit(frame):
    return bl.Model("y ~ log(`dose µg`) + 群", frame.set_index("name")).fit(draws=400, seed=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"

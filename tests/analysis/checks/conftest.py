import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl


@pytest.fixture(scope="session")
def pupils():
    """Make pupils in classes in schools, marked by raters who cross both."""

    def rows(schools=12, size=12, sd=1.0, seed=0):
        rng = np.random.default_rng(seed)
        school = np.repeat(np.arange(schools), size)
        room, rater = np.arange(len(school)) % 2, rng.integers(5, size=len(school))
        x, own = rng.normal(size=len(school)), rng.normal(size=(schools, 3))
        latent = x + sd * (own[school, 2] + own[school, room] / 2) + rng.logistic(size=len(x))
        table = {"school": school, "room": room, "rater": rater, "x": x, "y": (latent > 0) * 1}
        return pd.DataFrame(table | {"grade": np.digitize(latent, [-1, 1])})

    return rows


@pytest.fixture(scope="session")
def schools_fit(pupils):
    return bl.Model("y ~ x + (1 | school)", pupils()).fit(draws=1000, seed=1)

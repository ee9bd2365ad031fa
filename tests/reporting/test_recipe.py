import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.reporting.recipe import python_call

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        'it\'s "x"': rng.normal(size=30),
        "g": rng.choice(["a", "b"], 30),
        "y": rng.choice(["ill", "well"], 30),
        "k": rng.integers(0, 4, 30),
        "w": rng.integers(1, 4, 30),
    }
)
FORMULA = 'y ~ `it\'s "x"` + g'
X, Y, SHIFT = np.column_stack([np.ones(30), rng.normal(size=30)]), DATA["k"] > 1, rng.random(30)
SCOPE = {"data": DATA, "X": X, "y": Y, "offset": SHIFT, "cluster": np.arange(30) // 2}
FITS = {
    "no seed given": lambda: bl.Model(FORMULA, DATA, event="ill", weights="w").fit(draws=200),
    "priors by term": lambda: bl.Model(
        FORMULA, DATA, event="well", offset=SHIFT, prior={"g[T.b]": bl.StudentT(3, 0.1, 1 / 3)}
    ).fit(draws=1000, seed=2),
    "survey": lambda: bl.Model(
        FORMULA, DATA, event="ill", sampling_weights="w", cluster=SCOPE["cluster"]
    ).fit(draws=200),
    "powers": lambda: bl.Model(FORMULA, DATA, event="ill", power_weights="w").fit(draws=200),
    "constant trials": lambda: bl.Model("k ~ g", DATA, trials=3, prior=bl.Flat()).fit(
        "rejection", proposals=500, seed=3
    ),
    "arrays": lambda: bl.Model.from_arrays(
        X, Y, names=["one", "z"], offset=SHIFT, prior=bl.Normal(0, cov=[[2, 0.5], [0.5, 1]])
    ).fit("hmc", seed=4),
}


@pytest.mark.parametrize("name", FITS)
def test_the_call_gives_the_same_draws(name):
    fit, scope = FITS[name](), dict(SCOPE)
    exec(python_call(fit), scope)
    pd.testing.assert_frame_equal(scope["fit"].draws, fit.draws, check_exact=True)

import numpy as np
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis.sweep import sweep


def test_each_variable_changes_alone(births, births_fit, births_probabilities):
    values = {"age": [15, 30, 45], "lwt": [100.0], "smoke": [0, 1], "race": ["white", "black"]}
    for name, averages in sweep(births_fit, values).items():
        changed = (births.assign(**{name: value}) for value in values[name])
        np.testing.assert_allclose(
            averages, [births_probabilities(r).mean(axis=1) for r in changed]
        )


def test_weights_and_a_variable_that_is_also_the_offset(simulated):
    rows = simulated(50).assign(n=np.arange(1, 51))
    fit = bl.Model("y ~ x + g", rows, offset="x", weights="n").fit(draws=100, seed=1)
    p = expit(fit.draws.to_numpy() @ [np.ones(50), np.full(50, 2), rows["g"]] + 2)
    np.testing.assert_allclose(sweep(fit, {"x": [2]})["x"][0], np.average(p, 1, rows["n"]))

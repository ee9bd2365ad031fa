import numpy as np
import pytest

import bayeslogit as bl
from tests.problems import BIOASSAY, THREE_POINTS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "gibbs"}, "Choose from auto, ancestral, rejection, hmc, nuts"),
        ({"draws": 0}, "draws must be a whole number"),
        ({"draws": 2.5}, "draws must be a whole number"),
        ({"draws": 10**12}, "Ask for at most 125,000,000"),
        ({"sampler": "rejection", "proposals": 10**12}, "Ask for at most"),
        ({"proposals": 100}, "needs sampler='ancestral' or 'rejection'"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(bl.DataError, match=message):
        bl.Model("y ~ x", THREE_POINTS).fit(**options)


def test_changing_the_arrays_afterwards_does_not_change_the_model():
    x, y = np.column_stack([np.ones(4), BIOASSAY.log_dose]), BIOASSAY.deaths.to_numpy(float)
    model = bl.Model.from_arrays(x, y, trials=BIOASSAY.animals.to_numpy())
    x[:], y[:] = 0, 1
    assert model.mle().coef.to_numpy() == pytest.approx([0.8466, 7.7488], abs=5e-5)


def test_an_estimate_predicts_with_the_offset():
    data = BIOASSAY.assign(o=2 * BIOASSAY.log_dose)
    plain = bl.Model("deaths ~ log_dose", data, trials="animals").mle()
    shifted = bl.Model("deaths ~ log_dose", data, trials="animals", offset="o").mle()
    assert shifted.predict(data).to_numpy() == pytest.approx(plain.predict(data))
    assert "deaths" in repr(shifted)


def test_the_model_of_a_fit_reproduces_it():
    fit = bl.Model("y ~ x", THREE_POINTS, prior={"x": bl.Normal(1, 2)}).fit(draws=100)
    assert bl.Model.of(fit).fit(seed=fit.seed, **fit.request).draws.equals(fit.draws)
    assert "x: Normal(1, 2)" in repr(bl.Model.of(fit))

"""Small inputs on which other tools go wrong, through the public interface.

The expected values come from other software and from quadrature.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeslogit as bl

pytestmark = pytest.mark.filterwarnings("error")
CASES = Path(__file__).parent / "cases"
WIDE = bl.Normal(0, 2.5)
PLAIN_MLE = (-3.85164, 1.18512)


def table(name):
    return bl.read_table(CASES / f"{name}.csv")


def assert_digits(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-7)


def assert_posterior(model, mean, sd):
    draws = model.fit(draws=40_000, seed=1).draws.to_numpy()
    error = np.array(sd) / np.sqrt(len(draws))
    assert (abs(draws.mean(axis=0) - mean) < 4 * error).all()
    assert (abs(draws.std(axis=0) - sd) < 4 * error).all()


def test_complete_separation():
    model = bl.Model("y ~ x", table("sep_complete"), prior=WIDE)
    with pytest.raises(bl.SeparationError):
        model.mle()
    assert_digits(model.map().coef, (-3.28525, 1.33858))
    assert_posterior(model, (-3.77389, 1.5929), (1.61183, 0.618254))


def test_quasi_separation():
    data = table("sep_quasi")
    model = bl.Model("y ~ x + z", data, prior=WIDE)
    assert model.separation() == {"z": np.inf}
    with pytest.raises(bl.SeparationError, match="z"):
        model.mle()
    assert_digits(bl.Model("y ~ x", data[data.z == 0]).mle().coef, (-8.24718, 2.13703))
    assert_digits(model.map().coef, (-2.65968, 0.745215, 2.17446))


@pytest.mark.parametrize(
    ("name", "formula", "coef", "se"),
    [
        ("irls_diverge", "y ~ x", (-3.61092, -4.99721), (1.01342, 1.50898)),
        ("timestamp", "y ~ t", (-282622, 0.0001646), (150944, 8.79102e-05)),
    ],
)
def test_hard_but_finite_estimates(name, formula, coef, se):
    model = bl.Model(formula, table(name))
    assert model.separation() == {}
    assert_allclose(model.mle().coef, coef, rtol=1e-5)
    assert_allclose(model.mle().se, se, rtol=1e-5)


def test_far_out_value_does_not_overflow():
    model = bl.Model("y ~ x", table("exp_overflow"))
    assert model.separation() == {}
    assert_digits(model.mle().coef, PLAIN_MLE)
    predicted = model.mle().predict([{"x": -40}, {"x": -2000}, {"x": 2000}])
    assert_allclose(predicted, (5.49072e-23, 0, 1), rtol=1e-5)


def test_collinear_columns_are_named():
    with pytest.raises(bl.DataError, match="total"):
        bl.Model("y ~ x + a + total", table("collinear")).mle()
    assert_digits(
        bl.Model("y ~ x + a", table("collinear")).mle().coef, (-3.42264, 1.80555, -0.54744)
    )


def test_true_is_the_event():
    model = bl.Model("y ~ x", table("bool_outcome"))
    assert_digits(model.mle().coef, PLAIN_MLE)
    assert "y = True" in str(model.fit(seed=1))


def test_outcome_coded_one_and_two_needs_an_event():
    with pytest.raises(bl.DataError, match=r"1, 2.*event="):
        bl.Model("y ~ x", table("outcome_1_2"))
    assert_digits(bl.Model("y ~ x", table("outcome_1_2"), event=2).mle().coef, PLAIN_MLE)


def test_outcome_in_two_letter_cases():
    data = table("outcome_typo")
    assert_digits(bl.Model("y ~ x", data).mle().coef, PLAIN_MLE)
    data.loc[0, "y"] = "maybe"
    with pytest.raises(bl.DataError, match="'maybe', 'no', 'yes'"):
        bl.Model("y ~ x", data)


def test_constant_outcome():
    model = bl.Model("y ~ 1", table("all_ones"), prior=WIDE)
    with pytest.raises(bl.SeparationError):
        model.mle()
    assert_digits(model.map().coef, [2.90892])
    assert_posterior(model, [3.4085], [1.40629])


def test_weights_are_repeated_rows():
    estimate = bl.Model("y ~ x", table("freq_weights"), weights="w").mle()
    assert_digits(estimate.coef, (-6.64731, 1.95107))
    assert_digits(estimate.se, (1.60109, 0.444886))


def test_negative_weight():
    with pytest.raises(bl.DataError, match=r"'w'.* data row 5\."):
        bl.Model("y ~ x", table("negative_weight"), weights="w")


def test_unseen_level():
    fit = bl.Model("y ~ x + g", table("unseen_level")).fit(seed=1)
    with pytest.raises(bl.DataError, match="'g' has 'q'"):
        fit.predict([{"x": 3, "g": "q"}])


def test_shuffled_index():
    data = table("shuffled_index")
    x = data[["x"]].assign(one=1)[["one", "x"]]
    with pytest.raises(bl.DataError, match="indexes of X and y differ"):
        bl.Model.from_arrays(x.sort_values("x", ascending=False), data.y)
    assert_digits(bl.Model.from_arrays(x, data.y).mle().coef, PLAIN_MLE)


def test_level_named_none():
    model = bl.Model("y ~ pain", table("none_level"))
    assert model.data.tally.rows == 12
    assert model.terms == ("Intercept", "pain[T.None]", "pain[T.Severe]")
    assert_digits(model.mle().coef, (0, -0.405465, 0.693147))


def test_bare_power():
    data = table("power_ignored")
    with pytest.raises(bl.DataError, match=r"I\(x\*\*2\)"):
        bl.Model("y ~ x + x**2", data)
    assert_digits(bl.Model("y ~ x + I(x**2)", data).mle().coef, (6.35776, -5.37172, 0.895597))


def test_saved_fit_predicts_the_same_in_a_new_process(tmp_path):
    model = bl.Model("y ~ log(x)", table("pickle_fit"))
    assert_digits(model.mle().coef, (-3.54029, 3.25198))
    fit = model.fit(seed=1)
    bl.save(fit, tmp_path / "fit.nc")
    script = (
        "import sys, bayeslogit as bl; "
        "print(bl.load(sys.argv[1]).predict([{'x': 3}]).to_numpy().tolist())"
    )
    command = [sys.executable, "-c", script, tmp_path / "fit.nc"]
    output = subprocess.run(command, capture_output=True, check=True, cwd=CASES.parents[1]).stdout
    assert_array_equal(json.loads(output), fit.predict([{"x": 3}]))


def test_prior_is_on_the_intercept_as_written():
    model = bl.Model("y ~ x", table("intercept_prior"), prior=bl.Normal(0, 1))
    assert_posterior(model, (-1.03227, 0.461748), (0.791512, 0.274318))


def test_seed():
    first, again, other = (bl.Model("y ~ x", table("seed")).fit(seed=seed) for seed in (5, 5, 6))
    assert_frame_equal(first.draws, again.draws, check_exact=True)
    assert_array_equal(first.predict_draws([{"x": 3}]), again.predict_draws([{"x": 3}]))
    assert not first.draws.equals(other.draws)

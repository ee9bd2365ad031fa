from ast import literal_eval

import numpy as np
import pytest
from scipy.special import logit

import bayeslogit as bl

ENDS = ["median", "lower", "upper"]


def quantiles(draws):
    return np.quantile(draws, [0.5, 0.025, 0.975])


def test_the_bioassays_ld50_matches_quadrature(assay):
    model = bl.Model("deaths ~ log_dose", assay, trials="animals", prior=bl.Flat())
    dose = model.fit(draws=20_000, seed=1).dose_at(0.5, "log_dose")
    assert dose["median"] == pytest.approx(-0.1117, abs=0.003)
    assert dose[["lower", "upper"]].tolist() == pytest.approx([-0.2758, 0.1034], abs=0.012)


@pytest.mark.parametrize("p", [0.5, 0.99, 1e-6])
def test_through_a_logarithm_and_beyond_the_data(assay, p):
    rows = assay.assign(dose=np.exp(assay["log_dose"]))
    fit = bl.Model("deaths ~ log(dose)", rows, trials="animals").fit(draws=1000, seed=1)
    exact = np.exp((logit(p) - fit.draws["Intercept"]) / fit.draws["log(dose)"])
    np.testing.assert_allclose(fit.dose_at(p, "dose")[ENDS], quantiles(exact), rtol=1e-8)


def test_at_stated_values_with_an_offset(simulated):
    rows = simulated(400, lambda x, g: -2 * x + g).assign(shift=0.3)
    rows["g"] = rows["g"].map({0: "a", 1: "b"})
    fit = bl.Model("y ~ x * g", rows, offset="shift").fit(draws=500, seed=1)
    b = fit.draws
    exact = (logit(0.2) - b["Intercept"] - b["g[T.b]"] - 1) / (b["x"] + b["x:g[T.b]"])
    dose = fit.dose_at(0.2, "x", at={"g": "b", "shift": 1})
    np.testing.assert_allclose(dose[ENDS], quantiles(exact))
    assert dose["P(slope > 0)"] == 0
    with pytest.raises(bl.DataError, match=r"at={'g': 'a', 'shift': 0}"):
        fit.dose_at(0.2, "x")


def test_a_doubtful_slope_is_said(simulated):
    fit = bl.Model("y ~ x", simulated(60, lambda x, g: 0 * x, seed=1)).fit(draws=500, seed=1)
    with pytest.warns(bl.BayesLogitWarning, match="sign of the slope in x is in doubt"):
        dose = fit.dose_at(0.9, "x")
    assert dose["P(slope > 0)"] == (fit.draws["x"] > 0).mean()
    exact = (logit(0.9) - fit.draws["Intercept"]) / fit.draws["x"]
    np.testing.assert_allclose(dose[ENDS], quantiles(exact))


def test_a_curve_that_turns(simulated):
    rows = simulated(1000, lambda x, g: 1 - x**2)
    fit = bl.Model("y ~ x + I(x**2)", rows).fit(draws=500, seed=1)
    with pytest.raises(bl.DataError, match="between="):
        fit.dose_at(0.5, "x")
    c, b, a = fit.draws.to_numpy().T
    exact = (-b - np.sqrt(b**2 - 4 * a * c)) / (2 * a)
    np.testing.assert_allclose(fit.dose_at(0.5, "x", between=(0, 3))[ENDS], quantiles(exact))
    with pytest.raises(bl.DataError, match="does not reach"):
        fit.dose_at(0.99, "x")


def test_a_spline_is_not_followed_past_its_range(simulated):
    fit = bl.Model("y ~ bs(x, df=3)", simulated(300)).fit(draws=500, seed=1)
    high = fit.predict({"x": [fit.design.variables["x"].high]})
    with pytest.warns(bl.BayesLogitWarning, match="no value of x"):
        dose = fit.dose_at(high["mean"].item(), "x")
    assert dose["upper"] == np.inf
    assert 0 < dose["lower"] < fit.design.variables["x"].high


@pytest.mark.parametrize("between", [None, (0, 1e6)])
@pytest.mark.parametrize("term", ["I(1 / dose)", "I(dose ** -1)"])
def test_the_search_stops_at_a_pole(case, term, between):
    fit = bl.Model(f"dead ~ {term}", case("dose_transform"), trials="n").fit(seed=1)
    intercept, slope = fit.draws.to_numpy().T
    exact = np.where(intercept > logit(0.7), slope / (logit(0.7) - intercept), 1e300)
    dose = fit.dose_at(0.7, "dose", between=between)[ENDS]
    np.testing.assert_allclose(dose, quantiles(exact))
    assert dose.tolist() == pytest.approx([5.0, 3.4, 12], rel=0.12)


def test_a_pole_among_the_data_is_no_crossing(simulated):
    rows = simulated(600, lambda x, g: 1 / x)
    fit = bl.Model("y ~ I(1 / x)", rows, prior=bl.Flat()).fit(draws=200, seed=1)
    intercept, slope = fit.draws.to_numpy().T
    exact = slope / (logit(0.8) - intercept)
    np.testing.assert_allclose(fit.dose_at(0.8, "x")[ENDS], quantiles(exact))


def test_the_suggested_values_can_be_used(simulated):
    rows = simulated(300).assign(time=1_700_040_000.0 + np.arange(300))
    fit = bl.Model("y ~ x + bs(time, df=3)", rows).fit(draws=200, seed=1)
    with pytest.raises(bl.DataError, match="at=") as refusal:
        fit.dose_at(0.5, "x")
    at = literal_eval(str(refusal.value).split("at=")[1].rstrip("."))
    median = fit.dose_at(0.5, "x", at=at)["median"]
    assert np.median(fit.predict_draws(at | {"x": median})) == pytest.approx(0.5, abs=0.005)


def test_refusals(births_fit):
    with pytest.raises(bl.DataError, match="between 0 and 1"):
        births_fit.dose_at(50, "age")
    with pytest.raises(bl.DataError, match="not a numeric range"):
        births_fit.dose_at(0.5, "race")


def test_several_probabilities_give_a_row_each(three_forms):
    fit = three_forms["counts"]
    table, (intercept, slope) = fit.dose_at([0.1, 0.9], "log_dose"), fit.draws.to_numpy().T
    assert table.index.tolist() == [0.1, 0.9]
    expected = [np.median((sign * np.log(9) - intercept) / slope) for sign in (-1, 1)]
    np.testing.assert_allclose(table["median"], expected)


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ({"lwt": 120, "smoke": 1, "race": "white", "low": 1}, "'low', which the model does not"),
        ({"lwt": 120, "smoke": 1, "race": "white", "age": 20}, "'age', which is the dose itself"),
        ({"lwt": [120, 130], "smoke": 1, "race": "white"}, "one value of lwt"),
        ({"lwt": 120, "smoke": 1}, "depends on race\\."),
    ],
)
def test_a_wrong_at_is_refused_for_its_own_cause(births_fit, at, cause):
    with pytest.raises(bl.DataError, match=cause):
        births_fit.dose_at(0.5, "age", at=at)

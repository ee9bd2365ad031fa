from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis.estimands import population

CONTRASTS = {
    "difference": lambda a, b: b - a,
    "ratio": lambda a, b: b / a,
    "odds_ratio": lambda a, b: b * (1 - a) / (a * (1 - b)),
}


def assert_summarises(row, draws, rtol=1e-7):
    expected = np.array([draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])])
    if row.index[0] == "median" and expected[3] > 10 * expected[2]:  # too skewed a ratio
        expected[:2] = np.nan
    np.testing.assert_allclose(row[["mean", "sd", "lower", "upper"]], expected, rtol=rtol)
    if "map" not in row:
        assert row["median"] == pytest.approx(np.median(draws), rel=rtol)


@pytest.mark.parametrize("scale", CONTRASTS)
@pytest.mark.parametrize(
    ("variable", "values", "pair"),
    [
        ("smoke", None, (0, 1)),
        ("race", None, ("black", "white")),
        ("race", ["white", "other"], ("white", "other")),
        ("lwt", (100, 150.5), (100, 150.5)),
    ],
)
def test_contrasts(births, births_fit, births_probabilities, scale, variable, values, pair):
    means = [births_probabilities(births.assign(**{variable: v})).mean(axis=1) for v in pair]
    row = births_fit.effect(variable, scale, values=values).loc[f"{pair[1]} vs {pair[0]}"]
    assert_summarises(row, CONTRASTS[scale](*means))
    assert row["p_increase"] == np.mean(means[1] > means[0])


def test_by_group_across_stretches(births, births_fit, births_probabilities, monkeypatch):
    monkeypatch.setattr(
        population, "slices", lambda count, _: [slice(i, i + 9) for i in range(0, count, 9)]
    )
    table = births_fit.effect("smoke", by="race")
    assert list(table.index.get_level_values("race")) == ["black", "other", "white"]
    for race, rows in births.groupby("race"):
        off, on = (births_probabilities(rows.assign(smoke=v)).mean(axis=1) for v in (0, 1))
        assert_summarises(table.loc[race, "1 vs 0"], on - off)


def test_the_average_slope_through_a_transform(births, births_fit, births_probabilities):
    p = births_probabilities(births)
    slope = (p * (1 - p) / births["lwt"].to_numpy()).mean(axis=1) * births_fit.draws["log(lwt)"]
    level = p.mean(axis=1)
    expected = [slope, np.exp(slope / level), np.exp(slope / level / (1 - level))]
    for scale, draws in zip(CONTRASTS, expected, strict=True):
        assert_summarises(births_fit.effect("lwt", scale).loc["per unit"], draws, rtol=1e-5)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-9), (1.7e9, 1e6), (2010, 1), (-50, 3)])
def test_the_slope_in_any_units(simulated, origin, unit):
    rows = simulated(200).assign(x=lambda rows: origin + unit * rows["x"])
    fit = bl.Model("y ~ x * g", rows).fit(draws=200, seed=1)
    p, draws = fit.predict_draws(), fit.draws
    rise = draws[["x"]].to_numpy() + draws[["x:g"]].to_numpy() * rows["g"].to_numpy()
    assert_summarises(fit.effect("x").iloc[0], (p * (1 - p) * rise).mean(axis=1), rtol=1e-4)


def test_a_spline_has_a_slope_up_to_its_ends(births):
    formulas = ["low ~ bs(age, df=3)", "low ~ age + I(age**2) + I(age**3)"]
    fits = [bl.Model(f, births, prior=bl.Flat()).fit(draws=100, seed=1) for f in formulas]
    spline, cubic = (replace(f, draws=f.mode.coef.to_frame().T).effect("age") for f in fits)
    assert spline["mean"].item() == pytest.approx(cubic["mean"].item(), rel=1e-4)


@pytest.mark.parametrize("term", ["I(age > 25)", "I(age > 25.5)", "sqrt(age - 14)"])
def test_a_threshold_has_no_slope(births, term):
    fit = bl.Model(f"low ~ {term}", births).fit(draws=100, seed=1)
    with pytest.raises(bl.DataError, match=r"no slope.*values="):
        fit.effect("age")


def test_a_step_beside_a_slope_needs_values_and_the_advice_gives_the_rise(case):
    fit = bl.Model("y ~ bmi + I(bmi > 30)", case("slope_jump"), trials="n").fit(seed=1)
    with pytest.raises(bl.DataError, match="has a step") as refusal:
        fit.effect("bmi")
    advice = str(refusal.value).split("as in ")[1].split(", or see")[0]
    assert eval(f"fit.{advice}")["median"].item() == pytest.approx(0.74 - 0.37, abs=0.02)
    curve = fit.curve("bmi")["mean"]
    jump = curve.diff().argmax()
    assert curve.index[[jump - 1, jump]].tolist() == pytest.approx([30, 30], abs=0.01)


def test_a_number_made_into_levels_has_a_curve_at_those_that_were_seen(case):
    fit = bl.Model("y ~ C(bmi / 2)", case("slope_jump"), trials="n").fit(draws=500, seed=1)
    curve = fit.curve("bmi")["mean"]
    assert curve.index.tolist() == list(range(21, 40, 2))
    np.testing.assert_allclose(curve, case("slope_jump")["y"] / 100, atol=0.03)


def test_a_ratio_leads_with_its_median_and_has_no_mean_where_that_is_infinite(case):
    model = bl.Model("y ~ arm", case("ratio_mean"), trials="n", prior=bl.Flat())
    fit = model.fit(draws=20_000, seed=1)
    # Under a flat prior on the log odds, each arm's risk is Beta(events, non-events).
    a, b = (stats.beta(y, 20 - y).rvs(400_000, random_state=y) for y in (1, 9))
    for scale in ("ratio", "odds_ratio"):
        row = fit.effect("arm", scale).iloc[0]
        assert row.index[0] == "median"
        assert row["median"] == pytest.approx(np.median(CONTRASTS[scale](a, b)), rel=0.03)
        assert row[["mean", "sd"]].isna().all()
        assert bl.summarise(fit.effect_draws("arm", scale))["mean"].isna().all()
    assert fit.effect("arm").notna().all(axis=None)
    assert bl.summarise(fit.effect_draws("arm")).notna().all(axis=None)
    with pytest.raises(bl.DataError, match="in a list, not a dict"):
        fit.effect("arm", values={"b": 1, "a": 0})


def test_names_and_levels_are_matched_as_in_new_rows(births):
    fit = bl.Model("low ~ age + C(smoke)", births).fit(draws=100, seed=1)
    assert fit.effect("SMOKE", values=["0", "1"]).equals(fit.effect("smoke"))
    with pytest.raises(bl.DataError, match="Did you mean 'smoke'"):
        fit.effect("C(smoke)[T.1]")


@pytest.mark.parametrize("values", [None, (-0.5, 0.5)])
def test_counts_and_weights_are_repeated_rows(three_forms, values):
    *others, repeated = (fit.effect("log_dose", values=values) for fit in three_forms.values())
    for table in others:
        pd.testing.assert_frame_equal(table, repeated)


def test_offsets_and_odds_whose_probability_rounds_to_one(simulated):
    rows = simulated(40).assign(shift=60.0, y=1)
    fit = bl.Model("y ~ g", rows, offset="shift", prior=bl.Normal(0, 1)).fit(draws=200, seed=1)
    assert_summarises(fit.effect("g", "odds_ratio").iloc[0], np.exp(fit.draws["g"]))


def test_values_far_outside_the_data(simulated):
    fit = bl.Model("y ~ x", simulated(200)).fit(draws=200, seed=1)
    assert fit.effect("x", values=(-1e5, 1e5))["mean"].item() == 1


def test_curve(births, births_fit, births_probabilities):
    table = births_fit.curve("lwt")
    assert (table.index[0], table.index[-1], len(table)) == (80, 250, 25)
    rows = births.assign(lwt=table.index[7])
    assert_summarises(table.iloc[7], births_probabilities(rows).mean(axis=1))
    at_mode = births_probabilities(rows, births_fit.mode.coef.to_frame().T)
    assert table["map"].iloc[7] == pytest.approx(at_mode.mean())
    rows = births[births["smoke"] == 1].assign(race="other")
    row = births_fit.curve("race", by="smoke").loc[1, "other"]
    assert_summarises(row, births_probabilities(rows).mean(axis=1))


def test_a_far_out_value_does_not_take_all_of_a_curves_points(simulated):
    rows = simulated(100)
    rows.loc[0, ["x", "y"]] = [1e6, 1]
    grid = bl.Model("y ~ x", rows).fit(draws=100, seed=1).curve("x").index
    assert (grid < 3).sum() >= 12
    assert (grid > 1e5).sum() >= 10


def test_arrays_have_their_columns_as_variables(simulated):
    rows = simulated(100)
    x = np.column_stack([np.ones(100), rows["x"], rows["g"]])
    fit = bl.Model.from_arrays(x, rows["y"]).fit(draws=200, seed=1)
    on, off = (expit(fit.draws.to_numpy() @ (x * [1, 1, 0] + [0, 0, g]).T) for g in (1, 0))
    assert_summarises(fit.effect(fit.draws.columns[2]).iloc[0], (on - off).mean(axis=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variable": "smok"}, "Did you mean 'smoke'"),
        ({"variable": "smoke", "by": "ht"}, "not one of the fit's columns"),
        ({"variable": "smoke", "scale": "risk"}, "odds_ratio"),
        ({"variable": "race", "values": ["white", "green"]}, "no level 'green'"),
        ({"variable": "age", "values": [20]}, "at least 2"),
        ({"variable": "age", "values": [20, np.nan]}, "cannot be set to nan"),
        ({"variable": "lwt", "values": [0, 100]}, r"'lwt' is 0\. Choose .* from 80 to 250"),
        ({"variable": "lwt", "values": [-5, 100]}, "lwt"),
    ],
)
def test_refusals(births_fit, arguments, message):
    with pytest.raises(bl.DataError, match=message):
        births_fit.effect(**arguments)


def test_too_many_groups(simulated):
    fit = bl.Model("y ~ x + g", simulated(200)).fit(draws=100, seed=1)
    with pytest.raises(bl.DataError, match="more than 100 groups"):
        fit.effect("g", by="x")


def test_a_printed_effect_shows_its_interval_in_a_narrow_terminal(births_fit):
    with pd.option_context("display.max_columns", 4):
        for table in (births_fit.effect("smoke"), bl.summarise(births_fit.effect_draws("smoke"))):
            assert set(table.columns) <= set(str(table).split())

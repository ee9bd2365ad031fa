import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.analysis.estimands import overview


def test_effects_compare_levels_and_quartiles(births, births_fit, births_probabilities):
    table = overview.effects(births_fit)
    assert table[["variable", "reference", "value"]].to_numpy().tolist() == [
        ["age", 19, 26],
        ["lwt", 110, 140],
        ["smoke", 0, 1],
        ["race", "black", "other"],
        ["race", "black", "white"],
    ]
    for row in table.itertuples():
        pair = (births.assign(**{row.variable: value}) for value in (row.reference, row.value))
        before, after = map(births_probabilities, pair)
        np.testing.assert_allclose(row.mean, (after - before).mean())
    assert table.attrs["note"] is None


@pytest.mark.parametrize("terms", ["x + I(x**2)", "I(x**2)", "abs(x)", "I(abs(x) > 1.2)"])
def test_a_variable_is_judged_by_its_whole_curve(simulated, terms):
    rows = simulated(800, lambda x, g: 1 - x**2)
    fit = bl.Model(f"y ~ {terms}", rows).fit(draws=1000, seed=1)
    (row,) = overview.effects(fit).itertuples()
    curve = fit.predict(rows)["mean"]
    assert abs(row.mean) == pytest.approx(curve.max() - curve.min(), abs=0.01)
    assert row.lower * row.upper > 0
    assert {row.reference, row.value} <= set(rows["x"])


def test_two_levels_differ_clearly_though_neither_does_from_a_sparse_reference():
    rows = {"g": ["a", "b", "c"], "y": [2, 150, 250], "n": [4, 400, 400]}
    table = overview.effects(bl.Model("y ~ g", rows, trials="n").fit(seed=1))
    clear = table[table["lower"] * table["upper"] > 0]
    assert clear[["reference", "value"]].to_numpy().tolist() == [["b", "c"]]
    assert clear["mean"].item() == pytest.approx(0.25, abs=0.01)


def test_each_difference_has_its_own_sensitivity(births):
    fit = bl.Model("low ~ age + twice + smoke", births.assign(twice=2 * births["age"])).fit(seed=1)
    flagged = overview.effects(fit).set_index("variable")["on_prior"]
    assert flagged.to_dict() == {"age": True, "twice": True, "smoke": False}


def test_work_beyond_the_budget_uses_a_subsample_and_says_so(simulated, monkeypatch):
    fit = bl.Model("y ~ x + g", simulated(2000)).fit(draws=2000, seed=1)
    monkeypatch.setattr(overview, "BUDGET", 1)
    curve = overview.curves(fit)["x"]
    note = "From a subsample of 500 of the 2,000 rows, and 1,000 of the 2,000 draws."
    assert curve.attrs["note"] == note
    np.testing.assert_allclose(curve, fit.curve("x", values=curve.index), atol=0.02)


def test_observed_rates(births, births_fit, three_forms):
    for name in ("race", "smoke"):
        rates = overview.observed(births_fit, name).set_index("value")["rate"]
        assert rates.to_dict() == births.groupby(name)["low"].mean().to_dict()
    assert overview.observed(births_fit, "lwt", bins=4)["cases"].between(40, 55).all()
    for fit in three_forms.values():
        table = overview.observed(fit, "log_dose")
        np.testing.assert_allclose(table["value"], [-0.86, -0.3, -0.05, 0.73])
        assert table["events"].tolist() == [0, 1, 3, 5]


def test_a_model_with_nothing_to_vary():
    fit = bl.Model("y ~ x", pd.DataFrame({"y": [0, 1, 1], "x": 3.0})).fit(draws=100, seed=1)
    assert overview.effects(fit).empty
    assert len(overview.curves(fit)["x"]) == 1


@pytest.mark.parametrize(("sign", "expected"), [(1, [0, 3]), (-1, [-3, 0])])
def test_a_column_of_mostly_zeros_is_not_judged_by_its_extreme(simulated, sign, expected):
    rows = simulated(500).assign(word=0.0)
    rows.loc[:5, "word"] = sign * np.array([1, 2, 3, 4, 1000, -7])
    table = overview.effects(bl.Model("y ~ word", rows).fit(draws=200, seed=1))
    assert table.loc[0, ["reference", "value"]].tolist() == expected


def test_a_rare_value_is_found_outside_the_sample(simulated, monkeypatch):
    rows = simulated(2000).assign(rare=lambda t: (t.index == 1001) * 2.5)
    monkeypatch.setattr(overview, "MOST_ROWS", 10)
    table = overview.effects(bl.Model("y ~ rare", rows).fit(draws=200, seed=1))
    assert table.loc[0, ["reference", "value"]].tolist() == [0, 2.5]


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_curves_taken_together_equal_each_on_its_own(births, link):
    rows = births.assign(n=np.arange(len(births)) % 3 + 1, o=births["age"] % 2 / 5)
    formula = "low ~ age + I(age**2) + log(lwt) + smoke + race + o"
    fit = bl.Model(formula, rows, weights="n", offset="o", link=link).fit(draws=100, seed=1)
    for name, table in overview.curves(fit).items():
        np.testing.assert_allclose(table, fit.curve(name, values=table.index))

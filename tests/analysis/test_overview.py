import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.analysis import overview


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

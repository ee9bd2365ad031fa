"""Ordered factors and dates, compared with text in quotes. pandas gives the expected values."""

import operator

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bayeslogit as bl
from bayeslogit.data.training import from_formula
from bayeslogit.errors import DataError

SIGNS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
GRADES = pd.CategoricalDtype(["low", "unused", "mid", "high"], ordered=True)
DAYS = pd.Series(pd.date_range("1970-11-02", periods=120))


@pytest.fixture
def table(people):
    return people.assign(s=pd.Series(["mid", "low", "high"] * 40, dtype=GRADES), day=DAYS)


def columns(formula, data):
    rows = from_formula(formula, data).rows
    return rows.sample(rows.count).x.T


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize(("name", "text"), [("s", "mid"), ("day", "1971-01-01")])
def test_every_sign_on_either_side(sign, name, text, table):
    compare = getattr(operator, SIGNS[sign])
    x = columns(f"y ~ 0 + I({name} {sign} '{text}') + I('{text}' {sign} {name})", table)
    assert_array_equal(x, [compare(table[name], text), compare(text, table[name])])


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from(list(SIGNS)), st.integers(0, 6)), min_size=1, unique=True)
)
def test_any_comparisons_of_one_date(tests):
    day = pd.Series(pd.date_range("1971-01-01", periods=16, freq="12h"))
    terms = [f"I(day {sign} '1971-01-0{n + 1}')" for sign, n in tests]
    x = columns("y ~ 0 + " + " + ".join(terms), {"y": [0, 1] * 8, "day": day})
    assert_array_equal(x, [getattr(day, SIGNS[s])(f"1971-01-0{n + 1}") for s, n in tests])


@pytest.mark.parametrize(
    "form",
    [
        lambda f: f.assign(day=f.day.dt.date),
        lambda f: f.assign(day=f.day.astype(str)),
        lambda f: f.assign(day=f.day.dt.tz_localize("Asia/Tokyo")),
        lambda f: pl.from_pandas(f).cast({"s": pl.Enum(list(GRADES.categories)), "day": pl.Date}),
        lambda f: dd.from_pandas(f, 3),
    ],
)
def test_other_forms_of_table(form, table):
    x = columns("y ~ 0 + I(s > 'unused') + C(day >= '1971-01-01')", form(table))
    assert_array_equal(x[[0, 2]], [table.s > "unused", table.day >= "1971-01-01"])


def test_the_reference_level_does_not_change_the_order(table):
    x = columns("y ~ C(s, Treatment('high')) + I(s >= 'mid'):x", table)
    assert_array_equal(x[-1], (table.s >= "mid") * table.x)


def test_the_outcome_may_be_a_comparison(table):
    for outcome, expected in [("s >= 'mid'", 80), ("day > '1971-01-01'", 59)]:
        assert from_formula(f"I({outcome}) ~ x", table).tally.events == expected


def test_a_saved_fit_scores_plain_text_and_unseen_dates(table, tmp_path):
    fit = bl.Model('y ~ I(s >= "mid") + I(day > "1971-01-01")', table).fit(seed=1, draws=200)
    bl.save(fit, tmp_path / "fit.nc")
    new = {"s": ["low", "High", "mid"], "day": ["2030-05-06", "1971-01-01", "1600-01-01"]}
    log_odds = fit.draws.to_numpy() @ np.array([[1, 0, 1], [1, 1, 0], [1, 1, 0]]).T
    for scorer in (fit, bl.load(tmp_path / "fit.nc")):
        assert_allclose(scorer.predict_draws(new), 1 / (1 + np.exp(-log_odds)), rtol=1e-5)
    assert fit.design.variables["day"].levels == ("up to 1971-01-01", "after 1971-01-01")
    assert len(fit.effect("day")) == 1
    for day in (1975, "01/02/1975", "1975-02-30"):
        with pytest.raises(DataError, match=r"data row 1\. It must hold dates"):
            fit.predict({"s": ["low"], "day": [day]})


def test_there_may_be_any_number_of_dates():
    day = pd.Series(pd.date_range("1960-01-01", periods=7000)).repeat(30).to_numpy()
    x = columns("y ~ 0 + I(day > '1971-01-01')", {"y": np.arange(len(day)) % 2, "day": day})
    assert_array_equal(x[0], day > np.datetime64("1971-01-01"))
    with pytest.raises(DataError, match="more than 2,000 levels"):
        from_formula("y ~ C(day)", {"y": np.arange(7000) % 2, "day": day[::30]})


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("g >= 'b'", "make the column an ordered categorical"),
        ("s >= 'medium'", "level 'medium' of 's'"),
        ("day > '01/02/1971'", "Write a date as '1971-01-31'"),
        ("day > '1971-01-01 00:00+01:00'", "with no zone"),
        ("x > '1'", "Leave out the quotes"),
        ("x > '1971-01-01'", "Use a number"),
        ("day - '1971-01-01'", "Text can only be compared"),
        ("log(z) > 'a'", "Only a column"),
    ],
)
def test_comparisons_that_have_no_answer(term, message, table):
    with pytest.raises(DataError, match=message):
        from_formula(f"y ~ I({term})", table)

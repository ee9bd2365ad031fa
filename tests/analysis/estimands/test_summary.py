import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslogit as bl
from bayeslogit.analysis.estimands.summary import summary_table


@given(st.integers(2, 300), st.floats(0.001, 0.999), st.integers(0, 3))
def test_summaries_equal_numpys(count, prob, digits):
    values = np.random.default_rng(count).normal(size=(3, count)).round(digits)
    table = summary_table(values, prob, pd.RangeIndex(3))
    ends = np.quantile(values, [(1 - prob) / 2, (1 + prob) / 2], axis=1)
    expected = np.column_stack([values.mean(axis=1), values.std(axis=1, ddof=1), *ends])
    np.testing.assert_allclose(table, expected, atol=1e-12)


def test_infinite_draws_give_an_infinite_end():
    table = summary_table(np.array([[1.0] * 50 + [np.inf] * 50]), 0.9, pd.RangeIndex(1))
    assert table[["lower", "upper"]].to_numpy().tolist() == [[1, np.inf]]


def test_summary_by_term(births_fit):
    draws, table = births_fit.draws.copy(), births_fit.summary(0.8)
    np.testing.assert_allclose(table["sd"], draws.std())
    np.testing.assert_allclose(
        table[["lower", "median", "upper"]].T, draws.quantile([0.1, 0.5, 0.9])
    )
    assert table["map"].to_dict() == births_fit.mode.coef.to_dict()
    assert births_fit.draws.equals(draws)


def test_odds_ratios(births_fit):
    ratios, table = np.exp(births_fit.draws), births_fit.odds_ratios()
    expected = ratios.quantile([0.5, 0.025, 0.975]).T
    np.testing.assert_allclose(table[["median", "lower", "upper"]], expected, rtol=1e-3)
    np.testing.assert_allclose(table["P(OR > 1)"], (ratios > 1).mean())


@pytest.mark.parametrize("prob", [95, 0, 1, np.nan, "0.9", None])
def test_a_coverage_must_be_a_probability(births_fit, prob):
    with pytest.raises(bl.DataError, match="between 0 and 1"):
        births_fit.summary(prob)

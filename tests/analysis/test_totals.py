from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_expit

import bayeslogit as bl
from bayeslogit.analysis.pointwise import block_of
from bayeslogit.analysis.totals import Totals


@pytest.fixture(scope="module")
def large(simulated):
    """Enough rows to be expanded, with a badly scaled column and a rare one that must not be."""
    rows = simulated(50_000)
    rows = rows.assign(year=2010 + rows["x"].round(2), rare=(rows.index % 5000 == 0) * 1)
    return rows, bl.Model("y ~ year + g + rare", rows).fit(draws=200, seed=1)


def test_rows_that_move_far_are_not_expanded(large):
    rows, fit = large
    near = Totals.of(fit).near(block_of(fit.data).x)
    assert not near[rows["rare"] == 1].any()
    assert near.mean() > 0.99


def test_the_expansion_is_far_closer_than_monte_carlo_error(large):
    _, fit = large
    block, totals = block_of(fit.data), Totals.of(fit)
    log_odds = fit.draws.to_numpy() @ block.x.T
    p = expit(log_odds)
    exact = p.sum(axis=1)
    assert np.abs(totals.probability(block.x, block.cases) - exact).max() < 2e-3 * exact.std()
    np.testing.assert_allclose(totals.row_means(block.x), p.mean(axis=0), rtol=2e-5)
    exact = log_expit(log_odds * (2.0 * block.successes - 1)).sum(axis=1)
    assert np.abs(totals.log_likelihood(block) - exact).max() < 0.05 * exact.std()


@pytest.mark.parametrize(("variable", "scale"), [("year", "difference"), ("g", "odds_ratio")])
def test_effects_are_the_same_without_the_expansion(large, variable, scale):
    _, fit = large
    exact = replace(fit, tally=replace(fit.tally, rows=1)).effect(variable, scale).iloc[0]
    gap = (fit.effect(variable, scale).iloc[0] - exact).abs().max()
    assert 0 < gap < 2e-3 * exact["sd"]

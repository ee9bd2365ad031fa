from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from scipy.special import expit, log_expit

import bayeslogit as bl
from bayeslogit.analysis.subsets import block_of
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
    assert (
        np.abs(totals.probability(block.x, block.cases, totals.near(block.x)) - exact).max()
        < 2e-3 * exact.std()
    )
    np.testing.assert_allclose(totals.row_means(block.x), p.mean(axis=0), rtol=2e-5)


def test_sensitivity_is_not_expanded(large):
    _, fit = large
    block = block_of(fit.data)
    log_odds = fit.draws.to_numpy() @ block.x.T
    total = log_expit(log_odds * (2.0 * block.successes - 1)).sum(axis=1)
    groups = {
        "posterior": {"coef": fit.draws.to_numpy()[None]},
        "log_likelihood": {"y": total[None, :, None]},
    }
    expected = az.psense(az.from_dict(groups), group="likelihood")["coef"]
    np.testing.assert_allclose(bl.sensitivity(fit)["likelihood"], expected, rtol=1e-4)


@pytest.mark.parametrize(("variable", "scale"), [("year", "difference"), ("g", "odds_ratio")])
def test_effects_are_the_same_without_the_expansion(large, variable, scale):
    _, fit = large
    exact = replace(fit, tally=replace(fit.tally, rows=1)).effect(variable, scale).iloc[0]
    gap = (fit.effect(variable, scale).iloc[0] - exact).abs().max()
    assert 0 < gap < 2e-3 * exact["sd"]


def test_a_small_contrast_across_the_edge_of_the_expansion(simulated):
    rows = simulated(50_000, lambda x, g: x / 3 - 4).round(1)
    fit = bl.Model("y ~ x", rows).fit(draws=1000, seed=1)
    grid = np.arange(0, 5, 1e-4)
    edge = Totals.of(fit).near(np.column_stack([np.ones(len(grid)), grid])).argmin()
    assert edge > 0
    values = grid[edge - 1 : edge + 1]
    before, after = expit(fit.draws.to_numpy() @ [[1, 1], values]).T
    for scale, draws in {"difference": after - before, "ratio": after / before}.items():
        found = fit.effect("x", scale, values=values).iloc[0][["mean", "sd", "lower", "upper"]]
        expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
        np.testing.assert_allclose(found, expected, atol=0.02 * draws.std(), rtol=0)

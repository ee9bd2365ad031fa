from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis.evaluate import MANY_ROWS, Evaluator
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import family_named
from bayeslogit.core.rows import Block, Indexed

LOGIT = family_named("logit")


def rows_of(x):
    return Block(np.asarray(x, float), np.zeros(len(x)))


def test_identical_rows_are_evaluated_once_and_their_levels_keep_others_apart():
    rng, seen = np.random.default_rng(0), []
    draws = Draws(rng.normal(size=(1, 50)), (rng.normal(size=(1, 2, 50)),))
    codes, z = np.array([0, 1, 0, 0]), np.array([[1.0], [1], [2], [1]])
    block = replace(rows_of(np.ones((4, 1))), indexed=(Indexed(codes, z),))
    evaluator, eta = Evaluator(LOGIT, draws, MANY_ROWS), draws.coef + z * draws.effects[0][0, codes]
    np.testing.assert_allclose(evaluator.by_row(block, lambda t, e: seen.append(len(t)) or e), eta)
    assert seen == [3]
    np.testing.assert_allclose(evaluator.total(block, evaluator.chance), expit(eta).sum(axis=0))
    np.testing.assert_allclose(evaluator.mean_chance(block), expit(eta).mean(axis=1))


def test_a_leading_axis_passes_through():
    rng = np.random.default_rng(0)
    block = rows_of(rng.normal(size=(600, 2)))
    evaluator = Evaluator(LOGIT, Draws(rng.normal(size=(2, 500))))

    def both(tile, eta):
        return np.stack([expit(-eta), expit(eta)])

    expected = both(block, block.x @ evaluator.draws.coef)
    np.testing.assert_allclose(evaluator.whole(block, both), expected)
    np.testing.assert_allclose(evaluator.by_row(block, both), expected)
    np.testing.assert_allclose(evaluator.total(block, both), expected.sum(axis=1))


@pytest.mark.parametrize("centre", [-8, -2, 0, 3])
def test_the_widest_narrow_row_has_the_stated_error(centre):
    z = np.random.default_rng(0).normal(size=4000)
    eta, block = centre + 0.0999 * (z - z.mean()) / z.std(), rows_of([[1]])
    evaluator = Evaluator(LOGIT, Draws(eta[None]), MANY_ROWS)
    errors = (evaluator.total(block, evaluator.chance) - expit(eta)) / expit(eta).std()
    assert 1e-4 < np.sqrt(np.mean(errors**2)) < 0.005


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("events", [110, 290, 1000])
def test_an_interval_loses_little_by_ignoring_skewness(link, events):
    """Rare events are the worst case. The draws are the quantiles of their exact posterior."""
    law, family = stats.beta(events, MANY_ROWS - events), family_named(link)
    rows = {"y": (np.arange(MANY_ROWS) < events) * 1}
    fit = bl.Model("y ~ 1", rows, link=link).fit(draws=10, seed=1)
    eta = family.linear(law.ppf(np.arange(0.5, 4000) / 4000))
    fit = replace(fit, draws=pd.DataFrame({"Intercept": eta}))
    ends = fit.predict().iloc[0][["lower", "upper"]]
    np.testing.assert_allclose(ends, law.ppf([0.025, 0.975]), atol=0.03 * law.std(), rtol=0)


def test_a_narrow_row_that_is_not_normal_takes_the_plain_way():
    rng = np.random.default_rng(0)
    coef = 0.01 * np.array([rng.normal(size=4000), rng.standard_t(4, 4000)])
    narrow = Evaluator(LOGIT, Draws(coef), MANY_ROWS).narrow(rows_of([[1, 0], [1, 1], [20, 0]]))
    assert narrow.tolist() == [True, False, False]


def test_loo_of_large_counts_and_powers_is_the_same_without_the_shortcut(simulated):
    rows = simulated(MANY_ROWS).round(0).assign(n=1, w=lambda t: 0.5 + t["g"])
    rows.loc[0, ["y", "n"]] = 2000, 5000
    fit = bl.Model("y ~ x", rows, trials="n", power_weights="w").fit(draws=1000, seed=1)
    quick, plain = bl.loo(fit), bl.loo(replace(fit, tally=replace(fit.tally, rows=1)))
    assert quick.elpd_i[0] == pytest.approx(plain.elpd_i[0], rel=1e-12)
    np.testing.assert_allclose(quick.p_i, plain.p_i, rtol=0.03)
    assert (quick.p_i != plain.p_i).mean() > 0.99


def test_a_small_contrast_across_the_edge_of_the_shortcut(simulated):
    rows = simulated(50_000, lambda x, g: x / 3 - 4).round(1)
    fit = bl.Model("y ~ x", rows).fit(draws=1000, seed=1)
    grid = np.arange(0, 5, 1e-4)
    edge = fit.evaluator.narrow(rows_of(np.column_stack([np.ones(len(grid)), grid]))).argmin()
    assert edge > 0
    values = grid[edge - 1 : edge + 1]
    before, after = expit(fit.draws.to_numpy() @ [[1, 1], values]).T
    for scale, draws in {"difference": after - before, "ratio": after / before}.items():
        found = fit.effect("x", scale, values=values).iloc[0][["mean", "sd", "lower", "upper"]]
        expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
        np.testing.assert_allclose(found, expected, atol=0.02 * draws.std(), rtol=0)

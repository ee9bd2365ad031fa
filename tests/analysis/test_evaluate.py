from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis.checks.forecasts import forecasts
from bayeslogit.analysis.evaluate import MANY_ROWS, Evaluator
from bayeslogit.analysis.quadrature import MOST_BEND, Parabola
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import family_named
from bayeslogit.core.families.multinomial import Multinomial
from bayeslogit.core.families.ordinal import Ordinal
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
    eta, block = centre + 0.1999 * stats.norm.ppf(np.arange(0.5, 4000) / 4000), rows_of([[1]])
    evaluator = Evaluator(LOGIT, Draws(eta[None]), MANY_ROWS)
    found, expected = (
        np.array([p.mean(), p.std(), *np.quantile(p, [0.025, 0.975])]) / expit(eta).std()
        for p in (evaluator.total(block, evaluator.chance), expit(eta))
    )
    assert np.abs(found - expected)[:2].max() < 0.001
    assert 1e-4 < np.abs(found - expected)[2:].max() < 0.013


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("events", [26, 110, 290, 1000, 2600])
def test_an_interval_allows_for_skewness(link, events):
    """Rare events are the worst case. The draws are the quantiles of their exact posterior."""
    law, family = stats.beta(events, 50_000 - events), family_named(link)
    rows = {"y": (np.arange(50_000) < events) * 1}
    fit = bl.Model("y ~ 1", rows, link=link).fit(draws=10, seed=1)
    eta = family.linear(law.ppf(np.arange(0.5, 4000) / 4000))
    fit = replace(fit, draws=pd.DataFrame({"Intercept": eta}))
    ends = fit.predict().iloc[0][["lower", "upper"]]
    np.testing.assert_allclose(ends, law.ppf([0.025, 0.975]), atol=0.015 * law.std(), rtol=0)


def test_a_narrow_row_that_is_not_normal_takes_the_plain_way():
    rng = np.random.default_rng(0)
    coef = 0.01 * np.array([rng.normal(size=4000), rng.standard_t(4, 4000)])
    narrow = Evaluator(LOGIT, Draws(coef), MANY_ROWS).narrow(rows_of([[1, 0], [1, 1], [40, 0]]))
    assert narrow.tolist() == [True, False, False]


def test_loo_of_large_counts_and_powers_is_the_same_without_the_shortcut(simulated):
    rows = simulated(50_000).round(0).assign(n=1, w=lambda t: 0.5 + t["g"])
    rows.loc[0, ["y", "n"]] = 2000, 5000
    fit = bl.Model("y ~ x", rows, trials="n", power_weights="w").fit(draws=1000, seed=1)
    quick, plain = bl.loo(fit), bl.loo(replace(fit, tally=replace(fit.tally, rows=1)))
    assert quick.elpd_i[0] == pytest.approx(plain.elpd_i[0], rel=1e-12)
    np.testing.assert_allclose(quick.p_i, plain.p_i, rtol=0.03)
    assert (quick.p_i != plain.p_i).mean() > 0.99


def test_a_small_contrast_across_the_edge_of_the_shortcut(simulated):
    rows = simulated(50_000, lambda x, g: x / 3 - 4).round(1)
    fit = bl.Model("y ~ x", rows).fit(draws=1000, seed=1)
    grid = np.arange(0, 10, 1e-4)
    edge = fit.evaluator.narrow(rows_of(np.column_stack([np.ones(len(grid)), grid]))).argmin()
    assert edge > 0
    values = grid[edge - 1 : edge + 1]
    before, after = expit(fit.draws.to_numpy() @ [[1, 1], values]).T
    for scale, draws in {"difference": after - before, "ratio": after / before}.items():
        found = fit.effect("x", scale, values=values).iloc[0][["mean", "sd", "lower", "upper"]]
        expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
        np.testing.assert_allclose(found, expected, atol=0.02 * draws.std(), rtol=0)


@pytest.mark.parametrize("kind", ["groups", "ordinal", "multinomial"])
def test_the_shortcut_has_the_stated_error_with_groups_and_with_levels(kind):
    """The draws are so many that their own error is a quarter of the usual one."""
    rng = np.random.default_rng(0)
    family, centre = {
        "groups": (LOGIT, [0.5, -1]),
        "ordinal": (Ordinal(LOGIT, "abc"), [0.5, -1, -1, 1]),
        "multinomial": (Multinomial("abc"), [0.5, -1, -1, 0.3]),
    }[kind]
    width = len(centre) + 6
    values = rng.normal(size=(width, width)) / 90 @ rng.normal(size=(width, 64_000))
    coef, effects = values[:-6] + np.c_[centre], (values[-6:].reshape(2, 3, -1),)
    block = replace(rows_of(rng.normal(size=(24, 2))), offset=None)
    if kind != "multinomial":
        block = replace(block, indexed=(Indexed(np.arange(24) % 3, rng.random((24, 2))),))
    evaluator = Evaluator(family, Draws(coef, effects[: len(block.indexed)]), MANY_ROWS)
    assert evaluator.narrow(block).mean() > 0.5
    exact = evaluator.whole(block, evaluator.chance)
    totals, sds = exact.sum(axis=-2), exact.std(axis=-1)
    errors = (evaluator.total(block, evaluator.chance) - totals).std(axis=-1) / totals.std(axis=-1)
    assert 1e-6 < errors.max() < 0.005

    def at_points(_, eta):
        p = Parabola.through(family.mean(eta))
        return p.checked(MOST_BEND, p.mean, p.sd, *p.ends(1.959964))

    table = evaluator.by_row(block, lambda _, eta: family.mean(eta)[..., :4] * np.nan, at_points)
    expected = [exact.mean(axis=-1), sds, *np.quantile(exact, [0.025, 0.975], axis=-1)]
    errors = np.abs(np.moveaxis(table, -1, 0) - expected) / sds
    assert np.isfinite(errors).mean() > 0.5
    assert np.nanmax(errors[:2]) < 0.004
    assert np.nanmax(errors[2:]) < 0.04


def test_a_prediction_in_a_group_does_not_depend_on_the_other_rows(simulated):
    site = np.arange(MANY_ROWS) % 4
    rows = simulated(MANY_ROWS, lambda x, g: x + site / 2 - 1).round(1).assign(site=site)
    fit = bl.Model("y ~ x + (1 | site)", rows).fit(draws=1000, seed=1)
    new = pd.DataFrame({"x": [0.1, 0.2, 0.3], "site": [1, 7, 2]})
    with pytest.warns(bl.BayesLogitWarning, match="has not seen"):
        together, unseen = fit.predict(new), fit.predict(new[1:2])
    alone = pd.concat([fit.predict(new[:1]), unseen, fit.predict(new[2:])])
    np.testing.assert_allclose(together, alone, rtol=1e-12)
    lower = np.quantile(fit.predict_draws(new[:1]), 0.025)
    assert 1e-9 < abs(alone["lower"][0] - lower) < 0.3 * alone["sd"][0]  # by the shortcut


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_checks_of_several_levels_are_the_same_without_the_shortcut(family):
    rng = np.random.default_rng(0)
    x = rng.integers(-5, 6, 20_000) / 5
    rows = {"x": x, "y": np.digitize(x + rng.logistic(size=len(x)), [-1, 1])}
    fit = bl.Model("y ~ x", rows, family=family).fit(draws=1000, seed=1)
    plain = replace(fit, tally=replace(fit.tally, rows=1))
    assert 1e-8 < np.abs(bl.loo(fit).p_i / bl.loo(plain).p_i - 1).max() < 0.03
    quick, slow = (forecasts(own, None, None, "own", {}).predicted for own in (fit, plain))
    assert 1e-10 < np.abs(quick - slow).max() < 1e-5
    quick, slow = (bl.sensitivity(own)["likelihood"] for own in (fit, plain))
    np.testing.assert_allclose(quick, slow, rtol=0.02)


@pytest.mark.parametrize(("link", "centre"), [("probit", 3), ("probit", 5), ("cloglog", 2.5)])
def test_a_total_in_a_steep_tail_has_the_stated_error(link, centre):
    """Each eta is narrow, but the log of the chance of a non-event is not."""
    coef = np.array([centre + 0.1 * stats.norm.ppf(np.arange(0.5, 4000) / 4000)])
    block = replace(rows_of(np.ones((50, 1))), offset=np.linspace(0, 0.3, 50))
    evaluator = Evaluator(family_named(link), Draws(coef), MANY_ROWS)
    eta = coef + block.offset[:, None]
    exact = (stats.norm.sf(eta) if link == "probit" else np.exp(-np.exp(eta))).sum(axis=0)
    found = evaluator.total(block, lambda *tile: evaluator.chance(*tile, event=False))
    ends = [np.quantile(total, [0.025, 0.975]) for total in (found, exact)]
    np.testing.assert_allclose(*ends, rtol=0.01)
    np.testing.assert_allclose(*ends, rtol=0, atol=0.013 * exact.std())


@pytest.mark.parametrize("cases", [200, 400])
def test_an_interval_allows_for_the_skewed_gap_of_a_rare_ordinal_level(cases):
    """The draws are quasi-random, and have the Dirichlet law of the levels' chances."""
    rows = {"y": np.arange(3).repeat([3000, cases, 3000])}
    fit = bl.Model("y ~ 1", rows, family="ordinal").fit(draws=10, seed=1)
    laws = stats.beta(3000, 3000), stats.beta(cases, 6000)
    uniform = stats.qmc.Sobol(2, seed=0).random(4096).T
    share, middle = (law.ppf(own) for law, own in zip(laws, uniform, strict=True))
    below = np.column_stack([share * (1 - middle), share * (1 - middle) + middle])
    fit = replace(fit, draws=pd.DataFrame(LOGIT.linear(below), columns=fit.draws.columns))
    ends = fit.predict().iloc[0].to_numpy()[6:8]
    np.testing.assert_allclose(ends, laws[1].ppf([0.025, 0.975]), atol=0.02 * laws[1].std(), rtol=0)

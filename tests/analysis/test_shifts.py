from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, ndtr, softmax
from scipy.stats import norm

import bayeslogit as bl
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.shifts import additive_totals, shifted_total
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import family_named
from bayeslogit.core.families.multinomial import Multinomial
from bayeslogit.core.families.ordinal import Ordinal
from bayeslogit.core.rows import Block, Indexed

CHANCES = {"logit": expit, "probit": ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}
VALUES = np.array([0, 1e-3, *np.linspace(-3, 3, 14)])


def rows_of(x, **others):
    return Block(np.asarray(x, float), np.zeros(len(x)), **others)


def assert_near(found, expected):
    """But not equal, as they would be if the plain way had been taken."""
    assert 1e-10 < np.abs(found / expected - 1).max() < 2e-4


@pytest.mark.parametrize("link", CHANCES)
@pytest.mark.parametrize(("centre", "event"), [(0, True), (-4, True), (1, False)])
def test_a_histogram_gives_the_totals_and_even_a_tiny_contrast(link, centre, event):
    rng, family = np.random.default_rng(0), family_named(link)
    x, weights = np.c_[np.ones(4000), rng.normal(size=4000), np.zeros(4000)], rng.random(4000)
    coef = family.unit * rng.normal([[centre], [1], [0.7]], 0.2, (3, 30))
    values = rows_of(np.c_[np.ones((16, 2)), VALUES])
    found = shifted_total(
        Evaluator(family, Draws(coef)), rows_of(x, weights=weights), values, event
    )
    chances = CHANCES[link](x @ coef + VALUES[:, None, None] * coef[2])
    expected = weights @ (chances if event else 1 - chances)
    assert_near(found, expected)
    np.testing.assert_allclose(found[1] - found[0], expected[1] - expected[0], rtol=3e-4)


@pytest.mark.parametrize("event", [True, False])
def test_one_histogram_serves_every_level_of_an_ordinal_outcome_in_groups(event):
    rng, family = np.random.default_rng(0), Ordinal(family_named("logit"), "abcd")
    x, codes = np.c_[rng.normal(size=4000), np.zeros(4000)], rng.integers(5, size=4000)
    coef = rng.normal([[1], [0.7], [-2], [0], [0.1]], [[0.2]] * 3 + [[0.01]] * 2, (5, 30))
    effects = rng.normal(size=(1, 5, 30))
    block = rows_of(x, indexed=(Indexed(codes, np.ones((4000, 1))),))
    evaluator = Evaluator(family, Draws(coef, (effects,)))
    found = shifted_total(evaluator, block, rows_of(np.c_[np.ones(16), VALUES]), event)
    eta = x @ coef[:2] + effects[0, codes] + VALUES[:, None, None] * coef[1]
    below = expit(coef[2:, None, None] - eta).sum(axis=2)
    expected = np.diff(below, axis=0, prepend=0, append=4000)
    assert_near(found, expected if event else 4000 - expected)


def test_a_span_too_wide_for_a_histogram_takes_the_plain_way():
    rng = np.random.default_rng(0)
    x, coef = np.c_[rng.normal(size=4000), np.zeros(4000)], rng.normal(1e6, 1, (2, 3))
    evaluator = Evaluator(family_named("logit"), Draws(coef))
    found = shifted_total(evaluator, rows_of(x), rows_of(np.c_[np.ones(16), VALUES]), True)
    np.testing.assert_allclose(found, expit(x @ coef + VALUES[:, None, None] * coef[1]).sum(axis=1))


@pytest.mark.parametrize("link", CHANCES)
def test_many_variables_at_once_in_any_units(link):
    """Most take the polynomial, the strong first one the plain way, and the last a histogram."""
    rng, family = np.random.default_rng(0), family_named(link)
    units = 10.0 ** rng.integers(-50, 50, 30)
    block = rows_of(rng.normal(size=(3000, 30)) * units, trials=rng.integers(1, 4, 3000) * 1.0)
    coef = family.unit * rng.normal(0, 0.07, (30, 20)) / units[:, None]
    coef[0] *= 10
    values = replace(block[:24], x=rng.uniform(-1, 1, (24, 30)) * units)
    variables = [([j], 2 if j < 29 else 24) for j in range(30)]
    found = additive_totals(Evaluator(family, Draws(coef)), block, values, variables)
    for j, totals in enumerate(found):
        moves = (values.x[: len(totals), j, None] - block.x[:, j])[..., None] * coef[j]
        expected = block.cases @ CHANCES[link](block.x @ coef + moves)
        np.testing.assert_allclose(totals, expected, rtol=3e-5 if j else 1e-12)
        if j in (1, 29):
            assert_near(totals, expected)


@pytest.mark.parametrize("event", [True, False])
def test_unordered_levels_share_each_rows_chances(event):
    rng = np.random.default_rng(0)
    x, coef = np.c_[rng.normal(size=40), np.zeros(40)], rng.normal(size=(4, 30))
    evaluator, weights = Evaluator(Multinomial("abc"), Draws(coef)), rng.random(40)
    values = rows_of(np.c_[np.ones(16), VALUES])
    found = shifted_total(evaluator, rows_of(x, weights=weights), values, event)
    eta = [x @ own + VALUES[:, None, None] * own[1] for own in (0 * coef[:2], coef[:2], coef[2:])]
    chances = softmax(eta, axis=0)
    np.testing.assert_allclose(found, weights @ (chances if event else 1 - chances))


def test_the_slope_of_an_ordinal_outcome_survives_the_histogram():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    rows = {"x": x, "y": np.digitize(x + rng.logistic(size=1500), [-1, 0, 1])}
    fit = bl.Model("y ~ x", rows, family="ordinal").fit(draws=200, seed=1)
    slope, *cuts = fit.draws.to_numpy().T
    below = expit(np.array(cuts)[:, None] - np.outer(x, slope))
    expected = np.diff(-slope * (below * (1 - below)).mean(axis=1), axis=0, prepend=0, append=0)
    errors = (fit.effect_draws("x").to_numpy().T - expected) / expected.std(axis=1)[:, None]
    assert 1e-6 < np.abs(errors).max() < 0.02
    assert np.abs(errors.mean(axis=1)).max() < 0.002


def test_an_ordinal_slope_keeps_its_digits_deep_in_a_probits_tail():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    rows = {"x": x, "y": np.digitize(x + rng.normal(size=1500), [-1, 0, 2])}
    fit = bl.Model("y ~ x", rows, family="ordinal", link="probit").fit(draws=200, seed=1)
    slope, *_, last = fit.draws.to_numpy().T
    low = x / 8 - 2.5
    expected = slope * norm.pdf(last - np.outer(low, slope)).mean(axis=0)
    found = fit.effect_draws("x", over={"x": low}).iloc[:, -1]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("event", [True, False])
def test_a_histogram_keeps_both_tails_of_an_ordinal_outcome(event):
    rng, family = np.random.default_rng(0), Ordinal(family_named("probit"), "abc")
    x = np.c_[rng.normal(size=4000), np.zeros(4000)]
    coef = rng.normal([[0.3], [3], [-0.5], [0.5]], 0.05, (4, 30))
    values = rows_of(np.c_[np.ones(16), VALUES])
    found = shifted_total(Evaluator(family, Draws(coef)), rows_of(x), values, event)
    a, b = coef[2:, None, None] - (x @ coef[:2] + VALUES[:, None, None] * coef[1])
    low, high = ndtr(a), ndtr(-b)
    middle = np.where(a > 0, ndtr(-a) - high, ndtr(b) - low)
    expected = [low, middle, high] if event else [middle + high, low + high, low + middle]
    assert_near(found, np.sum(expected, axis=2))

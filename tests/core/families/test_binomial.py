"""Each link's calculus and its proved bounds, against 200-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayeslogit as bl
from bayeslogit.core.families import family_named
from bayeslogit.core.rows import Block
from tests.links import LAWS, LINKS, LOG_CHANCES

pytestmark = pytest.mark.parametrize("link", LINKS)
mp.mp.dps = 200


def true_loss(link, event):
    sign = 1 if event else -1
    return {
        "logit": lambda eta: mp.log1p(mp.exp(-sign * eta)),
        "probit": lambda eta: -mp.log(mp.ncdf(sign * eta)),
        "cloglog": lambda eta: -mp.log(-mp.expm1(-mp.exp(eta))) if event else mp.exp(eta),
    }[link]


def one_row(event):
    return Block(np.ones((1, 1)), np.array([float(event)]))


@pytest.mark.parametrize("event", [True, False])
@pytest.mark.parametrize("eta", [-3000, -70, -19, -7.5, -0.3, 0, 2.5, 4.5, 19, 70])
def test_the_loss_and_its_derivatives_keep_their_digits(link, event, eta):
    family, loss = family_named(link), true_loss(link, event)
    true = [float(mp.diff(loss, mp.mpf(eta), n, h=mp.mpf(10) ** -30)) for n in range(4)]
    at = np.array([float(eta)])
    assert -family.log_probability(one_row(event), at.copy()) == pytest.approx(
        true[0], 1e-12, 1e-150
    )
    found = np.hstack(family.derivatives(one_row(event), at))
    assert found == pytest.approx(true[:3], rel=1e-8, abs=1e-90)
    third = family.taylor(one_row(event), at, np.ones(1)).third
    assert third == pytest.approx(true[3], abs=1e-8 * true[2] + 1e-90)


def test_the_bounds_hold_within_their_reach(link, effort):
    @settings(max_examples=60 * effort)
    @given(st.booleans(), st.floats(-9, 9), st.floats(-3, 1.3), st.floats(0.05, 1))
    def check(event, eta, log_reach, share):
        family, loss, reach = family_named(link), true_loss(link, event), 10**log_reach
        arguments = one_row(event), np.array([eta]), np.array([reach])
        taylor, chord = family.taylor(*arguments), family.chord(*arguments)[0]
        value, first, second, third = mp.taylor(loss, mp.mpf(eta), 3, h=mp.mpf(10) ** -30)
        for s in map(mp.mpf, (-reach, -share * reach, share * reach, reach)):
            rise = loss(eta + s) - value - first * s
            rest = (rise - second * s**2 - third * s**3) / s**4
            assert 2 * rise / s**2 >= chord * (1 - 1e-7) - 1e-80
            assert -taylor.below[0] - 1e-12 <= rest <= taylor.above[0] + 1e-12

    check()


@pytest.mark.parametrize("event", [True, False])
def test_the_chord_is_tight_so_that_a_larger_one_would_fail(link, event):
    eta, loss = np.array([0.4]), true_loss(link, event)
    rises = [loss(0.4 + s) - loss(0.4) - s * mp.diff(loss, 0.4) for s in (-0.5, 0.5)]
    chord = family_named(link).chord(one_row(event), eta, np.array([0.5]))[0]
    assert 1.1 * chord * 0.5**2 / 2 > min(rises)


def test_means_and_the_link_function_are_scipys(link):
    family, law, eta = family_named(link), LAWS[link], np.linspace(-30, 6, 50)
    assert family.mean(eta.copy()) == pytest.approx(law.cdf(eta), rel=1e-12, abs=0)
    assert family.complement(eta.copy()) == pytest.approx(law.sf(eta), rel=1e-12, abs=0)
    assert family.linear(np.array([1e-20, 0.3, 0.99])) == pytest.approx(law.ppf([1e-20, 0.3, 0.99]))
    assert family.unit == pytest.approx(law.std() / stats.logistic.std())


def test_the_quick_loss_and_slope_are_the_plain_ones(link):
    """Probit's come from a table, so this looks between its knots and past its ends."""
    family, eta = family_named(link), np.random.default_rng(0).uniform(-12, 45, (1, 5000))
    row, true = one_row(False), -LOG_CHANCES[link][1](eta[0])
    for some in (eta[0] < 38, slice(None)):
        at = eta[:, some]
        assert np.allclose(family.loss(row, at.copy()), true[some], 1e-14, 1e-14)
        assert np.allclose(family.log_chance(at[0], False), -true[some], 1e-12, 0)
        slopes = family.derivatives(row[np.zeros(at.size, int)], at[0])[1]
        assert np.allclose(family.residuals(row, at.copy())[0], slopes, 1e-10, 1e-10)
    assert np.isnan(family.mean(np.array([np.nan]))).all()
    assert family.mean(np.array([-np.inf, -1e30, 1e30, np.inf])).tolist() == [0, 0, 1, 1]


def test_ordinal_chances_keep_their_digits_in_both_tails(link):
    eta = np.linspace(-30, 4, 35) + np.array([[0], [1], [1.5]])
    eta = np.hstack([eta, -eta[::-1]]) if link != "cloglog" else eta
    family = family_named(link, "ordinal", "abcd")
    below = [[mp.exp(-true_loss(link, True)(mp.mpf(t))) for t in row] for row in eta]
    true = np.diff(below, axis=0, prepend=0, append=1).astype(float)
    known = true > 1e-180
    assert np.allclose(family.mean(eta.copy())[known], true[known], 1e-11, 0)
    rows = Block(np.ones((4, 0)), np.arange(4.0))
    logs = family.log_probability(rows, eta[:, None].repeat(4, 1))
    assert np.allclose(logs[known], np.log(true[known]), 0, 1e-9)


def test_counts_are_binomial(link):
    family, eta = family_named(link), np.array([[-1.0, 0.5], [0.2, 1], [2, -3]])
    block = Block(np.ones((3, 1)), np.array([0.0, 2, 7]), np.array([3.0, 5, 7]))
    law = stats.binom(block.trials[:, None], LAWS[link].cdf(eta))
    true = law.logpmf(block.successes[:, None])
    assert family.log_probability(block, eta.copy()) == pytest.approx(true)
    assert family.inverse_probability(block, eta.copy()) == pytest.approx(np.exp(-true))
    simulated = family.simulate(block, np.repeat(eta[:, :1], 10_000, 1), np.random.default_rng(0))
    assert (abs(simulated.mean(axis=1) - law.mean()[:, 0]) < 4 * law.std()[:, 0] / 100).all()


def test_a_misspelt_link_is_refused(link):
    with pytest.raises(bl.DataError, match="logit, probit, cloglog"):
        bl.Model("y ~ 1", {"y": [0, 1]}, link=link + "s")

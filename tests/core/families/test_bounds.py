"""The bounds on a choice among rivals and on an ordinal case, against 200-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayeslogit.core.families import family_named
from bayeslogit.core.families.between_bounds import BoundedBetween
from bayeslogit.core.families.rivals import Rivals
from bayeslogit.core.rows import Block

pytestmark = pytest.mark.parametrize("kind", ["rivals", "probit", "cloglog"])
mp.mp.dps = 200


def one_row(kind, rng, size, spread):
    """A loss function, a row of two terms, and its true loss as a function of its eta."""
    if kind == "rivals":
        count = rng.integers(1, 6)
        x, eta = rng.normal(0, size, (1, count, 2)), rng.normal(0, spread, (1, count))
        block = Block(x, np.zeros(1), offset=eta)
        return Rivals(count), block, lambda *eta: mp.log1p(sum(map(mp.exp, eta)))
    lower, gap = rng.uniform(-2 * spread, spread), 10 ** rng.uniform(-1.5, 0.7)
    x = rng.normal(0, size, (1, 1, 2)) + rng.normal(0, size * gap * rng.random() ** 2, (1, 2, 2))
    block = Block(x, np.ones(1), offset=np.array([[lower + gap, lower]]))
    above = (lambda t: mp.ncdf(-t)) if kind == "probit" else (lambda t: mp.exp(-mp.exp(t)))
    family = BoundedBetween(family_named(kind), 3)
    return family, block, lambda a, b: -mp.log(above(b) - above(a)) if a > b else mp.inf


def along(block, loss, z):
    """The loss at z, and its Taylor terms about zero."""
    pairs = [*zip(block.offset[0], block.x[0] @ z, strict=True)]

    def at(share):
        return loss(*(mp.mpf(eta) + share * mp.mpf(s) for eta, s in pairs))

    return at(1), mp.taylor(at, 0, 3, h=mp.mpf(10) ** -30)


def shares_used(kind, seed, size, spread):
    """At some steps of length one: how much of the floor and of the rest's bounds is needed."""
    rng = np.random.default_rng(seed)
    family, block, loss = one_row(kind, rng, size, spread)
    forms, floor = family.cubic(block, 1), family.floor(block, np.eye(2), np.ones(1))[0]
    hard = forms.x[:, rng.integers(forms.x.shape[1]), 0]
    for direction in (hard, -hard, rng.normal(size=2)):
        z = direction / np.linalg.norm(direction)
        (value, terms), s = along(block, loss, z), np.tensordot(z, forms.x, 1)
        ours = (forms.first * s, forms.second * s**2 / 2, forms.third * s**3 / 6)
        assert np.sum(ours, (1, 2)) == pytest.approx(np.array(terms[1:], float), 1e-6, 1e-11)
        rest = value - sum(terms)
        bound = np.sum((forms.above if rest > 0 else forms.below) * s**2)
        of_rest = abs(rest) / bound if value < mp.inf else float(forms.above.max() < 1e29)
        yield float(z @ floor @ z / 2 / (value - terms[0] - terms[1])), float(of_rest)


def test_the_floor_and_the_cubic_hold(kind, effort):
    @settings(max_examples=12 * effort)
    @given(st.integers(0, 10**6), st.floats(-2.5, 0.7), st.sampled_from([0.3, 1.5, 4]))
    def check(seed, log_size, spread):
        assert np.max([*shares_used(kind, seed, 10**log_size, spread)]) <= 1 + 1e-7

    check()


def test_control_they_are_near_enough_that_much_bolder_ones_would_fail(kind):
    used = np.max([[*shares_used(kind, seed, 0.01, 0.3)] for seed in range(5)], axis=(0, 1))
    assert (used > [0.9, 0.25]).all()

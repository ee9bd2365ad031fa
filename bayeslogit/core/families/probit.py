"""The probit link.

A non-event's loss is -log Phi(-t) at t = eta, and an event's is the same at t = -eta. Its slope is
the normal hazard h. With the mean excess d = h - t, its curvature is v = h d. Both h and v rise
with t, and v stays below one, so d falls (Sampford, 1953, Some inequalities on Mill's ratio and
related functions, Annals of Mathematical Statistics 24).
"""

from typing import Any

import numpy as np

from bayeslogit.core.families.binomial import sum_of_logs
from bayeslogit.core.families.interval import Interval
from bayeslogit.core.families.two_losses import TwoLosses
from bayeslogit.core.rows import Array, Block

SURE = -21.0  # below this t, the derivatives are held at about 1e-96, to keep some curvature
FAR = 50.0  # above this t, h - t would cancel, and its asymptotic series is exact to rounding


class Probit(TwoLosses):
    """``P(event) = Phi(eta)``, the standard normal distribution function."""

    link, title, scale = "probit", "probit", "probit"
    symmetric = True
    unit, cost = float(np.sqrt(3) / np.pi), 9.0  # the normal's sd over the logistic's

    def mean(self, eta: Array) -> Array:
        return np.asarray(_special().ndtr(eta, out=eta))

    def complement(self, eta: Array) -> Array:
        return self.mean(np.negative(eta, out=eta))

    def linear(self, probability: Array) -> Array:
        return np.asarray(_special().ndtri(probability))

    def log_chance(self, eta: Array, event: bool) -> Array:
        return np.asarray(_special().log_ndtr(eta if event else -eta))

    def log_density(self, eta: Array) -> tuple[Array, Array]:
        return -0.5 * eta * eta - float(np.log(2 * np.pi) / 2), -eta

    def loss(self, block: Block, eta: Array) -> Array:
        if block.has_events or not block.single or eta.max() > 8:  # a product could underflow
            return self.careful_loss(block, eta)
        return -sum_of_logs(self.complement(eta))

    def slope(self, eta: Array, event: bool) -> Array:
        return -_hazard(-eta) if event else _hazard(eta)

    def slopes(self, eta: Array, event: bool) -> tuple[Array, Array, Array]:
        sign = -1.0 if event else 1.0
        h, d = _hazard_and_excess(np.maximum(sign * eta, SURE))
        v = h * d
        return sign * h, v, sign * (v * d - h * (1 - v))

    def fourth(self, low: Array, high: Array, event: bool) -> Interval:
        low, high = (-high, -low) if event else (low, high)
        (h_low, d_high), (h_high, d_low) = map(_hazard_and_excess, (low, high))
        h, d = Interval(h_low, h_high), Interval(d_low, d_high)
        v = Interval(h_low * d_high, h_high * d_low)
        third = v * d - (1 - v) * h
        return third * (d + h) - (1 - v) * (v + v)

    def least_rise(self, eta: Array, reach: Array, event: bool) -> Array:
        """The curvature is least on the side where t falls."""
        t = -eta if event else eta
        here, there = self.log_chance(t, False), self.log_chance(t - reach, False)
        return np.asarray(here - there + _hazard(t) * reach + 1e-14 * here)

    def twin_log_odds(self, eta: Any) -> Any:
        import pymc as pm

        return pm.logcdf(pm.Normal.dist(), eta) - pm.logcdf(pm.Normal.dist(), -eta)


def _hazard(t: Array) -> Array:
    return np.asarray(0.7978845608028654 / _special().erfcx(t * 0.7071067811865476))


def _hazard_and_excess(t: Array) -> tuple[Array, Array]:
    h = _hazard(t)
    d = h - t
    if (far := t > FAR).any():
        d[far] = np.polyval([706, -74, 10, -2, 1], t[far] ** -2) / t[far]
    return h, d


def _special() -> Any:
    from scipy import special  # slow to import, and the logit link does without it

    return special

"""The complementary log-log link.

Write u = exp(eta). A non-event's loss is u, and so is each of its derivatives. An event's loss has
the slope -q, where q = u / (exp(u) - 1), and the curvature v = q k, where k = q + u - 1.

Let T have a density in proportion to exp(u T) on [0, 1]. Then k = u E[T], and E[T] rises with u, so
k rises while q falls. The slope of log v in eta is 1 - u coth(u / 2) + 1 / E[T], which falls too.
So v is log-concave: it has one peak, and between two points it lies above their exponential chord.
"""

from typing import Any

import numpy as np

from bayeslogit.core.families.interval import Interval
from bayeslogit.core.families.two_losses import TwoLosses
from bayeslogit.core.rows import Array, Block

# Derivatives are held at their values here, so that they neither overflow nor vanish.
LOWEST, HIGHEST, SURE = -230.0, 230.0, float(np.log(230))


class Cloglog(TwoLosses):
    """``P(event) = 1 - exp(-exp(eta))``. The coefficients are log hazard ratios."""

    link, title, scale = "cloglog", "complementary log-log", "log cumulative hazard"
    symmetric = False
    unit, cost = float(np.sqrt(0.5)), 4.0  # the Gumbel's sd over the logistic's

    @np.errstate(over="ignore")
    def mean(self, eta: Array) -> Array:
        np.negative(np.exp(eta, out=eta), out=eta)
        return np.asarray(np.negative(np.expm1(eta, out=eta), out=eta))

    @np.errstate(over="ignore")
    def complement(self, eta: Array) -> Array:
        np.negative(np.exp(eta, out=eta), out=eta)
        return np.asarray(np.exp(eta, out=eta))

    def linear(self, probability: Array) -> Array:
        return np.asarray(np.log(-np.log1p(-probability)))

    @np.errstate(over="ignore", divide="ignore")
    def log_chance(self, eta: Array, event: bool) -> Array:
        none = -np.exp(eta)
        if not event:
            return np.asarray(none)
        result = np.log(-np.expm1(none))
        if eta.size and eta.min() < -40:  # the chance is then u, which may underflow
            result = np.where(eta < -40, eta, result)
        if eta.size and eta.max() > 2:  # the chance may round to one
            result = np.where(eta > 2, np.log1p(-np.exp(none)), result)
        return np.asarray(result)

    def log_density(self, eta: Array) -> tuple[Array, Array]:
        eta = np.minimum(eta, HIGHEST if eta.dtype == float else 60)
        return eta - (u := np.exp(eta)), 1 - u

    def density_slopes(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        u = np.exp(eta)
        return u - 1, u, u, u

    def loss(self, block: Block, eta: Array) -> Array:
        return self.careful_loss(block, eta)

    def slope(self, eta: Array, event: bool) -> Array:
        u = np.exp(np.clip(eta, -60, 4 if event else 60))  # within single precision's range
        return np.asarray(-u / np.expm1(u) if event else u)

    def slopes(self, eta: Array, event: bool) -> tuple[Array, Array, Array]:
        u = np.exp(np.clip(eta, LOWEST, SURE if event else HIGHEST))
        if not event:
            return u, u, u
        q, k = _q_and_k(u)
        v = q * k
        return -q, v, q * (u - v) - v * k

    def fourth(self, low: Array, high: Array, event: bool) -> Interval:
        u = Interval(np.exp(low), np.exp(high))
        if not event:
            return u
        (q_high, k_low), (q_low, k_high) = _q_and_k(u.low), _q_and_k(u.high)
        q, k = Interval(q_low, q_high), Interval(k_low, k_high)
        v = q * k
        third = (u - v) * q - v * k
        return u * q - third * (k + q) - (u - v) * (v + v)

    def least_rise(self, eta: Array, reach: Array, event: bool) -> Array:
        """An event's curvature is at least v exp(-rate |s|), which meets its lower end."""
        if not event:
            return np.asarray(np.exp(np.minimum(eta, HIGHEST)) * _decaying(reach) * reach**2)
        here = _log_curvature(eta)
        fall = here - np.minimum(_log_curvature(eta - reach), _log_curvature(eta + reach))
        return np.asarray(np.exp(here) * _decaying(np.maximum(fall, 1e-4)) * reach**2)

    def twin_log_odds(self, eta: Any) -> Any:
        import pymc as pm

        return pm.math.log1mexp(-pm.math.exp(eta)) + pm.math.exp(eta)


@np.errstate(over="ignore")
def _q_and_k(u: Array) -> tuple[Array, Array]:
    q = u / np.expm1(u)
    return q, np.where(u < 1e-3, u / 2 + u * u / 12, q + u - 1)  # the series avoids cancellation


def _log_curvature(eta: Array) -> Array:
    """The log of an event's v, which is a straight line below `LOWEST`."""
    u = np.exp(np.clip(eta, LOWEST, HIGHEST))
    log_q = np.log(u / -np.expm1(-u)) - u
    return np.asarray(log_q + np.log(_q_and_k(u)[1]) + np.minimum(eta - LOWEST, 0))


def _decaying(fall: Array) -> Array:
    """The integral of (1 - t) exp(-fall t) over t from 0 to 1."""
    return np.asarray((np.expm1(-fall) + fall) / fall**2)

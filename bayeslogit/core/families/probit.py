"""The probit link.

A non-event's loss is -log Phi(-t) at t = eta, and an event's is the same at t = -eta. Its slope is
the normal hazard h. With the mean excess d = h - t, its curvature is v = h d. Both h and v rise
with t, and v stays below one, so d falls (Sampford, 1953, Some inequalities on Mill's ratio and
related functions, Annals of Mathematical Statistics 24).
"""

from functools import cache
from typing import Any

import numpy as np

from bayeslogit.core.families.interval import Interval
from bayeslogit.core.families.table import Table
from bayeslogit.core.families.two_losses import TwoLosses
from bayeslogit.core.rows import Array, Block

SURE = -21.0  # below this t, the derivatives are held at about 1e-96, to keep some curvature
FAR = 50.0  # above this t, h - t would cancel, and its asymptotic series is exact to rounding
# The loss is tabulated between these t. At one end it is 1e-19, and at the other Phi underflows.
LOW, HIGH, DENSITY = -9.0, 39.0, 512
PRECISE = -2.5  # below this t the loss is so small that the table keeps under 12 of its digits


class Probit(TwoLosses):
    """``P(event) = Phi(eta)``, the standard normal distribution function."""

    link, title, scale = "probit", "probit", "probit"
    symmetric = True
    unit, cost = float(np.sqrt(3) / np.pi), 4.0  # the normal's sd over the logistic's

    def mean(self, eta: Array) -> Array:
        return self.complement(np.negative(eta, out=eta))

    def complement(self, eta: Array) -> Array:
        loss = _loss_table(eta.dtype)(eta)
        return np.asarray(np.exp(np.negative(loss, out=loss), out=loss))

    def linear(self, probability: Array) -> Array:
        return np.asarray(_special().ndtri(probability))

    def log_chance(self, eta: Array, event: bool) -> Array:
        t = -eta if event else eta.copy()
        far = (t < PRECISE) | (t > HIGH)
        result = _loss_table(t.dtype)(t)
        np.negative(result, out=result)
        if far.any():
            result[far] = _special().log_ndtr(eta[far] if event else -eta[far])
        return result

    def log_density(self, eta: Array) -> tuple[Array, Array]:
        return -0.5 * eta * eta - float(np.log(2 * np.pi) / 2), -eta

    def density_slopes(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        return eta, np.ones_like(eta), np.zeros_like(eta), np.zeros_like(eta)

    def loss(self, block: Block, eta: Array) -> Array:
        if block.has_events or eta.max() > HIGH:
            return self.careful_loss(block, eta)
        return np.asarray(np.dot(block.cases, _loss_table(eta.dtype)(eta)))

    def slope(self, eta: Array, event: bool) -> Array:
        t = -eta if event else eta.copy()
        h = _hazard(t) if t.max(initial=0) > HIGH else _hazard_table(t.dtype)(t)
        return np.negative(h, out=h) if event else h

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
        here, there = _special().log_ndtr(-t), _special().log_ndtr(reach - t)
        return np.asarray(here - there + _hazard(t) * reach + 1e-14 * here)

    def twin_log_odds(self, eta: Any) -> Any:
        import pymc as pm

        return pm.logcdf(pm.Normal.dist(), eta) - pm.logcdf(pm.Normal.dist(), -eta)


@cache
def _loss_table(dtype: np.dtype[Any]) -> Table:
    """As |v''| < 0.12, the cubics are within 5e-15. In single precision, lines are enough."""
    t = np.arange(LOW * DENSITY, HIGH * DENSITY + 1) / DENSITY
    slopes = [-_special().log_ndtr(-t), *Probit().slopes(t, False)]
    terms = np.array(slopes) / np.cumprod([1, DENSITY, 2 * DENSITY, 3 * DENSITY])[:, None]
    return Table(LOW, HIGH, DENSITY, terms[: 4 if dtype == np.float64 else 2].astype(dtype))


@cache
def _hazard_table(dtype: np.dtype[Any]) -> Table:
    slopes = _loss_table(np.dtype(float)).terms[1:] * DENSITY * np.array([[1], [2], [3]])
    return Table(LOW, HIGH, DENSITY, slopes[: 3 if dtype == np.float64 else 2].astype(dtype))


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

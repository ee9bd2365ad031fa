"""The logit link. Both outcomes have the same curvature, which makes everything simple and fast."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayeslogit.core.families.binomial import FACTORS, Binomial, Taylor, sum_of_logs
from bayeslogit.core.families.loss_function import SINGLE, Rounding
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.predictor import by_row
from bayeslogit.core.rows import Array, Block


class Logit(Binomial):
    """``P(event) = 1 / (1 + exp(-eta))``. A trial's curvature is v = p (1 - p)."""

    link, title, scale = "logit", "logistic", "log odds"
    has_odds_ratios = symmetric = True
    unit, cost = 1.0, 0.5

    def mean(self, eta: Array) -> Array:
        return self.complement(np.negative(eta, out=eta))

    @np.errstate(over="ignore")  # infinite odds give the right limit, zero
    def complement(self, eta: Array) -> Array:
        np.exp(eta, out=eta)
        eta += 1
        return np.asarray(np.divide(1, eta, out=eta))

    def shifted(self, shifts: Array, event: bool) -> Callable[[Block, Array], Array]:
        """Odds multiply, so all the shifts share one exponential."""
        if np.abs(shifts).max() > 200:  # a product of odds could overflow
            return super().shifted(shifts, event)
        factors = np.exp(shifts if event else -shifts)

        @np.errstate(over="ignore")
        def expected(block: Block, eta: Array) -> Array:
            against = np.exp(np.negative(eta, out=eta) if event else eta, out=eta)
            totals, tile = np.empty_like(factors), np.empty_like(eta)
            for total, factor in zip(totals, factors, strict=True):
                np.add(against, factor, out=tile)
                np.dot(block.cases, np.divide(1, tile, out=tile), out=total)
            return np.asarray(np.multiply(totals, factors, out=totals))

        return expected

    def linear(self, probability: Array) -> Array:
        return np.asarray(np.log(probability) - np.log1p(-probability))

    def log_chance(self, eta: Array, event: bool) -> Array:
        return np.asarray(np.minimum(eta if event else -eta, 0) - np.log1p(np.exp(-np.abs(eta))))

    def log_density(self, eta: Array) -> tuple[Array, Array]:
        return 2 * self.log_chance(np.abs(eta), True) - np.abs(eta), -np.tanh(eta / 2)

    @np.errstate(over="ignore")
    def inverse_probability(self, block: Block, eta: Array) -> Array:
        if block.trials is not None:
            return super().inverse_probability(block, eta)
        if block.has_events:
            eta *= by_row(1 - 2 * block.successes, eta)
        np.exp(eta, out=eta)
        eta += 1
        return eta

    @np.errstate(over="ignore")
    def loss(self, block: Block, eta: Array) -> Array:
        gain = block.events.astype(eta.dtype, copy=False).dot(eta) if block.has_events else None
        odds = np.exp(eta, out=eta)
        if block.single:
            odds += 1
            total = sum_of_logs(odds).astype(float, copy=False)
        else:
            cases = block.cases.astype(eta.dtype, copy=False)
            total = cases.dot(np.log1p(odds, out=odds)).astype(float, copy=False)
        return total if gain is None else total - gain

    def rounding(self, block: Block, tile: int) -> Rounding:
        """The loss's slope is at most one a trial, so it magnifies no error.

        A sum of k rounded products is off by at most (k + 2) units of its terms' sizes. Each of
        exp, log, add and multiply is given 4 units or more. Tiles are added in double precision.
        """
        assert block.offset is not None
        terms, width = min(len(block), tile), block.x.shape[1]
        summed = terms / FACTORS + FACTORS if block.single else terms
        per_size = (width + 4 if block.single else 2 * (width + 4) + terms) * SINGLE
        fixed = per_size * (block.cases @ np.abs(block.offset)) + 12 * SINGLE * block.cases.sum()
        return fixed, per_size * (block.cases @ row_norms(block.x)), (summed + 12) * SINGLE

    def residuals(self, block: Block, eta: Array) -> Array:
        eta *= 0.5
        np.tanh(eta, out=eta)
        eta += 1
        eta *= 0.5 if block.single else by_row(0.5 * block.cases, eta)
        if block.has_events:
            eta -= by_row(block.events, eta)
        return eta

    def derivatives(self, block: Block, eta: Array) -> tuple[float, Array, Array]:
        # Work with each row's less likely outcome, whose chance loses no digits to rounding.
        side, size = np.copysign(1.0, eta), np.abs(eta)
        odds = np.exp(-np.minimum(size, 230))  # never quite zero, to keep some curvature
        chance = odds / (1 + odds)
        expected = block.cases * chance
        observed = block.cases * (side > 0) - side * block.events
        loss = block.cases @ np.log1p(odds) + observed @ size
        return loss, side * (observed - expected), expected * (1 - chance)

    def information(self, block: Block, eta: Array) -> tuple[Array, Array]:
        return self.derivatives(block, eta)[2], -np.tanh(eta / 2)

    def chord(self, block: Block, eta: Array, reach: Array) -> Array:
        """As v is even and falls away from zero, it is least on the side that leads away."""
        p = self.complement(np.abs(eta))
        reach = np.maximum(reach, 1e-4)  # looking further only lowers it, and avoids cancellation
        return np.asarray(2 * block.cases * (np.log1p(p * np.expm1(-reach)) + p * reach) / reach**2)

    def taylor(self, block: Block, eta: Array, reach: Array) -> Taylor:
        """The slope of log v is t = 1 - 2p, and its second derivative lies in [-1/2, 0). So

            v exp(t s - s^2 / 4)  <=  v(eta + s)  <=  v exp(t s).

        Integrating twice, the loss differs from its cubic by at least -v s^4 / 48, and by at most
        v t^2 s^4 (4 + exp|t s|) / 120. That is also at most s^4 / 576, as v'' <= 1/24.
        """
        _, first, second = self.derivatives(block, eta)
        tilt = -np.tanh(eta / 2)
        growth = np.exp(np.minimum(np.abs(tilt) * reach, 400))
        above = np.minimum(second * tilt**2 * (4 + growth) / 120, block.cases / 576)
        return Taylor(first, second, second * tilt, second / 48, above)

    def twin_log_odds(self, eta: Any) -> Any:
        return eta

"""Links under which an event and a non-event each have a curvature of their own."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from bayeslogit.core.families.binomial import Binomial, Taylor, outcomes
from bayeslogit.core.families.interval import Interval
from bayeslogit.core.predictor import by_row
from bayeslogit.core.rows import Array, Block

HOPELESS = 1e30  # a bound on a remainder where no useful one is known
LEAST_REACH = 1e-2  # a chord that looks further is only lower, and is safe from cancellation


class TwoLosses(Binomial):
    """A row's loss is that of its events plus that of its non-events.

    A link states the calculus of one trial's loss, ``-log_chance(eta, event)``.
    """

    @abstractmethod
    def slope(self, eta: Array, event: bool) -> Array:
        """The first derivative."""

    @abstractmethod
    def slopes(self, eta: Array, event: bool) -> tuple[Array, Array, Array]:
        """The first three derivatives. The second is never quite zero."""

    @abstractmethod
    def fourth(self, low: Array, high: Array, event: bool) -> Interval:
        """Bounds on the fourth derivative, for eta between `low` and `high`."""

    @abstractmethod
    def least_rise(self, eta: Array, reach: Array, event: bool) -> Array:
        """The rise above the tangent at `reach`, under a curvature as `chord` asks."""

    def residuals(self, block: Block, eta: Array) -> Array:
        total = np.zeros_like(eta)
        for event, rows, counts in outcomes(block):
            total[rows] += by_row(counts, eta) * self.slope(eta[rows], event)
        return total

    def derivatives(self, block: Block, eta: Array) -> tuple[float, Array, Array]:
        first, second = _add_up(block, lambda rows, event: self.slopes(eta[rows], event)[:2])
        return float(self.careful_loss(block, eta)), first, second

    def information(self, block: Block, eta: Array) -> tuple[Array, Array]:
        (fall, fall_bend, _), (rise, rise_bend, _) = (self.slopes(eta, e) for e in (True, False))
        return -block.cases * fall * rise, fall_bend / fall + rise_bend / rise

    def chord(self, block: Block, eta: Array, reach: Array) -> Array:
        reach = np.maximum(reach, LEAST_REACH)
        rise = _add_up(block, lambda rows, e: (self.least_rise(eta[rows], reach[..., rows], e),))
        return np.asarray(2 * np.maximum(rise[0], 0) / reach**2)

    def taylor(self, block: Block, eta: Array, reach: Array) -> Taylor:
        """By Lagrange, the rest is s^4 / 24 times the fourth derivative somewhere on the way."""

        def of_trial(rows: slice | Array, event: bool) -> tuple[Array, ...]:
            with np.errstate(all="ignore"):
                fourth = self.fourth((eta - reach)[rows], (eta + reach)[rows], event)
            bounds = (np.fmin(np.maximum(b / 24, 0), HOPELESS) for b in (-fourth.low, fourth.high))
            return (*self.slopes(eta[rows], event), *bounds)

        return Taylor(*_add_up(block, of_trial))


def _add_up(
    block: Block, of_trial: Callable[[slice | Array, bool], tuple[Array, ...]]
) -> list[Array]:
    """Count some quantities, with rows along their last axis, for each event and non-event."""
    totals: list[Array] = []
    for event, rows, counts in outcomes(block):
        found = of_trial(rows, event)
        totals = totals or [np.zeros((*each.shape[:-1], len(block))) for each in found]
        for total, each in zip(totals, found, strict=True):
            total[..., rows] += counts * each
    return totals

"""Links under which an event and a non-event each have a curvature of their own."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache

import numpy as np

from bayeslogit.core.families.binomial import Binomial, Taylor, outcomes
from bayeslogit.core.families.interval import Interval
from bayeslogit.core.predictor import by_row
from bayeslogit.core.rows import Array, Block

HOPELESS = 1e30  # a bound on a remainder where no useful one is known
LEAST_REACH = 1e-2  # a chord that looks further is only lower, and is safe from cancellation
SPAN, CELLS, PIECES = 16, 256, 64  # eta within the span has cells, each of them bounded in pieces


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

    @abstractmethod
    def density_slopes(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        """The first four derivatives of minus the `log_density`.

        Each must be monotone, and only the first may be negative.
        """

    def residuals(self, block: Block, eta: Array) -> Array:
        if not block.has_events:
            slopes = self.slope(eta, False)
            return slopes if block.single else slopes * by_row(block.cases, eta)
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
            rests = _rests(self, (eta - reach)[rows], (eta + reach)[rows], event)
            return (*self.slopes(eta[rows], event), *rests)

        return Taylor(*_add_up(block, of_trial))


def _rests(link: TwoLosses, low: Array, high: Array, event: bool) -> Array:
    """`Taylor`'s two bounds. Interval arithmetic is tight only on short pieces, so look them up."""
    first, last = (np.clip((end + SPAN) * (CELLS / 2 / SPAN), 0, CELLS - 1) for end in (low, high))
    runs = first.astype(int) * CELLS + last.astype(int)
    rests: Array = _rests_by_cells(link, event).take(runs, axis=1)
    if (far := (low < -SPAN) | (high > SPAN)).any():
        rests[:, far] = _rests_in_one_piece(link, low[far], high[far], event)
    return rests


@cache
def _rests_by_cells(link: TwoLosses, event: bool) -> Array:
    """The bounds over every run of cells, by its first cell and then its last."""
    edges = np.linspace(-SPAN, SPAN, CELLS * PIECES + 1)
    pieces = _rests_in_one_piece(link, edges[:-1], edges[1:], event).reshape(2, 1, CELLS, PIECES)
    runs = np.triu(pieces.max(axis=3).repeat(CELLS, axis=1))
    return np.maximum.accumulate(runs, axis=2).reshape(2, -1)


@np.errstate(all="ignore")
def _rests_in_one_piece(link: TwoLosses, low: Array, high: Array, event: bool) -> Array:
    fourth = link.fourth(low, high, event)
    return np.asarray(np.fmin(np.maximum([-fourth.low, fourth.high], 0) / 24, HOPELESS))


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

"""Proved bounds on an ordinal loss that does not factorise, as under probit and cloglog.

A case of the lowest or the highest level is a yes/no row. Any other has the probability
P = F(a) - F(b). Write h for minus the log of F's density f, u = f(a) / P and v = f(b) / P. As a and
b move by s and t, the loss has the curvature

    u v (s - t)^2  +  u (h'(a) + u - v) s^2  +  v (v - u - h'(b)) t^2.

No term is negative, since v - u is the mean of h' between b and a.
"""

from collections.abc import Iterator

import numpy as np

from bayeslogit.core.families.between import Between, log_between
from bayeslogit.core.families.loss_function import Bounded, Forms
from bayeslogit.core.families.two_losses import HOPELESS, TwoLosses
from bayeslogit.core.rows import Array, Block

FORMS = np.array([[1.0, 0], [0, 1], [1, -1], [1, 1]])  # s, t, their difference and their sum
STAIRS = np.array([0, 0.15, 0.45, 1])  # shares of the reach, between which a curvature is held


class BoundedBetween(Between, Bounded):
    binary: TwoLosses

    def floor(self, block: Block, scale: Array, radii: Array) -> Array:
        """Of a middle level's curvature, only the first term is counted.

        Both u and v fall as the gap widens. With the gap fixed, u falls with a and v rises with b.
        """
        assert block.offset is not None
        ends = sum(self.binary.floor(rows, scale, radii) for _, _, rows in self._ends(block))
        middle = block[self._middle(block)]
        assert middle.offset is not None
        x, (a, b) = FORMS[:3] @ middle.x @ scale, middle.offset.T
        reach = np.multiply.outer(np.sqrt(np.vecdot(x, x)).T, np.outer(STAIRS[1:], radii))
        a, b, gap = a[:, None, None], b[:, None, None], (a - b)[:, None, None] + reach[2]
        u = self._ratios(a + reach[0], a + reach[0] - gap)[0]
        v = self._ratios(b - reach[1] + gap, b - reach[1])[1]
        least = np.nan_to_num(u * v, posinf=0) * middle.cases[:, None, None]
        weights = -np.diff((1 - STAIRS) ** 2) @ least
        return np.asarray(ends + (x[:, 2].T * weights.T[:, None]) @ x[:, 2])

    def cubic(self, block: Block, reach: float) -> Forms:
        assert block.offset is not None
        x = FORMS @ np.ascontiguousarray(block.x.T)
        squares, weights = np.einsum("jki,jki->ki", x, x), np.zeros((5, *x.shape[1:]))
        for side, places, rows in self._ends(block):
            weights[:, side, places] = np.vstack(self.binary.cubic(rows, reach)[1:6])
        places = self._middle(block)
        (a, b), cases = block.offset[places].T, block.cases[places]
        weights[:3, :, places] = self._slopes(a, b) * cases
        weights[3:, 2:, places] = self._rests(a, b, np.sqrt(squares[:, places]), reach) * cases
        return Forms(x, *weights, squares)  # type: ignore[call-arg]

    def _middle(self, block: Block) -> Array:
        return np.flatnonzero((block.successes > 0) & (block.successes < self.levels - 1))

    def _ends(self, block: Block) -> Iterator[tuple[int, Array, Block]]:
        """Yield an end level's cutpoint's side, its rows' places, and those as yes/no rows."""
        assert block.offset is not None
        for side, level in enumerate((0, self.levels - 1)):
            if len(places := np.flatnonzero(block.successes == level)):
                x, outcomes = block.x[places, side], np.full(len(places), 1.0 - side)
                offset = block.offset[places, side]
                yield side, places, Block(x, outcomes, None, block.cases[places], offset)

    @np.errstate(all="ignore")
    def _ratios(self, a: Array, b: Array) -> Array:
        """u and v."""
        log_densities = self.binary.log_density(np.array([a, b]))[0]
        return np.asarray(np.exp(log_densities - log_between(self.binary, a, b)))

    def _slopes(self, a: Array, b: Array) -> Array:
        """The first three derivatives, as weights on each of the `FORMS`."""
        (u, v), zero = self._ratios(a, b), np.zeros(len(a))
        (slope_a, slope_b), (bend_a, bend_b) = self.binary.density_slopes(np.array([a, b]))[:2]
        aa, bb, across = u * (u + slope_a), v * (v - slope_b), u * v
        aaa, bbb = u * bend_a - aa * (2 * u + slope_a), bb * (2 * v - slope_b) - v * bend_b
        aab, abb = across * (slope_a + 2 * u), across * (slope_b - 2 * v)
        second = np.maximum([aa - across, bb - across, across, zero], 0)
        third = [aaa - abb, bbb - aab, (abb - aab) / 2, (abb + aab) / 2]
        return np.array([[-u, v, zero, zero], second, third])

    @np.errstate(all="ignore")
    def _rests(self, a: Array, b: Array, lengths: Array, reach: float) -> Array:
        """The weights `below` and `above`, on the difference and the sum of s and t.

        P is the gap times the mean of f over it. The log of that mean has a fourth derivative made
        of cumulants of h's derivatives along the step, over a log-concave law on the gap.
        Under such a law, an sd is at most the steepest slope times the gap over pi.
        """
        apart, most = lengths[2], (lengths[2] + lengths[3]) / 2
        swept = np.array([a + reach * lengths[0], b - reach * lengths[1]])
        h = [np.abs(slope).max(axis=0) for slope in self.binary.density_slopes(swept)]
        widest, narrowest = a - b + reach * apart, np.maximum(a - b - reach * apart, 0)
        one, two, three = (
            (h[j] * widest * most + j * h[j - 1] * apart) * most ** (j - 1) / np.pi
            for j in (1, 2, 3)
        )
        either = 4 * one * three + 12 * one**2 * two + 2 * (one**2) ** 2
        below, above = either + 3 * two**2, either + h[3] * (most**2) ** 2
        rests = np.array([below, above])[:, None] / lengths[2:] ** 2
        rests[1, 0] += 6 * (apart / narrowest**2) ** 2  # from the log of the gap
        return np.asarray(np.fmin(rests / 24, HOPELESS))

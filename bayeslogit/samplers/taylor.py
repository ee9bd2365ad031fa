"""Replace the mild rows, however many, by one cubic with proved error bounds.

Row i has log odds e + s at the point z, with s = x_i . z, and its loss has second derivative
v(e + s), where v = p (1 - p). Write t = 1 - 2p for the slope of log v at e. The second
derivative of log v is -2v, which lies in [-1/2, 0), so

    v(e) exp(t s - s^2 / 4)  <=  v(e + s)  <=  v(e) exp(t s).

Integrating twice, the loss differs from its cubic by at least -v s^4 / 48, for every s, and by at
most v t^2 s^4 (4 + exp|t s|) / 120. That is also at most s^4 / 576, as v'' <= 1/24. Last,
s^4 <= |x_i|^2 |z|^2 s^2 turns each sum over rows into one matrix.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslogit.core.irls import Mode
from bayeslogit.core.logistic import gram, slopes
from bayeslogit.core.rows import TILE, Array, Block, stack

MOST_SHARP = 2**20  # numbers in the rows that are kept out of the cubic


@dataclass(frozen=True)
class Cubic:
    """The mild rows' loss, less its value at zero, lies within

    g . z + z'Hz / 2 + T(z, z, z) / 6 + |z|^2 [-z' below z, +z' above z],

    the lower end everywhere, and the upper end for |z| <= `reach`.
    """

    gradient: Array
    hessian: Array
    tensor: Array
    below: Array
    above: Array
    reach: float

    def bounds(self, z: Array) -> tuple[Array, Array]:
        """Both ends of that interval, for points in columns."""
        width, forms = len(z), np.empty((3, z.shape[1]))
        step = max(TILE // (width * (width + 3)), 32)
        for start in range(0, z.shape[1], step):
            some = z[:, start : start + step]
            products = (self._stacked @ some).reshape(width + 3, width, -1)
            by_form = np.einsum("fjb,jb->fb", products, some)
            by_form[0] += np.einsum("jb,jb->b", by_form[3:], some)
            forms[:, start : start + step] = by_form[:3]
        centre, squares = self.gradient @ z + forms[0], np.einsum("jb,jb->b", z, z)
        high = np.where(squares <= self.reach**2, centre + squares * forms[2], np.inf)
        rounding = 1e-8 * squares
        return centre - squares * forms[1] - rounding, high + rounding

    def curvature(self, scale: Array, radii: Array) -> Array:
        """For each radius, M such that the lower end less g . z is at least u'Mu / 2.

        Here z = scale @ u and |u| is at most that radius. With slices T_j of the tensor,
        (sum u_j T_j)^2 <= |u|^2 sum T_j^2 as matrices, and square roots keep that order. So the
        skews of different rows may cancel, which a bound taken row by row cannot allow.
        """
        slices = np.tensordot(scale.T, scale.T @ self.tensor @ scale, 1).reshape(-1, len(scale))
        squares, axes = np.linalg.eigh(slices.T @ slices)
        skew = axes * np.sqrt(np.abs(squares) + 1e-15 * squares[-1]) @ axes.T
        stretch = np.linalg.eigvalsh(scale.T @ scale)[-1]  # |z|^2 <= stretch |u|^2
        hessian, below = scale.T @ self.hessian @ scale, scale.T @ self.below @ scale
        r = radii[:, None, None]
        return np.asarray(hessian - r * skew / 3 - 2 * stretch * r**2 * below)

    @cached_property
    def _stacked(self) -> Array:
        return np.vstack([self.hessian / 2, self.below, self.above, *self.tensor / 6])


def split(mode: Mode) -> tuple[Cubic, Block]:
    """In one pass, the cubic of the mild rows, and the sharp ones, which need exact treatment.

    Any split gives the right bounds; this one is meant to give tight ones.
    """
    rows, width = mode.posterior.rows, mode.posterior.width
    reach = np.sqrt(width) + 3.5
    # Evaluating a row for every proposal pays if its error would cost more, in passes over all
    # rows. Where that holds for all of them, only those that stand out are taken.
    usual = width**2 / (rows.count * mode.information) / 24
    limit = max(1 / (rows.count * width**2), 8 * usual)
    if (share := MOST_SHARP / (rows.count * width)) < 1:
        pilot = mode.posterior.pilot()
        limit = max(limit, float(np.quantile(_errors(pilot, reach)[-1], 1 - share)))

    *sums, sharp = rows.sum(partial(_expand, reach=reach, limit=limit))
    gradient, hessian, corner, below, above = sums
    tensor = corner[tuple(np.sort(np.indices(corner.shape), axis=0))]
    return Cubic(gradient, hessian, tensor, below, above, reach), stack(sharp)


def _errors(block: Block, reach: float) -> tuple[Array, ...]:
    """By row: the loss's three derivatives, its two error weights, and its error."""
    assert block.offset is not None
    residual, spread, tilt = slopes(block, block.offset)
    lengths = np.einsum("ij,ij->i", block.x, block.x)
    growth = np.exp(np.minimum(np.abs(tilt) * np.sqrt(lengths) * reach, 400))
    above = lengths * np.minimum(spread * tilt**2 * (4 + growth) / 120, block.cases / 576)
    below = lengths * spread / 48
    return residual, spread, spread * tilt, below, above, lengths * (below + above)


def _expand(block: Block, reach: float, limit: float) -> tuple[Any, ...]:
    *weights, error = _errors(block, reach)
    sharp = np.flatnonzero(error > limit)
    for weight in weights:
        weight[sharp] = 0
    residual, spread, skew, below, above = weights
    x, width = block.x, block.x.shape[1]
    corner = np.zeros((width,) * 3)  # the entries whose first index is the least
    for j in range(width):
        corner[j, j:, j:] = np.dot(x.T[j:] * (skew * x[:, j]), x[:, j:])
    return (
        np.dot(residual, x),
        gram(x, spread),
        corner,
        gram(x, below),
        gram(x, above),
        [block[sharp]],
    )

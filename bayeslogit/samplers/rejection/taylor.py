"""Replace the mild rows, however many, by one cubic with proved error bounds.

Within a `reach` of the mode, a row's family gives its loss as a cubic in a few linear forms of z,
and bounds the rest by |z|^2 times their squares. Each sum over rows is then one small array.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.families.loss_function import Bounded, Forms
from bayeslogit.core.linalg import gram
from bayeslogit.core.rows import TILE, Array, Block, stack

MOST_SHARP = 2**20  # numbers in the rows that are kept out of the cubic


@dataclass(frozen=True)
class Cubic:
    """The mild rows' loss, less its value at zero, lies within

    g . z + z'Hz / 2 + T(z, z, z) / 6 + |z|^2 [-z' below z, +z' above z]

    for |z| <= `reach`. Further out it is convex, so it rises at least in proportion.
    """

    gradient: Array
    hessian: Array
    tensor: Array
    below: Array
    above: Array
    reach: float

    def bounds(self, z: Array) -> tuple[Array, Array]:
        """Both ends of that interval, for points in columns."""
        width, forms = len(z), np.empty((4, z.shape[1]))
        step = max(TILE // (width * (width + 3)), 32)
        for start in range(0, z.shape[1], step):
            some = z[:, start : start + step]
            products = (self._stacked @ some).reshape(width + 3, width, -1)
            by_form = np.einsum("fjb,jb->fb", products, some)
            forms[:3, start : start + step] = by_form[:3]
            forms[3, start : start + step] = np.einsum("jb,jb->b", by_form[3:], some)
        (square, below, above, cube), lengths = forms, np.einsum("jb,jb->b", z, z)
        line, rounding = self.gradient @ z, 1e-8 * lengths
        back = self.reach / np.sqrt(np.maximum(lengths, self.reach**2))  # brings z within reach
        low = line + back * (square + back * (cube - back * lengths * below))
        high = np.where(back == 1, line + square + cube + lengths * above, np.inf)
        return low - rounding, high + rounding

    def radius(self, scale: Array) -> float:
        """The largest |u| at which ``scale @ u`` is sure to be within reach."""
        return float(self.reach / np.linalg.norm(scale, 2))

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
    rows, family, width = mode.posterior.rows, mode.posterior.family, mode.posterior.width
    assert isinstance(family, Bounded)
    reach = np.sqrt(width) + 3.5
    # Evaluating a row for every proposal pays if its error would cost more, in passes over all
    # rows. Where that holds for all of them, only those that stand out are taken.
    usual = width**2 / (rows.count * mode.information) / 24
    limit = max(1 / (rows.count * width), 8 * usual)
    if (share := MOST_SHARP / rows.size) < 1:
        pilot = mode.posterior.pilot()
        limit = max(limit, float(np.quantile(_errors(family.cubic(pilot, reach)), 1 - share)))

    *sums, sharp = rows.sum(partial(_expand, family, reach=reach, limit=limit))
    gradient, hessian, corner, below, above = sums
    tensor = corner[tuple(np.sort(np.indices(corner.shape), axis=0))]
    sharp = [block for block in sharp if len(block)] or sharp[:1]
    return Cubic(gradient, hessian, tensor, below, above, reach), stack(sharp)


def _errors(forms: Forms) -> Array:
    """By row, about how much it widens the bounds."""
    return np.asarray(((forms.below + forms.above) * forms.squares).sum(axis=0))


def _expand(family: Bounded, block: Block, reach: float, limit: float) -> tuple[Any, ...]:
    forms = family.cubic(block, reach)
    is_sharp = ~(_errors(forms) <= limit)
    sharp = np.flatnonzero(is_sharp)
    residual, spread, skew, below, above = (
        (np.where(is_sharp, 0, weight) if len(sharp) else weight).ravel() for weight in forms[1:6]
    )
    x, width = forms.x.reshape(len(forms.x), -1).T, len(forms.x)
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

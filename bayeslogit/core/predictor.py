"""From parameters to the rows' linear predictors, and from their residuals back to a gradient.

Throughout, `eta` is the linear predictor: a value for each row or, where there are many points or
draws at once, an array of rows by points. Sums over rows use `np.dot`, because the `@` operator
keeps the GIL when its result is small.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.draws import Draws
from bayeslogit.core.linalg import gram, row_norms
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.rows.coded import coded

STACKED = 256  # rows in each of the small products that replace one tall, thin product


class Predictor:
    """``eta = x @ coef + offset``, plus the effects of each row's levels in any indexed blocks."""

    sign = 1  # with which the offset and the effects enter eta

    def forward(self, block: Block, coef: Array) -> Array:
        """The dense part of eta, for one vector of coefficients or for points in columns."""
        eta = _product(block.x, coef)
        if block.offset is not None:
            eta += by_row(block.offset, eta)
        return eta

    def backward(self, block: Block, residuals: Array) -> Array:
        """The gradient in the coefficients, given the loss's derivatives in eta."""
        x = block.x
        if residuals.ndim == 1 and coded(x) is None:
            return np.asarray(np.dot(residuals, x))
        if (stack := _stack(x, residuals)) is None:
            return np.asarray(x.T @ residuals)
        whole = len(stack) * STACKED
        sums = stack.mT @ residuals[:whole].reshape(len(stack), STACKED, -1)
        return np.asarray(sums.sum(axis=0) + x[whole:].T @ residuals[whole:])

    def hessian(self, block: Block, curvature: Array, dtype: DTypeLike = float) -> Array:
        """The Hessian in the coefficients, given the loss's second derivatives in eta."""
        return gram(block.x, curvature, dtype)

    def moved(self, block: Block, origin: Array, basis: Array) -> Block:
        """The rows as a regression on z, where ``coef = origin + basis @ z``."""
        columns = (basis.T @ block.x.T).T  # column-major, which the sums read faster
        return replace(block, x=columns, offset=self.forward(block, origin))

    def packed(self, block: Block, sign: Array | float, dtype: DTypeLike) -> Block:
        """The rows times `sign`, with their offset as a last column, which saves a pass."""
        width = block.x.shape[1]
        x = np.empty((len(block), width + 1), dtype, order="C" if width > 32 else "F")
        np.multiply(block.x.T, sign, out=x.T[:-1], casting="same_kind")
        x[:, -1] = 0 if block.offset is None else sign * block.offset
        return replace(block, x=x, offset=None)

    def packed_points(self, z: Array, dtype: DTypeLike) -> Array:
        """Points to go with `packed` rows."""
        points = np.empty((len(z) + 1, z.shape[1]), dtype)
        points[:-1], points[-1] = z, 1
        return points

    def sds(self, block: Block) -> Array:
        """Each row's greatest sd of eta, if the coefficients are standard normal."""
        return row_norms(block.x)

    def twin(self, x: Any, coef: Any, shift: Any) -> Any:
        """eta in PyMC's own terms. `shift` is the offset plus any group effects."""
        return x @ coef + shift

    def at_draws(self, block: Block, draws: Draws) -> Array:
        """All of eta, as rows by draws."""
        eta = self.forward(block, draws.coef)
        for indexed, effects in zip(block.indexed, draws.effects, strict=True):
            for column, by_level in zip(indexed.z.T, effects, strict=True):
                eta += self.sign * column[:, None] * by_level[indexed.codes]
        return eta


def by_row(values: Array, eta: Array) -> Array:
    """A value for each row, in the shape and precision that combine with `eta`."""
    values = values.astype(eta.dtype, copy=False)
    return values if eta.ndim == 1 else values[:, None]


def _stack(x: Array, points: Array) -> Array | None:
    """The leading rows as a stack of small matrices, if that spares OpenBLAS from repacking."""
    if len(x) < STACKED or points.ndim == 1 or points.shape[1] > 16:
        return None
    if coded(x) is not None or not x.flags.c_contiguous:
        return None
    count = len(x) // STACKED
    return x[: count * STACKED].reshape(count, STACKED, x.shape[1])


def _product(x: Array, points: Array) -> Array:
    if (stack := _stack(x, points)) is None:
        return np.asarray(x @ points)
    product, whole = np.empty((len(x), points.shape[1]), x.dtype), len(stack) * STACKED
    np.matmul(stack, points, out=product[:whole].reshape(len(stack), STACKED, -1))
    np.matmul(x[whole:], points, out=product[whole:])
    return product

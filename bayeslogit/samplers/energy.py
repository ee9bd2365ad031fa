"""The energy (minus the log density) at many points at once: where the samplers' time goes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.logistic import softplus
from bayeslogit.core.rows import Array, Block, Rows

CELLS = 2**19  # bytes of log odds in work at once
SLAB = 256  # rows
GROUP = 16  # rows that share one logarithm


@dataclass(frozen=True)
class Loss:
    """Minus the log-likelihood of some rows, without its constant. Points are columns.

    Each row is turned so that its commoner outcome is the non-event, and carries its offset as a
    last column. A single trial's loss is then just softplus, with nothing to cancel.
    """

    rows: Rows
    dtype: DTypeLike
    batch: int  # about how many points come at once, which sets the size of a tile

    @classmethod
    def of(cls, rows: Rows, dtype: DTypeLike, batch: int = 256, hold: bool = True) -> "Loss":
        turned = rows.seen_through(partial(_turned, dtype=dtype))
        return cls(turned.held() if hold else turned, dtype, batch)

    def __call__(self, z: Array) -> Array:
        return self._sum(_loss, z)

    def gradient(self, z: Array) -> Array:
        return self._sum(_gradient, z)

    def _sum(self, term: Callable[[Array, Block], Array], z: Array) -> Array:
        points = np.empty((len(z) + 1, z.shape[1]), self.dtype)
        points[:-1], points[-1] = z, 1
        if self._only_tile is not None:
            return term(points, self._only_tile)
        return self.rows.sum(partial(term, points), self.batch)

    @cached_property
    def _only_tile(self) -> Block | None:
        """On a few rows, the machinery of a sum would take longer than the arithmetic."""
        rows = self.rows
        few = rows.parts.in_memory and rows.count <= rows.tile_size(self.batch)
        return rows.sample(rows.count) if few else None


def _turned(block: Block, dtype: DTypeLike) -> Block:
    sign = np.where(2 * block.events > block.cases, -1.0, 1.0)
    width = block.x.shape[1]
    x = np.empty((len(block), width + 1), dtype, order="C" if width > 32 else "F")
    np.multiply(block.x.T, sign, out=x.T[:-1], casting="same_kind")
    x[:, -1] = 0 if block.offset is None else sign * block.offset
    if block.trials is None and block.weights is None:
        return Block(x, np.broadcast_to(0.0, len(x)))
    rarer = np.minimum(block.events, block.cases - block.events)
    return Block(x, rarer.astype(dtype), block.cases.astype(dtype))


def _loss(points: Array, block: Block) -> Array:
    step = max(CELLS // (len(block.x) * points.itemsize) // 16, 1) * 16
    if points.shape[1] > step:
        chunks = (points[:, start : start + step] for start in range(0, points.shape[1], step))
        return np.concatenate([_loss(chunk, block) for chunk in chunks])
    loss = _softplus_sum(_log_odds(block.x, points), block.trials).astype(float, copy=False)
    if not math.isfinite(loss.dot(loss)):
        far = np.isinf(loss)
        loss[far] = block.cases @ softplus(block.x @ points[:, far])
    if block.trials is not None:
        loss -= (block.successes @ block.x) @ points
    return loss


def _slabs(x: Array, points: int) -> Array | None:
    """The leading rows as a stack of slabs, where that spares OpenBLAS from repacking them."""
    if points > 16 or len(x) < SLAB or not x.flags.c_contiguous:
        return None
    return x[: len(x) // SLAB * SLAB].reshape(-1, SLAB, x.shape[1])


def _log_odds(x: Array, points: Array) -> Array:
    if (slabs := _slabs(x, points.shape[1])) is None:
        return np.asarray(x @ points)
    product, whole = np.empty((len(x), points.shape[1]), x.dtype), len(slabs) * SLAB
    np.matmul(slabs, points, out=product[:whole].reshape(len(slabs), SLAB, -1))
    np.matmul(x[whole:], points, out=product[whole:])
    return product


def _weighted_sums(x: Array, weights: Array) -> Array:
    if (slabs := _slabs(x, weights.shape[1])) is None:
        return np.asarray(x.T @ weights)
    whole = len(slabs) * SLAB
    by_slab = slabs.mT @ weights[:whole].reshape(len(slabs), SLAB, -1)
    return np.asarray(by_slab.sum(axis=0) + x[whole:].T @ weights[whole:])


@np.errstate(over="ignore")
def _softplus_sum(log_odds: Array, trials: Array | None) -> Array:
    """The sum down each column, done in place. It may overflow, which the caller mends."""
    terms = np.exp(log_odds, out=log_odds)
    if trials is not None:
        return np.asarray(trials.dot(np.log1p(terms, out=terms)))
    terms += 1
    groups, spare = divmod(len(terms), GROUP)
    # One logarithm of a product in place of one for each row.
    products = np.multiply.reduce(terms[spare:].reshape(GROUP, groups, terms.shape[1]))
    factors = np.concatenate([products, terms[:spare]]) if spare else products
    return np.asarray(np.add.reduce(np.log(factors, out=factors)))


def _gradient(points: Array, block: Block) -> Array:
    twice = _log_odds(block.x, 0.5 * points)
    np.tanh(twice, out=twice)
    twice += 1  # twice the probability
    if block.trials is not None:
        twice *= block.trials[:, None]
        twice -= 2 * block.successes[:, None]
    return 0.5 * _weighted_sums(block.x, twice)[:-1]

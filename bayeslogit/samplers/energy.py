"""The loss at many points at once: where the samplers' time goes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.families import Family
from bayeslogit.core.posterior import loss_gradient
from bayeslogit.core.rows import Array, Block, Rows

CACHE = 2**19  # bytes of linear predictors in work at once


@dataclass(frozen=True)
class Loss:
    """Minus the log-likelihood of some rows, without its constant. Points are columns.

    The rows are folded as their family likes them, and carry their offset as a last column.
    """

    rows: Rows
    family: Family
    dtype: DTypeLike
    batch: int  # about how many points come at once, which sets the size of a tile

    @classmethod
    def of(
        cls, rows: Rows, family: Family, dtype: DTypeLike, batch: int = 256, hold: bool = True
    ) -> "Loss":
        packed = rows.seen_through(partial(_packed, family, dtype))
        return cls(packed.held() if hold else packed, family, dtype, batch)

    def __call__(self, z: Array) -> Array:
        return self._sum(_loss, z)

    def gradient(self, z: Array) -> Array:
        return self._sum(loss_gradient, z)[:-1]

    def _sum(self, term: Callable[[Family, Array, Block], Array], z: Array) -> Array:
        points = np.empty((len(z) + 1, z.shape[1]), self.dtype)
        points[:-1], points[-1] = z, 1
        if self._only_tile is not None:
            return term(self.family, points, self._only_tile)
        return self.rows.sum(partial(term, self.family, points), self.batch)

    @cached_property
    def _only_tile(self) -> Block | None:
        """On a few rows, the machinery of a sum would take longer than the arithmetic."""
        rows = self.rows
        few = rows.parts.in_memory and rows.count <= rows.tile_size(self.batch)
        return rows.sample(rows.count) if few else None


def _packed(family: Family, dtype: DTypeLike, block: Block) -> Block:
    sign, folded = family.folded(block)
    width = block.x.shape[1]
    x = np.empty((len(block), width + 1), dtype, order="C" if width > 32 else "F")
    np.multiply(block.x.T, sign, out=x.T[:-1], casting="same_kind")
    x[:, -1] = 0 if block.offset is None else sign * block.offset
    return replace(folded, x=x, offset=None)


def _loss(family: Family, points: Array, block: Block) -> Array:
    step = max(CACHE // (len(block) * points.itemsize) // 16, 1) * 16
    if points.shape[1] > step:
        batches = (points[:, start : start + step] for start in range(0, points.shape[1], step))
        return np.concatenate([_loss(family, batch, block) for batch in batches])
    loss = family.loss(block, family.predictor.forward(block, points))
    if not math.isfinite(loss.max()):
        far = ~np.isfinite(loss)
        loss[far] = family.careful_loss(block, family.predictor.forward(block, points[:, far]))
    return loss

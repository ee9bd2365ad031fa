"""The loss at many points at once: where the samplers' time goes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.families import LossFunction
from bayeslogit.core.posterior import loss_gradient
from bayeslogit.core.rows import Array, Block, Rows

CACHE = 2**19  # bytes of linear predictors in work at once


@dataclass(frozen=True)
class Loss:
    """Minus the log-likelihood of some rows, without its constant. Points are columns.

    The rows are folded and packed as the loss function and its predictor like them.
    """

    rows: Rows
    family: LossFunction
    dtype: DTypeLike
    batch: int  # about how many points come at once, which sets the size of a tile

    @classmethod
    def of(
        cls, rows: Rows, family: LossFunction, dtype: DTypeLike, batch: int = 256, hold: bool = True
    ) -> "Loss":
        packed = rows.seen_through(partial(_packed, family, dtype))
        return cls(packed.held() if hold else packed, family, dtype, batch)

    def __call__(self, z: Array) -> Array:
        return self._sum(_loss, z)

    def gradient(self, z: Array) -> Array:
        return self._sum(loss_gradient, z)[: len(z)]

    def _sum(self, term: Callable[[LossFunction, Array, Block], Array], z: Array) -> Array:
        points = self.family.predictor.packed_points(z, self.dtype)
        if self._only_tile is not None:
            return term(self.family, points, self._only_tile)
        return self.rows.sum(partial(term, self.family, points), self.batch)

    @cached_property
    def _only_tile(self) -> Block | None:
        """On a few rows, the machinery of a sum would take longer than the arithmetic."""
        rows = self.rows
        few = rows.parts.in_memory and rows.count <= rows.tile_size(self.batch)
        return rows.sample(rows.count) if few and len(rows.parts) == 1 else None


def _packed(family: LossFunction, dtype: DTypeLike, block: Block) -> Block:
    sign, folded = family.folded(block)
    return family.predictor.packed(folded, sign, dtype)


def _loss(family: LossFunction, points: Array, block: Block) -> Array:
    step = max(CACHE // (block.x[..., 0].size * points.itemsize) // 16, 1) * 16
    if points.shape[1] > step:
        batches = (points[:, start : start + step] for start in range(0, points.shape[1], step))
        return np.concatenate([_loss(family, batch, block) for batch in batches])
    loss = family.loss(block, family.predictor.forward(block, points))
    if not math.isfinite(loss.max()):
        far = ~np.isfinite(loss)
        loss[far] = family.careful_loss(block, family.predictor.forward(block, points[:, far]))
    return loss

"""Rows that each hold several linear predictors, with columns of their own."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.predictor import Predictor
from bayeslogit.core.rows import Array, Block


class Stacked(Predictor):
    """`x` is rows by predictors by terms. eta has the predictors first, then rows and points."""

    def forward(self, block: Block, coef: Array) -> Array:
        eta: Array = block.x.swapaxes(0, 1) @ coef
        if block.offset is not None:
            eta += block.offset.T if coef.ndim == 1 else block.offset.T[..., None]
        return eta

    def backward(self, block: Block, residuals: Array) -> Array:
        if residuals.ndim == 2:
            return self.backward(block, residuals[..., None])[:, 0]
        return np.asarray((block.x.transpose(1, 2, 0) @ residuals).sum(axis=0))

    def moved(self, block: Block, origin: Array, basis: Array) -> Block:
        x = (block.x.swapaxes(0, 1) @ basis).swapaxes(0, 1)
        return replace(block, x=x, offset=self.forward(block, origin).T)

    def packed(self, block: Block, sign: Array | float, dtype: DTypeLike) -> Block:
        rows, predictors, width = block.x.shape
        x = np.empty((predictors, rows, width + 1), dtype).swapaxes(0, 1)
        x[..., :-1], x[..., -1] = block.x, block.offset
        return replace(block, x=x, offset=None)

    def sds(self, block: Block) -> Array:
        return np.asarray(np.sqrt(np.vecdot(block.x, block.x).max(axis=1)))

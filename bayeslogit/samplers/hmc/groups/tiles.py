"""A tile as the matrix ``A = [X Z]``, whose product with ``w`` is the linear predictor.

Nothing else in this folder reads `Block.x`, or calls the loss function or its predictor. A row may
have several linear predictors, as in an ordinal model, and ``Z`` then adds the same to each.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csc_array, csr_array

from bayeslogit.core.families import LossFunction
from bayeslogit.core.families.between import Between
from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.rows import TILE, Array, Block, Indexed
from bayeslogit.core.rows.merging import merged
from bayeslogit.samplers.hmc.groups.layout import Layout
from bayeslogit.samplers.hmc.groups.sums import RowSums

SMALL = 2**15  # entries of a matrix that is quicker dense than sparse


@dataclass(frozen=True)
class Tile:
    """`block.x` has the columns `at` of ``A``, and then the offset. `sparse` has any others.

    `transposed` has only the effects that these rows have `touched`, so that no tile's work grows
    with the number of levels.
    """

    family: LossFunction
    block: Block
    at: slice
    sparse: csr_array | None = None
    transposed: csc_array | None = None
    touched: slice | Array = slice(0)

    @classmethod
    def of(cls, family: LossFunction, layout: Layout, dtype: DTypeLike, block: Block) -> "Tile":
        """From a `standardised` block. A small tile is kept wholly dense."""
        if len(block) * (layout.size + 1 - block.x.shape[-1]) <= SMALL:
            x = _columns(block, layout, layout.size).astype(dtype)
            return cls(family, replace(block, x=x), slice(None))
        block = replace(block, x=block.x.astype(dtype, copy=False))
        places, values = (a.T.ravel() for a in entries(block, layout))
        starts = np.arange(0, len(places) + 1, len(layout.batches), dtype=np.int32)
        values, (touched, compact) = values.astype(dtype), np.unique(places, return_inverse=True)
        sparse = csr_array((values, places, starts), (len(block), layout.size))
        transposed = csc_array(
            (values, compact.astype(np.int32), starts), (len(touched), len(block))
        )
        unbroken = touched[-1] - touched[0] + 1 == len(touched)
        where = slice(touched[0], touched[-1] + 1) if unbroken else touched
        return cls(family, block, layout.coefficients, sparse, transposed, where)

    def eta(self, w: Array) -> Array:
        predictor = self.family.predictor
        eta = predictor.forward(self.block, predictor.packed_points(w[self.at], w.dtype))
        if self.sparse is not None:
            eta += self.sparse @ w
        return eta

    def loss(self, w: Array) -> Array:
        loss = self.family.loss(self.block, self.eta(w))
        if not math.isfinite(loss.max()):
            far = ~np.isfinite(loss)
            loss[far] = self.family.careful_loss(self.block, self.eta(w[:, far]))
        return loss

    def gradient(self, w: Array) -> RowSums:
        return self._sums(self.family.residuals(self.block, self.eta(w)))

    def quadratic(self, layout: Layout, w: Array) -> tuple[RowSums, Array]:
        """The core's columns of ``A' W A``, with the pull beside them; and the weights ``W``."""
        eta, rows = self.eta(w), len(self.block)
        first, second = self._mean_derivatives(eta)
        if self.sparse is None:
            x = self.block.x[..., [*range(layout.core), -1]]
        else:
            x = _columns(self.block, layout, layout.core)
        x = x.reshape(rows, -1, layout.core + 1).swapaxes(0, 1)  # predictor x row x column
        x[..., -1] = eta.mean(axis=-1) - x[..., -1]
        second = second.reshape(len(x), len(x), rows)
        by_row = np.einsum("abi,bij->aij", second, x).reshape(*eta.shape[:-1], -1)
        by_row[..., -1] -= first
        return self._sums(by_row), second.sum(axis=(0, 1))

    def _sums(self, by_row: Array) -> RowSums:
        """``A' by_row``."""
        dense = self.family.predictor.backward(self.block, by_row)[:-1]
        if self.sparse is None or self.transposed is None:
            return RowSums(len(dense), [(self.at, dense)])
        sparse = self.transposed @ (by_row if by_row.ndim == 2 else by_row.sum(axis=0))
        return RowSums(self.sparse.shape[1], [(self.at, dense), (self.touched, sparse)])

    def _mean_derivatives(self, eta: Array) -> list[Array]:
        """The first and second derivatives of each row's loss, averaged over the points.

        A family takes one point at a time, so it is given each row several times over.
        """
        assert isinstance(self.family, Binomial | Between)
        rows, points = eta.shape[-2:]
        outcomes = replace(self.block, x=np.empty((rows, 0)), offset=None, indexed=())
        step = max(
            n for n in range(1, points + 1) if not points % n and (n == 1 or n * rows < TILE)
        )
        repeated, sums = outcomes[np.arange(rows).repeat(step)], [np.zeros(1)] * 2
        for start in range(0, points, step):
            flat = eta[..., start : start + step].reshape(*eta.shape[:-2], -1).copy()
            found = self.family.derivatives(repeated, flat)[1:]
            sums = [total + each for total, each in zip(sums, found, strict=True)]
        return [a.reshape(*a.shape[:-1], rows, step) @ np.full(step, 1 / points) for a in sums]


def standardised(
    family: LossFunction, origin: Array | None, basis: Array | None, layout: Layout, block: Block
) -> Block:
    """The rows as a regression on ``w``, folded, and with their offset as a last column."""
    if origin is not None and basis is not None:
        block = family.predictor.moved(block, origin, basis)
    sign, block = family.folded(block)
    indexed = tuple(
        Indexed(codes, z @ term.prior.basis * np.reshape(sign, (-1, 1)))
        for (codes, z), term in zip(block.indexed, layout.terms, strict=True)
    )
    return family.predictor.packed(replace(block, indexed=indexed), sign, float)


def entries(block: Block, layout: Layout) -> tuple[Array, Array]:
    """The entries of ``Z``, as batch x row: their places in ``w``, and their values."""
    places = [block.indexed[b.term].codes.astype(np.int32) + b.at.start for b in layout.batches]
    values = [block.indexed[b.term].z[:, b.column] for b in layout.batches]
    return np.array(places), np.array(values)


def sorted_and_merged(block: Block, family: LossFunction, layout: Layout) -> Block:
    """The rows in the order of the finest term's levels, and identical ones as one."""
    finest = block.indexed[layout.batches[-1].term].codes
    return merged(block, isinstance(family, Binomial), finest)


def _columns(block: Block, layout: Layout, count: int) -> Array:
    """The first `count` columns of ``A``, which end with the core or a batch, and the offset."""
    matrix = np.zeros((*block.x.shape[:-1], count + 1))
    matrix[..., layout.coefficients], matrix[..., -1] = block.x[..., :-1], block.x[..., -1]
    by_predictor = matrix.reshape(len(block), -1, count + 1)
    for batch, places, values in zip(layout.batches, *entries(block, layout), strict=True):
        if batch.at.stop <= count:
            by_predictor[np.arange(len(block)), :, places] = values[:, None]
    return matrix

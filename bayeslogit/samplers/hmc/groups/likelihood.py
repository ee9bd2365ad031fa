"""The loss as a function of ``w``, the coefficients and effects. Points are columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bayeslogit.core.families import LossFunction
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.sums import MOST_HELD, TASKS, add
from bayeslogit.core.threads import thread_map
from bayeslogit.samplers.hmc.groups.layout import Layout
from bayeslogit.samplers.hmc.groups.sums import KeyedSums, RowSums
from bayeslogit.samplers.hmc.groups.tiles import Tile, sorted_and_merged, standardised

POINTS = 16  # about how many come at once, which sets the size of a tile


class StandIn(NamedTuple):
    """A quadratic ``w' H w / 2 - pull' w`` that is close to the loss, with ``H = A' W A``.

    `core` is the core's columns of ``H``. The rest is `diagonal`, but for the `links` between two
    batches of many levels, keyed (later, earlier).
    """

    core: Array
    diagonal: Array
    links: dict[tuple[int, int], csr_array]
    pull: Array


@dataclass(frozen=True)
class Likelihood:
    """Each method is one pass over the rows. Where memory allows, the tiles are `held`, by type."""

    rows: Rows
    family: LossFunction
    layout: Layout
    held: dict[np.dtype, list[Tile]] | None

    @classmethod
    def of(cls, dense: Posterior, layout: Layout) -> "Likelihood":
        """`dense` gives the rows, and coefficients' coordinates that suit single precision."""
        source, family = dense.source, dense.family
        view = partial(standardised, family, dense.origin, dense.basis, layout)
        if not source.parts.in_memory or source.size > MOST_HELD:
            return cls(source.seen_through(view), family, layout, held=None)
        whole = sorted_and_merged(source.sample(source.count), family, layout)
        count = -(-len(whole) // source.tile_size(POINTS))
        edges = np.arange(count + 1) * len(whole) // count
        blocks = thread_map(view, [whole[start:stop] for start, stop in pairwise(edges)])
        held = {
            np.dtype(dtype): thread_map(partial(Tile.of, family, layout, dtype), blocks)
            for dtype in (float, np.float32)
        }
        return cls(source.seen_through(view), family, layout, held)

    @property
    def count(self) -> int:
        """The rows that a pass reads."""
        if self.held is None:
            return self.rows.count
        return sum(len(tile.block) for tile in self.held[np.dtype(float)])

    def loss(self, w: Array) -> Array:
        return self._sum(Tile.loss, w)

    def gradient(self, w: Array) -> Array:
        """In the precision of `w`."""
        return self._sum(Tile.gradient, w).total()

    def stand_in(self, w: Array) -> StandIn:
        """The quadratic with the loss's mean gradient and mean Hessian at these points."""
        layout, w = self.layout, np.ascontiguousarray(w)
        sums, products = self._sum(partial(_expand, layout), w)
        dense, diagonal, links = sums.total(), np.zeros(layout.size), {}
        many = layout.batches[layout.few :]
        for (j, k), keyed in zip(_pairs(len(many)), products, strict=True):
            keys, values = keyed.total()
            shape = layout.terms[many[k].term].levels, layout.terms[many[j].term].levels
            where = np.divmod(keys, shape[1])
            if j == k:
                diagonal[many[k].at][where[0]] = values
            else:
                links[k, j] = csr_array((values, where), shape)
        return StandIn(dense[:, :-1], diagonal, links, dense[:, -1])

    def _sum[T](self, term: Callable[[Tile, Array], T], w: Array) -> T:
        if self.held is None:
            tile = partial(Tile.of, self.family, self.layout, w.dtype)  # Dask is not sent `self`
            return self.rows.sum(partial(_of_block, term, tile, w), POINTS)
        tiles = self.held[w.dtype]
        if len(tiles) == 1:
            return term(tiles[0], w)

        @np.errstate(all="ignore")
        def total(some: list[Tile]) -> T:
            found: T = reduce(add, (term(tile, w) for tile in some))
            return found

        step = -(-len(tiles) // TASKS)
        totals = thread_map(total, [tiles[i : i + step] for i in range(0, len(tiles), step)])
        return reduce(add, totals)


@np.errstate(all="ignore")
def _of_block[T](
    term: Callable[[Tile, Array], T], tile: Callable[[Block], Tile], w: Array, block: Block
) -> T:
    return term(tile(block), w)


def _expand(layout: Layout, tile: Tile, w: Array) -> tuple[RowSums, tuple[KeyedSums, ...]]:
    """A tile's share of the core's columns and the pull; and of ``H`` for each pair of batches."""
    sums, weight = tile.quadratic(layout, w)
    many, products = layout.batches[layout.few :], []
    for a, b in ((many[j], many[k]) for j, k in _pairs(len(many))):
        one, other = tile.block.indexed[a.term], tile.block.indexed[b.term]
        keys = other.codes.astype(np.int64) * layout.terms[a.term].levels + one.codes
        products.append(KeyedSums([(keys, weight * one.z[:, a.column] * other.z[:, b.column])]))
    return sums, tuple(products)


def _pairs(count: int) -> Iterator[tuple[int, int]]:
    return combinations_with_replacement(range(count), 2)

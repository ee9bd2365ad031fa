"""All the rows of a model, and sums over them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from bayeslogit.core.rows.block import Block, stack
from bayeslogit.core.rows.coded import coded
from bayeslogit.core.rows.parts import InMemory, Parts
from bayeslogit.core.threads import thread_map

TILE = 2**16  # numbers in an array that stays in a core's own cache
MOST_HELD = 2**25  # numbers in a matrix that may be copied for speed
TASKS = 8  # a part's tiles are shared among this many tasks, however many threads there are


@dataclass(frozen=True)
class Rows:
    """All the rows of a model, wherever they live.

    `resolution` is the relative rounding error of the type that the predictors came in. `view`
    changes each tile as it is read, so that other coordinates cost no copy of the matrix.
    `width` counts the coefficients. A tile's rows are `growth` times as large as that suggests.
    """

    parts: Parts[Block]
    count: int
    width: int
    resolution: float = float(np.finfo(float).eps)
    view: Callable[[Block], Block] | None = None
    growth: int = 1

    @classmethod
    def of(cls, block: Block, width: int | None = None) -> "Rows":
        return cls(InMemory([block]), len(block), width or block.x.shape[-1], growth=_growth(block))

    @property
    def size(self) -> int:
        """The most numbers in the matrix."""
        return self.count * self.width * self.growth

    def seen_through(self, view: Callable[[Block], Block]) -> "Rows":
        """The rows as `view` changes them, anew in every pass."""
        return replace(self, view=view if self.view is None else partial(_in_turn, self.view, view))

    def held(self) -> "Rows":
        """For many passes: the view worked out once, where memory allows."""
        if self.view is None or not self.parts.in_memory or self.size > MOST_HELD:
            return self
        return replace(self, parts=self.parts.map(self.view), view=None)

    def sum[T](
        self,
        term: Callable[[Block], T],
        per_row: int | None = None,
        combine: Callable[[T, T], T] | None = None,
        keeps_codes: bool = False,
    ) -> T:
        """Add up `term` over tiles of rows, in one pass and always in the same order.

        `term` returns an array or a tuple of arrays, and holds about `per_row` numbers for each row
        while it works (by default, as many as there are columns). `combine` replaces addition.
        A `term` that `keeps_codes` never writes out a coded matrix, and so can take long tiles.
        """
        merge, view = combine or add, self.view

        def over_tile(tile: Block) -> T:
            return term(tile if view is None else view(tile))

        def over_part(block: Block) -> list[T]:
            # Matched sets come in parts of different sizes.
            own = replace(self, growth=_growth(block)) if block.x.ndim == 3 else self
            size = own.tile_size(per_row or self.width or 1)
            if keeps_codes and len(block) > size and coded(block.x) is not None:
                seen = coded((block if view is None else view(block[:1])).x)
                if seen is not None:  # a tile's rows must outweigh the Hessian that it makes
                    size = max(size, max(2 * TILE, self.width**2) // (len(seen.at) + 2))
            if len(block) <= size:
                return [over_tile(block)] if len(block) else []
            starts = range(0, len(block), size)
            step = max(math.ceil(len(starts) / TASKS), 2)
            totals = thread_map(
                lambda task: reduce(merge, (over_tile(block[i : i + size]) for i in task)),
                [starts[i : i + step] for i in range(0, len(starts), step)],
            )
            return [reduce(merge, totals)]

        return reduce(merge, (total for part in self.parts.collect(over_part) for total in part))

    def tile_size(self, per_row: int) -> int:
        """The most rows in a tile. Small tiles would keep threads waiting for the GIL."""
        rows = max(2 * TILE // per_row, 64, min(4 * self.width, 1024))
        return math.ceil(rows / self.growth)

    def sample(self, size: int) -> Block:
        """About `size` rows, in memory, spread evenly over all parts and the same every time."""
        share = size / self.count
        picked = stack(self.parts.collect(lambda block: block.thinned(share)))
        return picked if self.view is None else self.view(picked)

    @cached_property
    def pilot(self) -> Block:
        """The sample that answers first questions cheaply: all the rows, unless they are many."""
        size = max(20_000, min(self.count // 16, 2**20 // (self.width or 1)))
        return self.sample(size // self.growth)


def _in_turn(
    first: Callable[[Block], Block], second: Callable[[Block], Block], block: Block
) -> Block:
    return second(first(block))


def _growth(block: Block) -> int:
    return math.prod(block.x.shape[1:-1])


def add(left: Any, right: Any) -> Any:
    """Add arrays, or tuples of them term by term."""
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right

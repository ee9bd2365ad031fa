"""Visit rows so that those of one group, or of one matched set, stay together."""

from collections.abc import Callable

import numpy as np

from bayeslogit.analysis.evaluate import TASK, Evaluator
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.threads import thread_map


def starts_of(codes: Array) -> Array:
    """Where each run of equal codes begins."""
    return np.flatnonzero(np.diff(codes, prepend=-1))


def whole_groups(codes: Array, *within: Array) -> list[Array]:
    """The rows' positions, a few whole groups at a time, sorted by `codes` and then `within`."""
    order = np.lexsort((*within[::-1], codes))
    starts = starts_of(codes[order])
    return np.split(order, starts[starts_of(starts // TASK)][1:])


def each_tile[T](
    evaluator: Evaluator,
    block: Block,
    of_tile: Callable[[Array, Block, Array], T],
    join: Callable[[list[T]], T],
) -> T:
    """Join what `of_tile` gives for each tile's positions, rows and eta. No set is cut."""
    if block.sets is None:
        positions = np.arange(len(block))
        return join(
            evaluator.each(block, lambda rows, *tile: of_tile(positions[rows], *tile), join)
        )

    def task(rows: Array) -> T:
        return of_tile(rows, tile := block[rows], evaluator.eta(tile))

    return join(thread_map(task, whole_groups(block.sets)))

"""Visit rows so that those of one group, or of one matched set, stay together."""

from collections.abc import Callable

import numpy as np

from bayeslogit.analysis.evaluate import TASK, Evaluator
from bayeslogit.core.progress import progress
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
    positions = np.arange(len(block))

    def task(rows: Array) -> T:
        bar.update(len(rows))
        return of_tile(rows, tile := block[rows], evaluator.eta(tile))

    with progress("Going through the rows", len(block), " rows") as bar:
        if block.sets is not None:
            return join(thread_map(task, whole_groups(block.sets)))
        each = evaluator.each(block, lambda r, *tile: of_tile(positions[r], *tile), join, bar, 16)
        return join(each)

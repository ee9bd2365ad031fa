"""Work through a rows-by-draws array in tiles that stay in cache, so that it never exists whole."""

from collections.abc import Callable, Iterator

import numpy as np

from bayeslogit.core.progress import progress
from bayeslogit.core.rows import TILE, Array
from bayeslogit.core.threads import thread_map

RUN = 256  # rows in one thread's task
CHUNK = 2**22  # numbers in a model matrix that is encoded at once


def with_offset(x: Array, offset: Array | None) -> Array:
    """Append the offset as one more column, to which `by_term` gives a coefficient of one."""
    return x if offset is None else np.column_stack([x, offset])


def by_term(draws: Array) -> Array:
    """The draws with a row a term, and a last row of ones for an offset."""
    coef = np.ones((draws.shape[1] + 1, len(draws)))
    coef[:-1] = draws.T
    return coef


def log_odds_tiles(x: Array, coef: Array) -> Iterator[tuple[slice, Array]]:
    """Yield a few rows' log odds under every draw, in one buffer that the caller may overwrite."""
    width, draws = x.shape[1], coef.shape[1]
    size = max(8 * TILE // (coef.itemsize * draws), min(width // 2, 128), 1)  # more rows if wide
    buffer = np.empty((min(size, len(x)), draws), coef.dtype)
    for rows in slices(len(x), size):
        yield rows, np.matmul(x[rows], coef[:width], out=buffer[: rows.stop - rows.start])


def probability_tiles(x: Array, coef: Array) -> Iterator[tuple[slice, Array]]:
    """As `log_odds_tiles`, for probabilities."""
    for rows, tile in log_odds_tiles(-x, coef):
        yield rows, to_probability(tile)


def to_probability(against: Array) -> Array:
    """Turn log odds against the event into its probability, in place."""
    with np.errstate(over="ignore"):  # infinite odds against give the right limit, zero
        np.exp(against, out=against)
    against += 1
    probability: Array = np.divide(1, against, out=against)
    return probability


def map_runs[T](task: Callable[[slice], T], count: int, label: str | None = None) -> list[T]:
    """Share `count` rows among the cores in fixed runs, with a progress bar if it has a label."""
    runs = slices(count, RUN) or [slice(0, 0)]
    if label is None or len(runs) == 1:
        return thread_map(task, runs)
    with progress(label, count, " rows") as bar:

        def advance(rows: slice) -> T:
            result = task(rows)
            bar.update(rows.stop - rows.start)
            return result

        return thread_map(advance, runs)


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` positions into stretches of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def distinct(x: Array) -> tuple[Array, Array]:
    """One position for each distinct row, and each row's place among those.

    The distinct rows come in an order that depends on their values alone.
    """
    keys = np.concatenate([_hash(x[rows]) for rows in slices(len(x), 4096) or [slice(0)]])
    unique, place = np.unique(keys, return_inverse=True)
    first = np.empty(len(unique), int)
    first[place] = np.arange(len(x))
    merged = np.flatnonzero(first[place] != np.arange(len(x)))
    if any((x[merged[s]] != x[first[place[merged[s]]]]).any() for s in slices(len(merged), 4096)):
        _, first, place = np.unique(x, axis=0, return_index=True, return_inverse=True)
    return first, place


def merged(x: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct rows, each with the total weight of its copies."""
    first, place = distinct(x)
    return x.take(first, axis=0), np.bincount(place, weights, len(first))


def _hash(x: Array) -> Array:
    """A 64-bit key for each row. Sorting these is many times faster than sorting rows."""
    bits = np.add(x, 0.0, dtype=float).view(np.uint64)  # adding zero turns -0.0 into 0.0
    bits ^= bits >> np.uint64(31)
    multipliers = np.cumprod(np.full(x.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    keys: Array = bits @ multipliers
    return keys

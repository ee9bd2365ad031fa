"""Find the rows that are the same, so that each is evaluated once."""

import numpy as np

from bayeslogit.core.rows import Array


def distinct(x: Array) -> tuple[Array, Array]:
    """One position for each distinct row, and each row's place among those.

    The distinct rows come in an order that depends on their values alone.
    """
    keys = np.concatenate([_hash(x[rows]) for rows in slices(len(x), 4096)])
    unique, place = np.unique(keys, return_inverse=True)
    first = np.empty(len(unique), int)
    first[place] = np.arange(len(x))
    copies = np.flatnonzero(first[place] != np.arange(len(x)))
    if any((x[copies[s]] != x[first[place[copies[s]]]]).any() for s in slices(len(copies), 4096)):
        _, first, place = np.unique(x, axis=0, return_index=True, return_inverse=True)
    return first, place


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` positions into slices of `size`. There is always one, if only an empty one."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def _hash(x: Array) -> Array:
    """A 64-bit key for each row. Sorting these is many times faster than sorting rows."""
    bits = np.add(x, 0.0, dtype=float).view(np.uint64)  # adding zero turns -0.0 into 0.0
    bits ^= bits >> np.uint64(31)
    multipliers = np.cumprod(np.full(x.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    keys: Array = bits @ multipliers
    return keys

"""Sums over tiles of rows, each of which touches only some of the levels.

Adding whole arrays would take time in proportion to tiles times levels, and keeping every tile's
share would take memory in proportion to the rows. So shares are kept in a list, and added up
whenever the list has grown to twice what that would leave.
"""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array


@dataclass(frozen=True)
class RowSums:
    """A matrix of `size` rows, as some places in it and what to add there."""

    size: int
    shares: list[tuple[slice | Array, Array]]

    def __add__(self, other: "RowSums") -> "RowSums":
        both = RowSums(self.size, self.shares + other.shares)
        if sum(len(values) + 64 for _, values in both.shares) < 2 * self.size:
            return both
        return RowSums(self.size, [(slice(None), both.total())])

    def total(self) -> Array:
        first = self.shares[0][1]
        if len(self.shares) == 1 and len(first) == self.size:
            return first
        whole = np.zeros((self.size, first.shape[1]), first.dtype)
        for places, values in self.shares:
            whole[places] += values
        return whole


@dataclass(frozen=True)
class KeyedSums:
    """A sparse vector, as integer keys that may repeat and what to add at them."""

    shares: list[tuple[Array, Array]]

    def __add__(self, other: "KeyedSums") -> "KeyedSums":
        both = KeyedSums(self.shares + other.shares)
        lengths = [len(keys) for keys, _ in both.shares]
        return both if sum(lengths) < 2 * lengths[0] + 2**16 else KeyedSums([both.total()])

    def total(self) -> tuple[Array, Array]:
        """The distinct keys in order, and the sum for each."""
        keys, values = map(np.concatenate, zip(*self.shares, strict=True))
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct, np.bincount(places, values)

"""Invertible maps of points in columns, which are put in a row to make a posterior normal."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np

from bayeslogit.core.rows import Array

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


class Mapped(NamedTuple):
    """What a map gives: its `values`, and as its `energy` minus the log Jacobian.

    `back` is the chain rule. It turns a gradient by the values, which it may overwrite, into the
    gradient by the map's argument, and adds the gradient of `energy`.
    """

    values: Array
    energy: Callable[[], Array | float]
    back: Callable[[Array], Array]


class Map(Protocol):
    def forward(self, values: Array, /) -> Mapped:
        """This may overwrite its argument."""

    def inverse(self, values: Array, /) -> Array: ...

    def single(self, points: int) -> Self:
        """The same in single precision, and for that many points at once."""


@dataclass(frozen=True)
class Whitening:
    """Undoes the correlations that the stages leave.

    A dense `basis` for the first coordinates; and for the last, a scaling of some orthonormal
    `directions` to the `sds` that they have.
    """

    basis: Array
    directions: Array
    sds: Array

    def forward(self, z: Array) -> Mapped:
        y = self._apply(z, self.basis, self.sds)
        return Mapped(y, lambda: 0, lambda by_y: self._apply(by_y, self.basis.T, self.sds))

    def inverse(self, y: Array) -> Array:
        return self._apply(y.copy(), np.linalg.inv(self.basis), 1 / self.sds)

    def single(self, points: int) -> "Whitening":
        return in_single(self, points)

    def _apply(self, values: Array, basis: Array, sds: Array) -> Array:
        values[: len(basis)] = basis.dot(values[: len(basis)])
        if len(sds):
            last = values[-len(self.directions) :]
            last += self.directions @ ((sds[:, None] - 1) * (self.directions.T @ last))
        return values


def in_single[T: "DataclassInstance"](constants: T, points: int, *spread: str) -> T:
    """With its arrays in single precision, and the columns named in `spread` repeated.

    NumPy takes three times as long to broadcast a column over a few points as to read a full array.
    """
    arrays = {field.name: getattr(constants, field.name) for field in fields(constants)}
    single = {name: a.astype(np.float32) for name, a in arrays.items() if hasattr(a, "astype")}
    return replace(constants, **single | {name: single[name].repeat(points, 1) for name in spread})


def column_sums(values: Array) -> Array:
    """As a product, which is several times quicker than a sum down a few columns."""
    sums: Array = _ones(len(values), values.dtype).dot(values)
    return sums


_ones = lru_cache(maxsize=32)(np.ones)

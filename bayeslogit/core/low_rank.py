"""Square matrices for a factor with many levels, whose algebra costs levels and not their cube."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.rows.coded import Array, Coded, StandIn


@dataclass(frozen=True, eq=False)
class LowRank(StandIn):
    """``left @ right``, plus `values` at `rows` and `columns`, no two in one row or column.

    Such is the root of the default prior, and that of an `Arrow`'s inverse.
    """

    rows: Array
    columns: Array
    values: Array
    left: Array
    right: Array
    ndim, dtype = 2, np.dtype(float)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.right.shape[1]

    @property
    def T(self) -> "LowRank":
        return LowRank(self.columns, self.rows, self.values, self.right.T, self.left.T)

    @property
    def array(self) -> Array:
        """Itself, typed as the array that it stands in for."""
        return cast(Array, self)

    def __len__(self) -> int:
        return len(self.left)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        matrix = self.left @ self.right
        matrix[self.rows, self.columns] += self.values
        return np.asarray(matrix, dtype)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], slice):
            return self[key[0]].T[key[1]].T if key[1] is not None else super().__getitem__(key)
        if isinstance(key, tuple) or np.ndim(chosen := np.arange(len(self))[key]) != 1:
            return super().__getitem__(key)
        entry = np.full(len(self), -1)
        entry[self.rows] = np.arange(len(self.rows))
        kept = entry[chosen][rows := np.flatnonzero(entry[chosen] >= 0)]
        some = LowRank(rows, self.columns[kept], self.values[kept], self.left[chosen], self.right)
        return some if isinstance(key, slice) else np.asarray(some)

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, LowRank):
            _, mine, theirs = np.intersect1d(self.columns, other.rows, True, True)
            values = self.values[mine] * other.values[theirs]
            crossed = np.zeros((len(self), other.left.shape[1]))
            crossed[self.rows] = other.left[self.columns] * self.values[:, None]
            left, right = (
                np.hstack([self.left, crossed]),
                np.vstack([self.right @ other, other.right]),
            )
            return LowRank(self.rows[mine], other.columns[theirs], values, left, right)
        if (other := np.asarray(other)).ndim > 2:
            return np.asarray(self) @ other
        product = self.left @ (self.right @ other)
        product[self.rows] += (other[self.columns].T * self.values).T
        return product

    def __truediv__(self, divisor: Any) -> Any:
        if np.ndim(divisor):
            return super().__truediv__(divisor)
        return replace(self, values=self.values / divisor, left=self.left / divisor)

    def row_squares(self) -> Array:
        squares: Array = np.vecdot(self.left @ (self.right @ self.right.T), self.left)
        beneath = np.vecdot(self.left[self.rows], self.right.T[self.columns])
        squares[self.rows] += self.values * (self.values + 2 * beneath)
        return squares

    def solve(self, targets: Array) -> Array:
        """The inverse times a matrix."""
        system, rows, columns = self._reduced()
        scaled, rank = targets[self.rows] / self.values[:, None], len(self.right)
        small = np.vstack([self.right[:, self.columns] @ scaled, targets[rows]])
        small = np.linalg.solve(system, small)
        found = np.empty(targets.shape)
        found[columns] = small[rank:]
        found[self.columns] = scaled - self.left[self.rows] @ small[:rank] / self.values[:, None]
        return found

    def log_determinant(self) -> float:
        return float(np.log(np.abs(self.values)).sum() + np.linalg.slogdet(self._reduced()[0])[1])

    def _reduced(self) -> tuple[Array, Array, Array]:
        """With the `values` as pivots, the equations in ``right @ z`` and the rest of z."""
        rows, columns = (np.delete(np.arange(len(self)), at) for at in (self.rows, self.columns))
        inner = (self.right[:, self.columns] / self.values) @ self.left[self.rows]
        upper = np.hstack([np.eye(len(inner)) + inner, -self.right[:, columns]])
        lower = np.hstack([self.left[rows], np.zeros((len(rows), len(rows)))])
        return np.vstack([upper, lower]), rows, columns


@dataclass(frozen=True, eq=False)
class Arrow(StandIn):
    """A symmetric matrix, such as a Hessian, with a row and a column for each of many `levels`.

    Among those it is ``diag(shaft) + (vectors * sizes) @ vectors.T``. `border` is the whole of its
    columns at the `others`.
    """

    levels: Array
    others: Array
    shaft: Array
    border: Array
    vectors: Array
    sizes: Array

    @classmethod
    def gram(cls, x: Coded, weights: Array) -> "Arrow":
        """X' diag(weights) X."""
        widest, *rest = x.factors
        others = np.concatenate([x.at, *(marks.columns for marks in rest)])
        columns = [x.T @ (x.dense * weights[:, None])]
        for marks in rest:
            columns.append(np.empty((x.shape[1], len(marks.columns))))
            columns[-1][x.at] = columns[0][marks.columns].T
            for other in x.factors:
                columns[-1][other.columns] = other.crossed(marks, weights)
        shaft = widest.totals(widest.times(weights))
        none = np.empty((len(shaft), 0))
        return cls(widest.columns, others, shaft, np.hstack(columns), none, none[0])

    def __len__(self) -> int:
        return len(self.border)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        vectors = np.zeros((len(self), len(self.sizes)))
        vectors[self.levels] = self.vectors
        matrix = (vectors * self.sizes) @ vectors.T
        matrix[self.levels, self.levels] += self.shaft
        matrix[:, self.others], matrix[self.others] = self.border, self.border.T
        return np.asarray(matrix, dtype)

    def __add__(self, other: Any) -> Any:
        if not (isinstance(other, Arrow) and np.array_equal(self.others, other.others)):
            return super().__add__(other)
        shaft, border = self.shaft + other.shaft, self.border + other.border
        low_rank = np.hstack([self.vectors, other.vectors]), np.append(self.sizes, other.sizes)
        return Arrow(self.levels, self.others, shaft, border, *low_rank)

    def diagonal(self) -> Array:
        diagonal = np.empty(len(self))
        diagonal[self.levels] = self.shaft + self.vectors**2 @ self.sizes
        diagonal[self.others] = self.border[self.others].diagonal()
        return diagonal

    def eliminated(self) -> tuple[LowRank, Array, Array]:
        """A root of the levels' own inverse, their regression on the others, and what that leaves.

        The last is the Schur complement. A level with no curvature is left as it is.
        """
        scale = 1 / np.sqrt(np.where(self.shaft > 0, self.shaft, 1))
        axes, root = np.linalg.qr(self.vectors * scale[:, None])
        gains, turn = np.linalg.eigh((root * self.sizes) @ root.T)
        axes, at = axes @ turn, np.arange(len(scale))
        changes = 1 / np.sqrt(np.maximum(1 + gains, 1e-13)) - 1
        white = LowRank(at, at, scale, axes * changes * scale[:, None], axes.T)
        half = white.T @ self.border[self.levels]
        return white, white @ half, self.border[self.others] - half.T @ half


def low_rank(matrix: object) -> LowRank | None:
    """A matrix as what it is, if it is not written out."""
    return matrix if isinstance(matrix, LowRank) else None


def arrow(matrix: object) -> Arrow | None:
    """Likewise."""
    return matrix if isinstance(matrix, Arrow) else None


def stacked(matrices: list[Array]) -> Array:
    """Like `np.vstack`. Those that are not written out must have their values in other columns."""
    if not any(low_rank(matrix) is not None for matrix in matrices):
        return np.vstack(matrices)
    none, starts = np.empty(0, np.intp), np.cumsum([0, *map(len, matrices)])
    parts = [
        LowRank(none, none, none, np.eye(len(matrix)), matrix) if own is None else own
        for matrix, own in zip(matrices, map(low_rank, matrices), strict=True)
    ]
    right = np.vstack([part.right for part in parts])
    left, rank = np.zeros((starts[-1], len(right))), 0
    for start, part in zip(starts, parts, strict=False):
        left[start : start + len(part), rank : rank + len(part.right)] = part.left
        rank += len(part.right)
    rows = np.concatenate([start + part.rows for start, part in zip(starts, parts, strict=False)])
    columns, values = (
        np.concatenate(f) for f in zip(*((p.columns, p.values) for p in parts), strict=True)
    )
    return LowRank(rows, columns, values, left, right).array


def updated(matrix: Array, left: Array, right: Array) -> Array:
    """``matrix + left @ right``."""
    if (own := low_rank(matrix)) is None:
        return np.asarray(matrix + left @ right)
    return replace(own, left=np.hstack([own.left, left]), right=np.vstack([own.right, right])).array


def solve(matrix: Array, targets: Array) -> Array:
    """The inverse times a matrix."""
    own = low_rank(matrix)
    return np.linalg.solve(matrix, targets) if own is None else own.solve(targets)


def log_determinant(matrix: Array) -> float:
    """That of its size, whatever its sign."""
    own = low_rank(matrix)
    return float(np.linalg.slogdet(matrix)[1]) if own is None else own.log_determinant()

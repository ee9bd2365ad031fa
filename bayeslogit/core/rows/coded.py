"""A model matrix that holds a factor with many levels as one code a row.

It stands in for an array. Products, choices of rows or columns, and scaling cost only what is held.
Any other use writes the matrix out first, and so is right but costs rows times levels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]

MANY_LEVELS = 50  # columns of one factor, from which codes are the quicker form
SOME_LEVELS = 8  # and those of any other factor in such a model


class Marks(NamedTuple):
    """Some `columns` of a matrix, of which a row has at most one that is not zero.

    `codes` says which, and is ``len(columns)`` for none, as at a factor's reference level.
    `values` are those entries, unless they are all one.
    """

    columns: Array
    codes: Array
    values: Array | None = None

    def times(self, by_row: Array) -> Array:
        """Something with a first axis of rows, times each row's entry."""
        return by_row if self.values is None else (by_row.T * self.values).T

    def totals(self, by_row: Array) -> Array:
        """The transpose of these columns, times a vector or a matrix."""
        count, rows = len(self.columns), len(self.codes)
        if by_row.ndim == 1:
            return np.bincount(self.codes, self.times(by_row), count + 1)[:count]
        from scipy.sparse import csc_array

        values = np.ones(rows, by_row.dtype) if self.values is None else self.values
        transposed = csc_array((values, self.codes, np.arange(rows + 1)), (count + 1, rows))
        return np.asarray(transposed @ by_row)[:count]

    def picks(self, coef: Array) -> Array:
        """These columns, times their rows of a vector or a matrix of all the coefficients."""
        if coef.ndim == 1:
            return self.times(np.append(coef[self.columns], 0).take(self.codes))
        picked = coef[np.append(self.columns, 0).take(self.codes)]
        picked[self.codes == len(self.columns)] = 0
        if self.values is not None:
            picked *= self.values[:, None]
        return np.asarray(picked)

    def crossed(self, other: "Marks", weights: Array) -> Array:
        """The transpose of these columns, times the `weights`, times the other's columns."""
        shape = len(self.columns) + 1, len(other.columns) + 1
        cells, weights = self.codes * shape[1] + other.codes, self.times(other.times(weights))
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)[:-1, :-1]


class StandIn(NDArrayOperatorsMixin):
    """Whatever a subclass does not do itself is done to its `__array__`."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.matmul and inputs[1] is self and not options and "T" in dir(type(self)):
            left = np.asarray(inputs[0])
            if left.ndim <= 2:
                return (self.T @ left.T).T
        if isinstance(options.get("out", [None])[0], StandIn):  # as in +=, which then rebinds
            del options["out"]
        arrays = (np.asarray(each) if isinstance(each, StandIn) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __iter__(self) -> Iterator[Array]:
        return iter(np.asarray(self))


@dataclass(frozen=True, eq=False)
class Coded(StandIn):
    """The `dense` columns stand `at` those positions. `factors` has the rest, the widest first."""

    dense: Array
    at: Array
    factors: tuple[Marks, ...]
    ndim = 2

    @classmethod
    def of(cls, dense: Array, at: Array, factors: Sequence[Marks]) -> Array:
        """The matrix, typed as the array that it stands in for."""
        kept = sorted((f for f in factors if len(f.columns)), key=lambda f: -len(f.columns))
        return cast(Array, cls(dense, at, tuple(kept))) if kept else dense[:, np.argsort(at)]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.at) + sum(len(marks.columns) for marks in self.factors)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.dense.dtype

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    @property
    def held(self) -> Array:
        """The numbers that are held for each row. Rows are equal if these are."""
        fields = (field for marks in self.factors for field in marks[1:] if field is not None)
        return np.column_stack([self.dense, *fields])

    def __len__(self) -> int:
        return len(self.dense)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        x = np.zeros(self.shape, dtype or self.dtype)
        x[:, self.at] = self.dense
        for columns, codes, values in self.factors:
            rows = np.flatnonzero(codes < len(columns))
            x[rows, columns[codes[rows]]] = 1 if values is None else values[rows]
        return x

    def __getitem__(self, key: Any) -> Any:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        if columns and isinstance(rows, slice) and len(columns) == 1 and columns[0] is not None:
            return self[rows]._columns(np.arange(self.shape[1])[np.s_[columns[0],]])
        if columns or not (isinstance(rows, slice) or np.ndim(rows) == 1):
            return np.asarray(self[[key]])[0] if isinstance(key, int) else super().__getitem__(key)
        factors = (Marks(at, c[rows], v if v is None else v[rows]) for at, c, v in self.factors)
        return Coded(self.dense[rows], self.at, tuple(factors))

    def _columns(self, chosen: Array) -> Array:
        if not chosen.ndim:
            return np.asarray(self._columns(chosen[None]))[:, 0]
        if len(np.unique(chosen)) < len(chosen):
            distinct, which = np.unique(chosen, return_inverse=True)
            return np.asarray(self._columns(distinct))[:, which]
        places = np.full(self.shape[1], -1)
        places[chosen] = np.arange(len(chosen))
        factors = []
        for columns, codes, values in self.factors:
            if (kept := places[columns] >= 0).any():
                recoded = np.where(
                    np.append(kept, False), np.append(kept.cumsum() - 1, 0), kept.sum()
                )
                factors.append(Marks(places[columns[kept]], recoded.take(codes), values))
        kept = places[self.at] >= 0
        x = Coded.of(self.dense[:, kept], places[self.at[kept]], factors)
        return np.asarray(x) if len(chosen) < SOME_LEVELS else x

    def __matmul__(self, coef: Any) -> Array:
        coef = np.asarray(coef)
        if coef.ndim > 2:
            return np.array([self @ each for each in coef])
        product: Array = self.dense @ coef[self.at]
        for marks in self.factors:
            product += marks.picks(coef)
        return product

    def __mul__(self, scale: Any) -> Any:
        """A scale for each row, as a column, keeps the codes. So does one for each column."""
        if np.shape(scale) == (len(self), 1):
            factors = [m._replace(values=m.times(scale[:, 0])) for m in self.factors]
            return Coded(self.dense * scale, self.at, tuple(factors))
        if np.shape(scale) == self.shape[1:]:
            factors = [m._replace(values=m.picks(scale)) for m in self.factors]
            return Coded(self.dense * scale[self.at], self.at, tuple(factors))
        return super().__mul__(scale)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Coded":
        factors = (Marks(at, c, v if v is None else v.astype(dtype)) for at, c, v in self.factors)
        return Coded(self.dense.astype(dtype, copy=copy), self.at, tuple(factors))

    def largest(self) -> Array:
        """Each column's largest entry, whatever its sign."""
        sizes = np.empty(self.shape[1])
        sizes[self.at] = np.abs(self.dense).max(axis=0)
        for columns, codes, values in self.factors:
            own = np.zeros(len(columns) + 1)
            np.maximum.at(own, codes, 1.0 if values is None else np.abs(values))
            sizes[columns] = own[:-1]
        return sizes

    def squared(self) -> "Coded":
        """The square of each entry."""
        factors = (Marks(at, c, v if v is None else v * v) for at, c, v in self.factors)
        return Coded(np.square(self.dense), self.at, tuple(factors))


@dataclass(frozen=True, eq=False)
class _Transposed(StandIn):
    matrix: Coded

    @property
    def T(self) -> Coded:
        return self.matrix

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.T, dtype).T

    def __matmul__(self, by_row: Any) -> Array:
        x = self.T
        if (by_row := np.asarray(by_row)).ndim > 2:
            return np.array([self @ each for each in by_row])
        sums = np.empty((x.shape[1], *by_row.shape[1:]), np.result_type(x.dtype, by_row))
        sums[x.at] = np.dot(x.dense.T, by_row)
        for marks in x.factors:
            sums[marks.columns] = marks.totals(by_row)
        return sums


def coded(x: Array) -> Coded | None:
    """A model matrix as what it is, if it holds codes."""
    return found if isinstance(found := cast(object, x), Coded) else None


def as_codes(x: Array) -> Array:
    """A matrix, with codes for its runs of 0/1 columns that never meet, if one of them is long."""
    glance = x[:: len(x) // 16 + 1]
    if x.shape[1] < MANY_LEVELS or np.count_nonzero(glance) > glance.size / 2:
        return x
    binary = np.flatnonzero(((glance == 0) | (glance == 1)).all(axis=0) & ~glance.all(axis=0))
    rows, columns = np.nonzero((x != 0) & np.isin(np.arange(x.shape[1]), binary))
    binary = np.setdiff1d(binary, columns[x[rows, columns] != 1])
    rows, columns = rows[kept := np.isin(columns, binary)], columns[kept]
    met, again = np.full(x.shape[1], -1), rows[1:] == rows[:-1]
    np.maximum.at(
        met, columns[1:][again], columns[:-1][again]
    )  # the last earlier one that it meets
    runs: list[list[int]] = []
    for column in binary.tolist():
        if not runs or met[column] >= runs[-1][0]:
            runs.append([])
        runs[-1].append(column)
    if max(map(len, runs), default=0) < MANY_LEVELS:
        return x
    factors = []
    for run in (np.array(run) for run in runs if len(run) >= SOME_LEVELS):
        codes, own = np.full(len(x), len(run)), (columns >= run[0]) & (columns <= run[-1])
        codes[rows[own]] = np.searchsorted(run, columns[own])
        factors.append(Marks(run, codes))
    at = np.delete(np.arange(x.shape[1]), np.concatenate([marks.columns for marks in factors]))
    return Coded.of(x[:, at], at, factors)


def held(x: Array) -> Array:
    """A table with a row for each of a matrix's, as narrow as is held, to tell equal rows."""
    return x if (own := coded(x)) is None else own.held


def joined(matrices: Sequence[Array]) -> Array:
    """Matrices of the same columns, end to end."""
    own = [found for x in matrices if (found := coded(x)) is not None]
    if len(own) < len(matrices):
        return np.concatenate(matrices)
    factors = []
    for same in zip(*(x.factors for x in own), strict=True):
        codes, plain = np.concatenate([m.codes for m in same]), all(m.values is None for m in same)
        values = None if plain else np.concatenate([m.times(np.ones(len(m.codes))) for m in same])
        factors.append(Marks(same[0].columns, codes, values))
    dense = np.concatenate([x.dense for x in own])
    return cast(Array, replace(own[0], dense=dense, factors=tuple(factors)))


def beside(x: Array, more: Array) -> Array:
    """A matrix with one more column, or several, after its own."""
    if (own := coded(x)) is None:
        return np.column_stack([x, more])
    dense = np.column_stack([own.dense, more])
    added = x.shape[1] + np.arange(dense.shape[1] - len(own.at))
    return Coded.of(dense, np.append(own.at, added), own.factors)

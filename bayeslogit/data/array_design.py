"""The design of a model that is given as a matrix, and the reading of such matrices."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import TILE, Array
from bayeslogit.core.threads import thread_map
from bayeslogit.data.columns import Values, as_numbers, read_column
from bayeslogit.data.design import NUMERIC, Design
from bayeslogit.data.frames import Table, as_rows, is_dask, is_table
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError

COPY_LIMIT = 32 * 2**20  # bytes: a larger float64 matrix is used in place


class ArrayDesign(Design):
    """Columns that are used as given. `variables` may be a function, to describe them on demand."""

    formula = None

    def __init__(
        self,
        terms: Sequence[str],
        intercept: int | None,
        offset: str | None,
        variables: dict[str, Variable] | Callable[[], dict[str, Variable]],
    ) -> None:
        self.terms, self.intercept, self.offset = tuple(terms), intercept, offset
        self._variables = variables

    def __getstate__(self) -> dict[str, Any]:
        """Describe the variables now, so that a pickle does not take the rows along."""
        return self.__dict__ | {"_variables": self.variables}

    @property
    def variables(self) -> dict[str, Variable]:
        if callable(self._variables):
            self._variables = self._variables()
        return self._variables

    @cached_property
    def inputs(self) -> Mapping[str, Variable]:
        return dict.fromkeys(self.terms, NUMERIC)

    @cached_property
    def uses(self) -> tuple[frozenset[str], ...]:
        return tuple(
            frozenset([] if j == self.intercept else [name]) for j, name in enumerate(self.terms)
        )

    def matrix(self, columns: Mapping[str, Values], count: int) -> Array:
        return np.array([columns[name] for name in self.terms]).T

    def table(self, new: Any) -> Table:
        """Columns are found by name where both sides have names, and otherwise by position."""
        given, new = new, as_rows(new, self.inputs)
        if is_table(new):
            table = Table(new)
            unnamed = self.terms == default_names(len(self.terms))
            if not unnamed or not set(table.names).isdisjoint(self.terms):
                if self.intercept is not None and self.terms[self.intercept] not in table.names:
                    table.include("intercept", 1.0, self.terms[self.intercept])
                return table
            new = table.frame(table.names)
        x = as_matrix(new)
        if x.shape[1] == 1 and len(x) == len(self.terms) and np.ndim(given) == 1:
            x = np.asarray(x).T  # one row, not one column
        if x.shape[1] != len(self.terms):
            raise DataError(
                f"The model has {len(self.terms)} columns, but the new rows have {x.shape[1]}. "
                "Give the same columns as in X, any column of ones included."
            )
        if isinstance(x, pd.DataFrame):
            return Table(x.set_axis(self.terms, axis=1))
        return Table(pd.DataFrame(x, columns=self.terms, copy=False), labelled=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "formula": None,
            "variables": {name: variable.to_json() for name, variable in self.variables.items()},
            "terms": list(self.terms),
            "intercept": self.intercept,
            "offset": self.offset,
        }

    @classmethod
    def rebuild(cls, saved: dict[str, Any], variables: dict[str, Variable]) -> "ArrayDesign":
        """The design that `to_json` described."""
        return cls(saved["terms"], saved["intercept"], saved["offset"], variables)


def default_names(width: int) -> tuple[str, ...]:
    """The terms of a matrix whose columns have no names."""
    return tuple(f"x{j}" for j in range(width))


def as_matrix(x: Any) -> Any:
    """A DataFrame or a two-dimensional array, without copying. A vector is one column."""
    if isinstance(x, pd.DataFrame):
        return x
    if isinstance(x, pd.Series):
        return x.to_frame("x0" if x.name is None else x.name)
    if is_table(x):
        return (table := Table(x)).frame(table.names)
    if is_dask(x):
        raise DataError("This needs rows in memory: call .compute() on the Dask array.")
    if hasattr(x, "toarray"):
        raise DataError("Sparse matrices are not supported. Pass X.toarray().")
    try:
        x = np.ma.filled(x.astype(float), np.nan) if np.ma.isMaskedArray(x) else np.asarray(x)
    except ValueError:
        raise DataError("X must be a matrix of numbers, with rows of equal length.") from None
    if x.ndim not in (1, 2):
        raise DataError(f"X must be a matrix with a row for each case, but has shape {x.shape}.")
    return x if x.ndim == 2 else x[:, None]


def as_floats(x: Any, names: Sequence[str]) -> Array:
    """The result of `as_matrix` in float64: a column-major copy, or read-only if it is large."""
    if isinstance(x, pd.DataFrame) and all(dtype == np.float64 for dtype in x.dtypes):
        x = x.to_numpy()
    if isinstance(x, pd.DataFrame) or x.dtype.kind not in "biuf":
        copy = np.empty(x.shape, order="F")
        for j, (_, column) in enumerate(pd.DataFrame(x).items()):
            copy[:, j] = as_numbers(names[j], read_column(column))
        return copy
    if x.size <= TILE:
        return np.array(x, dtype=float, order="F")
    if x.dtype == np.float64 and x.nbytes > COPY_LIMIT and x.flags.forc:
        view: Array = x.view()
        view.flags.writeable = False
        return view
    copy, size = np.empty(x.shape, order="F"), max(TILE // x.shape[1], 256)
    tiles = [slice(start, start + size) for start in range(0, len(x), size)]
    thread_map(lambda rows: np.copyto(copy[rows], x[rows]), tiles)  # transposed within the cache
    return copy

"""Whatever is given as X, as a matrix of float64 with few copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import TILE, Array
from bayeslogit.core.threads import thread_map
from bayeslogit.data.borrowed import COPY_LIMIT
from bayeslogit.data.columns import as_numbers, read_column
from bayeslogit.data.frames import Table, is_dask, is_table
from bayeslogit.errors import DataError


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

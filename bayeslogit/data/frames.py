"""Tables from any library, as pandas frames of only the columns that are needed."""

import unicodedata
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from copy import copy
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows.parts import InMemory, OnDask, Parts
from bayeslogit.data.borrowed import COPY_LIMIT
from bayeslogit.data.columns import Column, as_factor
from bayeslogit.errors import DataError, did_you_mean, listed

if TYPE_CHECKING:
    import pyarrow as pa

GLIMPSE = 20_000  # rows that show an identifier long before a large table is read
_LABELLED = (pd.Series, pd.DataFrame, dict)


def is_dask(obj: object) -> bool:
    """Whether this is a Dask frame, series or array. Dask itself is not imported."""
    return hasattr(type(obj), "__dask_graph__")


def is_table(obj: object) -> bool:
    """Whether this has named columns, as opposed to being a plain array."""
    records = isinstance(obj, list) and bool(obj) and isinstance(obj[0], Mapping)
    return records or isinstance(obj, Mapping) or hasattr(obj, "columns")


class Table:
    """A pandas, Polars, PyArrow or Dask table, a dict of columns or a list of records.

    A Series that `include` adds must have the table's index, or its rows might not match. That
    check is off if `labelled` is false, for a table whose index was made up and not the user's.
    """

    def __init__(self, data: Any, *, labelled: bool = True) -> None:
        if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):
            data = data.collect()  # a lazy Polars frame
        if not is_table(data):
            raise DataError(
                "The data must be a table (pandas, Polars, PyArrow, Dask or a dict of columns), "
                f"not a {type(data).__name__}. Read a file with read_table(), or give a matrix "
                "to Model.from_arrays()."
            )
        self._data = pd.DataFrame(data, dtype=object) if isinstance(data, list) else data
        if isinstance(data, Mapping):
            self._labels = list(data)
        elif hasattr(type(data), "column_names"):  # PyArrow, whose `columns` are the values
            self._labels = data.column_names
        else:
            self._labels = list(self._data.columns)
        self.names = [str(label) for label in self._labels]
        held = data.values() if isinstance(data, Mapping) else [data]
        self._labelled = labelled and any(isinstance(v, _LABELLED) for v in held)
        self._added: dict[str, object] = {}
        self._dtypes: dict[str, Any] = {}

    def has(self, name: str | None) -> bool:
        """Whether the table has this column, perhaps in other letter case."""
        return name is not None and (name in self._added or bool(match_column(name, self.names)))

    def include(self, role: str, given: object, name: str | None = None) -> str | None:
        """The column that plays a role: one that is named, or values that become a new column."""
        if given is None or isinstance(given, str):
            return given and find_column(given, self.names)
        name = name or unused_name(role, self.names)
        self._added[name] = given
        return name

    def frame(self, names: Iterable[str]) -> pd.DataFrame:
        """The named columns, in memory. The caller's table is never changed."""
        if is_dask(self._data):
            raise DataError("This needs a table in memory: call .compute() on the Dask frame.")
        return self._select(names)

    def parts(self, names: Iterable[str]) -> Parts[pd.DataFrame]:
        """The named columns, as one part or as Dask's partitions. Only a large one is shared."""
        selected = self._select(names)
        if is_dask(selected):
            return OnDask(selected.to_delayed())
        return InMemory([selected if is_large(selected) else selected.copy()])

    def view(self) -> "Table":
        """The table as it is now, whatever columns the caller later drops or sorts. No copy."""
        view, data = copy(self), self._data
        view._data = data.copy(deep=False) if isinstance(data, pd.DataFrame) else copy(data)
        return view

    def dtypes(self, names: Iterable[str]) -> list[Any]:
        """The types of columns that have been selected."""
        return [self._dtypes[name] for name in names]

    def _select(self, names: Iterable[str]) -> pd.DataFrame:
        own = [name for name in dict.fromkeys(names) if name not in self._added]
        frame = _take(self._data, self._labels_of(own) or self._labels[:1])
        if own and list(frame.columns) != own:
            frame = frame.rename(columns=dict(zip(frame.columns, own, strict=True)))
        common_index(({"the data": frame} if self._labelled else {}) | self._added)
        added = {name: _beside(frame, name, values) for name, values in self._added.items()}
        frame = with_columns(frame, added) if added else frame
        self._dtypes = dict(zip(frame.columns, frame.dtypes.array, strict=True))
        return frame

    def _labels_of(self, names: Sequence[str]) -> list[Hashable]:
        labels: dict[str, list[Hashable]] = {}
        for name, label in zip(self.names, self._labels, strict=True):
            labels.setdefault(name, []).append(label)
        found = [labels[column] for column in find_columns(names, labels)]
        if twice := [str(same[0]) for same in found if len(same) > 1]:
            raise DataError(f"More than one column is named {twice[0]!r}. Rename one of them.")
        return [same[0] for same in found]


def is_large(frame: pd.DataFrame) -> bool:
    """Whether a frame is used in place, as opposed to being copied."""
    return 8 * len(frame) * len(frame.columns) > COPY_LIMIT


def _take(data: Any, labels: list[Hashable]) -> pd.DataFrame:
    if isinstance(data, Mapping):
        return _from_columns({label: data[label] for label in labels})
    if isinstance(data, pd.DataFrame):
        return data[labels]
    return _take_lazily(data, labels) if is_dask(data) else _through_arrow(data.select(labels))


def _take_lazily(data: pd.DataFrame, labels: list[Hashable]) -> pd.DataFrame:
    """Dask reads only the chosen columns, if it can pass the choice back to the source."""
    try:
        return data[labels].simplify()
    except (KeyError, ValueError):  # it cannot pass it through categorize()
        return data.map_partitions(itemgetter(labels))


def _through_arrow(data: object) -> pd.DataFrame:
    import pyarrow as pa

    def converted(name: str, column: pa.ChunkedArray) -> pd.Series:
        if pa.types.is_dictionary(column.type):
            factor = as_factor(column, name in declared_factors(table.schema))
            return factor.cat.as_ordered() if _is_enum(table.field(name)) else factor
        whole = pa.types.is_integer(column.type)  # which stay whole if they have gaps
        return column.to_pandas(types_mapper=pd.ArrowDtype if whole else None)

    try:
        table = pa.table(data)
        columns = {name: converted(name, table[name]) for name in table.column_names}
    except pa.ArrowException as error:
        raise DataError(
            f"A column's type cannot be read ({str(error)[:80]}). Cast it to numbers or text."
        ) from None
    return pd.DataFrame(columns, copy=False)


def declared_factors(schema: "pa.Schema") -> set[str]:
    """The columns that came from a pandas categorical, a Polars Enum or an R factor."""
    described = (schema.pandas_metadata or {}).get("columns", ())
    return {c["field_name"] for c in described if c["pandas_type"] == "categorical"} | {
        column.name
        for column in schema
        if _is_enum(column) or (hasattr(column.type, "ordered") and b"r" in (schema.metadata or ()))
    }


def _is_enum(column: "pa.Field") -> bool:
    return any(key.startswith(b"_PL_ENUM") for key in column.metadata or ())


def _from_columns(columns: dict[Any, Any]) -> pd.DataFrame:
    """A frame from a dict. Single values are repeated, and Series are never realigned."""
    index = common_index(columns)
    vectors = {k: as_vector(k, v) for k, v in columns.items() if not pd.api.types.is_scalar(v)}
    if len({len(vector) for vector in vectors.values()}) > 1:
        lengths = listed(f"{name} has {len(vector):,}" for name, vector in vectors.items())
        raise DataError(f"The columns differ in length: {lengths}.")
    return pd.DataFrame(columns | vectors, index=index if vectors else [0])


def with_columns(frame: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
    """The frame with new columns, matched by position. `assign` would warn on a wide one."""
    if is_dask(frame):
        return frame.assign(**columns)
    kept = frame.drop(columns=list(columns), errors="ignore")
    return pd.concat([kept, pd.DataFrame(columns, index=frame.index)], axis=1)


def _beside(frame: pd.DataFrame, name: str, values: object) -> object:
    """Values that are to be a further column of the frame, checked to match its rows."""
    if pd.api.types.is_scalar(values):
        return values
    if is_dask(frame) or is_dask(values):
        if is_dask(frame) and is_dask(values) and hasattr(values, "index"):
            return values
        raise DataError(f"With Dask data, give {name} as the name of a column.")
    vector = as_vector(name, values, len(frame))
    return vector.array if isinstance(vector, pd.Series) else vector


def as_vector(name: str, values: Any, length: int | None = None) -> Column:
    """A Series or a one-dimensional array, with `length` values if that is given."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    elif np.ma.isMaskedArray(values):
        values = _inferred(values.ravel().tolist())
    elif hasattr(type(values), "to_pandas"):
        table = values.to_frame() if hasattr(values, "to_frame") else {"": values}
        values = _inferred(_through_arrow(table).iloc[:, 0])
    elif not isinstance(values, np.ndarray | pd.Series | pd.DataFrame):
        if isinstance(values, set | frozenset):
            raise DataError(f"{name} is a set, which has no order. Give a list.")
        if pd.api.types.is_scalar(values):
            values = np.full(length or 1, values)
        else:
            nested = isinstance(values, list) and values and isinstance(values[0], list)
            values = np.array(values, dtype=object) if nested else _inferred(values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    if values.ndim != 1 or length not in (None, len(values)):
        rows = "each row" if length is None else f"each of the {length:,} rows"
        raise DataError(f"{name} needs one value for {rows}, but has shape {values.shape}.")
    return values


def _inferred(values: Iterable[object]) -> Column:
    """A list or the like as an array of the type that pandas sees in it, with no index."""
    series = pd.Series(values)
    if isinstance(values, list) and series.dtype == float and series.hasnans:
        return np.array(values, dtype=object)  # so that whole numbers with gaps stay whole
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def as_rows(new: object, names: Collection[str]) -> object:
    """A Series as a table: one row if it is labelled with these names, or else one column."""
    if not isinstance(new, pd.Series):
        return new
    wanted = set(map(_folded, names))
    labels = (_folded(str(label)) for label in new.index)
    is_row = _folded(str(new.name)) not in wanted and not wanted.isdisjoint(labels)
    return new.to_frame().T if is_row else new.to_frame()


def common_index(inputs: Mapping[str, object]) -> pd.Index | None:
    """The labels of the pandas objects and dicts among the inputs, which must all be the same."""
    indexed = [
        (name, pd.Index(list(values)) if isinstance(values, dict) else values.index)
        for name, values in inputs.items()
        if isinstance(values, _LABELLED)
    ]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise DataError(
                f"The indexes of {indexed[0][0]} and {name} differ, so their rows may not match. "
                "Put them in the same order, or pass .to_numpy() to match rows by position."
            )
    return indexed[0][1] if indexed else None


def match_column(name: str, names: Collection[str]) -> str | None:
    """The column of that name, or else the only one that differs from it just in letter case."""
    if name in names:
        return name
    for form in (_normal, _folded):
        wanted = form(name)
        if len(alike := {other for other in names if form(other) == wanted}) == 1:
            return alike.pop()
    return None


def _normal(name: str) -> str:
    """The same for signs that look the same, such as micro and mu."""
    return unicodedata.normalize("NFKC", name)


def _folded(name: str) -> str:
    return _normal(name).casefold()


def find_column(name: str, names: Collection[str]) -> str:
    """The result of `match_column`, or an error that gives the nearest name."""
    if (found := match_column(name, names)) is not None:
        return found
    hint = did_you_mean(name, names) or f" The columns are {listed(names)}."
    if alike := [repr(other) for other in names if _folded(other) == _folded(name)]:
        hint = f" It could be {' or '.join(alike)}: give the name in its own letter case."
    raise DataError(f"The data have no column {name[:80]!r}.{hint}")


def find_columns(wanted: Iterable[str], names: Collection[str]) -> list[str]:
    """A column for each of some different names. One column never stands for both t and T."""
    found: dict[str, str] = {}
    for name in wanted:
        if (other := found.setdefault(column := find_column(name, names), name)) != name:
            raise DataError(
                f"The data have one column, {column!r}, for both {other!r} and {name!r}. Add the "
                "missing column or, if they are the same, write them in the same way."
            )
    return list(found)


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name, with as many underscores as it takes to make it new."""
    while name in taken:
        name += "_"
    return name


def resolution(dtypes: Iterable[Any]) -> float:
    """The relative rounding error of the narrowest floating-point type among these."""
    size = min((getattr(dtype, "itemsize", 8) for dtype in dtypes if dtype.kind == "f"), default=8)
    return float(np.finfo(f"f{min(size, 8)}").eps)

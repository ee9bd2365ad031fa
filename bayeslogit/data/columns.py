"""A column of any type, read as float64 numbers or as labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError, listed

if TYPE_CHECKING:
    import pyarrow as pa

type Level = str | int | float | bool
type Column = pd.Series | pd.api.extensions.ExtensionArray | Array
type Values = Array | Labels
type Origin = Literal["number", "text", "date", "category"]

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
INFINITE = "Correct the infinite value, or make it missing"
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}


class RowError(DataError):
    """A bad value. `row` counts from zero; the message counts from one, below the header."""

    def __init__(self, problem: str, row: int, remedy: str) -> None:
        super().__init__(problem, int(row), remedy)
        self.problem, self.row, self.remedy = problem, int(row), remedy

    def __str__(self) -> str:
        return f"{self.problem} in data row {self.row + 1}. {self.remedy}."

    def at(self, row: int) -> "RowError":
        """The same error, numbered within a larger table."""
        return RowError(self.problem, row, self.remedy)


@dataclass(frozen=True)
class Labels:
    """A column as positions in `levels`, with -1 where it is missing.

    `order` lists an ordered factor's levels from the lowest up. If the levels are periods of time,
    `starts` has the first instant of each.
    """

    codes: Array
    levels: Sequence[Level]
    origin: Origin = "category"
    order: Sequence[Level] = ()
    starts: Sequence[int] = ()

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def translate(self, table: Sequence[float] | Array, missing: float) -> Array:
        """Give each row its level's entry in `table`."""
        return np.append(table, missing).take(self.codes)


def read_column(column: Column, *, as_labels: bool = False) -> Values:
    """Read a Series or a NumPy vector. Numbers stay numbers unless labels are asked for."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = _from_arrow(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = pd.Categorical(column).codes.copy()  # the caller may change their own
        labels = _labels(codes, column.dtype.categories, "category")
        return replace(labels, order=labels.levels) if column.dtype.ordered else labels
    origin = _origin(column)
    if origin == "number" and not as_labels:
        return _floats(column)
    try:
        codes, levels = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise DataError(f"Column {_name(column)!r} must hold one value in each row.") from None
    return _labels(codes, levels, origin)


def _from_arrow(column: pd.Series) -> pd.Series:
    """An Arrow column, converted if pandas cannot work with its type."""
    import pyarrow as pa

    kind = column.dtype.pyarrow_dtype
    if kind in (pa.string_view(), pa.binary_view()):
        return pa.array(column).to_pandas().rename(column.name)
    return as_factor(pa.array(column), False) if pa.types.is_dictionary(kind) else column


def as_factor(column: "pa.Array | pa.ChunkedArray", declared: bool) -> pd.Series:
    """An Arrow dictionary has its levels as they were met. Sort them, unless they are declared."""
    import pyarrow as pa

    kind = column.type  # pandas takes only signed codes, which Polars does not give
    factor = column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered)).to_pandas()
    if declared or kind.ordered:
        return factor
    return factor.cat.reorder_categories(factor.cat.categories.sort_values())


def _name(column: Column) -> str:
    return str(getattr(column, "name", "(unnamed)"))


def _origin(column: Column) -> Origin:
    if column.dtype.kind in "biuf" or column.dtype.type is Decimal:
        return "number"
    if column.dtype.kind == "c":
        raise DataError(f"Column {_name(column)!r} holds complex numbers. Use real ones.")
    if column.dtype.kind in "mM":
        return "date"
    if getattr(column.dtype, "storage", None) and column.dtype.type is str:
        return "text"
    kind = pd.api.types.infer_dtype(np.asarray(column, dtype=object), skipna=True)
    return "number" if kind in _NUMBERS else "date" if kind in _DATES else "text"


def _floats(column: Column) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return np.asarray(column.values if isinstance(column, pd.Series) else column, dtype=float)
    series = pd.Series(column, dtype=object if column.dtype.kind == "O" else None)
    numbers: Array = series.to_numpy(dtype=float, na_value=np.nan)
    return numbers


def _labels(codes: Array, distinct: Column, origin: Origin) -> Labels:
    """Labels with plain Python levels. Blank text is missing, and so is NaN in an Arrow column."""
    if isinstance(distinct.dtype, np.dtype) and distinct.dtype.kind in "iu":
        return Labels(codes, distinct.tolist(), origin)
    if distinct.dtype.kind == "f":  # keep their width, which says how many digits were meant
        distinct = np.asarray(distinct, dtype=getattr(distinct.dtype, "numpy_dtype", None))
    else:
        distinct = pd.Index(distinct).tolist()
    levels = [v if type(v) is str else plain(v) for v in distinct]
    blank = [not v.strip() if isinstance(v, str) else v != v for v in levels]
    if any(blank):
        codes = Labels(codes, levels).translate(np.where(blank, -1, np.arange(len(levels))), -1)
    return Labels(codes, levels, origin)


def plain(value: object) -> Level:
    """A value as JSON can hold it."""
    if isinstance(value, np.float32) and not value.is_integer():
        return float(str(value))  # 0.1 as it was typed, not 0.10000000149
    if isinstance(value, np.bool_ | np.integer | np.floating):
        value = value.item()
    if isinstance(value, bytes):  # as SAS, HDF5 and older Parquet files give text
        return value.decode(errors="backslashreplace")
    return cast(Level, value) if type(value) in (bool, int, float) else str(value)


def int_if_whole(value: Level) -> Level:
    """7.0 as 7, since one missing value makes floats of a column of integers."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def spelling(value: Level) -> str:
    """A value as text, without what never tells levels apart: the same for "A " and "a"."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    return text.removesuffix(" 00:00:00")


def meaning(value: Level) -> str:
    """What a value says: the same for 1, 1.0, "1" and True, or for "A " and "a"."""
    text = spelling(value)
    if NUMBER.fullmatch(text):
        number = Decimal(text) if len(text) < 100 and "e" not in text else Decimal(float(text))
        whole = number.is_finite() and number == int(number)
        return str(int(number)) if whole else repr(float(number))
    return {"true": "1", "false": "0"}.get(text, text)


def same_level(first: Level, second: Level) -> bool:
    """Whether two values name one level. The text "1.10" is the number 1.1, but not "1.1"."""
    if isinstance(first, str) and isinstance(second, str):
        return spelling(first) == spelling(second)
    return _loosely(first) == _loosely(second)


def _loosely(value: Level) -> str:
    """A value's meaning, which for a number that was once stored in 32 bits is its short form."""
    if isinstance(value, float) and abs(value) < 2**24 and float(np.float32(value)) == value:
        value = plain(np.float32(value))
    return meaning(value)


def positions(values: Iterable[Level], levels: Sequence[Level]) -> list[int]:
    """Where each value is among the levels: as typed, or else by `same_level`.

    A value that matches no level, or several, gets -1.
    """
    exact = {level: i for i, level in enumerate(levels)}
    alike: dict[str, list[int]] = {}

    def search(value: Level) -> int:
        for i, level in enumerate(() if alike else levels):
            alike.setdefault(_loosely(level), []).append(i)
        found = [i for i in alike.get(_loosely(value), ()) if same_level(value, levels[i])]
        return found[0] if len(found) == 1 else -1

    return [exact[value] if value in exact else search(value) for value in values]


def as_numbers(name: str, values: Values) -> Array:
    """The column as float64. Text must spell a number."""
    if not isinstance(values, Labels):
        return values
    keys = [meaning(level) for level in values.levels]
    numbers = values.translate([float(k) if NUMBER.fullmatch(k) else np.nan for k in keys], np.nan)
    words = values.translate([not re.fullmatch(r"[-+\d., ]+", key) for key in keys], False)
    for suspect in (words, values.codes >= 0):  # among 1,5 and 2,5, it is a word that is at fault
        refuse(np.logical_and(np.isnan(numbers), suspect), name, values, "It must hold numbers")
    return numbers


def as_labels(values: Values) -> Labels:
    """The column with a level for each distinct value."""
    if isinstance(values, Labels):
        return values
    codes, distinct = pd.factorize(values)
    return _labels(codes, distinct, "number")


def as_levels(name: str, values: Values, levels: Sequence[Level]) -> Labels:
    """The column as codes of the given levels. Any other value is refused."""
    labels = as_labels(values)
    if tuple(labels.levels) == tuple(levels):
        return Labels(labels.codes, levels)
    table = np.array(positions(labels.levels, levels), dtype=np.int32)
    codes = labels.translate(table, -1)
    if (table < 0).any():
        remedy = f"The model has not seen that level; it knows {listed(map(repr, levels))}"
        refuse((codes < 0) & (labels.codes >= 0), name, labels, remedy)
    return Labels(codes, levels)


def gaps(values: Values) -> Array | None:
    """Which rows are missing, or None if none is."""
    absent: Array = values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
    return absent if absent.any() else None


def refuse(bad: Array, name: str, values: Values, remedy: str) -> None:
    """Raise an error that names the column, value and row of the first bad row, if there is one."""
    if bad.any():
        row = int(bad.argmax())
        raise RowError(f"Column {name!r} has {shown(values, row)}", row, remedy)


def refuse_infinite(name: str, values: Values) -> None:
    """Refuse an infinite number. Missing ones pass."""
    if not isinstance(values, Labels):
        refuse(np.isinf(values), name, values, INFINITE)


def shown(values: Values, row: int) -> str:
    """One value, for a message."""
    if isinstance(values, Labels):
        return repr(values.levels[values.codes[row]])[:80]
    return f"{values[row]:.15g}"

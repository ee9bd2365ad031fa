"""A column of any type, read as float64 numbers or as labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError, listed

type Level = str | int | float | bool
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
    """A column as positions in `levels`, with -1 where it is missing."""

    codes: Array
    levels: Sequence[Level]
    origin: Origin = "category"

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def translate(self, table: Sequence[float] | Array, missing: float) -> Array:
        """Give each row its level's entry in `table`."""
        return np.append(table, missing).take(self.codes)


def read_column(column: Any, *, as_labels: bool = False) -> Values:
    """Read a Series or a NumPy vector. Numbers stay numbers unless labels are asked for."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _labels(getattr(column, "array", column).codes, column.dtype.categories, "category")
    origin = _origin(column)
    if origin == "number" and not as_labels:
        return _floats(column)
    try:
        codes, levels = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise DataError(f"Column {_name(column)!r} must hold one value in each row.") from None
    return _labels(codes, levels, origin)


def _name(column: Any) -> str:
    return str(getattr(column, "name", "(unnamed)"))


def _origin(column: Any) -> Origin:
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


def _floats(column: Any) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return np.asarray(column.values if isinstance(column, pd.Series) else column, dtype=float)
    if column.dtype.kind == "O":
        column = pd.Series(column, dtype=object)
    try:
        numbers: Array = column.to_numpy(dtype=float, na_value=np.nan)
    except OverflowError:
        raise DataError(f"Column {_name(column)!r} has too large a number. Rescale it.") from None
    return numbers


def _labels(codes: Array, distinct: Any, origin: Origin) -> Labels:
    """Labels with plain Python levels. Blank text is missing, and so is NaN in an Arrow column."""
    levels = [v if type(v) is str else plain(v) for v in pd.Index(distinct).tolist()]
    blank = [not v.strip() if isinstance(v, str) else v != v for v in levels]
    if any(blank):
        codes = Labels(codes, levels).translate(np.where(blank, -1, np.arange(len(levels))), -1)
    return Labels(codes, levels, origin)


def plain(value: Any) -> Level:
    """A value as JSON can hold it."""
    if isinstance(value, np.bool_ | np.integer | np.floating):
        value = value.item()
    if isinstance(value, bytes):  # as SAS, HDF5 and older Parquet files give text
        return value.decode(errors="backslashreplace")
    return value if type(value) in (bool, int, float) else str(value)


def meaning(value: Level) -> str:
    """What a value says: the same for 1, 1.0, "1" and True, or for "A " and "a"."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    if NUMBER.fullmatch(text):
        number = Decimal(text) if len(text) < 100 and "e" not in text else Decimal(float(text))
        whole = number.is_finite() and number == int(number)
        return str(int(number)) if whole else repr(float(number))
    return {"true": "1", "false": "0"}.get(text, text.removesuffix(" 00:00:00"))


def positions(values: Iterable[Level], levels: Sequence[Level]) -> list[int]:
    """Where each value is among the levels: as typed, or else by its meaning. -1 if nowhere."""
    exact = {level: i for i, level in enumerate(levels)}
    found = [(value, exact.get(value, -1)) for value in values]
    loose: dict[str, int] = {}
    if any(i < 0 for _, i in found):
        for i, key in enumerate(map(meaning, levels)):
            loose[key] = -1 if key in loose else i
    return [i if i >= 0 else loose.get(meaning(value), -1) for value, i in found]


def as_numbers(name: str, values: Values) -> Array:
    """The column as float64. Text must spell a number."""
    if not isinstance(values, Labels):
        return values
    keys = [meaning(level) for level in values.levels]
    numbers = values.translate([float(k) if NUMBER.fullmatch(k) else np.nan for k in keys], np.nan)
    refuse(np.isnan(numbers) & (values.codes >= 0), name, values, "It must hold numbers")
    return numbers


def as_levels(name: str, values: Values, levels: Sequence[Level]) -> Labels:
    """The column as codes of the given levels. Any other value is refused."""
    labels = values if isinstance(values, Labels) else read_column(values, as_labels=True)
    assert isinstance(labels, Labels)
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

"""Read one column of text cells as numbers, booleans or levels."""

import string
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.io.tables.options import Options

PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "N/a", "n.a.", "N.A.", "NaN", "nan", "NULL", "null", "<NA>", "\\N"}
    | {"?", ".", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# The extended missing values of Stata (.a to .z) and SAS (.A to .Z, and ._).
EXTENDED = frozenset(f".{letter}" for letter in string.ascii_letters + "_")
# Among words these may be levels (sodium, a negative test), but among numbers they are gaps.
MISSING_NUMBER = MISSING | {"na", "Na", "NAN", "Nan", "Null", "missing", "Missing", "MISSING"}
MISSING_NUMBER |= {"-", "--", "–", "—", ".."} | EXTENDED
SAMPLE = 200  # cells tried first, so that a column of words is not scanned as numbers

_OTHER = {".": ",", ",": "."}
_GAP = "[ \xa0\u2009\u202f'’]"
_WRITTEN = {  # a leading apostrophe is how a spreadsheet keeps a number as text
    mark: rf"^['’]?[+\-−]?((\d+|[1-9]\d{{0,2}}(([{other}]\d{{3}})+|({_GAP}\d{{3}})+))([{mark}]\d*)?"
    rf"|[{mark}]\d+|(?i:inf|infinity))([eE][+-]?\d+)?$"
    for mark, other in _OTHER.items()
}


@dataclass(frozen=True)
class Reading:
    """What a column of cells holds.

    Attributes
    ----------
    values
        The column, if it can be read in one way only. Otherwise its text.
    by_mark
        Its numbers under each decimal mark that fits: 1,234 is 1234 under "." and 1.234 under ",".
    """

    values: pa.ChunkedArray
    by_mark: dict[str, pa.ChunkedArray] = field(default_factory=dict)


def is_numeric(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def blank_rows(grid: pa.Table) -> np.ndarray:
    """Which rows hold nothing but spaces."""
    blank = np.ones(len(grid), bool)
    for cells in grid.columns:
        if blank.any():
            text = pa.types.is_string(cells.type)
            blank &= np.asarray((_blank_out(cells, frozenset([""])) if text else cells).is_null())
    return blank


def read_cells(cells: pa.ChunkedArray, options: Options, as_text: bool = False) -> Reading:
    """Interpret a column. Whatever is not wholly numbers or booleans stays text."""
    if as_text:
        return Reading(_levels(cells.cast(pa.string()), options))
    if is_numeric(cells):
        return Reading(_finish(cells.cast(pa.float64(), safe=False), cells, options))
    if not pa.types.is_string(cells.type):
        return Reading(cells)
    return _numbers(cells, options) or Reading(_booleans(_levels(cells, options)))


def reread(column: pa.ChunkedArray, options: Options, as_text: bool) -> pa.ChunkedArray:
    """Apply the user's marks for missing, or their wish for text, to a column that has a type."""
    kind = column.type
    if pa.types.is_dictionary(kind):  # a categorical column keeps the order of its levels
        gaps = reread(column.cast(kind.value_type), options, as_text).is_null()
        rows = pa.array(np.arange(len(column)), mask=np.asarray(gaps))
        return column.take(rows) if options.missing else column
    if is_numeric(column) or pa.types.is_decimal(kind):
        # By way of text, so that a 32-bit -99.9 is the -99.9 that the user typed.
        exact = is_numeric(column) and kind != pa.float32()
        numbers = column if exact else column.cast(pa.string()).cast(pa.float64())
        return read_cells(numbers, options, as_text).values
    text = kind in (pa.string(), pa.large_string(), pa.string_view())
    return read_cells(column, options, True).values if text and options.missing else column


def _numbers(cells: pa.ChunkedArray, options: Options) -> Reading | None:
    """The column as numbers, or None if it is words. Plain numbers are tried first."""
    trimmed = cells
    plain = _floats(trimmed)
    if plain is None:
        trimmed = _blank_out(cells, MISSING_NUMBER.union(options.missing))
        plain = _floats(trimmed)
    if plain is not None and not _holds(trimmed, "."):
        return Reading(_finish(plain, trimmed, options))

    marks = options.decimal or ".,"
    found = {m: plain if m == "." and plain is not None else _written(trimmed, m) for m in marks}
    by_mark = {m: _finish(v, trimmed, options) for m, v in found.items() if v is not None}
    if not by_mark:
        return None
    if not (_holds(trimmed, ".") or _holds(trimmed, ",")):
        return Reading(by_mark.popitem()[1])
    return Reading(trimmed, by_mark)


def _floats(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        cells[:SAMPLE].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _written(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    """Numbers as a spreadsheet shows them, with this decimal mark and perhaps in thousands."""
    for some in (cells[:SAMPLE], cells):
        if not pc.all(pc.match_substring_regex(some, _WRITTEN[mark]), min_count=0).as_py():
            return None
    digits = pc.replace_substring_regex(cells, f"{_GAP}|[{_OTHER[mark]}]", "")
    return _floats(pc.replace_substring(pc.replace_substring(digits, mark, "."), "−", "-"))


def _finish(numbers: pa.ChunkedArray, cells: pa.ChunkedArray, options: Options) -> pa.ChunkedArray:
    """Take out codes for missing such as -99, and let whole numbers be integers."""
    if pc.any(gaps := pc.is_nan(numbers)).as_py():
        numbers = pc.if_else(gaps, None, numbers)
    for mark in options.missing:
        with suppress(ValueError):
            coded = pc.equal(numbers, float(mark))
            numbers, cells = pc.if_else(coded, None, numbers), pc.if_else(coded, None, cells)
    for exact in (numbers, cells):
        with suppress(pa.ArrowInvalid):
            exact[:SAMPLE].cast(pa.int64())
            whole = exact.cast(pa.int64())
            if exact is cells or (pc.max(pc.abs(numbers)).as_py() or 0) < 2**53:
                return whole
    return numbers


def _levels(cells: pa.ChunkedArray, options: Options) -> pa.ChunkedArray:
    levels = _blank_out(cells, MISSING.difference(options.not_missing).union(options.missing))
    dotted = levels.filter(pc.starts_with(levels, "."))
    # Beside a level such as .py, .c is a level too.
    if len(dotted) and not pc.any(pc.match_substring_regex(dotted, r"^\.\pL\w")).as_py():
        levels = _blank_out(levels, EXTENDED.difference(options.not_missing))
    return levels


def _booleans(levels: pa.ChunkedArray) -> pa.ChunkedArray:
    for some in (levels[:SAMPLE], levels):
        if not set(pc.ascii_lower(some.unique()).to_pylist()) <= {"true", "false", None}:
            return levels
    return levels.cast(pa.bool_())


def _blank_out(cells: pa.ChunkedArray, marks: frozenset[str]) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim(cells, PADDING)
    return pc.if_else(pc.is_in(trimmed, pa.array(sorted(marks), pa.string())), None, trimmed)


def _holds(cells: pa.ChunkedArray, sign: str) -> bool:
    return any(pc.any(pc.match_substring(some, sign)).as_py() for some in (cells[:SAMPLE], cells))

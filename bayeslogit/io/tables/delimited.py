"""Find the separator and header of a text file, and have Arrow split it into cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyarrow.csv import InvalidRow

from bayeslogit.errors import DataError
from bayeslogit.io.tables.cells import blank_rows
from bayeslogit.io.tables.header import HEAD, find_header, is_blank
from bayeslogit.io.tables.options import Options

SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be a decimal mark
_QUOTED = re.compile(rf'(?<![^{SEPARATORS}\r\n]) *"(?:[^"]++|"")*+" *(?![^{SEPARATORS}\r\n])')


@dataclass(frozen=True)
class Dialect:
    """A file's separator and header, with the lines and bytes that come before its rows."""

    sep: str
    header: list[str]
    width: int  # of most rows, which may end in empty cells that the header lacks
    lines: int
    start: int


def as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise DataError(f"there is no text encoding called {encoding!r}. Try cp1252.") from None
    except UnicodeError as error:
        raise DataError(
            f"it is not {encoding} text ({error}). If it is text, name its encoding with encoding= "
            "(--encoding): Excel on Windows writes cp1252, or utf-16 for 'Unicode Text'. "
            "Otherwise unpack it, or export its table as CSV."
        ) from None


def find_dialect(data: bytes, options: Options) -> Dialect:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    lines = list(islice(text, HEAD + (options.header or 0)))
    skip = (options.header or 1) - 1
    sep = options.sep or _separator(lines[skip:])
    records = [(skip + end, row) for end, row in _records(lines[skip:], sep)]
    rows = [row for _, row in records]
    if options.header and (not rows or is_blank(rows[0])):
        raise DataError(f"line {options.header} holds no column names. Correct header= (--header).")
    position = 0 if options.header else find_header(rows)
    end, header = records[position]
    if "\0" in "".join(header).strip("\0"):
        raise DataError(
            "it is not plain text. If it is UTF-16, pass encoding='utf-16-le' (--encoding "
            "utf-16-le). Otherwise export it as CSV."
        )
    width = mode([len(row) for row in rows[position + 1 :] if not is_blank(row)] or [len(header)])
    return Dialect(sep, header, max(width, len(header)), end, len("".join(lines[:end]).encode()))


def split(body: bytes, dialect: Dialect, options: Options) -> pa.Table:
    """The cells of the rows below the header, as text."""
    with suppress(pa.ArrowInvalid):
        grid = _parse(body, dialect)
        odd = b'"' in body and any(map(_oddly_quoted, grid.columns))
        if not odd and dialect.width == len(dialect.header):
            return grid
    uneven: list[InvalidRow] = []
    grid = _parse(_tidy_quotes(body, dialect) if b'"' in body else body, dialect, uneven)
    if uneven:
        # Arrow sets aside a row with too few or too many cells. It is put back in its place.
        places = np.array([row.number - 1 - i for i, row in enumerate(uneven)])
        order = np.insert(np.arange(len(grid)), places, len(grid) + np.arange(len(uneven)))
        padded = "".join(_padded(row, dialect.sep) + "\n" for row in uneven).encode()
        grid = pa.concat_tables([grid, _parse(padded, dialect)]).take(order)
    _refuse_misfits(grid, uneven, dialect, options)
    return grid.select(range(len(dialect.header)))


def _records(lines: list[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each of the first rows, after the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    with suppress(csv.Error):  # an open quote, which `split` reports
        for row in reader:
            yield reader.line_num, row


def _steadiness(lines: list[str], sep: str) -> int:
    """The most consecutive rows that `sep` cuts into the same number of cells, two or more."""
    widths = [line.count(sep) + 1 for line in lines if not is_blank(line.split(sep))]
    return max((len(list(rows)) for width, rows in groupby(widths) if width > 1), default=0)


def _separator(lines: list[str]) -> str:
    lines = _QUOTED.sub("value", "".join(lines)).splitlines()  # what is quoted is no evidence
    below = [line.strip() for line in lines[1:]]
    if any("," in line for line in below) and _is_one_column(lines[0], below):
        return ";"  # one column, with decimal commas
    scores = {sep: _steadiness(lines, sep) for sep in SEPARATORS}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _is_one_column(name: str, values: list[str]) -> bool:
    single = re.compile(r"[+-]?\d*,\d+|[^,;\t|]*")
    return not set(name) & set(SEPARATORS) and all(map(single.fullmatch, values))


def _parse(body: bytes, dialect: Dialect, uneven: list[InvalidRow] | None = None) -> pa.Table:
    """The rows of the usual width. The others are added to `uneven`, or else are an error."""

    def set_aside(row: InvalidRow) -> str:
        assert uneven is not None
        uneven.append(row)
        return "skip"

    names = [str(i) for i in range(dialect.width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body or b"\n"),
        # Arrow numbers the rows that it sets aside only if it reads on one thread.
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**22, use_threads=uneven is None),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.sep,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=None if uneven is None else set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _oddly_quoted(cells: pa.ChunkedArray) -> bool:
    """Arrow overlooks a quote that follows a space, and lets an open one swallow whole rows."""
    return bool(pc.any(pc.match_substring_regex(cells, '^ +"|[\r\n]')).as_py())


def _tidy_quotes(body: bytes, dialect: Dialect) -> bytes:
    """Drop the spaces before a quoted value, and refuse a quote that is left open."""

    def tidy(found: re.Match[bytes]) -> bytes:
        if found["open"] is not None and re.search(rb"[\r\n]", found["value"]):
            line = dialect.lines + len(body[: found.start("value") + 1].splitlines())
            raise DataError(
                f'a quotation mark (") on line {line} is not closed where its value ends. '
                "Close it or remove it."
            )
        return found[0].lstrip(b" ")

    ends = re.escape(dialect.sep) + r"\r\n"
    quoted = rf'(?<![^{ends}]) *(?P<value>"(?:[^"]++|"")*+)(?:" *(?![^{ends}])|(?P<open>"?))'
    return re.sub(quoted.encode(), tidy, body)


def _padded(row: InvalidRow, sep: str) -> str:
    """The row at the usual width. A long one is blank, or will be refused or cut off as footer."""
    if row.actual_columns < row.expected_columns:
        return str(row.text + sep * (row.expected_columns - row.actual_columns))
    return str(("" if is_blank(row.text.split(sep)) else "?") + sep * (row.expected_columns - 1))


def _refuse_misfits(
    grid: pa.Table, uneven: list[InvalidRow], dialect: Dialect, options: Options
) -> None:
    """Name the first row above the footer that has too few or too many cells."""
    size = len(dialect.header)
    named = max(i for i, name in enumerate(dialect.header, 1) if name.strip())
    widths = np.full(len(grid), dialect.width)
    widths[[row.number - 1 for row in uneven]] = [row.actual_columns for row in uneven]
    short = (widths < size) & (widths != named) & (not options.ragged)
    long = (widths > dialect.width) | ~blank_rows(grid.select(range(size, dialect.width)))
    filled = np.flatnonzero(~blank_rows(grid))
    misfits = np.flatnonzero((short | long)[filled])
    if not len(misfits) or (rest := len(filled) - misfits[0]) <= (options.footer or 0):
        return
    row, first = filled[misfits[0]], misfits[0] == 0
    if short[row]:
        remedy = "If the cells that it lacks are its last, pass ragged=True (--ragged)"
    elif first:
        remedy = "Give every column a name, or pass sep= (--sep) or header= (--header)"
    else:
        remedy = "Put quotes around any value that holds the separator, or pass sep= (--sep)"
    if not first and rest <= 10:
        remedy += f"; if the table ends above it, pass footer={rest} (--footer {rest})"
    breaks = sum(pc.sum(pc.count_substring(c, "\n")).as_py() or 0 for c in grid[:row].columns)
    line, cells = dialect.lines + row + breaks + 1, "cell" if widths[row] == 1 else "cells"
    raise DataError(f"line {line} has {widths[row]} {cells}, but the header has {size}. {remedy}.")

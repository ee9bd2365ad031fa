"""Split CSV and its kin into cells of text. Arrow does the parsing."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from statistics import mode

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayeslogit.data.files.header import HEAD, find_header, is_blank
from bayeslogit.data.files.options import Options
from bayeslogit.errors import DataError

SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be a decimal mark


@dataclass(frozen=True)
class Dialect:
    """A file's separator and header, with the lines and bytes that come before its rows."""

    sep: str
    header: list[str]
    width: int  # of most rows, which may differ from the header's by empty cells at the end
    lines: int
    start: int


def as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise DataError(
            f"there is no text encoding called {encoding!r}. The usual ones are utf-8, cp1252 "
            "and utf-16."
        ) from None
    except UnicodeError as error:
        raise DataError(
            f"it is not {encoding} text ({error}). Name its encoding with encoding= (--encoding): "
            "Excel on Windows writes cp1252, or utf-16 for 'Unicode Text'."
        ) from None


def find_dialect(data: bytes, options: Options) -> Dialect:
    lines = list(islice(_lines(data), HEAD + (options.header or 0)))
    skip = (options.header or 1) - 1
    sep = options.sep or _separator(lines[skip:])
    records = list(_records(lines[skip:], sep, skip))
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
    return Dialect(sep, header, width, end, len("".join(lines[:end]).encode()))


def split(body: bytes, dialect: Dialect, options: Options) -> pa.Table:
    """The cells of the rows below the header, exactly as typed."""
    try:
        cells = _parse(body, dialect)
        if not any(map(_oddly_quoted, cells.columns if b'"' in body else ())):
            return cells
    except pa.ArrowInvalid:
        pass
    return _parse(_regular(body, dialect, options), dialect)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _records(
    lines: Iterable[str], sep: str, before: int = 0, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)
    end = before
    try:
        for row in reader:
            end = before + reader.line_num
            yield end, row
    except csv.Error:
        raise DataError(
            f'a quotation mark (") on line {end + 1} is not closed where its value ends. '
            "Close it or remove it."
        ) from None


def _steadiness(lines: list[str], sep: str) -> int:
    """The longest run of rows that `sep` cuts into the same number of cells, two or more."""
    try:
        widths = [len(row) for _, row in _records(lines, sep) if not is_blank(row)]
    except DataError:
        return 0
    return max((len(list(run)) for width, run in groupby(widths) if width > 1), default=0)


def _separator(lines: list[str]) -> str:
    below = [line.strip() for line in lines[1:]]
    if any("," in line for line in below) and _is_one_column(lines[0], below):
        return ";"  # one column, with decimal commas
    runs = {sep: _steadiness(lines, sep) for sep in SEPARATORS}
    return max(runs, key=runs.__getitem__) if any(runs.values()) else ","


def _is_one_column(name: str, values: list[str]) -> bool:
    single = re.compile(r"[+-]?\d*,\d+|[^,;\t|]*")
    return not set(name) & set(SEPARATORS) and all(map(single.fullmatch, values))


def _parse(body: bytes, dialect: Dialect) -> pa.Table:
    names = [str(i) for i in range(len(dialect.header))]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
        pyarrow.csv.ParseOptions(delimiter=dialect.sep, newlines_in_values=True),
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


def _regular(body: bytes, dialect: Dialect, options: Options) -> bytes:
    """Write the rows again as Arrow needs them, or name the line that is in doubt."""
    size = len(dialect.header)
    named = max(i for i, name in enumerate(dialect.header, 1) if name.strip())
    usual = {size, max(named, dialect.width), named}
    out = io.StringIO()
    writer = csv.writer(out, delimiter=dialect.sep)
    misfits: list[tuple[int, int, int]] = []
    count, spans_lines, previous = 0, False, dialect.lines
    for line, row in _records(_lines(body), dialect.sep, dialect.lines):
        spans_lines |= line > previous + 1 or "\n" in "".join(row[-1:])
        previous = line
        if is_blank(row):
            continue
        if not is_blank(row[size:]) or not (options.ragged or len(row) in usual):
            misfits.append((count, line, len(row)))
        writer.writerow(row[:size] + [""] * (size - len(row)))
        count += 1
    if spans_lines:
        for _ in _records(_lines(body), dialect.sep, dialect.lines, strict=True):
            pass
    if misfits and misfits[0][0] < count - (options.footer or 0):
        position, line, width = misfits[0]
        raise DataError(_misfit(line, width, size, position, count - position))
    return out.getvalue().encode()


def _misfit(line: int, width: int, size: int, above: int, rest: int) -> str:
    if width < size:
        remedy = "If the cells that it lacks are its last, pass ragged=True (--ragged)"
    elif above:
        remedy = "Put quotes around any value that holds the separator, or pass sep= (--sep)"
    else:
        remedy = "Give every column a name, or pass sep= (--sep) or header= (--header)"
    if above and rest <= 10:
        remedy += f"; if the table ends above it, pass footer={rest} (--footer {rest})"
    cells = "1 cell" if width == 1 else f"{width} cells"
    return f"line {line} has {cells}, but the header has {size}. {remedy}."

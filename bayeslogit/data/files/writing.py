"""Write a table as CSV, TSV, xlsx or Parquet, a batch of rows at a time. Text stays text."""

import csv
import gzip
import io
import math
import os
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayeslogit.data.atomic import atomic_path
from bayeslogit.data.files.cells import is_numeric
from bayeslogit.errors import DataError

TYPED_ENDINGS = (".xlsx", ".parquet")
ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *TYPED_ENDINGS)
SHEET_ROWS, SHEET_COLUMNS, CELL_LETTERS = 2**20 - 1, 2**14, 2**15 - 1

_LOOKS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm",
}
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+\-]([\d\s.,]*([eE][+-]?\d+)?%?|(?i:inf|infinity)|-*)\s*$"


def ending_of(path: str | os.PathLike[str], rows: int = 0) -> str:
    """The format that `path` asks for, if there is such a format and it holds that many rows."""
    ending = next((e for e in ENDINGS if os.fspath(path).lower().endswith(e)), None)
    if ending is None:
        raise DataError(f"Cannot write {path}: its name must end in one of {', '.join(ENDINGS)}.")
    if ending == ".xlsx" and rows > SHEET_ROWS:
        raise DataError(f"Cannot write {path}: a sheet holds {SHEET_ROWS:,} rows. Use .parquet.")
    return ending


def write_table(batches: Iterable[pa.Table], path: str | os.PathLike[str], sep: str = ",") -> None:
    """Write one or more batches with the same columns, in the format that the name asks for."""
    ending = ending_of(path)
    with atomic_path(path) as draft:
        if ending == ".parquet":
            _write_parquet(batches, draft)
        elif ending == ".xlsx":
            _write_workbook(batches, draft)
        else:
            zipped = ending.endswith(".gz")
            with gzip.GzipFile(draft, "wb", 3, mtime=0) if zipped else open(draft, "wb") as file:
                write_text(batches, file, "\t" if ".tsv" in ending else sep.replace("\t", ","))


def write_text(batches: Iterable[pa.Table], file: Any, sep: str = ",") -> None:
    """Write UTF-8 to an open binary file. A cell that would run as a formula gets a ' in front."""
    special = rf'[\x{ord(sep):02x}"\r\n]'
    for number, batch in enumerate(batches):
        if number == 0:
            header = io.StringIO()
            csv.writer(header, delimiter=sep).writerow(
                _inert(pa.array(batch.column_names)).tolist()
            )
            file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        columns = [_inert(column) for column in batch.columns]
        texts = (column for column in columns if pa.types.is_string(column.type))
        quoted = any(pc.any(pc.match_substring_regex(c, special)).as_py() for c in texts)
        style = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=sep, quoting_style="needed" if quoted else "none"
        )
        for rows in pa.table(columns, names=batch.column_names).to_batches(2**16):
            sink = pa.BufferOutputStream()
            pyarrow.csv.write_csv(rows, sink, style)
            file.write(sink.getvalue())


def _inert(column: Any) -> Any:
    if is_numeric(column):
        return column
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:  # lists and the like
        text = pa.array([None if c is None else str(c) for c in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(column.type) or pa.types.is_time(column.type):
        return pc.replace_substring_regex(text, r"\.0+\b", "")
    live = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(live).as_py():
        return text
    live = pc.and_not(live, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(live, pc.binary_join_element_wise("'", text, ""), text)


def _write_parquet(batches: Iterable[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    rest = iter(batches)
    first = next(rest)
    with ParquetWriter(path, first.schema) as writer:
        for batch in chain([first], rest):
            writer.write_table(batch)


def _write_workbook(batches: Iterable[pa.Table], path: Path) -> None:
    import xlsxwriter

    settings = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    with xlsxwriter.Workbook(path, settings) as book:
        sheet = book.add_worksheet()
        styles = {kind: book.add_format({"num_format": look}) for kind, look in _LOOKS.items()}
        for row, cells in enumerate(_rows(batches)):
            for column, cell in enumerate(cells):
                if cell is not None and cell == cell and _put(sheet, row, column, cell, styles):
                    raise DataError(
                        f"Row {row} does not fit a sheet, which holds {SHEET_ROWS:,} rows, "
                        f"{SHEET_COLUMNS:,} columns and {CELL_LETTERS:,} letters a cell. "
                        "Write .csv or .parquet."
                    )


def _rows(batches: Iterable[pa.Table]) -> Iterable[Iterable[Any]]:
    for number, batch in enumerate(batches):
        if number == 0:
            yield batch.column_names
        for rows in batch.to_batches(2**12):
            yield from zip(*(column.to_pylist() for column in rows.columns), strict=True)


def _put(sheet: Any, row: int, column: int, cell: Any, styles: dict[Any, Any]) -> Any:
    """Write one cell by its type, never by its looks. Returns XlsxWriter's code, 0 for success."""
    if isinstance(cell, bool):
        return sheet.write_boolean(row, column, cell)
    exact = isinstance(cell, int) and abs(cell) < 1e15
    if exact or (isinstance(cell, float) and math.isfinite(cell)):
        return sheet.write_number(row, column, cell)
    if kind := next((kind for kind in type(cell).__mro__ if kind in styles), None):
        return sheet.write_datetime(row, column, cell, styles[kind])
    text = str(cell)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)

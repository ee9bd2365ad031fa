"""Write a table as CSV, TSV, xlsx or Parquet, a part at a time. Text stays text."""

import gzip
import io
import math
import os
import traceback
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayeslogit.core.progress import progress
from bayeslogit.errors import DataError
from bayeslogit.io.atomic import atomic_path
from bayeslogit.io.tables.cells import is_numeric

if TYPE_CHECKING:
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

TYPED_ENDINGS = (".xlsx", ".parquet")
ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *TYPED_ENDINGS)
SHEET_ROWS, SHEET_COLUMNS, CELL_LETTERS = 2**20 - 1, 2**14, 2**15 - 1

_FIRST_DAY = date(1900, 3, 1).toordinal()  # spreadsheets disagree on earlier days, or lack them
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


@progress("Writing the table")
def write_table(parts: Iterable[pa.Table], path: str | os.PathLike[str], sep: str = ",") -> None:
    """Write one or more parts with the same columns, in the format that the name asks for."""
    ending = ending_of(path)
    with atomic_path(path) as draft:
        if ending == ".parquet":
            _write_parquet(parts, draft)
        elif ending == ".xlsx":
            _write_workbook(pa.concat_tables(parts), draft)
        else:
            zipped = ending.endswith(".gz")
            with gzip.GzipFile(draft, "wb", 3, mtime=0) if zipped else open(draft, "wb") as file:
                write_text(parts, file, "\t" if ".tsv" in ending else sep.replace("\t", ","))


def write_text(parts: Iterable[pa.Table], file: BinaryIO | gzip.GzipFile, sep: str = ",") -> None:
    """Write UTF-8 to an open binary file. A cell that would run as a formula gets a ' in front."""
    special = rf'[\x{ord(sep):02x}"\r\n]'
    rest = iter(parts)
    first = next(rest)
    header = pa.table([[name] for name in first.column_names], names=first.column_names)
    for part in chain([header, first], rest):
        columns = [_inert(column) for column in part.columns]
        texts = (column for column in columns if pa.types.is_string(column.type))
        quoted = any(pc.any(pc.match_substring_regex(c, special)).as_py() for c in texts)
        style = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=sep, quoting_style="needed" if quoted else "none"
        )
        pyarrow.csv.write_csv(pa.table(columns, names=part.column_names), file, style)


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers as they are, and anything else as text that a spreadsheet will not run."""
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


def _write_parquet(parts: Iterable[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    rest = iter(parts)
    first = next(rest)
    with ParquetWriter(path, first.schema) as writer:
        for part in chain([first], rest):
            writer.write_table(part)


def _write_workbook(table: pa.Table, path: Path) -> None:
    """XlsxWriter takes a row at a time, where pandas' `to_excel` would hold every cell at once."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    columns = (map(pa.Array.tolist, some.columns) for some in table.to_batches(2**12))
    rows = chain([table.column_names], (row for some in columns for row in zip(*some, strict=True)))
    settings = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    packed = io.BytesIO()  # a zip file on a full disk could not be closed
    try:
        with (
            Workbook(packed, settings | {"use_zip64": True}) as book,
            progress("Writing the table", len(table), " rows") as bar,
        ):
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, write_literally)
            for i, kind in enumerate(table.schema.types):
                if pa.types.is_temporal(kind):
                    style = "yyyy-mm-dd" if pa.types.is_date(kind) else "yyyy-mm-dd hh:mm:ss"
                    sheet.set_column(i, i, len(style) + 1, book.add_format({"num_format": style}))
            for number, row in enumerate(rows):
                bar.update()
                if sheet.write_row(number, 0, map(_sheet_value, row)):
                    raise DataError(
                        f"Row {number} does not fit a sheet, which holds {SHEET_ROWS:,} rows, "
                        f"{SHEET_COLUMNS:,} columns and {CELL_LETTERS:,} letters a cell. "
                        "Write .csv or .parquet."
                    )
    except FileCreateError as error:
        cause = error.args[0]  # an OSError, such as a full disk
        traceback.clear_frames(cause.__traceback__)  # closes the half-written zip file
        raise cause from None
    path.write_bytes(packed.getvalue())


def _sheet_value(value: object) -> object:
    """The value if a sheet can hold it whole, and otherwise its text."""
    match value:
        case float():
            return value if math.isfinite(value) else None if math.isnan(value) else str(value)
        case int() | Decimal():  # a sheet keeps 15 digits
            fits = -1e15 < float(value) < 1e15 and Decimal(f"{value:.15g}") == value
        case date():
            fits = value.toordinal() >= _FIRST_DAY
        case _:
            fits = value is None
    return value if fits else str(value)


def write_literally(
    sheet: "Worksheet", row: int, column: int, text: str, style: "Format | None"
) -> int:
    """Write text as text, where XlsxWriter would see a formula, a link or its own markup."""
    if text.startswith("<r>") and text.endswith("</r>"):
        styles = [style] if style else []
        return int(sheet.write_rich_string(row, column, text[0], text[1], text[2:], *styles))
    return int(sheet.write_string(row, column, text, style))

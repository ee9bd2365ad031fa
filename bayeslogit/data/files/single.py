"""Read one file, of whichever kind its first bytes show it to be."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from bayeslogit.data.files import delimited
from bayeslogit.data.files.options import Options
from bayeslogit.data.files.table import FileTable, already_typed, tabulate
from bayeslogit.errors import DataError

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Put the file's name before whatever goes wrong while it is read."""
    try:
        yield
    except (DataError, OSError, EOFError, zlib.error, pa.ArrowException) as error:
        reason = error if isinstance(error, DataError) else f"{error}".partition("\n")[0] + "."
        if isinstance(error, OSError) and error.strerror:
            reason = f"{error.strerror.lower()}."
        name = "standard input" if source == "-" else source
        raise DataError(f"Cannot read {name}: {reason}") from None


def is_text(data: bytes) -> bool:
    return not data.startswith((GZIP, PARQUET, *WORKBOOKS))


def read_file(source: str, options: Options) -> FileTable:
    """Read the file at `source`, or standard input for "-"."""
    with reading(source):
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        if data.startswith(GZIP):
            data = gzip.decompress(data)
        if data.startswith(PARQUET):
            from pyarrow.parquet import ParquetFile

            return already_typed(ParquetFile(pa.BufferReader(data)).read(), options)
        if data.startswith(WORKBOOKS):
            from bayeslogit.data.files.workbook import read_sheet

            return tabulate(*read_sheet(data, options), options)
        data = delimited.as_utf8(data, options.encoding)
        dialect = delimited.find_dialect(data, options)
        data = data[dialect.start :]
        grid = delimited.split(data, dialect, options)
        del data  # as large as the grid
        return tabulate(dialect.header, grid, options, dialect.sep)

"""Read one file, of whichever kind its first bytes show it to be."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from bayeslogit.errors import DataError
from bayeslogit.io.tables import delimited
from bayeslogit.io.tables.formats import format_of
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.table import FileTable, tabulate
from bayeslogit.io.tables.typed import read_typed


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


def read_file(source: str, options: Options) -> FileTable:
    """Read the file at `source`, or standard input for "-"."""
    with reading(source):
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        if format_of(data) == "gzip":
            data = gzip.decompress(data)
        kind = format_of(data)
        if options.footer and kind not in ("text", "workbook"):
            raise DataError(f"footer= (--footer) is for text files and workbooks, not {kind}.")
        if kind in ("Parquet", "Feather"):
            return read_typed(data, kind, options)
        if kind.startswith(("Stata", "SPSS", "SAS")):
            from bayeslogit.io.tables.labelled import read_labelled

            return read_labelled(data, kind, Path(source), options)
        if kind == "workbook":
            from bayeslogit.io.tables.workbook import read_sheet

            return tabulate(*read_sheet(data, options), options)
        data = delimited.as_utf8(data, options.encoding)
        dialect = delimited.find_dialect(data, options)
        data = data[dialect.start :]
        grid = delimited.split(data, dialect, options)
        del data  # as large as the grid
        return tabulate(dialect.header, grid, options, dialect.sep)

"""Read Parquet and Feather files, whose columns already have types."""

from collections import Counter
from collections.abc import Collection

import pyarrow as pa

from bayeslogit.data.columns import as_factor
from bayeslogit.data.frames import declared_factors
from bayeslogit.errors import DataError
from bayeslogit.io.tables.cells import reread
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.table import FileTable


def read_typed(data: bytes, kind: str, options: Options) -> FileTable:
    from pyarrow import feather, parquet

    file = pa.BufferReader(data)
    cells = parquet.ParquetFile(file).read() if kind == "Parquet" else feather.read_table(file)
    options = options.spelled_as(cells.column_names)
    return already_typed(cells, options, declared_factors(cells.schema))


def already_typed(cells: pa.Table, options: Options, declared: Collection[str]) -> FileTable:
    """The columns of a Parquet or Feather file as they are, unless an option says otherwise.

    The factors that are `declared` keep the order of their levels. Other factors are sorted.
    """
    if twice := [name for name, count in Counter(cells.column_names).items() if count > 1]:
        raise DataError(f"more than one column is named {twice[0]!r}. Rename one of them.")
    values = cells
    for i, (name, column) in enumerate(zip(cells.column_names, cells.columns, strict=True)):
        stored_as_factor = pa.types.is_dictionary(column.type)
        if stored_as_factor or name in declared:  # Parquet stores a factor of numbers as numbers
            column = _factor(column, keep_order=stored_as_factor and name in declared)
        elif column.type == pa.string_view():
            column = column.cast(pa.string())
        if column.type == pa.string() or stored_as_factor:
            cells = cells.set_column(i, name, column)
        if options.missing or name in options.text:
            column = reread(column, options, name in options.text)
        values = values.set_column(i, name, column)
    return FileTable(cells, values)


def _factor(column: pa.ChunkedArray, keep_order: bool) -> pa.ChunkedArray:
    factor = pa.array(as_factor(column.dictionary_encode(), keep_order))
    levels = pa.array(factor.dictionary.to_pylist() or pa.array([], pa.string()))
    codes = factor.indices.cast(pa.int32())  # one type for all the parts of a folder
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(codes, levels, ordered=factor.type.ordered)]
    )

"""Read Parquet and Feather files, whose columns already have types."""

from collections import Counter
from collections.abc import Collection
from itertools import chain

import pyarrow as pa

from bayeslogit.data.frames import declared_factors
from bayeslogit.errors import DataError
from bayeslogit.io.tables.cells import reread
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.table import FileTable


def read_typed(data: bytes, kind: str, options: Options) -> FileTable:
    from pyarrow import feather, parquet

    file = pa.BufferReader(data)
    if kind == "Parquet":
        cells = parquet.ParquetFile(file).read()
    else:
        cells = (
            feather.read_table(file) if kind == "Feather" else pa.ipc.open_stream(file).read_all()
        )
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
            column = pa.chunked_array([column.to_pylist()], pa.string())
        if column.type == pa.string() or stored_as_factor:
            cells = cells.set_column(i, name, column)
        if options.missing or name in options.text:
            column = reread(column, options, name in options.text)
        values = values.set_column(i, name, column)
    return FileTable(cells, values)


def _factor(column: pa.ChunkedArray, keep_order: bool) -> pa.ChunkedArray:
    encoded = [array.dictionary_encode() for array in column.chunks]
    met = [array.dictionary.to_pylist() for array in encoded]
    levels = [x for x in dict.fromkeys(chain(*met)) if x is not None and x == x]
    levels = levels if keep_order else sorted(levels)
    position = {level: i for i, level in enumerate(levels)}
    codes = [
        pa.array(map(position.get, own), pa.int32()).take(array.indices)
        for own, array in zip(met, encoded, strict=True)
    ]
    factor = pa.DictionaryArray.from_arrays(
        pa.chunked_array(codes, pa.int32()).combine_chunks(),
        pa.array(levels, None if levels else pa.string()),
        ordered=getattr(column.type, "ordered", False),
    )
    return pa.chunked_array([factor])

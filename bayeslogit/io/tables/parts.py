"""Cut many files into parts of modest size, and give their columns one set of types."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain
from typing import BinaryIO

import dask
import pyarrow as pa
import pyarrow.dataset
from dask.utils import natural_sort_key

from bayeslogit.data.frames import declared_factors
from bayeslogit.errors import DataError, listed
from bayeslogit.io.tables import delimited
from bayeslogit.io.tables.folder import PARQUET_ENDINGS, Folder, Part, files_of
from bayeslogit.io.tables.formats import format_of
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.single import read_file, reading
from bayeslogit.io.tables.table import FileTable, tabulate
from bayeslogit.io.tables.typed import already_typed

TEXT_BYTES = 2**25
PARQUET_CELLS = 2**22
_INDEXES = ("__index_level_", "__null_dask_index__")  # row labels that pandas and Dask store


def read_folder(source: str, options: Options) -> Folder:
    """The files of a folder or pattern, in natural order."""
    files = sorted((os.path.abspath(path) for path in files_of(source)), key=natural_sort_key)
    with reading(source):
        if _all_parquet(files):
            root = os.path.commonpath([os.path.abspath(source), *map(os.path.dirname, files)])
            return _parquet_parts(files, root, options)
    return _text_parts(files, options)


def _all_parquet(files: Sequence[str]) -> bool:
    kinds = {name.lower().endswith(PARQUET_ENDINGS) for name in files}
    if not kinds:
        raise DataError("no Parquet or CSV files were found. Check the name, or give one file.")
    if len(kinds) > 1:
        raise DataError("it mixes Parquet with other files. Give a pattern, such as '*.parquet'.")
    return kinds.pop()


def _parquet_parts(files: Sequence[str], root: str, options: Options) -> Folder:
    """Parts of whole row groups. A folder below `root` named like year=2024 gives a column."""
    keys = pyarrow.dataset.HivePartitioning.discover()
    dataset = pyarrow.dataset.dataset(
        files, None, "parquet", partitioning=keys, partition_base_dir=root
    )
    fragments = list(dataset.get_fragments())
    schemas = [fragment.physical_schema for fragment in fragments]
    _require_same_columns(files, [schema.names for schema in schemas])
    joint = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    declared = set().union(*map(declared_factors, schemas))
    schema = pa.schema([column for column in joint if not column.name.startswith(_INDEXES)])
    typed = partial(already_typed, options=options.spelled_as(schema.names), declared=declared)
    parts = []
    for fragment in fragments:
        sizes = [group.num_rows for group in fragment.row_groups]
        at_once = max(PARQUET_CELLS // len(schema) // max([1, *sizes]), 1)
        for groups in list(batched(range(len(sizes)), at_once)) or [()]:
            read = partial(_read_parquet, fragment, list(groups), schema, typed)
            parts.append(Part(read, sum(sizes[group] for group in groups)))
    return Folder(parts, typed(schema.empty_table()).values.schema, {})


def _read_parquet(
    fragment: pyarrow.dataset.ParquetFileFragment,
    groups: list[int],
    schema: pa.Schema,
    typed: Callable[[pa.Table], FileTable],
    columns: list[str] | None,
) -> FileTable:
    with reading(fragment.path):
        part = fragment.subset(row_group_ids=groups)
        return typed(part.to_table(schema, columns, use_threads=False))


@dataclass(frozen=True)
class TextSource:
    """A text file, or whole rows of a large one between two byte positions."""

    path: str
    dialect: delimited.Dialect | None = None
    start: int = 0
    stop: int = 0
    last: bool = True

    def read(self, options: Options) -> FileTable:
        if self.dialect is None:
            return read_file(self.path, options)
        options = replace(options, footer=None) if options.footer and not self.last else options
        with reading(f"{self.path} (counting from byte {self.start:,})"):
            with open(self.path, "rb") as file:
                file.seek(self.start)
                body = delimited.as_utf8(file.read(self.stop - self.start), options.encoding)
            grid = delimited.split(body, replace(self.dialect, lines=0), options)
            return tabulate(self.dialect.header, grid, options, self.dialect.sep)


def _text_parts(files: Sequence[str], options: Options) -> Folder:
    """Read everything once, so that a word or a decimal comma in any file counts for all."""
    sources = list(chain(*_each(_cut, files, options)))
    sizes, heads = zip(*_each(_look_at, sources, options), strict=True)
    marks = frozenset().union(*(head.marks for head in heads))
    options = replace(options, marks=marks)
    # A part that did not show the table's decimal marks may read otherwise once it is told them.
    if any(head.marks != marks and (head.doubts or "," in marks) for head in heads):
        sizes, heads = zip(*_each(_look_at, sources, options), strict=True)
    _require_same_columns([source.path for source in sources], [head.names for head in heads])

    schema = pa.schema({name: _joint_type(name, heads) for name in heads[0].names})
    text = [column.name for column in schema if pa.types.is_string(column.type)]
    first = replace(heads[0], codes=frozenset().union(*(head.code_columns() for head in heads)))
    parts = []
    doubts: dict[str, str] = {}
    for source, rows, head in zip(sources, sizes, heads, strict=True):
        settled = replace(options, text=text, totals=head.totals)
        parts.append(Part(partial(_read_text, source, settled, schema, first), rows))
        doubts |= {name: f"{source.path}: {doubt}" for name, doubt in head.doubts.items()}
    columns = pa.schema([column for column in schema if column.name != first.labels])
    return Folder(parts, columns, doubts, first.sep, marks)


def _each[T, U](task: Callable[[T, Options], U], items: Sequence[T], options: Options) -> list[U]:
    return list(dask.compute(*[dask.delayed(partial(task, item, options))() for item in items]))


def _cut(path: str, options: Options) -> list[TextSource]:
    """Cut a large file of plain text between rows. Any other file is one part."""
    with reading(path), open(path, "rb") as file:
        size, head = os.path.getsize(path), file.read(2**20)
        kind = format_of(head)
        if kind not in ("text", "gzip", "workbook"):
            raise DataError(
                f"a {kind} file is read alone, with no pattern or cluster. Give its own name, or "
                "convert the files to Parquet, with names that end in .parquet."
            )
        head = head[: head.rfind(b"\n") + 1]
        if size <= TEXT_BYTES or kind != "text" or b"\0" in head or b"\n" not in head:
            return [TextSource(path)]
        dialect = delimited.find_dialect(delimited.as_utf8(head, options.encoding), options)
        file.seek(len(b"".join(head.splitlines(keepends=True)[: dialect.lines])))
        sources = []
        while (start := file.tell()) < size:
            _pass_rows(file)
            sources.append(TextSource(path, dialect, start, file.tell(), last=file.tell() >= size))
        return sources


def _pass_rows(file: BinaryIO) -> None:
    """Move on by about TEXT_BYTES, to a line end that is not inside quotes."""
    quotes = (file.read(TEXT_BYTES) + file.readline()).count(b'"')
    for _ in range(1000):  # give up in the end, as a mark for inches is never closed
        if quotes % 2 == 0:
            return
        quotes += file.readline().count(b'"')


def _look_at(source: TextSource, options: Options) -> tuple[int, FileTable]:
    """The number of rows, and the table without them. An empty column has the type null."""
    table = source.read(options)
    types = [c.type if c.null_count < len(c) else pa.null() for c in table.values.columns]
    values = pa.table([pa.nulls(0, kind) for kind in types], names=table.names)
    cells = values.rename_columns(table.cells.column_names)
    return len(table), replace(table, cells=cells, values=values, codes=table.code_columns())


def _joint_type(name: str, heads: Sequence[FileTable]) -> pa.DataType:
    types = {head.values[name].type for head in heads} - {pa.null()}
    if types in ({pa.int64()}, {pa.bool_()}):
        return types.pop()
    return pa.float64() if types <= {pa.int64(), pa.float64()} else pa.string()


def _read_text(
    source: TextSource,
    options: Options,
    schema: pa.Schema,
    first: FileTable,
    columns: list[str] | None,
) -> FileTable:
    """A part's rows, with the columns of the `first` part and the types of the whole table."""
    table = source.read(options)
    cells = table.cells.select([table.names.index(name) for name in schema.names])
    values = table.values.select(schema.names).cast(schema, safe=False)
    return replace(
        first,
        cells=cells.rename_columns(first.cells.column_names),
        values=values if columns is None else values.select(columns),
        labels=first.labels if columns is None else None,
        doubts={},
    )


def _require_same_columns(files: Sequence[str], names: Sequence[list[str]]) -> None:
    for file, others in zip(files, names, strict=True):
        odd = sorted(n for n in set(others) ^ set(names[0]) if not n.startswith(_INDEXES))
        if odd:
            raise DataError(
                f"{files[0]} and {file} differ in their columns ({listed(odd)}). "
                "Give a pattern that matches only the files of one table."
            )

"""Cut many files into chunks of modest size, and give their columns one set of types."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import dask
import pyarrow as pa
import pyarrow.dataset
from dask.utils import natural_sort_key

from bayeslogit.data.files import delimited
from bayeslogit.data.files.folder import PARQUET_ENDINGS, Chunk, Folder, files_of
from bayeslogit.data.files.formats import format_of
from bayeslogit.data.files.options import Options
from bayeslogit.data.files.single import read_file, reading
from bayeslogit.data.files.table import FileTable, already_typed, declared_factors, tabulate
from bayeslogit.errors import DataError, listed

TEXT_BYTES = 2**25
PARQUET_CELLS = 2**22
_INDEXES = ("__index_level_", "__null_dask_index__")  # row labels that pandas and Dask store


def read_folder(source: str, options: Options) -> Folder:
    """The files of a folder or pattern, in natural order."""
    files = sorted((os.path.abspath(path) for path in files_of(source)), key=natural_sort_key)
    with reading(source):
        if _all_parquet(files):
            root = os.path.commonpath([os.path.abspath(source), *map(os.path.dirname, files)])
            return _parquet_chunks(files, root, options)
    return _text_chunks(files, options)


def _all_parquet(files: Sequence[str]) -> bool:
    kinds = {name.lower().endswith(PARQUET_ENDINGS) for name in files}
    if not kinds:
        raise DataError("no Parquet or CSV files were found. Check the name, or give one file.")
    if len(kinds) > 1:
        raise DataError("it mixes Parquet with other files. Give a pattern, such as '*.parquet'.")
    return kinds.pop()


def _parquet_chunks(files: Sequence[str], root: str, options: Options) -> Folder:
    """Runs of row groups. Folders below `root` that are named like year=2024 become columns."""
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
    chunks = [
        Chunk(partial(_read_parquet, fragment, groups, schema, typed), rows)
        for fragment in fragments
        for groups, rows in _runs(fragment.row_groups, PARQUET_CELLS // len(schema))
    ]
    return Folder(chunks, typed(schema.empty_table()).values.schema, {})


def _runs(row_groups: Sequence[Any], size: int) -> Iterator[tuple[list[int], int]]:
    groups: list[int] = []
    rows = 0
    for group in row_groups:
        if groups and rows + group.num_rows > size:
            yield groups, rows
            groups, rows = [], 0
        groups.append(group.id)
        rows += group.num_rows
    yield groups, rows


def _read_parquet(
    fragment: Any,
    groups: list[int],
    schema: pa.Schema,
    typed: Callable[[pa.Table], FileTable],
    columns: list[str] | None,
) -> FileTable:
    with reading(fragment.path):
        part = fragment.subset(row_group_ids=groups)
        return typed(part.to_table(schema, columns, use_threads=False))


@dataclass(frozen=True)
class Span:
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


@dataclass(frozen=True)
class Findings:
    """What a first reading of a span found. A type is None where the column is empty."""

    rows: int
    types: dict[str, pa.DataType | None]
    empty: FileTable  # the table without its rows


def _text_chunks(files: Sequence[str], options: Options) -> Folder:
    """Read everything once, so that a word or a decimal comma in any file counts for all."""
    spans = [span for spans in _each(_spans, files, options) for span in spans]
    found = _each(_look_at, spans, options)
    marks = frozenset().union(*(seen.empty.marks for seen in found))
    options = replace(options, marks=marks)
    if any(s.empty.marks != marks and (s.empty.doubts or "," in marks) for s in found):
        found = _each(_look_at, spans, options)
    _require_same_columns([span.path for span in spans], [list(seen.types) for seen in found])

    first = found[0].empty
    schema = pa.schema({name: _joint_type(name, found) for name in found[0].types})
    text = [column.name for column in schema if pa.types.is_string(column.type)]
    codes = frozenset().union(*(seen.empty.codes or () for seen in found))
    chunks = []
    for span, seen in zip(spans, found, strict=True):
        settled = replace(options, text=text, totals=seen.empty.totals)
        read = partial(_read_text, span, settled, schema, replace(first, codes=codes))
        chunks.append(Chunk(read, seen.rows))
    doubts = {
        name: f"{span.path}: {doubt}"
        for span, seen in zip(spans, found, strict=True)
        for name, doubt in seen.empty.doubts.items()
    }
    return Folder(
        chunks, pa.schema([c for c in schema if c.name != first.labels]), doubts, first.sep, marks
    )


def _each[T, U](task: Callable[[T, Options], U], items: Sequence[T], options: Options) -> list[U]:
    return list(dask.compute(*[dask.delayed(partial(task, item, options))() for item in items]))


def _spans(path: str, options: Options) -> list[Span]:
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
            return [Span(path)]
        dialect = delimited.find_dialect(delimited.as_utf8(head, options.encoding), options)
        file.seek(len(b"".join(head.splitlines(keepends=True)[: dialect.lines])))
        spans = []
        while (start := file.tell()) < size:
            _pass_rows(file)
            spans.append(Span(path, dialect, start, file.tell(), last=file.tell() >= size))
        return spans


def _pass_rows(file: BinaryIO) -> None:
    """Move on by about a span, to a line end that is not inside quotes."""
    quotes = (file.read(TEXT_BYTES) + file.readline()).count(b'"')
    for _ in range(1000):  # a mark for inches is never closed
        if quotes % 2 == 0:
            return
        quotes += file.readline().count(b'"')


def _look_at(span: Span, options: Options) -> Findings:
    table = span.read(options)
    columns = dict(zip(table.names, table.values.columns, strict=True))
    nothing = table.values.schema.empty_table()
    cells = pa.table([pa.nulls(0)] * len(columns), names=table.cells.column_names)
    return Findings(
        len(table),
        {name: c.type if c.null_count < len(c) else None for name, c in columns.items()},
        replace(table, cells=cells, values=nothing, codes=table.code_columns()),
    )


def _joint_type(name: str, found: list[Findings]) -> pa.DataType:
    types = {seen.types[name] for seen in found} - {None}
    if types in ({pa.int64()}, {pa.bool_()}):
        return types.pop()
    return pa.float64() if types <= {pa.int64(), pa.float64()} else pa.string()


def _read_text(
    span: Span, options: Options, schema: pa.Schema, first: FileTable, columns: list[str] | None
) -> FileTable:
    table = span.read(options)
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

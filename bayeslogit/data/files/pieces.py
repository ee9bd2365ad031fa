"""Cut many files into pieces of modest size, and give their columns one set of types."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import dask
import pyarrow as pa
import pyarrow.dataset

from bayeslogit.data.files import delimited
from bayeslogit.data.files.folder import Folder, Piece
from bayeslogit.data.files.options import Options
from bayeslogit.data.files.single import is_text, read_file, reading
from bayeslogit.data.files.table import Table, already_typed, tabulate
from bayeslogit.errors import DataError, listed

TEXT_BYTES = 2**25
PARQUET_CELLS = 2**22
_INDEXES = ("__index_level_", "__null_dask_index__")  # row labels that pandas and Dask store


def parquet_pieces(files: Sequence[str], root: str, options: Options) -> Folder:
    """Runs of row groups. Folders below `root` that are named like year=2024 become columns."""
    keys = pyarrow.dataset.HivePartitioning.discover()
    dataset = pyarrow.dataset.dataset(
        files, None, "parquet", partitioning=keys, partition_base_dir=root
    )
    fragments = list(dataset.get_fragments())
    schemas = [fragment.physical_schema for fragment in fragments]
    _require_same_columns(files, [schema.names for schema in schemas])
    joint = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    schema = pa.schema([column for column in joint if not column.name.startswith(_INDEXES)])
    pieces = [
        Piece(partial(_read_parquet, fragment, groups, schema, options), rows)
        for fragment in fragments
        for groups, rows in _runs(fragment.row_groups, PARQUET_CELLS // len(schema))
    ]
    return Folder(pieces, already_typed(schema.empty_table(), options).values.schema, {})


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
    fragment: Any, groups: list[int], schema: pa.Schema, options: Options, columns: list[str] | None
) -> Table:
    with reading(fragment.path):
        part = fragment.subset(row_group_ids=groups)
        return already_typed(part.to_table(schema, columns, use_threads=False), options)


@dataclass(frozen=True)
class Span:
    """A text file, or whole rows of a large one between two byte positions."""

    path: str
    layout: delimited.Layout | None = None
    start: int = 0
    stop: int = 0
    last: bool = True

    def read(self, options: Options) -> Table:
        if self.layout is None:
            return read_file(self.path, options)
        options = options if self.last else replace(options, footer=0)
        with reading(f"{self.path} (counting from byte {self.start:,})"):
            with open(self.path, "rb") as file:
                file.seek(self.start)
                body = delimited.as_utf8(file.read(self.stop - self.start), options.encoding)
            grid = delimited.split(body, replace(self.layout, lines=0), options)
            return tabulate(self.layout.header, grid, options, self.layout.sep)


@dataclass(frozen=True)
class Survey:
    """What a first reading of a span found. A type is None where the column is empty."""

    rows: int
    types: dict[str, pa.DataType | None]
    empty: Table  # the table without its rows


def text_pieces(files: Sequence[str], options: Options) -> Folder:
    """Read everything once, so that a word or a decimal comma in any file counts for all."""
    spans = [span for spans in _each(_spans, files, options) for span in spans]
    found = _each(_survey, spans, options)
    marks = frozenset().union(*(survey.empty.marks for survey in found))
    options = replace(options, marks=marks)
    if any(s.empty.marks != marks and (s.empty.doubts or "," in marks) for s in found):
        found = _each(_survey, spans, options)
    _require_same_columns([span.path for span in spans], [list(survey.types) for survey in found])

    first = found[0].empty
    schema = pa.schema({name: _joint_type(name, found) for name in found[0].types})
    text = [column.name for column in schema if pa.types.is_string(column.type)]
    codes = frozenset().union(*(survey.empty.codes or () for survey in found))
    pieces = []
    for span, survey in zip(spans, found, strict=True):
        settled = replace(options, text=text, footer=survey.empty.footer)
        read = partial(_read_text, span, settled, schema, replace(first, codes=codes))
        pieces.append(Piece(read, survey.rows))
    doubts = {
        name: f"{span.path}: {doubt}"
        for span, survey in zip(spans, found, strict=True)
        for name, doubt in survey.empty.doubts.items()
    }
    return Folder(
        pieces, pa.schema([c for c in schema if c.name != first.labels]), doubts, first.sep
    )


def _each[T, U](task: Callable[[T, Options], U], items: Sequence[T], options: Options) -> list[U]:
    return list(dask.compute(*[dask.delayed(partial(task, item, options))() for item in items]))


def _spans(path: str, options: Options) -> list[Span]:
    with reading(path), open(path, "rb") as file:
        size, head = os.path.getsize(path), file.read(2**20)
        head = head[: head.rfind(b"\n") + 1]
        if size <= TEXT_BYTES or not is_text(head) or b"\0" in head or b"\n" not in head:
            return [Span(path)]
        layout = delimited.find_layout(delimited.as_utf8(head, options.encoding), options)
        file.seek(len(b"".join(head.splitlines(keepends=True)[: layout.lines])))
        spans = []
        while (start := file.tell()) < size:
            _pass_rows(file)
            spans.append(Span(path, layout, start, file.tell(), last=file.tell() >= size))
        return spans


def _pass_rows(file: BinaryIO) -> None:
    """Move on by about a span, to a line end that is not inside quotes."""
    quotes = (file.read(TEXT_BYTES) + file.readline()).count(b'"')
    for _ in range(1000):  # a mark for inches is never closed
        if quotes % 2 == 0:
            return
        quotes += file.readline().count(b'"')


def _survey(span: Span, options: Options) -> Survey:
    table = span.read(options)
    columns = dict(zip(table.names, table.values.columns, strict=True))
    nothing = table.values.schema.empty_table()
    cells = pa.table([pa.nulls(0)] * len(columns), names=table.cells.column_names)
    return Survey(
        len(table),
        {name: c.type if c.null_count < len(c) else None for name, c in columns.items()},
        replace(table, cells=cells, values=nothing, codes=table.code_columns()),
    )


def _joint_type(name: str, found: list[Survey]) -> pa.DataType:
    types = {survey.types[name] for survey in found} - {None}
    if types in ({pa.int64()}, {pa.bool_()}):
        return types.pop()
    return pa.float64() if types <= {pa.int64(), pa.float64()} else pa.string()


def _read_text(
    span: Span, options: Options, schema: pa.Schema, first: Table, columns: list[str] | None
) -> Table:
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

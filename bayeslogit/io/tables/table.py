"""From a grid of cells to a table of typed columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.core.progress import progress
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import DataError, listed, warn
from bayeslogit.io.tables.cells import PADDING, Reading, blank_rows, is_numeric, read_cells
from bayeslogit.io.tables.header import column_names
from bayeslogit.io.tables.options import Options, matching
from bayeslogit.io.tables.totals import find_totals

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}  # a gap changes no type


@dataclass(frozen=True)
class FileTable:
    """A file's rows, both as they were written and as they are understood.

    Attributes
    ----------
    cells, values
        The same columns before and after cleaning.
    doubts
        Why a column's decimal mark is unknown, which matters only if it is used.
    marks
        The decimal marks that some column is known to use.
    sep
        The separator, if the file was text.
    totals
        The positions of the rows of totals that were left out.
    labels
        The first column, if it has no name and a different value in each row.
    codes
        The result of `code_columns` for the whole table, if this is one part of it.
    titles
        The variable labels of a Stata, SPSS or SAS file.
    value_labels
        For each labelled column of such a file that stays numbers, its labels by code.
    partly_labelled
        For each column of such a file that stays numbers, the labels that some values have.
    """

    cells: pa.Table
    values: pa.Table
    doubts: dict[str, str] = field(default_factory=dict)
    marks: frozenset[str] = frozenset()
    sep: str | None = None
    totals: Sequence[int] = ()
    labels: str | None = None
    codes: frozenset[str] | None = None
    titles: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[float | str, str]] = field(default_factory=dict)
    partly_labelled: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return list(self.values.column_names)

    def code_columns(self) -> frozenset[str]:
        """The columns whose cells would lose something as numbers, such as 007."""
        if self.codes is not None:
            return self.codes
        return frozenset(
            name
            for name, cells in zip(self.names, self.cells.columns, strict=True)
            if pa.types.is_string(cells.type)
            and pc.any(pc.match_substring_regex(cells, r"^\s*([+'’]|-?0\d|-?\d{16})")).as_py()
        )

    def typed_cells(self) -> pa.Table:
        """The cells for a format that has types: numbers as numbers, and all else as written."""
        codes = self.code_columns()
        typed = self.cells
        if len(set(typed.column_names)) < typed.num_columns:
            typed = typed.rename_columns(self.names)
        for i, (name, values) in enumerate(zip(self.names, self.values.columns, strict=True)):
            if is_numeric(values) and not is_numeric(typed[i]) and name not in codes:
                typed = typed.set_column(i, typed.column_names[i], values)
        return typed

    def refuse_merged_ids(self, names: Collection[str | None], numeric: Collection[str]) -> None:
        """Refuse columns of ids that differ as written but not as numbers, as 1.1 and 1.10 do."""
        for name in set(matching(names, self.names)).difference(matching(numeric, self.names)):
            cells, values = self.cells[self.names.index(name)], self.values[name]
            if pa.types.is_floating(values.type) and pa.types.is_string(cells.type):
                ids = pd.DataFrame({"cell": pc.utf8_trim(cells, PADDING), "value": values})
                ids = ids.dropna().drop_duplicates()
                if len(alike := ids.value[ids.value.duplicated()]):
                    first, second, *_ = ids.cell[ids.value == alike.iloc[0]]
                    raise DataError(
                        f"Column {name!r} has the ids {first!r} and {second!r}, which are the same "
                        f"as numbers. Keep them apart with --text {name}, or join them with "
                        f"--numeric {name}."
                    )

    def frame(self, needed: Collection[str | None] | None = None) -> pd.DataFrame:
        """The values, unless one of the `needed` columns (by default, any) is in doubt."""
        needed = self.names if needed is None else matching(needed, self.names)
        refuse_doubts({name: why for name, why in self.doubts.items() if name in needed}, None)
        partly = [
            f"{name} ({labels})" for name, labels in self.partly_labelled.items() if name in needed
        ]
        if partly:
            warn(
                f"Only some values have labels in {listed(partly)}, so they were read as numbers. "
                "Declare a code for no answer with missing= (--missing), or read a column as "
                "levels with text= (--text)."
            )
        frame = self.values.to_pandas()
        if self.titles:
            frame.attrs["labels"] = self.titles
        if self.value_labels:
            frame.attrs["value_labels"] = self.value_labels
        for name, column in zip(self.names, self.values.columns, strict=True):
            if column.null_count and column.type in _NULLABLE and name in frame:
                frame[name] = column.to_pandas(types_mapper=_NULLABLE.get).array
        return frame.set_index(self.labels).rename_axis(None) if self.labels else frame


def refuse_doubts(doubts: dict[str, str], needed: Collection[str | None] | None) -> None:
    meant = doubts.keys() if needed is None or not doubts else matching(needed, doubts)
    for name, doubt in doubts.items():
        if name in meant:
            raise DataError(doubt)


def tabulate(
    header: list[str], grid: pa.Table, options: Options, sep: str | None = None
) -> FileTable:
    """Name and type the columns of `grid`, without its empty rows and columns and its footer."""
    if (blank := blank_rows(grid)).any():
        grid = grid.filter(~blank)
    grid = grid[: max(len(grid) - (options.footer or 0), 0)]
    named = [bool(name.strip(PADDING)) for name in header]
    kept = [i for i in range(len(header)) if named[i] or not blank_rows(grid.select([i])).all()]
    names = column_names(header)
    options = options.spelled_as(names)
    table = _typed(grid.rename_columns(names).select(kept), options, sep)
    totals = options.totals
    if totals is None:
        totals = [] if options.footer == 0 else find_totals(table.values, options.footer or 0)
    if totals:
        table = _typed(table.cells.take(np.delete(np.arange(len(table)), totals)), options, sep)
    labelled = len(kept) > 1 and not named[kept[0]] and len(table.cells[0].unique()) == len(table)
    cells = table.cells.rename_columns([header[i] for i in kept])
    return replace(table, cells=cells, totals=totals, labels=names[kept[0]] if labelled else None)


def _typed(cells: pa.Table, options: Options, sep: str | None) -> FileTable:
    names = cells.column_names

    def read(name: str) -> Reading:
        column = read_cells(cells[name], options, name in options.text)
        bar.update()
        return column

    with progress("Reading the table", len(names), " columns") as bar:
        columns = thread_map(read, names)
    marks = options.marks.union(
        mark
        for column in columns
        if len(column.by_mark) == 1
        for mark in column.by_mark
        if pc.any(pc.match_substring(column.values[:10_000], mark)).as_py()
    )
    values, doubts, usual = {}, {}, "," if sep == ";" else "."
    for name, column in zip(names, columns, strict=True):
        mark = options.decimal or _decimal_mark(column, marks, usual, options.earlier_decimal)
        values[name] = column.by_mark.get(mark, column.values)
        if column.by_mark and not mark:
            doubts[name] = _doubt(name, column)
    return FileTable(cells, pa.table(values), doubts, marks, sep)


def _decimal_mark(column: Reading, marks: frozenset[str], usual: str, earlier: str | None) -> str:
    """The column's decimal mark, or "" if the user must say which it is.

    `marks` are those that other columns show. `usual` is the comma in a file separated by
    semicolons, and otherwise the point. `earlier` is the mark of the file that was fitted.
    """
    if len(column.by_mark) < 2:
        mark = "".join(column.by_mark)
        # In a file of decimal points, "1,2" is more likely a list than a number.
        return "" if mark == "," != usual and "." in marks else mark
    # Every value is like 1.234 or like 1,234: a fraction, or thousands.
    if pc.any(pc.match_substring(column.values, usual)).as_py():
        return usual if usual in marks or (not marks and earlier in (None, usual)) else ""
    return "".join(marks) if len(marks) == 1 else ""


def _doubt(name: str, column: Reading) -> str:
    sign = "," if pc.any(pc.match_substring(column.values, ",")).as_py() else "."
    row = pc.index(pc.match_substring(column.values, sign), True).as_py()
    return (
        f"Column {name!r} has {column.values[row].as_py()!r} in data row {row + 1}, and the file "
        f"does not show whether {sign!r} is its decimal mark. Name the mark with decimal='.' "
        "or decimal=',' (--decimal), or read the column as levels with text= (--text)."
    )

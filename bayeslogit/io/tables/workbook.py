"""Read one sheet of a workbook. Calamine does the parsing."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from bayeslogit.errors import DataError, listed
from bayeslogit.io.tables.header import HEAD, find_header, is_blank
from bayeslogit.io.tables.options import Options

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(data: bytes, options: Options) -> tuple[list[str], pa.Table]:
    """The header, and the cells below it."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _choose(book, options.sheet)
        rows = sheet.to_python(skip_empty_area=False)
        for (top, column), (bottom, _) in sheet.merged_cell_ranges or _ods_merges(data, sheet.name):
            for row in rows[top + 1 : bottom + 1]:  # a merged cell counts for each of its rows
                if column < len(row):
                    row[column] = rows[top][column]
    except CalamineError as error:
        raise DataError(
            f"it is a zip archive or an Office file, but not a workbook that opens ({error}). "
            "Unpack an archive. Save a damaged or locked workbook again, with no password."
        ) from None
    head = [[_text(cell) for cell in row] for row in rows[: HEAD + (options.header or 0)]]
    position = options.header - 1 if options.header else find_header(head)
    if position >= len(rows) or is_blank(head[position]):
        raise DataError(f"row {options.header} holds no column names. Correct header= (--header).")
    body = rows[position + 1 :]
    columns = [_column([row[i] for row in body], options) for i in range(len(head[position]))]
    return head[position], pa.table(columns, names=[str(i) for i in range(len(columns))])


def _choose(book: CalamineWorkbook, wanted: str | int | None) -> CalamineSheet:
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = str(wanted) if str(wanted) in names else by_number.get(str(wanted))
        if name is None:
            raise DataError(f"it has no sheet {wanted!r}. Its sheets are {listed(names)}.")
        return _sheet(book, name)
    sheets = [
        _sheet(book, sheet.name)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) > 1:
        raise DataError(
            f"it has several sheets ({listed(sheet.name for sheet in filled)}). "
            "Choose one with sheet= (--sheet)."
        )
    if not filled:
        raise DataError("it is empty.")
    return filled[0]


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=True)


def _ods_merges(data: bytes, sheet: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each merge down a column, which Calamine gives only for Excel."""
    if b"opendocument.spreadsheet" not in data[:200]:
        return
    content = zipfile.ZipFile(io.BytesIO(data)).read("content.xml")
    if not re.search(rb'rows-spanned="(?!1")', content):
        return
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table")
    top = 0
    for row in next(t for t in tables if t.get(f"{_ODS}name") == sheet).iter(f"{_ODS}table-row"):
        column = 0
        for cell in row:
            if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                yield (top, column), (top + height - 1, column)
            column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _column(cells: Sequence[object], options: Options) -> pa.Array:
    """A column keeps its cells' type if they share one. Otherwise it is text, as if from CSV."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {date, datetime}:  # Calamine gives midnight as a date
        return pa.array([datetime.combine(v, time()) if type(v) is date else v for v in values])
    if len(kinds) == 1 or kinds == {int, float}:
        column = pa.array(values)
        whole = pa.types.is_floating(column.type) and all(
            x % 1 == 0 and abs(x) < 2**53 for x in values if isinstance(x, float)
        )
        return column.cast(pa.int64()) if whole else column
    mark = options.decimal or "."
    return pa.array([_text(cell, mark) or None for cell in cells], pa.string())


def _text(cell: object, mark: str = ".") -> str:
    return str(cell).removesuffix(".0").replace(".", mark) if type(cell) is float else str(cell)

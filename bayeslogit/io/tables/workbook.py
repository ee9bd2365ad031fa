"""Read one sheet of a workbook. Calamine does the parsing."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import date, datetime, time

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bayeslogit.errors import DataError, listed
from bayeslogit.io.tables.header import HEAD, find_header, is_blank
from bayeslogit.io.tables.options import Options

_MERGED = re.compile(rb'rows-spanned="(?!1")')


def read_sheet(data: bytes, options: Options) -> tuple[list[str], pa.Table]:
    """The header, and the cells below it."""
    # Calamine tells of merged cells only in Excel's formats. In others they would be missing.
    excel = b"opendocument.spreadsheet" not in data[:200]
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if not excel and _MERGED.search(zipfile.ZipFile(io.BytesIO(data)).read("content.xml")):
            raise DataError("some of its cells are merged down several rows. Save it as .xlsx.")
        sheet = book.get_sheet_by_name(_choose(book, options.sheet), load_merged_cells=excel)
        rows = sheet.to_python(skip_empty_area=False)
        for (top, column), (bottom, _) in sheet.merged_cell_ranges if excel else ():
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


def _choose(book: CalamineWorkbook, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = str(wanted) if str(wanted) in names else by_number.get(str(wanted))
        if name is None:
            raise DataError(f"it has no sheet {wanted!r}. Its sheets are {listed(names)}.")
        return name
    filled = [
        sheet.name
        for sheet in book.sheets_metadata
        if (sheet.visible, sheet.typ) == (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
        and (len(names) == 1 or book.get_sheet_by_name(sheet.name, load_merged_cells=False).height)
    ]
    if len(filled) > 1:
        raise DataError(
            f"it has several sheets ({listed(filled)}). Choose one with sheet= (--sheet)."
        )
    if not filled:
        raise DataError("it is empty.")
    return filled[0]


def _column(cells: Sequence[object], options: Options) -> pa.Array:
    """A column keeps its cells' type if they share one. Otherwise it is text, as if from CSV."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {date, datetime}:  # Calamine gives midnight as a date
        return pa.array([datetime.combine(v, time()) if type(v) is date else v for v in values])
    if len(kinds) == 1 or kinds == {int, float}:
        return pa.array(
            [int(x) if type(x) is float and x % 1 == 0 and abs(x) < 2**53 else x for x in values]
        )
    mark = options.decimal or "."
    return pa.array([_text(cell, mark) or None for cell in cells], pa.string())


def _text(cell: object, mark: str = ".") -> str:
    return str(cell).removesuffix(".0").replace(".", mark) if type(cell) is float else str(cell)

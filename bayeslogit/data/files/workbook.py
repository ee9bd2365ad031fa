"""Read one sheet of a workbook. Calamine does the parsing."""

import io
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bayeslogit.data.files.header import HEAD, find_header
from bayeslogit.data.files.options import Options
from bayeslogit.errors import DataError, listed


def read_sheet(data: bytes, options: Options) -> tuple[list[str], pa.Table]:
    """The header, and the cells below it."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        rows = _rows(_choose(book, options.sheet))
    except CalamineError as error:
        raise DataError(
            f"it is not an Excel workbook, or is damaged or locked ({error}). "
            "Save it again as xlsx or CSV, or unpack it if it is an archive."
        ) from None
    head = [[_text(cell) for cell in row] for row in rows[: HEAD + (options.header or 0)]]
    position = options.header - 1 if options.header else find_header(head)
    if position >= len(rows):
        raise DataError(f"row {options.header} holds no column names.")
    body = rows[position + 1 :]
    columns = [_column([row[i] for row in body], options) for i in range(len(head[position]))]
    return head[position], pa.table(columns, names=[str(i) for i in range(len(columns))])


def _choose(book: CalamineWorkbook, wanted: str | int | None) -> Any:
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


def _sheet(book: CalamineWorkbook, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=True)


def _rows(sheet: Any) -> list[list[Any]]:
    """A cell that is merged down several rows gives its value to each."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
    return rows


def _column(cells: list[Any], options: Options) -> pa.Array:
    """Cells of one kind keep it. A mixture becomes text, and is read as it would be from CSV."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        column = pa.array(values)
        whole = pa.types.is_floating(column.type) and all(
            not value or (value % 1 == 0 and abs(value) < 2**53) for value in values
        )
        return column.cast(pa.int64()) if whole else column
    mark = options.decimal or "."
    return pa.array([_text(cell, mark) or None for cell in cells], pa.string())


def _text(cell: object, mark: str = ".") -> str:
    return str(cell).removesuffix(".0").replace(".", mark) if type(cell) is float else str(cell)

"""Notice a row of totals, which would otherwise be fitted as one more case."""

import re
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.data.files.cells import is_numeric
from bayeslogit.errors import BayesLogitWarning, DataError

_LABEL = re.compile(
    r"(grand |overall )?(totals?|sum)( général)?:?|totale|totaal|summe|gesamt|итого|合计|合計|总计",
    re.IGNORECASE,
)
REACH = 4  # means or a note may follow the totals


def rows_of_totals(values: pa.Table) -> int:
    """1 if the last row is labelled as totals and holds them, else 0. Doubt is an error."""
    count = len(values)
    for row in range(count - 1, max(count - 1 - REACH, 1), -1):
        label, last = _label(values, row), row == count - 1
        sums = _sums(values, row) if label or last else []
        if label and last and any(sums):
            message = f"The last row ({label!r}) holds the totals of the others, and was left out."
            warnings.warn(message, BayesLogitWarning, stacklevel=2)
            return 1
        if (label and sums) or (last and row > 2 and len(sums) > 1 and all(sums)):
            footer = count - row
            raise DataError(
                f"row {row + 1} looks like a row of totals. Delete any such rows, or pass "
                f"footer={footer} (--footer {footer}) to end the table above it, or 0 to keep it."
            )
    return 0


def _label(values: pa.Table, row: int) -> str | None:
    """A word such as Total that no other row has, so that it is not just a level."""
    for column in values.columns:
        cell = column[row].as_py() if pa.types.is_string(column.type) else None
        if cell and _LABEL.fullmatch(cell) and pc.sum(pc.equal(column, cell)).as_py() == 1:
            return str(cell)
    return None


def _sums(values: pa.Table, row: int) -> list[bool]:
    """For each number in the row, whether it adds up several of the numbers above it."""
    return [
        _is_sum(column[row].as_py(), column[:row])
        for column in values.columns
        if is_numeric(column) and column[row].as_py()
    ]


def _is_sum(number: float, above: pa.ChunkedArray) -> bool:
    total = pc.sum(above, min_count=0).as_py()
    return bool(np.isclose(number, total, rtol=1e-3, atol=0) and number != pc.max(above).as_py())

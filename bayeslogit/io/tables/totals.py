"""Notice rows of totals, which would otherwise be fitted as further cases."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.errors import BayesLogitWarning, DataError, listed
from bayeslogit.io.tables.cells import is_numeric

_WORDS = "(sub-?)?totals?|sum|totale|totaal|summe|(ins)?gesamt|итого|合计|合計|总计"
_TOTAL = rf"(?i)^(grand |overall )?({_WORDS})( général)?:?$"
# "All" or "North total" may well be a level, so the numbers must bear it out.
_PERHAPS_TOTAL = rf"(?i)^(({_WORDS}|all|overall|both)([ :,].*)?|.* ({_WORDS})( général)?:?)$"
REACH = 4  # means or a note may follow the totals
_KEEP = "To keep every row, pass footer=0 (--footer 0)."


def find_totals(values: pa.Table, footer: int) -> list[int]:
    """The position of a row that is labelled Total and adds up the others, if there is one.

    A row that only may be one is an error. `footer` rows have already been cut off the end.
    """
    count = len(values)
    if count < 3:
        return []
    numbers = [column for column in values.columns if is_numeric(column)]
    suspects = [0, count - 1] if count > 3 else []
    for column in values.columns:
        rows = _labelled(column, _PERHAPS_TOTAL)
        if len(rows) > 1 and any(_are_subtotals(amounts, rows) for amounts in numbers):
            raise DataError(
                f"data rows {listed(rows + 1)} look like totals of the others. Delete them. {_KEEP}"
            )
        for row in rows[_labelled(column.take(rows), _TOTAL)] if len(rows) > 1 else rows:
            if len(rows) == 1 or pc.sum(pc.equal(column, column[row])).as_py() == 1:
                if _is_total(numbers, column, int(row), footer):
                    return [int(row)]
            else:
                break  # a level, such as a total knee replacement
    for row in suspects:
        sums = _sums(numbers, row, count)
        if len(sums) > 1 and all(sums):
            raise _doubt(row, count, footer)
    return []


def _labelled(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """The positions of the cells that match."""
    if not pa.types.is_string(column.type):
        return np.empty(0, int)
    levels = column.unique()
    labels = levels.filter(pc.match_substring_regex(levels, pattern))
    return np.flatnonzero(pc.is_in(column, labels) if len(labels) else [])


def _is_total(numbers: list[pa.ChunkedArray], labels: pa.ChunkedArray, row: int, cut: int) -> bool:
    count, label = len(labels), labels[row].as_py()
    plain = pc.match_substring_regex(label, _TOTAL).as_py()
    sums = _sums(numbers, row, count)
    # If it adds up the rows above it, those below it are probably not data either.
    ends_early = row < count - 1 and any(_sums(numbers, row, row))
    if not ends_early and any(sums) and (plain or (len(sums) > 1 and all(sums))):
        place = {0: "The first row", count - 1: "The last row"}.get(row, f"Data row {row + 1}")
        message = f"{place} ({label!r}) holds the totals of the others, and was left out."
        warnings.warn(message, BayesLogitWarning, stacklevel=2)
        return True
    at_an_end = row == 0 or row >= count - REACH
    if any(sums) or (plain and (ends_early or (at_an_end and sums))):
        raise _doubt(row, count, cut)
    return False


def _doubt(row: int, count: int, cut: int) -> DataError:
    remedy = "Delete any such rows"
    if row > 1 and count - row <= REACH:
        footer = cut + count - row
        remedy += f" or, if the data end above it, pass footer={footer} (--footer {footer})"
    return DataError(f"data row {row + 1} looks like a row of totals. {remedy}. {_KEEP}")


def _sums(numbers: list[pa.ChunkedArray], row: int, stop: int) -> list[bool]:
    """For each number in the row, whether it adds up several of the others above `stop`."""
    found = []
    for column in numbers:
        if number := column[row].as_py():
            others = pa.chunked_array(
                column[:row].chunks + column[row + 1 : stop].chunks, column.type
            )
            total = pc.sum(others, min_count=0).as_py()
            found.append(_agree(number, total) and number != pc.max(others).as_py())
    return found


def _are_subtotals(column: pa.ChunkedArray, rows: np.ndarray) -> bool:
    """Whether these rows add up to all the others, or to twice that with a grand total."""
    amounts = np.nan_to_num(column.to_numpy().astype(float), posinf=0, neginf=0)
    totals, others = amounts[rows], np.delete(amounts, rows)
    if len(others) <= len(totals) or totals.max() <= others.max():
        return False
    return any(_agree(totals.sum(), times * others.sum()) for times in (1, 2))


def _agree(total: float, computed: float) -> bool:
    return abs(total - computed) <= 1e-3 * abs(computed) < np.inf  # a total may have been rounded

"""Notice rows of totals, which would otherwise be fitted as further cases."""

from math import isclose

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.errors import DataError, listed, warn
from bayeslogit.io.tables.cells import is_numeric

_WORDS = "(sub-?)?totals?|sum|totale|totaal|summe|(ins)?gesamt|итого|合计|合計|总计"
_TOTAL = rf"(?i)^(grand |overall )?({_WORDS})( général)?:?$"
# "All" or "North total" may well be a level, so the numbers must bear it out.
_PERHAPS_TOTAL = rf"(?i)^(({_WORDS}|all|overall|both)([ :,].*)?|.* ({_WORDS})( général)?:?)$"
REACH = 4  # means or a note may follow the totals
_KEEP = "To keep every row, pass footer=0 (--footer 0)."


def find_totals(values: pa.Table, footer: int) -> list[int]:
    """The position of a first or last row that is labelled Total and adds up the others.

    Any other row that may hold totals is an error. `footer` rows have been cut off the end.
    """
    count = len(values)
    if count < 3:
        return []
    numbers = [column for column in values.columns if is_numeric(column)]
    for column in values.columns:
        rows = _labelled(column, _PERHAPS_TOTAL)
        if len(rows) > 1 and any(_add_up(numbers, rows)):
            raise DataError(
                f"data rows {listed(rows + 1)} look like totals of the others. Delete them. {_KEEP}"
            )
        plain = rows[_labelled(column.take(rows), _TOTAL)]
        rows = plain if len(plain) else rows
        if len(rows) != 1:  # a label that repeats is a level, such as a total knee replacement
            continue
        row, sums = int(rows[0]), _add_up(numbers, rows)
        if row in (0, count - 1) and any(sums) and (len(plain) or (len(sums) > 1 and all(sums))):
            which = f"The {'last' if row else 'first'} row ({column[row].as_py()!r})"
            warn(f"{which} holds the totals of the others, and was left out.")
            return [row]
        # Total may be a company. But not at either end, nor if it adds up the rows above it.
        above = _add_up([amounts[: row + 1] for amounts in numbers], rows)
        if any(sums) or (len(plain) and sums and (any(above) or not 0 < row < count - REACH)):
            raise _doubt(row, count, footer)
    for row in (0, count - 1) if count > 3 else ():  # totals may have no label
        sums = _add_up(numbers, np.array([row]))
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


def _doubt(row: int, count: int, cut: int) -> DataError:
    remedy = "Delete any such rows"
    if row > 1 and count - row <= REACH:
        footer = cut + count - row
        remedy += f" or, if the data end above it, pass footer={footer} (--footer {footer})"
    return DataError(f"data row {row + 1} looks like a row of totals. {remedy}. {_KEEP}")


def _add_up(numbers: list[pa.ChunkedArray], rows: np.ndarray) -> list[bool]:
    """For each column that has amounts in these rows, whether they add up the other rows.

    Subtotals with a grand total come to twice as much. A total may have been rounded.
    """
    found = []
    for column in numbers:
        amounts = column.take(rows)
        if total := pc.sum(amounts).as_py():
            rest = pc.sum(column).as_py() - total
            agrees = any(isclose(total, n * rest, rel_tol=1e-3) for n in (1, 2)[: len(rows)])
            # A total adds up several amounts, and so is not merely another row's again.
            others = np.delete(column.to_numpy(), rows) if agrees else np.empty(0)
            several = int(np.count_nonzero(np.nan_to_num(others))) > len(rows)
            found.append(
                several and (len(rows) == 1 or pc.max(amounts).as_py() > np.nanmax(others))
            )
    return found

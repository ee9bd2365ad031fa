"""Find the row of column names among the first rows, below any title, and tidy the names."""

import re
from collections import Counter

from bayeslogit.errors import DataError, listed, warn
from bayeslogit.io.tables.cells import PADDING

HEAD = 100  # the rows that are looked at
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(PADDING)


def find_header(rows: list[list[str]]) -> int:
    """The position of the first row that names every used column, or else most of them."""
    filled = [{i for i, cell in enumerate(row) if cell.strip(PADDING)} for row in rows]
    numbers = [sum(bool(_NUMBER.fullmatch(cell.strip(PADDING))) for cell in row) for row in rows]
    counts = Counter(column for columns in filled for column in columns)
    if not counts:
        raise DataError("it is empty.")
    used = {column for column, count in counts.items() if count > 1} or set(counts)
    # pandas and R leave the column of row labels unnamed.
    named = [len(used & (cells | {0})) if cells else 0 for cells in filled]

    for position, count in enumerate(numbers):
        if count > 1 and named[position] > len(used) / 2:
            break  # the data have begun
        if named[position] == len(used) and not count and any(numbers[position:]):
            return position

    # Some names are blank or numbers, or the whole table is text.
    enough = min(len(used) // 2 + 1, max(named))
    position = next(i for i, count in enumerate(named) if filled[i] and count >= enough)
    if numbers[position] == len(filled[position]):
        raise DataError(
            f"it has no column names, only numbers ({listed(rows[position], 4)}). Add a row of "
            "names or, if these are names, give their line number with header= (--header)."
        )
    return position


def column_names(header: list[str]) -> list[str]:
    """A distinct name for each column. Two called age are both renamed, so neither is picked."""
    names = [re.sub(r" *[\r\n]+ *", " ", cell.strip(PADDING)) for cell in header]  # unwrapped
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    for i, name in enumerate(names):
        if not name or name in repeated:
            names[i] = f"{name} (column {i + 1})".lstrip()
    if repeated:
        renamed = [new for new in names if new.rpartition(" (")[0] in repeated]
        warn(f"Columns that share a name were renamed: {listed(renamed)}.")
    return names

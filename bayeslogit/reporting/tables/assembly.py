"""Align the columns of several fits by variable, as frames and as a grid to write."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd

from bayeslogit.analysis.display import WideTable
from bayeslogit.errors import DataError, listed
from bayeslogit.io.atomic import atomic_path
from bayeslogit.reporting.tables import formats
from bayeslogit.reporting.tables.columns import (
    Cell,
    Key,
)
from bayeslogit.reporting.tables.formats import Grid, Row, one_line

type Heading = tuple[str, str]  # the model, and what the column holds
type Column = dict[Key, Cell]


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table for a paper, as `table` returns it. Print it, show it in a notebook, or save it.

    Attributes
    ----------
    frame
        The cells as text, by variable and level. With a multinomial, by outcome first.
    estimates
        The same rows as numbers: `median`, `lower` and `upper`, under each column's model if there
        are several.
    notes
        The footnotes.
    """

    frame: pd.DataFrame
    estimates: pd.DataFrame
    notes: tuple[str, ...]
    _grid: Grid

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table and its notes. The name ends in .docx, .xlsx, .tex, .html or .md."""
        if (writer := formats.WRITERS.get(Path(path).suffix.lower())) is None:
            raise DataError(
                f"Cannot write {path}: its name must end in one of {listed(formats.WRITERS)}."
            )
        with atomic_path(path) as draft:
            draft.write_bytes(writer(self._grid))

    def __repr__(self) -> str:
        return formats.text(self._grid)

    def _repr_html_(self) -> str:
        return formats.html(self._grid)


def assemble(
    columns: Mapping[Heading, Column], models: Mapping[Heading, Column], footnotes: tuple[str, ...]
) -> Table:
    """A table of `columns`, whose rows are those of the `models` among them."""
    names = {key: cell for column in models.values() for key, cell in column.items()}
    if not (keys := _in_order(models.values())):
        raise DataError("The model has no predictors to tabulate. Print the fit for its intercept.")
    cells = {key: [c[key].text if key in c else "" for c in columns.values()] for key in keys}
    places = {key: tuple(map(one_line, [key.block, *names[key][:2]])) for key in keys}
    blank, rows = [""] * len(columns), []
    for block, inside in groupby(keys, lambda key: key.block):
        rows += [Row("block", one_line(block), blank)] * bool(block)
        for _, section in groupby(inside, lambda key: key.section):
            first, *others = section
            _, title, label = places[first]
            if not others and len(first.section) == 1:
                rows.append(Row("variable", f"{title}, {label}", cells[first]))
            else:
                rows.append(Row("variable", title, blank))
                rows += [Row("level", places[key][2], cells[key]) for key in (first, *others)]
    headings = [list(filter(None, heading)) for heading in columns]

    index = pd.MultiIndex.from_tuples(places.values(), names=["outcome", "variable", "level"])
    index = index if any(key.block for key in keys) else index.droplevel("outcome")
    frame = WideTable(cells.values(), index, [": ".join(lines) for lines in headings])
    ends, gap = ["median", "lower", "upper"], (math.nan,) * 3
    numbers = {
        name: pd.DataFrame(
            [c[key].numbers if key in c else gap for key in keys], index, ends, float
        )
        for (name, _), c in models.items()
    }
    joined = pd.concat(numbers, axis=1) if len(numbers) > 1 else numbers.popitem()[1]
    return Table(frame, joined, footnotes, Grid([["Variable"], *headings], rows, footnotes))


def _in_order(columns: Iterable[Column]) -> list[Key]:
    """All rows, each variable's together. Interactions follow, and then the other parameters."""
    keys = list(dict.fromkeys(key for column in columns for key in column))
    blocks = {block: k for k, block in enumerate(dict.fromkeys(key.block for key in keys))}
    sections = {section: k for k, section in enumerate(dict.fromkeys(key.section for key in keys))}
    return sorted(
        keys,
        key=lambda k: (not k.section[0], blocks[k.block], len(k.section), sections[k.section]),
    )

"""`bayeslogit predict`: the input's columns as they were, and then the predictions."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.cli.paths import open_table
from bayeslogit.core.progress import progress
from bayeslogit.data.columns import RowError
from bayeslogit.data.design import Design
from bayeslogit.data.files.folder import Folder
from bayeslogit.data.files.table import FileTable, refuse_doubts
from bayeslogit.data.files.writing import TYPED_ENDINGS, ending_of, write_table, write_text
from bayeslogit.errors import BayesLogitWarning
from bayeslogit.fit import Fit
from bayeslogit.storage import load


def write_predictions(args: Namespace) -> None:
    ending = ending_of(args.out) if args.out else ".csv"
    fit = load(args.saved, data=False)
    score = _Score(fit, args.prob, args.offset, ending in TYPED_ENDINGS)
    with open_table(args, **_as_fitted(fit.design, args)) as table:
        if args.out:
            ending_of(args.out, len(table))
        if isinstance(table, Folder):
            refuse_doubts(table.doubts, [*fit.design.variables, args.offset or fit.design.offset])
            batches = _counted(table.stream(score), len(table))
        else:
            batches = iter([score(table, 0)])
        if args.out:
            write_table(batches, args.out, table.sep or ",")
        else:
            write_text(batches, sys.stdout.buffer, table.sep or ",")


def _as_fitted(design: Design, args: Namespace) -> dict[str, Any]:
    """The options that make a cell mean what it did in the fitted file."""
    # The fit's levels stay levels, also a "7" in a file that lacks the others, or an "NA".
    words = [(k, x) for k, v in design.variables.items() for x in v.levels if isinstance(x, str)]
    marks = [mark for mark in design.notation.missing if mark not in args.not_missing]
    return {
        "text": sorted({*args.text, *(name for name, _ in words)}),
        "not_missing": {*args.not_missing, *(level for _, level in words)},
        "missing": [*args.missing, *marks],
        "earlier_decimal": design.notation.decimal,
    }


@dataclass(frozen=True)
class _Score:
    """Predict for one table or piece. On a cluster, the workers do this."""

    fit: Fit
    prob: float
    offset: str | None
    typed: bool

    def __call__(self, table: FileTable, start: int) -> pa.Table:
        design = self.fit.design
        frame = table.frame([*design.variables, self.offset or design.offset])
        try:
            predicted = self.fit.predict(frame, self.prob, offset=self.offset)
        except RowError as error:
            raise error.at(start + error.row) from None
        scored = table.typed_cells() if self.typed else table.cells
        prefix = _free_prefix(predicted.columns, table.names)
        for name, numbers in predicted.items():
            column = pa.array(numbers)
            if not self.typed and table.sep and table.marks == {","}:
                column = pc.replace_substring(column.cast(pa.string()), ".", ",")
            scored = scored.append_column(prefix + name, column)
        return scored


def _free_prefix(added: Iterable[str], present: list[str]) -> str:
    """What to put before all the added names so that none is already a column's."""
    prefix, taken = "", {name.casefold() for name in present}
    while any(prefix + name in taken for name in added):
        prefix += "predicted_"
    if prefix:
        message = f"The usual names are taken, so the added columns start with {prefix}."
        warnings.warn(message, BayesLogitWarning, stacklevel=2)
    return prefix


def _counted(batches: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    with progress("Predicting", rows, " rows") as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))

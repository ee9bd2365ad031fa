"""`bayeslogit predict`: the input's columns as they were, and then the predictions."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.cli.paths import open_table
from bayeslogit.cli.saved import as_fitted
from bayeslogit.core.progress import progress
from bayeslogit.data.columns import NUMBER, RowError
from bayeslogit.data.frames import find_column
from bayeslogit.errors import BayesLogitWarning, DataError
from bayeslogit.fit import Fit
from bayeslogit.io.saved import load
from bayeslogit.io.tables.folder import Folder
from bayeslogit.io.tables.table import FileTable, refuse_doubts
from bayeslogit.io.tables.writing import TYPED_ENDINGS, ending_of, write_table, write_text


def write_predictions(args: Namespace) -> None:
    ending = ending_of(args.out) if args.out else ".csv"
    fit = load(args.saved, data=False)
    with open_table(args, **as_fitted(fit, args)) as table:
        offset = _offset(fit, args.offset, table.names)
        score = _Score(fit, args.prob, offset, ending in TYPED_ENDINGS)
        if args.out:
            ending_of(args.out, len(table))
        if isinstance(table, Folder):
            refuse_doubts(table.doubts, score.columns)
            batches = _counted(table.stream(score), len(table))
        else:
            batches = iter([score(table, 0)])
        if args.out:
            write_table(batches, args.out, table.sep or ",")
        else:
            write_text(batches, sys.stdout.buffer, table.sep or ",")


def _offset(fit: Fit, typed: str | None, names: list[str]) -> str | float | None:
    """The column or number that gives the new rows' offset, if the model has one."""
    fitted = fit.design.offset
    if fitted is None:
        if typed is not None:
            raise DataError("The model was fitted without an offset. Leave out --offset.")
        return None
    if fitted in fit.design.inputs:
        if typed is not None:
            raise DataError(f"The offset is the predictor {fitted!r}. Leave out --offset.")
        return None
    if typed is not None:
        is_number = typed not in names and NUMBER.fullmatch(typed)
        return float(typed) if is_number else find_column(typed, names)
    with suppress(DataError):
        return find_column(fitted, names)
    if isinstance(constant := fit.outcome.given.get("offset"), int | float):
        return constant
    raise DataError(
        f"The model has an offset, and the file has no column {fitted!r}. Name its column with "
        "--offset COL, or give --offset 0 for none."
    )


@dataclass(frozen=True)
class _Score:
    """Predict for one table or part. On a cluster, the workers do this."""

    fit: Fit
    prob: float
    offset: str | float | None
    typed: bool

    @property
    def columns(self) -> list[str]:
        return [
            *self.fit.design.variables,
            *([self.offset] if isinstance(self.offset, str) else []),
        ]

    def __call__(self, table: FileTable, start: int) -> pa.Table:
        frame = table.frame(self.columns)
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

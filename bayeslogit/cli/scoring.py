"""`bayeslogit predict`: the input's columns as they were, and then the predictions."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslogit.cli.paths import open_table
from bayeslogit.cli.saved import as_fitted, for_scoring
from bayeslogit.core.progress import progress
from bayeslogit.data.columns import NUMBER, RowError
from bayeslogit.errors import DataError, warn
from bayeslogit.fit import Fit
from bayeslogit.io.tables.folder import Folder
from bayeslogit.io.tables.table import FileTable, refuse_doubts
from bayeslogit.io.tables.writing import TYPED_ENDINGS, ending_of, write_table, write_text


def write_predictions(args: Namespace) -> None:
    ending = ending_of(args.out) if args.out else ".csv"
    fit = for_scoring(args.saved, ids=args.groups == "own")
    with open_table(args, **as_fitted(fit, args)) as table:
        if fit.outcome.strata and isinstance(table, Folder):
            raise DataError("A matched set may span a folder's parts. Score one file at a time.")
        options = {"groups": args.groups} | _beside(fit, args, table.names)
        score = _Score(fit, args.prob, options, ending in TYPED_ENDINGS)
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


def _beside(fit: Fit, args: Namespace, names: list[str]) -> dict[str, Any]:
    """The column or number that stands in for the fitted offset, and for the fitted strata."""
    found: dict[str, Any] = {}
    constant = fit.outcome.given.get("offset")
    if isinstance(constant, int | float) and fit.design.offset not in names:
        found["offset"] = constant
    for keyword in ("offset", "strata"):
        if (typed := vars(args)[keyword]) is not None:
            found[keyword] = (
                float(typed) if typed not in names and NUMBER.fullmatch(typed) else typed
            )
    return found


@dataclass(frozen=True)
class _Score:
    """Predict for one table or part. On a cluster, the workers do this."""

    fit: Fit
    prob: float
    options: dict[str, Any]
    typed: bool

    @property
    def columns(self) -> list[str]:
        design, fitted = self.fit.design, {"strata": self.fit.outcome.strata}
        given = fitted | {"offset": design.offset} | self.options
        ids = design.ids if given.pop("groups") == "own" else ()
        return [*design.variables, *ids, *(c for c in given.values() if isinstance(c, str))]

    def __call__(self, table: FileTable, start: int) -> pa.Table:
        frame = table.frame(self.columns)
        try:
            predicted = self.fit.predict(frame, self.prob, **self.options)
        except RowError as error:
            raise error.at(start + error.row) from None
        scored = table.typed_cells() if self.typed else table.cells
        if self.fit.outcome.levels:
            predicted.columns = [f"{level}_{statistic}" for level, statistic in predicted]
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
    while any((prefix + name).casefold() in taken for name in added):
        prefix += "predicted_"
    if prefix:
        warn(f"The usual names are taken, so the added columns start with {prefix}.")
    return prefix


def _counted(batches: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    with progress("Predicting", rows, " rows") as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))

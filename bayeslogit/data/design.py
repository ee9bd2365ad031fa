"""How rows of data become rows of the model matrix, in training and in prediction alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array, Block
from bayeslogit.data.columns import RowError, Values, as_numbers, gaps, read_column, refuse_infinite
from bayeslogit.data.frames import GLIMPSE, Table
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError

NUMERIC = Variable("numeric")


class Notation(NamedTuple):
    """How the training file wrote its values: its own marks for missing, and its decimal mark."""

    missing: tuple[str, ...] = ()
    decimal: str | None = None


class Design(ABC):
    """The predictors of a model, with all that the training data taught about them.

    Attributes
    ----------
    terms
        The names of the matrix's columns.
    formula
        The formula, or None for a model made from arrays, whose variables are its columns.
    intercept
        The position of the column of ones, if there is one.
    offset
        The offset's column, if there is one.
    notation
        What the command noted about the file that it fitted, so as to read later files alike.
    """

    terms: tuple[str, ...]
    formula: str | None
    intercept: int | None
    offset: str | None
    notation = Notation()

    @property
    @abstractmethod
    def variables(self) -> dict[str, Variable]:
        """The predictors, by name."""

    @property
    @abstractmethod
    def uses(self) -> tuple[frozenset[str], ...]:
        """The variables that each column of the matrix depends on."""

    @property
    def inputs(self) -> Mapping[str, Variable]:
        """How to read each column that the matrix is made from."""
        return self.variables

    @abstractmethod
    def matrix(self, columns: Mapping[str, Values], count: int) -> Array:
        """The column-major matrix of `count` complete rows, from conformed columns."""

    @abstractmethod
    def table(self, new: Any) -> Table:
        """New rows as a table with the design's names."""

    def to_json(self) -> dict[str, Any]:
        """The design as data that JSON can hold."""
        return {
            "formula": self.formula,
            "terms": list(self.terms),
            "intercept": self.intercept,
            "offset": self.offset,
            "variables": {name: variable.to_json() for name, variable in self.variables.items()},
            "notation": {"missing": list(self.notation.missing), "decimal": self.notation.decimal},
        }

    def check(self, columns: Mapping[str, Values], count: int) -> None:  # noqa: B027
        """Refuse complete rows that `matrix` would refuse, without holding the matrix."""

    def read(self, new: Any, offset: Any = None) -> pd.DataFrame:
        """Check new rows, and give their variables and offset with the training data's types.

        Every row is kept, with its label. `offset` is a column's name, an array or a number.
        """
        table = self.table(new)
        source = self.offset_column(table, offset)
        frame = table.frame([*self.inputs, *([source] if source else [])])
        if len(frame) > 10 * GLIMPSE:
            self._typed(frame.iloc[:GLIMPSE], source)  # refuses a column of identifiers at once
        return self._typed(frame, source)

    def _typed(self, frame: pd.DataFrame, offset: str | None) -> pd.DataFrame:
        complete, kept = _complete(self._columns(frame, offset))
        with _numbering(kept, frame.index):
            complete = self.conform(complete)
            self.check(complete, len(frame if kept is None else kept))
        if kept is None:
            return self.to_frame(complete, frame.index)
        return self.to_frame(complete, kept).reindex(range(len(frame))).set_axis(frame.index)

    def block(self, frame: pd.DataFrame) -> Block:
        """The predictors of a frame like those of `read`, with zeros for its outcomes."""
        x, offset = self.encode(frame)
        return Block(x, np.zeros(len(x)), offset=offset)

    def encode(self, frame: pd.DataFrame) -> tuple[Array, Array | None]:
        """The matrix and the offset of a frame like those of `read`; NaN in incomplete rows."""
        complete, kept = _complete(columns := self._columns(frame, self.offset))
        count = len(frame if kept is None else kept)
        with _numbering(kept, frame.index):
            x = self.matrix(self.conform(complete), count)
        if kept is not None:
            x, rows = np.full((len(frame), x.shape[1]), np.nan, order="F"), x
            x[kept] = rows
        return x, None if self.offset is None else as_numbers(self.offset, columns[self.offset])

    def conform(self, columns: Mapping[str, Values], *, finite: bool = False) -> dict[str, Values]:
        """The design's columns as numbers or codes. `finite` vouches that none is infinite."""
        conformed = {}
        for name, variable in self._readers.items():
            conformed[name] = variable.conform(name, columns[name])
            if not finite:
                refuse_infinite(name, conformed[name])
        return conformed

    def to_frame(self, columns: Mapping[str, Values], index: Any) -> pd.DataFrame:
        """Conformed columns, and any others that are numbers, as a frame."""
        typed = {name: self._readers.get(name, NUMERIC).to_pandas(v) for name, v in columns.items()}
        return pd.DataFrame(typed, index=index, copy=False)

    @cached_property
    def _readers(self) -> dict[str, Variable]:
        readers = dict(self.inputs)
        if self.offset is not None:
            readers.setdefault(self.offset, NUMERIC)
        return readers

    def _columns(self, frame: pd.DataFrame, offset: str | None) -> dict[str, Values]:
        columns = {
            name: read_column(frame[name], as_labels=variable.kind == "factor")
            for name, variable in self.inputs.items()
        }
        if self.offset is not None and self.offset not in columns:
            columns[self.offset] = read_column(frame[offset])
        return columns

    def offset_column(self, table: Table, given: Any) -> str | None:
        """The column that holds the offset of new rows, which must have one if the model has."""
        if given is None:
            if self.offset is None or table.has(self.offset):
                return self.offset
            raise DataError(
                f"The model has an offset, so new rows need one: a column {self.offset!r}, or "
                "offset= (0 for none)."
            )
        if self.offset is None:
            raise DataError("The model was fitted without an offset, so it cannot take one.")
        if self.offset in self.inputs:
            raise DataError(f"The offset is the predictor {self.offset!r}. Leave out offset=.")
        return table.include("offset", given)


def _complete(columns: dict[str, Values]) -> tuple[dict[str, Values], Array | None]:
    """The complete rows, and their positions unless that is all of them."""
    absent: Sequence[Array] = [gap for gap in map(gaps, columns.values()) if gap is not None]
    if not absent:
        return columns, None
    kept = np.flatnonzero(~np.logical_or.reduce(absent))
    return {name: values[kept] for name, values in columns.items()}, kept


@contextmanager
def _numbering(kept: Array | None, index: pd.Index) -> Iterator[None]:
    """Number a bad row within the whole frame. Add its label, as the frame may be a partition."""
    try:
        yield
    except RowError as error:
        row = error.row if kept is None else int(kept[error.row])
        label = "" if str(index[row]) == str(row) else f" at index {index[row]},"
        raise RowError(error.problem + label, row, error.remedy) from None

"""How rows of data become rows of the model matrix, in training and in prediction alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array, Block, Indexed
from bayeslogit.core.rows.coded import Coded, Marks, coded
from bayeslogit.data.columns import (
    Labels,
    RowError,
    Values,
    as_numbers,
    gaps,
    read_column,
    refuse_infinite,
)
from bayeslogit.data.frames import GLIMPSE, Table
from bayeslogit.data.groups import UNNAMED, Crossed, Grouping, GroupTerm, identify
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError

NUMERIC = Variable("numeric")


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
    groups
        The group terms, in the order of `Block.indexed`.
    ids
        The columns that name groups. They are not `variables`, unless they are predictors too.
    groupings
        The fitted groups of each column of ids, and of each factor that crosses several.
    labels
        The variable labels that the fitted table had, as from a Stata file, by column.
    withheld
        The groupings whose ids a saved fit has left out, by their columns in frames. Each says
        whether they were "text" or "numbers". Their levels are stand-ins, which match no row.
    """

    terms: tuple[str, ...]
    formula: str | None
    intercept: int | None
    offset: str | None
    groups: tuple[GroupTerm, ...] = ()
    ids: tuple[str, ...] = ()
    groupings: Mapping[Crossed, Grouping] = {}
    labels: Mapping[str, str] = {}
    withheld: Mapping[str, str] = {}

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

    def group_matrices(self, columns: Mapping[str, Values], count: int) -> list[Array]:
        """Like `matrix`, for the columns of each group term."""
        return []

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
            "labels": dict(self.labels),
            "withheld": dict(self.withheld),
        }

    def check(self, columns: Mapping[str, Values], count: int) -> None:  # noqa: B027
        """Refuse complete rows that `matrix` would refuse, without holding the matrix."""

    def read(self, new: Any, offset: Any = None, *, ids: bool = True) -> pd.DataFrame:
        """Check new rows, and give their variables, groups and offset with the training types.

        Every row is kept, with its label. `offset` is a column's name, an array or a number.
        Without `ids` no grouping column is read, and all rows are in one unseen group of each term.
        """
        table = self.table(new)
        source, named = self.offset_column(table, offset), self.id_columns(table) if ids else ()
        frame = table.frame([*self.inputs, *named, *([source] if source else [])])
        if len(frame) > 10 * GLIMPSE:  # a glimpse refuses a column of identifiers at once
            self._typed(frame.iloc[:GLIMPSE], source, ids)
        return self._typed(frame, source, ids)

    def _typed(self, frame: pd.DataFrame, offset: str | None, ids: bool) -> pd.DataFrame:
        named = {name: read_column(frame[name], as_labels=True) for name in self.ids if ids}
        given, kept = _complete(named | self._columns(frame, offset))
        count = len(frame if kept is None else kept)
        with _numbering(kept, frame.index):
            columns = self.conform(given)
            self.check(columns, count)
            groups = self.identify(given | columns) if ids else self._unnamed(count)
        if kept is None:
            return self.to_frame(columns | groups, frame.index)
        typed = self.to_frame(columns | groups, kept)
        return typed.reindex(range(len(frame))).set_axis(frame.index)

    def identify(self, columns: Mapping[str, Values]) -> dict[str, pd.Categorical]:
        """The groups of complete rows, as columns of a frame."""
        return identify(self.groupings, columns)

    def _unnamed(self, count: int) -> dict[str, pd.Categorical]:
        codes = np.zeros(count, np.intp)
        return {g.column: g.coded(codes, [UNNAMED]) for g in self.groupings.values()}

    def block(self, frame: pd.DataFrame) -> Block:
        """A frame like those of `read`, encoded, with zeros for its outcomes.

        An incomplete row has NaN in `x` and in each `z`, and the code of the first group.
        """
        columns = self._columns(frame, self.offset)
        codes = [term.grouping.in_frame(frame).codes for term in self.groups]
        for term, own in zip(self.groups, codes, strict=True):
            columns[term.grouping.column] = Labels(own, ())
        complete, kept = _complete(columns)
        count = len(frame if kept is None else kept)
        with _numbering(kept, frame.index):
            complete = self.conform(complete)
            matrices = [self.matrix(complete, count), *self.group_matrices(complete, count)]
        x, *z = (_with_gaps(matrix, kept, len(frame)) for matrix in matrices)
        offset = None if self.offset is None else as_numbers(self.offset, columns[self.offset])
        indexed = map(Indexed, (own.astype(np.intp).clip(0) for own in codes), z)
        return Block(x, np.zeros(len(x)), offset=offset, indexed=tuple(indexed))

    def conform(self, columns: Mapping[str, Values], *, finite: bool = False) -> dict[str, Values]:
        """The design's columns as numbers or codes. `finite` vouches that none is infinite."""
        conformed = {}
        for name, variable in self._readers.items():
            conformed[name] = variable.conform(name, columns[name])
            if not finite:
                refuse_infinite(name, conformed[name])
        return conformed

    def to_frame(self, columns: Mapping[str, Any], index: Any) -> pd.DataFrame:
        """Conformed columns, and any others that pandas can hold, as a frame."""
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

    def id_columns(self, table: Table) -> tuple[str, ...]:
        """The columns that name the groups of new rows, which must have them all."""
        for name in self.ids:
            if not table.has(name) and name not in self.inputs:
                raise DataError(
                    f"The model has groups, so new rows need the column {name!r}. To predict "
                    'without it, pass groups="new" for a group not yet seen, or groups="typical".'
                )
        return self.ids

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
        if self.offset in self.ids:
            raise DataError(f"The offset {self.offset!r} also names groups. Leave out offset=.")
        return table.include("offset", given)


def _complete(columns: dict[str, Values]) -> tuple[dict[str, Values], Array | None]:
    """The complete rows, and their positions unless that is all of them."""
    absent: Sequence[Array] = [gap for gap in map(gaps, columns.values()) if gap is not None]
    if not absent:
        return columns, None
    kept = np.flatnonzero(~np.logical_or.reduce(absent))
    return {name: values[kept] for name, values in columns.items()}, kept


def _with_gaps(matrix: Array, kept: Array | None, length: int) -> Array:
    """The matrix of the complete rows, with NaN for the others."""
    if kept is None:
        return matrix
    if (own := coded(matrix)) is not None:
        places = np.zeros(length, np.intp)
        places[kept] = np.arange(len(kept))
        factors = [
            Marks(
                columns, np.append(codes, 0)[places], _with_gaps(ones[:, None], kept, length)[:, 0]
            )
            for columns, codes, values in own.factors
            for ones in [np.ones(len(kept)) if values is None else values]
        ]
        return Coded.of(_with_gaps(own.dense, kept, length), own.at, factors)
    whole = np.full((length, matrix.shape[1]), np.nan, order="F")
    whole[kept] = matrix
    return whole


@contextmanager
def _numbering(kept: Array | None, index: pd.Index) -> Iterator[None]:
    """Number a bad row within the whole frame. Add its label, as the frame may be a partition."""
    try:
        yield
    except RowError as error:
        row = error.row if kept is None else int(kept[error.row])
        label = "" if str(index[row]) == str(row) else f" at index {index[row]},"
        raise RowError(error.problem + label, row, error.remedy) from None

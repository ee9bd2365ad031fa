"""A model's data, resolved once: the design, the outcome and the rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.parts import InMemory, Parts
from bayeslogit.core.rows import Array, Block, Rows, spread
from bayeslogit.core.structure import Structure
from bayeslogit.data.arrays import Matrix, Scan
from bayeslogit.data.columns import as_numbers, read_column
from bayeslogit.data.design import Design
from bayeslogit.data.expressions import Expression
from bayeslogit.data.formula import parse_formula, parse_outcome
from bayeslogit.data.formula_design import FormulaDesign
from bayeslogit.data.frames import Table, resolution, with_columns
from bayeslogit.data.learning import Survey, learn_transforms, learn_variables, refuse_early
from bayeslogit.data.outcome import Outcome, count_values, learn_outcome, read_outcome
from bayeslogit.data.pieces import (
    Count,
    Piece,
    Pieces,
    Roles,
    Tally,
    add_up,
    check_counts,
    conclude,
    screen,
)
from bayeslogit.data.syntax import Source
from bayeslogit.errors import DataError

__all__ = ["Dataset", "Tally", "from_arrays", "from_formula", "held_out", "restore"]

_GLIMPSE = 20_000  # rows that show an identifier long before a large table is read


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The complete rows with positive trials and weight, in memory or on Dask."""

    design: Design
    outcome: Outcome
    tally: Tally
    rows: Rows
    _make_frames: Callable[[], Parts[pd.DataFrame]]

    @cached_property
    def frames(self) -> Parts[pd.DataFrame]:
        """The same rows with the user's labels: variables, coded outcome and amounts."""
        return self._make_frames()

    def block(self, frame: pd.DataFrame) -> Block:
        """Encode a frame like those of `frames`, perhaps with a variable changed."""
        return _frame_block(self.design, self.outcome, frame)

    def structure(self) -> Structure:
        """How the columns relate to each other."""
        design = self.design
        if not isinstance(design, FormulaDesign):
            return Structure(self.rows, design.intercept, {}, {})
        rows, (factors, wider) = self.rows, design.factors()
        if len(wider.terms) > rows.width:
            parts = self.frames.map(partial(_frame_block, wider, self.outcome))
            rows = replace(rows, parts=parts, width=len(wider.terms))
        return Structure(rows, design.intercept, design.parents(), factors)

    def sample(self, size: int) -> "Dataset":
        """About `size` rows in memory, spread evenly and the same every time; or all, if fewer."""
        if self.rows.count <= size and self.rows.parts.in_memory:
            return self
        share = min(size / self.rows.count, 1.0)
        picked = self.frames.collect(lambda frame: frame.iloc[spread(len(frame), share)])
        frame = pd.concat([part for part in picked if len(part)])
        return restore(self.design, self.outcome, frame, resolution=self.rows.resolution)

    def held_out(self, new: Any) -> "Dataset":
        """New rows with their outcomes, coded as these rows were."""
        return held_out(self.design, self.outcome, new)


def from_formula(
    formula: str,
    data: Any,
    *,
    trials: Any = None,
    weights: Any = None,
    offset: Any = None,
    event: object = None,
) -> Dataset:
    """Resolve a formula on a table. Trials, weights and offset are column names or values."""
    table = Table(data)
    given = {"trials": trials, "weights": weights, "offset": offset}
    amounts = [table.include(role, value) for role, value in given.items()]
    parsed = parse_formula(formula, table.names, [name for name in amounts if name])
    roles = Roles(parsed.outcome.text, *amounts)
    if roles.outcome in roles.amounts:
        raise DataError(f"The outcome {roles.outcome!r} cannot also be trials, weights or offset.")
    factors = {part.column or "" for part in parsed.components if part.operation == "factor"}
    pieces = _read(table, roles, parsed.outcome, parsed.variables, factors)
    surveys = pieces.collect(partial(Survey.of, parsed.variables))
    tally, totals = add_up(s.count for s in surveys), [s.outcomes for s in surveys]
    computed_from = () if parsed.outcome.column else parsed.outcome.variables
    outcome = learn_outcome(pieces, roles, totals, given | {"event": event}, computed_from)
    variables, state = learn_variables(parsed, surveys, tally)
    learn_transforms(parsed, pieces, state)
    design = FormulaDesign(parsed, variables, state, roles.offset)
    rounding = resolution(table.dtypes(parsed.variables))
    return _assemble(design, outcome, tally, totals, pieces, rounding, check=design.computes)


def from_arrays(
    X: Any,
    y: Any,
    *,
    trials: Any = None,
    weights: Any = None,
    offset: Any = None,
    event: object = None,
    names: Sequence[str] | None = None,
) -> Dataset:
    """Take a matrix as it is. A float64 one of more than 32 MB is used in place, not copied."""
    matrix = Matrix(X, y, trials, weights, offset, names)
    scans = matrix.pieces.collect(partial(Scan.of, matrix.terms, matrix.pieces.parts.in_memory))
    tally, totals = add_up(scan.count for scan in scans), [scan.outcomes for scan in scans]
    options = {"trials": trials, "weights": weights, "offset": offset, "event": event}
    outcome = learn_outcome(matrix.pieces, matrix.roles, totals, options)
    design = matrix.design(scans, tally.cases)
    return _assemble(design, outcome, tally, totals, matrix.pieces, matrix.resolution)


def held_out(design: Design, outcome: Outcome, new: Any) -> Dataset:
    """New rows with their outcomes, coded as the training rows were.

    `new` is a table or, for a model made from arrays, also a pair of X and y. Without the
    column of weights, each row counts once.
    """
    table = design.table(new[0] if isinstance(new, tuple) else new)
    if isinstance(new, tuple):
        table.include("y", new[1], outcome.name)
    if outcome.weights not in table.names:
        outcome = replace(outcome, weights=None)
    left = Expression(outcome.name, "column", detail=outcome.name)
    if outcome.computed_from:
        source = Source(outcome.name, outcome.computed_from)
        left = parse_outcome(source, source.text)
    roles = Roles(outcome.name, outcome.trials, outcome.weights, design.offset)
    factors = {name for name, variable in design.inputs.items() if variable.kind == "factor"}
    pieces = _read(table, roles, left, list(design.inputs), factors)
    found = pieces.collect(partial(_recount, design, outcome))
    tally = add_up(count for count, _ in found)
    return _assemble(design, outcome, tally, [totals for _, totals in found], pieces)


def restore(
    design: Design, outcome: Outcome, frame: pd.DataFrame, *, resolution: float = Rows.resolution
) -> Dataset:
    """A dataset of rows in the form of `Dataset.frames`. Nothing is learnt anew."""
    names = [name for name in (outcome.name, outcome.trials, outcome.weights) if name is not None]
    typed = design.read(frame)
    frame = with_columns(typed, {n: _numbers(frame, n) for n in names if n not in typed.columns})
    block = _frame_block(design, outcome, frame)
    count = Count(len(block), len(block), float(block.cases.sum()), 0, {})
    tally = conclude(add_up([count]), float(block.events.sum()))
    rows = Rows(InMemory([block]), len(block), len(design.terms), resolution)
    return Dataset(design, outcome, tally, rows, partial(InMemory, [frame]))


def _assemble(
    design: Design,
    outcome: Outcome,
    tally: Tally,
    totals: list[dict[Any, float]],
    pieces: Pieces,
    resolution: float = Rows.resolution,
    *,
    check: bool = False,
) -> Dataset:
    blocks = pieces.map(partial(_piece_block, design, outcome), check=check)
    rows = Rows(blocks, tally.rows, len(design.terms), resolution)
    frames = partial(pieces.parts.map, partial(_piece_frame, design, outcome))
    return Dataset(design, outcome, conclude(tally, outcome.events(totals)), rows, frames)


def _read(
    table: Table, roles: Roles, left: Expression, variables: Sequence[str], factors: Collection[str]
) -> Pieces:
    names = list(dict.fromkeys([*left.variables, *variables, *roles.amounts]))
    return Pieces(table.parts(names), partial(_frame_piece, roles, left, names, factors))


def _frame_piece(
    roles: Roles, left: Expression, names: list[str], factors: Collection[str], frame: pd.DataFrame
) -> Piece:
    if len(frame) > 10 * _GLIMPSE:
        refuse_early(_frame_piece(roles, left, names, factors, frame.iloc[:_GLIMPSE]))
    columns = {
        name: read_outcome(frame[name], counts=roles.trials is not None)
        if name == left.column
        else read_column(frame[name], as_labels=name in factors)
        for name in names
    }
    piece = screen(roles, columns, len(frame), labels=frame.index, source=frame)
    return piece if left.column else piece.run(partial(_with_outcome, left))


def _with_outcome(left: Expression, piece: Piece) -> Piece:
    values = left.evaluate(piece.columns, {}) if len(piece) else np.empty(0)
    if (trials := piece.amount(piece.roles.trials)) is not None:
        check_counts(piece.roles, values, trials)
    return replace(piece, columns=piece.columns | {left.text: values})


def _recount(design: Design, outcome: Outcome, piece: Piece) -> tuple[Count, dict[Any, float]]:
    design.check(design.conform(piece.columns), len(piece))
    outcome.code(piece.columns[outcome.name])
    return Count.of(piece), count_values(piece)


def _piece_block(design: Design, outcome: Outcome, piece: Piece) -> Block:
    x = piece.x
    if x is None:
        x = design.matrix(design.conform(piece.columns, finite=True), len(piece))
    amounts = map(piece.amount, (outcome.trials, outcome.weights, design.offset))
    copies = [None if amount is None else amount.copy() for amount in amounts]
    return Block(x, outcome.code(piece.columns[outcome.name]), *copies)


def _piece_frame(design: Design, outcome: Outcome, piece: Piece) -> pd.DataFrame:
    matrix = {} if piece.x is None else dict(zip(design.terms, piece.x.T, strict=True))
    columns = design.conform(piece.columns | matrix, finite=True)
    columns[outcome.name] = outcome.code(piece.columns[outcome.name])
    for name in piece.roles.amounts:
        columns.setdefault(name, as_numbers(name, piece.columns[name]))
    return design.to_frame(columns, piece.index)


def _numbers(frame: pd.DataFrame, name: str) -> Array:
    return as_numbers(name, read_column(frame[name]))


def _frame_block(design: Design, outcome: Outcome, frame: pd.DataFrame) -> Block:
    x, offset = design.encode(frame)
    trials, weights = (_numbers(frame, n) if n else None for n in (outcome.trials, outcome.weights))
    return Block(x, _numbers(frame, outcome.name), trials, weights, offset)

"""A model's data, resolved once: the design, the outcome and the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from bayeslogit.core.parts import InMemory, Parts
from bayeslogit.core.rows import Array, Block, Rows, spread
from bayeslogit.data.arrays.design import ArrayDesign
from bayeslogit.data.arrays.reading import Matrix, Scan
from bayeslogit.data.columns import as_numbers, read_column
from bayeslogit.data.design import Design, Notation
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.expressions import Expression
from bayeslogit.data.formula.learning import Survey, learn_transforms, learn_variables
from bayeslogit.data.formula.reading import Reader
from bayeslogit.data.formula.syntax import Source
from bayeslogit.data.formula.terms import parse_formula, parse_outcome
from bayeslogit.data.frames import Table, resolution, with_columns
from bayeslogit.data.outcome import Outcome, learn_outcome
from bayeslogit.data.pieces import Piece, Pieces, Roles
from bayeslogit.data.tally import Count, Tally, add_up, conclude
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError

__all__ = [
    "Dataset",
    "Tally",
    "from_arrays",
    "from_formula",
    "held_out",
    "restore",
    "restore_design",
]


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
        return frame_block(self.design, self.outcome, frame)

    def sample(self, size: int) -> "Dataset":
        """About `size` rows in memory, spread evenly and the same every time; or all, if fewer."""
        if self.rows.count <= size and self.rows.parts.in_memory:
            return self
        share = min(size / self.rows.count, 1.0)
        picked = self.frames.collect(lambda frame: frame.iloc[spread(len(frame), share)])
        frame = pd.concat([part for part in picked if len(part)])
        return restore(self.design, self.outcome, frame, resolution=self.rows.resolution)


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
    pieces = Reader(roles, parsed.outcome, parsed.variables, factors, training=True).pieces(table)
    surveys = pieces.collect(partial(Survey.of, parsed.variables))
    total = add_up([survey.count for survey in surveys])
    computed_from = () if parsed.outcome.column else parsed.outcome.variables
    outcome = learn_outcome(pieces, roles, total.outcomes, given | {"event": event}, computed_from)
    variables, state = learn_variables(parsed, surveys, total)
    learn_transforms(parsed, pieces, state)
    design = FormulaDesign(parsed, variables, state, roles.offset)
    rounding = resolution(table.dtypes(parsed.variables))
    return _assemble(design, outcome, total, pieces, rounding, check=design.computes)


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
    total = add_up([scan.count for scan in scans])
    options = {"trials": trials, "weights": weights, "offset": offset, "event": event}
    outcome = learn_outcome(matrix.pieces, matrix.roles, total.outcomes, options)
    design = matrix.design(scans, total.cases)
    return _assemble(design, outcome, total, matrix.pieces, matrix.resolution)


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
    pieces = Reader(roles, left, list(design.inputs), factors, training=False).pieces(table)
    total = add_up(pieces.collect(partial(_recount, design, outcome)))
    return _assemble(design, outcome, total, pieces)


def restore(
    design: Design, outcome: Outcome, frame: pd.DataFrame, *, resolution: float = Rows.resolution
) -> Dataset:
    """A dataset of rows in the form of `Dataset.frames`. Nothing is learnt anew."""
    names = [name for name in (outcome.name, outcome.trials, outcome.weights) if name is not None]
    typed = design.read(frame)
    frame = with_columns(typed, {n: _numbers(frame, n) for n in names if n not in typed.columns})
    block = frame_block(design, outcome, frame)
    count = Count(len(block), len(block), float(block.cases.sum()), {}, 0, {})
    tally = conclude(add_up([count]), float(block.events.sum()))
    rows = Rows(InMemory([block]), len(block), len(design.terms), resolution)
    return Dataset(design, outcome, tally, rows, partial(InMemory, [frame]))


def restore_design(saved: dict[str, Any]) -> Design:
    """The inverse of `Design.to_json`. The formula passes the same guard as a typed one."""
    try:
        variables = {name: Variable.from_json(v) for name, v in saved["variables"].items()}
        kind = ArrayDesign if saved["formula"] is None else FormulaDesign
        design, notation = kind.rebuild(saved, variables), saved["notation"]
        design.notation = Notation(tuple(notation["missing"]), notation["decimal"])
    except DataError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"The saved model's design is damaged ({error!r:.80}).") from None
    return design


def _assemble(
    design: Design,
    outcome: Outcome,
    total: Count,
    pieces: Pieces,
    resolution: float = Rows.resolution,
    *,
    check: bool = False,
) -> Dataset:
    blocks = pieces.map(partial(_piece_block, design, outcome), check=check)
    rows = Rows(blocks, total.rows, len(design.terms), resolution)
    frames = partial(pieces.parts.map, partial(_piece_frame, design, outcome))
    return Dataset(design, outcome, conclude(total, outcome.events(total.outcomes)), rows, frames)


def _recount(design: Design, outcome: Outcome, piece: Piece) -> Count:
    design.check(design.conform(piece.columns), len(piece))
    outcome.code(piece.columns[outcome.name])
    return Count.of(piece)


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


def frame_block(design: Design, outcome: Outcome, frame: pd.DataFrame) -> Block:
    x, offset = design.encode(frame)
    trials, weights = (_numbers(frame, n) if n else None for n in (outcome.trials, outcome.weights))
    return Block(x, _numbers(frame, outcome.name), trials, weights, offset)

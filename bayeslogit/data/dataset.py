"""A model's data, resolved once: the design, the outcome and the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array, Block, Rows, spread
from bayeslogit.core.rows.parts import InMemory, Parts
from bayeslogit.data.arrays.design import ArrayDesign
from bayeslogit.data.borrowed import Borrowed
from bayeslogit.data.columns import Level, as_numbers, read_column
from bayeslogit.data.design import Design
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.frames import with_columns
from bayeslogit.data.groups import GroupCounts
from bayeslogit.data.matching import set_codes
from bayeslogit.data.other_columns import OtherColumns
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.tally import Count, Tally, add_up, conclude
from bayeslogit.data.variables import Variable
from bayeslogit.data.weighting import cluster_names, scaled
from bayeslogit.errors import DataError


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The complete rows with positive trials and weight, in memory or on Dask."""

    design: Design
    outcome: Outcome
    tally: Tally
    rows: Rows
    _make_frames: Callable[[], Parts[pd.DataFrame]]
    borrowed: Borrowed = field(default_factory=Borrowed)
    others: OtherColumns = field(default_factory=OtherColumns)

    @cached_property
    def frames(self) -> Parts[pd.DataFrame]:
        """The same rows with the user's labels: variables, groups, outcome, amounts, units."""
        return self._make_frames()

    @cached_property
    def group_counts(self) -> tuple[GroupCounts, ...]:
        """The size of each fitted group, for each group term. It takes one pass."""
        sizes = [len(term.levels) for term in self.design.groups]
        parts = (
            self.rows.parts.collect(partial(_count_groups, sizes, bool(self.outcome.levels)))
            if sizes
            else []
        )
        totals = (np.sum(same, axis=0) for same in zip(*parts, strict=True))
        return tuple(GroupCounts(rows.astype(int), cases, events) for rows, cases, events in totals)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names. `Design.terms` are those of the matrix's columns."""
        return self.outcome.family.terms(self.design.terms)

    def block(self, frame: pd.DataFrame) -> Block:
        """Encode a frame like those of `frames`, perhaps with a variable changed."""
        return frame_block(self.design, self.outcome, frame)

    def sample(self, size: int) -> "Dataset":
        """About `size` rows in memory, spread evenly and the same every time; or all, if fewer."""
        if (self.rows.count <= size and self.rows.parts.in_memory) or self.outcome.strata:
            return self  # a sample of rows would break up matched sets
        share = min(size / self.rows.count, 1.0)
        picked = self.frames.collect(lambda frame: frame.iloc[spread(len(frame), share)])
        frame = pd.concat([part for part in picked if len(part)])
        if not self.rows.parts.in_memory:  # encoding them again spares a pass
            return restore(self.design, self.outcome, frame, resolution=self.rows.resolution)
        return _held(self.design, self.outcome, frame, self.rows.sample(size), self.rows.resolution)


def frame_block(design: Design, outcome: Outcome, frame: pd.DataFrame) -> Block:
    """Encode rows in the form of `Dataset.frames`."""
    trials, weights = (_numbers(frame, n) if n else None for n in (outcome.trials, outcome.weights))
    if weights is not None:
        weights = scaled(weights, outcome.weighting, outcome.weight_scale)
    successes = _numbers(frame, outcome.name)
    block = replace(design.block(frame), successes=successes, trials=trials, weights=weights)
    if outcome.strata is None:
        return block
    return replace(block, sets=set_codes(read_column(frame[outcome.strata], as_labels=True)))


def restore(
    design: Design, outcome: Outcome, frame: pd.DataFrame, *, resolution: float = Rows.resolution
) -> Dataset:
    """A dataset of rows in the form of `Dataset.frames`. Nothing is learnt anew."""
    names = [name for name in (outcome.name, outcome.trials, outcome.weights) if name is not None]
    typed = design.read(frame)
    columns = {name: _numbers(frame, name) for name in names}
    for name in outcome.roles(None).units:
        if name not in columns:
            columns[name] = cluster_names(read_column(frame[name], as_labels=True))
    frame = with_columns(typed, {n: v for n, v in columns.items() if n not in typed.columns})
    return _held(design, outcome, frame, frame_block(design, outcome, frame), resolution)


def _held(
    design: Design, outcome: Outcome, frame: pd.DataFrame, block: Block, resolution: float
) -> Dataset:
    count = Count(len(block), len(block), float(block.cases.sum()), _values(outcome, block), 0, {})
    rows = Rows(InMemory([block]), len(block), len(design.terms), resolution)
    tally = conclude(add_up([count]), outcome, rows)
    return Dataset(design, outcome, tally, rows, partial(InMemory, [frame]))


def restore_design(saved: dict[str, Any]) -> Design:
    """The inverse of `Design.to_json`. The formula passes the same guard as a typed one."""
    try:
        variables = {name: Variable.from_json(v) for name, v in saved["variables"].items()}
        kind = ArrayDesign if saved["formula"] is None else FormulaDesign
        design = kind.rebuild(saved, variables)
        design.labels, design.withheld = (dict(saved.get(k, {})) for k in ("labels", "withheld"))
    except DataError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"The saved model's design is damaged ({error!r:.80}).") from None
    return design


def _values(outcome: Outcome, block: Block) -> dict[Level, float]:
    """Like `count_values`, for rows that are coded already."""
    if not outcome.levels:
        return {1 if outcome.level is None else outcome.level: float(block.events.sum())}
    cases = np.bincount(block.successes.astype(int), block.cases)
    return dict(zip(outcome.levels, cases, strict=False))


def _count_groups(sizes: Sequence[int], has_levels: bool, block: Block) -> list[Array]:
    events = block.cases * (block.successes > 0) if has_levels else block.events
    amounts = (None, block.cases, events)
    return [
        np.array([np.bincount(codes, amount, size)[:size] for amount in amounts])
        for (codes, _), size in zip(block.indexed, sizes, strict=True)
    ]


def _numbers(frame: pd.DataFrame, name: str) -> Array:
    return as_numbers(name, read_column(frame[name]))

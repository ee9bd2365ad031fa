"""The usable rows of each part of the data, and passes over them that number bad rows rightly."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.core.rows.parts import InMemory, Parts
from bayeslogit.data.columns import RowError, Values, as_numbers, gaps, refuse, refuse_infinite
from bayeslogit.data.frames import is_large
from bayeslogit.data.weighting import Weighting, check_weights, scaled
from bayeslogit.errors import DataError


@dataclass(frozen=True)
class Roles:
    """The columns that are not predictors. The weights are multiplied by `weight_scale`."""

    outcome: str
    trials: str | None
    weights: str | None
    offset: str | None
    cluster: str | None = None
    strata: str | None = None
    weighting: Weighting = "frequency"
    weight_scale: float = 1.0

    @property
    def amounts(self) -> list[str]:
        """Those of the trials, weights and offset that there are."""
        return [name for name in (self.trials, self.weights, self.offset) if name is not None]

    @property
    def units(self) -> list[str]:
        """Those of the cluster and the matched set that there are. Their values are labels."""
        return [name for name in (self.cluster, self.strata) if name is not None]

    @property
    def beside(self) -> list[str]:
        """All the columns but the outcome."""
        return [*self.amounts, *self.units]


@dataclass(frozen=True)
class Usable:
    """The rows of one part that are complete and have positive trials and weight.

    `kept` are their positions among the part's `length` rows, or None if they are all of them.
    `x` holds predictors that came as a matrix, and `ones` marks its columns of ones. `source` is
    the frame that `columns` may be views of: while it is held, pandas copies before it lets the
    caller change them.
    """

    roles: Roles
    columns: dict[str, Values]
    length: int
    kept: Array | None
    left_out: int
    missing: dict[str, int]
    labels: pd.Index | None = None
    x: Array | None = None
    ones: Array | None = None
    source: pd.DataFrame | None = None

    def __len__(self) -> int:
        return self.length if self.kept is None else len(self.kept)

    @cached_property
    def weights(self) -> Array | None:
        """The weights as the likelihood takes them, in a new array."""
        given = self.amount(self.roles.weights)
        return (
            None if given is None else scaled(given, self.roles.weighting, self.roles.weight_scale)
        )

    @cached_property
    def cases(self) -> Array | None:
        """The trials that each row stands for, its weight included; None for one each."""
        trials, weights = self.amount(self.roles.trials), self.weights
        return trials if weights is None else weights if trials is None else trials * weights

    @property
    def index(self) -> pd.Index:
        """The user's labels of the rows."""
        labels = pd.RangeIndex(self.length) if self.labels is None else self.labels
        return labels if self.kept is None else labels[self.kept]

    @property
    def shared(self) -> list[Array]:
        """The arrays that may still be the caller's own."""
        if self.x is not None:
            return [] if self.x.flags.writeable else [self.x]
        columns = self.columns.values() if self.source is not None and is_large(self.source) else ()
        return [c for c in columns if isinstance(c, np.ndarray) and not c.flags.owndata]

    def amount(self, name: str | None) -> Array | None:
        """The trials, weights or offset as numbers, if there are any."""
        return None if name is None else as_numbers(name, self.columns[name])

    def position(self, row: int) -> int:
        """Where a usable row is in the whole part."""
        return row if self.kept is None else int(self.kept[row])

    def apply[T](self, step: Callable[["Usable"], T]) -> T:
        """Apply a step, numbering any bad row as the user would."""
        try:
            return step(self)
        except RowError as error:
            raise error.at(self.position(error.row)) from None


def screen(
    roles: Roles,
    columns: dict[str, Values],
    length: int,
    absent: dict[str, Array] | None = None,
    **extras: Any,
) -> Usable:
    """Check the amounts, and keep the usable rows. `absent` are gaps in predictors held apart."""
    absent = {n: gap for n, v in columns.items() if (gap := gaps(v)) is not None} | (absent or {})
    incomplete = list(absent.values())
    unused = incomplete + _check_amounts(roles, columns)
    left_out = int(np.logical_or.reduce(incomplete).sum()) if incomplete else 0
    missing = {name: int(gap.sum()) for name, gap in absent.items()}
    usable = Usable(roles, columns, length, None, left_out, missing, **extras)
    if not unused:
        return usable
    kept = np.flatnonzero(~np.logical_or.reduce(unused))
    columns = {name: values[kept] for name, values in columns.items()}
    x = None if usable.x is None else usable.x[kept]
    return replace(usable, columns=columns, kept=kept, x=x, source=None)


def _check_amounts(roles: Roles, columns: dict[str, Values]) -> list[Array]:
    """Refuse impossible trials, counts, weights and offsets. Return masks of empty rows."""
    empty = []
    for name in roles.amounts:
        values = as_numbers(name, columns[name])
        refuse_infinite(name, values)
        if name == roles.trials:
            bad = (values < 0) | (values > np.floor(values))
            refuse(bad, name, values, "Trials must be whole numbers, zero or more")
            if roles.outcome in columns:
                check_counts(roles, columns[roles.outcome], values)
        if name == roles.weights:
            check_weights(name, values, roles.weighting)
        if name in (roles.trials, roles.weights) and (zero := values == 0).any():
            empty.append(zero)
    return empty


def check_counts(roles: Roles, outcome: Values, trials: Array) -> None:
    """Refuse numbers of events that the trials cannot have given."""
    counts = as_numbers(roles.outcome, outcome)
    remedy = (
        "With trials, the outcome is the number of events, a whole number and not a proportion. "
        "Multiply a proportion by its trials, and round it"
    )
    refuse((counts < 0) | (counts > np.floor(counts)), roles.outcome, counts, remedy)
    remedy = f"That is more events than the row has trials in {roles.trials!r}"
    refuse(counts > trials, roles.outcome, counts, remedy)


class Passes:
    """All parts of the data, each read into a `Usable`: once in memory, in every pass on Dask."""

    def __init__(self, raw: Parts[Any], read: Callable[[Any], Usable]) -> None:
        self._raw, self._read = raw, read
        self.parts = raw.map(read)

    def in_roles(self, roles: Roles) -> "Passes":
        """The same rows with other roles, such as weights on another scale."""
        passes, read, assign = copy(self), self._read, partial(replace, roles=roles)
        passes._read = lambda raw: assign(read(raw))
        passes.parts = self.parts.map(assign)
        return passes

    def collect[T](self, summarise: Callable[[Usable], T]) -> list[T]:
        """Make one pass. An error names its row within the whole data."""
        if self.parts.in_memory:
            return self.parts.collect(lambda usable: usable.apply(summarise))
        results, start = [], 0
        for length, result in self._raw.collect(partial(_attempt, self._read, summarise)):
            if isinstance(result, DataError):
                raise result.at(start + result.row) if isinstance(result, RowError) else result
            results.append(result)
            start += length
        return results

    def map[T](self, step: Callable[[Usable], T], *, check: bool = False) -> Parts[T]:
        """Transform each part. On Dask that is lazy, but `check` looks for bad rows now."""
        if self.parts.in_memory:
            return InMemory(self.collect(step))
        if check:
            self.collect(lambda usable: step(usable) is None)
        return self.parts.map(step)


def _attempt[T](
    read: Callable[[Any], Usable], summarise: Callable[[Usable], T], raw: Any
) -> tuple[int, T | DataError]:
    """An error is returned, as only the client knows how many rows come before a partition."""
    try:
        usable = read(raw)
        return usable.length, usable.apply(summarise)
    except DataError as error:
        return 0, error

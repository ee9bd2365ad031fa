"""Some rows, encoded as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


class Indexed(NamedTuple):
    """Columns `z` whose coefficients differ by level. `codes` gives each row's level."""

    codes: Array
    z: Array


@dataclass(frozen=True)
class Block:
    """Consecutive complete rows. `None` stands for one trial, weight one and no offset."""

    x: Array
    successes: Array
    trials: Array | None = None
    weights: Array | None = None
    offset: Array | None = None
    indexed: tuple[Indexed, ...] = ()

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Array) -> "Block":
        extras = (None if a is None else a[rows] for a in (self.trials, self.weights, self.offset))
        picks = isinstance(rows, np.ndarray) and rows.dtype != bool and self.x.flags.c_contiguous
        x = self.x.take(rows, axis=0) if picks else self.x[rows]  # type: ignore[arg-type]
        trials, weights, offset = extras
        indexed = tuple(Indexed(codes[rows], z[rows]) for codes, z in self.indexed)
        return Block(x, self.successes[rows], trials, weights, offset, indexed)

    def thinned(self, share: float) -> "Block":
        return self if share >= 1 else self[spread(len(self), share)]

    @property
    def single(self) -> bool:
        """Whether each row is one trial, counted once."""
        return self.trials is None and self.weights is None

    @cached_property
    def has_events(self) -> bool:
        return bool(self.successes.any())

    @cached_property
    def events(self) -> Array:
        """The events that each row stands for, its weight included."""
        events = self.successes if self.weights is None else self.successes * self.weights
        return events.astype(float, copy=False)

    @cached_property
    def cases(self) -> Array:
        """The trials that each row stands for, its weight included."""
        cases = np.ones(len(self)) if self.trials is None else self.trials
        return cases if self.weights is None else cases * self.weights


def spread(count: int, share: float) -> Array:
    """Pick that share of `count` positions, one from each stretch, in step with no period."""
    picks = np.arange(int(np.ceil(count * share)))
    edges = np.arange(len(picks) + 1) * count // max(len(picks), 1)
    jitter = picks * (np.sqrt(5) - 1) / 2 % 1
    positions: Array = edges[:-1] + (jitter * np.diff(edges)).astype(int)
    return positions


def stack(blocks: list[Block]) -> Block:
    """Join blocks end to end."""
    if len(blocks) == 1:
        return blocks[0]
    fields = zip(*((b.x, b.successes, b.trials, b.weights, b.offset) for b in blocks), strict=True)
    joined: list[Any] = [None if field[0] is None else np.concatenate(field) for field in fields]
    indexed = zip(*(block.indexed for block in blocks), strict=True)
    merged = (Indexed(*map(np.concatenate, zip(*same, strict=True))) for same in indexed)
    return replace(Block(*joined), indexed=tuple(merged))

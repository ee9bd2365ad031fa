"""Some rows, encoded as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeslogit.core.rows.coded import Array, coded, joined

ABSENT = 1e30  # an offset that stands for an infinite one, but is safe to multiply by zero


class Indexed(NamedTuple):
    """Columns `z` whose coefficients differ by level. `codes` gives each row's level."""

    codes: Array
    z: Array


@dataclass(frozen=True)
class Block:
    """Consecutive complete rows. `None` stands for one trial, weight one and no offset.

    Where a loss function has several linear predictors a row, `x` and `offset` may have a second
    axis for them. With a factor of many levels, `x` is a `Coded`, which stands in for the array.
    """

    x: Array
    successes: Array
    trials: Array | None = None
    weights: Array | None = None
    offset: Array | None = None
    indexed: tuple[Indexed, ...] = ()
    sets: Array | None = None  # each row's matched set

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Array) -> "Block":
        extras = (self.trials, self.weights, self.offset, self.sets)
        picks = isinstance(rows, np.ndarray) and rows.dtype != bool
        picks = picks and coded(self.x) is None and self.x.flags.c_contiguous
        x = self.x.take(rows, axis=0) if picks else self.x[rows]  # type: ignore[arg-type]
        trials, weights, offset, sets = (None if a is None else a[rows] for a in extras)
        indexed = tuple(Indexed(codes[rows], z[rows]) for codes, z in self.indexed)
        return Block(x, self.successes[rows], trials, weights, offset, indexed, sets)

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
    """Pick that share of `count` positions, evenly spread but in step with no period."""
    picks = np.arange(int(np.ceil(count * share)))
    edges = np.arange(len(picks) + 1) * count // max(len(picks), 1)
    jitter = picks * (np.sqrt(5) - 1) / 2 % 1
    positions: Array = edges[:-1] + (jitter * np.diff(edges)).astype(int)
    return positions


def stack(blocks: list[Block]) -> Block:
    """Join blocks end to end."""
    if len(blocks) == 1:
        return blocks[0]
    if blocks[0].x.ndim == 3:
        most = max(block.x.shape[1] for block in blocks)
        blocks = [b if b.x.shape[1] == most else _padded(b, most) for b in blocks]
    fields = ([b.successes, b.trials, b.weights, b.offset, b.sets] for b in blocks)
    *others, sets = (None if f[0] is None else np.concatenate(f) for f in zip(*fields, strict=True))
    indexed = zip(*(block.indexed for block in blocks), strict=True)
    merged = (Indexed(*map(np.concatenate, zip(*same, strict=True))) for same in indexed)
    x = joined([block.x for block in blocks])
    return Block(x, *others, tuple(merged), sets)  # type: ignore[arg-type, call-arg]


def _padded(block: Block, predictors: int) -> Block:
    assert block.offset is not None
    extra = ((0, 0), (0, predictors - block.x.shape[1]))
    offset = np.pad(block.offset, extra, constant_values=-ABSENT)
    return replace(block, x=np.pad(block.x, (*extra, (0, 0))), offset=offset)

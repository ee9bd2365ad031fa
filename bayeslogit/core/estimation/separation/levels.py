"""Separation by levels that have one outcome alone, at no cost in levels squared."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslogit.core.estimation.collinearity import (
    plainly_independent,
    within_levels,
)
from bayeslogit.core.estimation.separation.overlap import overlap_is_proved
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import Coded, coded


def among_levels(rows: Rows) -> dict[int, float] | None:
    """`_pure_levels`, less columns that are collinear, as a level's own measurement would be."""
    if plainly_independent(rows) or (redundancy := within_levels(rows)) is None:
        return _pure_levels(rows)
    kept = np.delete(np.arange(rows.width), redundancy.spare)
    fewer = rows.seen_through(lambda block: replace(block, x=block.x[:, kept]))
    if (found := _pure_levels(replace(fewer, width=len(kept)))) is None:
        return None
    found = {int(kept[column]): sign for column, sign in found.items()}
    found |= dict.fromkeys(redundancy.tied_to(list(found)), np.nan)
    return dict(sorted(found.items()))


def _pure_levels(rows: Rows) -> dict[int, float] | None:
    """The answer, if it is only that some of many levels have one outcome alone.

    The other rows must overlap. That leaves the pure levels free, each towards its own outcome.
    """
    if (x := coded(rows.pilot.x)) is None:
        return None

    def parts(block: Block) -> Coded:
        own = coded(block.x)
        assert own is not None
        return own

    def count_ones(block: Block) -> Array:
        return np.array([(parts(block).dense == value).sum(axis=0) for value in (0, 1)])

    zeros, ones = rows.sum(count_ones, keeps_codes=True)
    constant = ones == rows.count
    binary = np.flatnonzero((zeros + ones == rows.count) & (zeros > 0) & (ones > 0))
    factors = [marks.columns for marks in x.factors if marks.values is None]
    factors += list(x.at[binary, None])

    def codes(block: Block) -> list[Array]:
        own = parts(block)
        marked = [marks.codes for marks in own.factors if marks.values is None]
        return marked + list((own.dense[:, binary].T == 0).astype(int))

    def count(amounts: Callable[[Block], Array], block: Block) -> tuple[Array, ...]:
        sizes, amount = (len(columns) + 1 for columns in factors), amounts(block)
        return tuple(map(np.bincount, codes(block), [amount] * len(factors), sizes))

    def present(amounts: Callable[[Block], Array]) -> list[Array]:
        return [total > 0 for total in rows.sum(partial(count, amounts), keeps_codes=True)]

    def purities(block: Block) -> Array:
        """How many pure levels each row is in."""
        each = (np.abs(sign)[own] for sign, own in zip(signs, codes(block), strict=True))
        return sum(each, np.zeros(len(block)))

    events, failures = present(lambda b: b.events), present(lambda b: b.events < b.cases)
    signs = [1.0 * some - others for some, others in zip(events, failures, strict=True)]
    up, down, dropped = np.zeros((3, rows.width), bool)
    apart = present(lambda block: purities(block) == 1)
    for columns, sign, alone in zip(factors, signs, apart, strict=True):
        own, reference = sign[:-1], sign[-1]
        if sign[~alone].any() or (reference and (own.all() or constant.sum() != 1)):
            return None  # pure levels that share all their rows can make up for each other
        up[columns], down[columns], dropped[columns] = own > 0, own < 0, own != 0
        if reference:  # it moves by the intercept, which all the other levels undo
            (up if reference > 0 else down)[x.at[constant]] = True
            (down if reference > 0 else up)[columns] = True
            dropped[columns[np.argmin(own != 0)]] = True
    kept = np.flatnonzero(~dropped)

    def mixed(block: Block) -> Block:
        block = block[purities(block) == 0]
        return replace(block, x=block.x[:, kept])

    left = int(rows.sum(lambda block: np.sum(purities(block) == 0), keeps_codes=True))
    if not overlap_is_proved(replace(rows.seen_through(mixed), count=left, width=len(kept))):
        return None
    either = np.where(up & down, np.nan, np.where(up, np.inf, -np.inf))
    return {column: float(either[column]) for column in np.flatnonzero(up | down).tolist()}

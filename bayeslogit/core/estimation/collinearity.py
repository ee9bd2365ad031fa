"""Which columns are linear combinations of others."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeslogit.core.linalg import condition, gram, row_norms, triangle, unit_rows, whitener
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import coded


@dataclass(frozen=True)
class Span:
    """What the columns span.

    `collinear` lists every column that takes part in a dependence. `basis` has a column for each
    independent direction, and makes the rows of ``x @ basis`` well spread in all of them, to
    within `rounding`. `dependences` has a column of coefficients for each other direction.
    """

    collinear: list[int]
    basis: Array
    rounding: float
    dependences: Array


class Redundancy(NamedTuple):
    """The `collinear` columns, and some `spare` ones without which the rest are independent.

    `circuits` has a row for each column, and marks those in each of some smallest dependences.
    """

    collinear: list[int]
    spare: list[int]
    circuits: Array

    def tied_to(self, columns: list[int]) -> list[int]:
        """The collinear columns that a chain of dependences joins to any of these."""
        while True:
            met = self.circuits[:, self.circuits[columns].any(axis=0)]
            if (tied := np.flatnonzero(met.any(axis=1)).tolist()) == columns:
                return columns
            columns = tied


def collinear(rows: Rows) -> list[int]:
    """The columns that take part in a linear dependence."""
    return [] if plainly_independent(rows) else (within_levels(rows) or span(rows)).collinear


def plainly_independent(rows: Rows) -> bool:
    """Columns that are independent on some rows are so on all."""
    if coded(x := rows.pilot.x) is None:
        x = x[:: max(len(x) // (1000 + 4 * rows.width), 1)]
        products = x.T @ x
    else:  # a sample could miss a level
        products = rows.sum(lambda block: gram(block.x, np.ones(len(block))), keeps_codes=True)
    return condition(products, whitener(products)) < 1e8


def within_levels(rows: Rows) -> Redundancy | None:
    """The dependences of a coded matrix, from how each row differs from one of its own level."""
    x = coded(rows.pilot.x)
    if x is None or x.factors[0].values is not None or rows.resolution > Rows.resolution:
        return None
    levels = x.factors[0].columns
    if not len(others := np.delete(np.arange(rows.width), levels)):
        return None

    def split(block: Block) -> tuple[Array, Array]:
        own = coded(block.x)
        assert own is not None
        return own.factors[0].codes, np.asarray(block.x[:, others])

    def one_of_each(block: Block) -> Array:
        codes, rest = split(block)
        found = np.full((len(levels) + 1, len(others)), np.nan)
        found[codes] = rest
        return found

    ones = rows.sum(one_of_each, len(others), lambda a, b: np.where(np.isnan(a), b, a))
    ones[-1] = 0  # the reference level has no column to take anything up

    def differences(block: Block) -> Block:
        codes, rest = split(block)
        apart = rest - ones[codes]
        return replace(block, x=apart * (np.abs(apart) > 1e-14 * np.abs(rest)))  # less rounding

    found = span(replace(rows.seen_through(differences), width=len(others)))
    cancelled = np.nanmax(np.abs(ones), axis=0) @ np.abs(found.basis) * np.sqrt(rows.count)
    if (cancelled > 1e10).any():  # so much that what is left could be the columns' own rounding
        return None
    ones, null = ones[:-1], found.dependences
    empty = np.isnan(ones[:, 0])
    involved = row_norms(ones @ null) > 1e-7 * (np.abs(ones) @ row_norms(null))
    whole = np.zeros((rows.width, null.shape[1]))
    whole[others], whole[levels[involved]] = null, -ones[involved] @ null
    whole, pivots = unit_rows(whole), []
    null = whole[others]
    null[(ones == 1).all(axis=0)] *= 1e-3  # so that the intercept is the last to go
    for _ in range(null.shape[1]):  # elimination, with the largest row as the pivot
        pivot = null[j := np.argmax(row_norms(null))]
        pivots.append(int(others[j]))
        null = null - np.outer(null @ pivot, pivot / (pivot @ pivot))
    return Redundancy(
        sorted([*others[found.collinear].tolist(), *levels[involved | empty].tolist()]),
        levels[empty].tolist() + pivots,
        np.abs(whole @ np.linalg.pinv(whole[pivots])) > 1e-7,
    )


def span(rows: Rows) -> Span:
    """Find the dependences to within the rounding of the input, in one pass."""
    # Scaling rows changes no dependence, and stops one far-out row from drowning the others.
    sizes = np.array([np.median(c[c > 0]) if c.any() else 1 for c in np.abs(rows.pilot.x).T])
    root = triangle(rows, lambda block: unit_rows(block.x / sizes))
    norms = np.linalg.norm(root, axis=0)
    norms[norms == 0] = 1
    _, strengths, directions = np.linalg.svd(root / norms)
    noise = np.maximum(2 * row_norms(directions * _resolutions(rows)), 1e-12)
    real = strengths > noise
    involved = (np.abs(directions) > np.maximum(50 * noise, 1e-7)[:, None])[~real].any(axis=0)
    basis = directions[real].T / strengths[real] / (norms * sizes)[:, None]
    dependences = (directions * involved)[~real].T / (norms * sizes)[:, None]
    rounding = np.finfo(float).eps / strengths[real].min(initial=1)
    return Span(np.flatnonzero(involved).tolist(), basis, float(rounding), dependences)


def _resolutions(rows: Rows) -> Array:
    """By column: the input's rounding error, for those that came in a narrow type and suffered."""
    x = rows.pilot.x
    with np.errstate(over="ignore"):
        narrow = (x.astype(np.float32) == x).all(axis=0)
    whole = ((x % 1 == 0) & (np.abs(x) * rows.resolution <= 2)).all(axis=0)
    return np.where(narrow & ~whole, rows.resolution, 0)

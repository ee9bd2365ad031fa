"""Find the intercept and the factors among columns that came with no word of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayeslogit.core.estimation.collinearity import plainly_independent
from bayeslogit.core.linalg import triangle
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import MANY_LEVELS, beside, coded

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type MaybeSparse = Array | csr_array


class Dummies(NamedTuple):
    """Two-valued columns that mark the levels of one factor.

    A column marks its level by its higher value where `signs` is 1, and by its lower one where it
    is -1. The set is `complete` if it leaves no rows for a reference level. `surprise` is how many
    cases would have two marks if the columns were independent.
    """

    columns: Array
    signs: Array
    complete: bool
    surprise: float


def constant_combination(rows: Rows, width: int) -> Array | None:
    """The shares in which the first `width` columns add up to one in every row, if they do."""

    def solve(rows: Rows, tolerance: float = max(1e-9, 4 * rows.resolution)) -> Array | None:
        root = triangle(
            rows, lambda block: np.column_stack([block.x[:, :width], np.ones(len(block))])
        )
        norms = np.maximum(np.linalg.norm(root, axis=0), 1e-300)
        x, ones = root[:, :-1] / norms[:-1], root[:, -1] / norms[-1]
        shares = np.linalg.lstsq(x, ones, 1e-12)[0]
        if np.linalg.norm(x @ shares - ones) > tolerance:
            return None
        return np.asarray(np.where(np.abs(shares) > 1e-12, shares, 0) * norms[-1] / norms[:-1])

    def own(block: Block) -> Block:
        return replace(block, x=block.x[:, :width])

    pilot = rows.pilot
    few = pilot.thinned((2 * width + 50) / len(pilot))  # which mostly show that they do not
    if width >= MANY_LEVELS:  # where it pays to try without a QR factorisation
        some = own(few if coded(pilot.x) is None else pilot)
        if plainly_independent(Rows.of(replace(some, x=beside(some.x, np.ones(len(some)))))):
            return None
        for marks in x.factors if (x := coded(some.x)) and len(pilot) == rows.count else ():
            complete = marks.values is None and marks.codes.max() < len(marks.columns)
            if complete and plainly_independent(Rows.of(some)):
                return np.bincount(marks.columns, minlength=width).astype(float)
    shares = solve(Rows.of(few))
    if shares is not None and len(few) < rows.count:
        shares = solve(rows)
    if shares is None or pilot.cases.sum() > width:
        return shares
    # So few rows can be fitted to anything, so only a plain sum counts.
    return shares if np.allclose(shares[shares != 0], shares.max()) else None


def find_dummies(rows: Rows, midpoints: dict[int, float]) -> list[Dummies]:
    """The sets of two-valued columns whose marks never meet in a row, the largest first."""
    columns, cuts = np.array(list(midpoints)), np.array(list(midpoints.values()))

    def count(block: Block) -> tuple[Array, Array]:
        """The rows in which each two columns are both high, and each column's cases."""
        high = np.column_stack([block.x[:, columns] > cuts, np.ones(len(block), bool)])
        marks = sparse_if_wide(high).astype(float)
        pairs = marks.T @ marks
        return pairs, block.cases @ marks

    def tally(rows: Rows) -> tuple[Array, Array]:
        """Which marks never meet, and their cases: all the high values, and then all the low."""
        pairs, cases = rows.sum(count)
        pairs = pairs if isinstance(pairs, np.ndarray) else pairs.toarray()
        both, high, total = pairs[:-1, :-1], pairs[-1, :-1], pairs[-1, -1]
        only = both == high[:, None]
        apart = np.block([[both == 0, only], [only.T, both == high + high[:, None] - total]])
        apart &= ~np.tile(np.eye(len(columns), dtype=bool), (2, 2))
        return apart, np.append(cases[:-1], cases[-1] - cases[:-1])

    apart, cases = tally(Rows.of(rows.pilot))
    if apart.any() and len(rows.pilot) < rows.count:
        apart, cases = tally(rows)
    total, found = cases[0] + cases[len(columns)], []
    while apart.any():
        for marks in sorted(_cliques(apart, cases), key=lambda m: (-len(m), -cases[m].sum())):
            if apart[marks[0], marks[1:]].all():  # no larger set has taken any of them
                low, which = np.divmod(marks, len(columns))
                covered = cases[marks].sum()
                surprise = (covered**2 - cases[marks] @ cases[marks]) / (2 * total)
                complete = bool(covered > total * (1 - 1e-12))
                found.append(Dummies(columns[which], 1 - 2 * low, complete, surprise))
                taken = np.append(which, which + len(columns))
                apart[taken] = apart[:, taken] = False
    return found


def sparse_if_wide(x: Array) -> MaybeSparse:
    """The same matrix. Products with a factor of many levels then cost rows, not rows x levels."""
    if x.shape[1] < 200 or np.count_nonzero(x) > x.size / 50:
        return x
    from scipy.sparse import csr_array

    return csr_array(x)


def _cliques(apart: Array, cases: Array) -> Iterator[Array]:
    """Sets of marks that never meet, grown greedily in orders that the data alone decide.

    Common marks first keeps crossed factors apart. Marks that meet few others first keeps a factor
    whole where a coarser one is made of its levels.
    """
    partners = apart.sum(axis=1)
    for keys in ((apart @ cases, partners, cases), (apart @ cases, cases, partners)):
        order = np.lexsort(keys)[::-1]
        unseen = partners > 0
        for seed in order:
            if unseen[seed]:
                marks, free = [seed], order[apart[seed, order]]
                while len(free):
                    marks.append(free[0])
                    free = free[apart[free[0], free]]
                unseen[marks] = False
                yield np.array(marks)

"""Which columns are linear combinations of others."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.linalg import condition, gram, row_norms, triangle, unit_rows, whitener
from bayeslogit.core.rows import Array, Rows
from bayeslogit.core.rows.coded import coded


@dataclass(frozen=True)
class Span:
    """What the columns span.

    `collinear` lists every column that takes part in a dependence. `basis` has a column for each
    independent direction, and makes the rows of ``x @ basis`` well spread in all of them, to
    within `rounding`.
    """

    collinear: list[int]
    basis: Array
    rounding: float


def collinear(rows: Rows) -> list[int]:
    """The columns that take part in a linear dependence."""
    if coded(x := rows.pilot.x) is None:
        x = x[:: max(len(x) // (1000 + 4 * rows.width), 1)]
        products = x.T @ x
    else:  # a sample could miss a level
        products = rows.sum(lambda block: gram(block.x, np.ones(len(block))), keeps_codes=True)
    if condition(products, whitener(products)) < 1e8:
        return []  # independent on some rows is independent on all
    return span(rows).collinear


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
    rounding = np.finfo(float).eps / strengths[real].min(initial=1)
    return Span(np.flatnonzero(involved).tolist(), basis, float(rounding))


def _resolutions(rows: Rows) -> Array:
    """By column: the input's rounding error, for those that came in a narrow type and suffered."""
    x = rows.pilot.x
    with np.errstate(over="ignore"):
        narrow = (x.astype(np.float32) == x).all(axis=0)
    whole = ((x % 1 == 0) & (np.abs(x) * rows.resolution <= 2)).all(axis=0)
    return np.where(narrow & ~whole, rows.resolution, 0)

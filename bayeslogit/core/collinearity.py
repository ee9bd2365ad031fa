"""Which columns are linear combinations of others."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.linalg import condition, triangle, unit_rows, whitener
from bayeslogit.core.rows import Array, Rows


@dataclass(frozen=True)
class Span:
    """What the columns span.

    `collinear` lists every column that takes part in a dependence. `basis` has a column for each
    independent direction, and makes the rows of ``x @ basis`` well spread in all of them.
    """

    collinear: list[int]
    basis: Array


def collinear(rows: Rows) -> list[int]:
    """The columns that take part in a linear dependence."""
    x = rows.pilot.x[:: max(len(rows.pilot) // (1000 + 4 * rows.width), 1)]
    products = x.T @ x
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
    real = strengths > max(1e-12, 2 * rows.resolution)
    involved = np.linalg.norm(directions[~real], axis=0) > max(1e-7, 100 * rows.resolution)
    basis = directions[real].T / strengths[real] / (norms * sizes)[:, None]
    return Span(np.flatnonzero(involved).tolist(), basis)

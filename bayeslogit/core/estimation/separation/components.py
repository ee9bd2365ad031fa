"""Separation in a wide and sparse model, where the cone is a product of many small ones.

Rows that are proved to overlap confine the cone to their null space. There the other rows fall into
components that do not constrain each other, such as one for each level, with its own slope.
"""

from typing import TYPE_CHECKING

import numpy as np

from bayeslogit.core.estimation.collinearity import collinear
from bayeslogit.core.estimation.separation.cone import into_cone
from bayeslogit.core.linalg import condition, row_norms, unit_rows, whitener
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import MANY_LEVELS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ZERO = 1e-7  # products of unit vectors below this are rounding
FITTED = 10  # log odds at which a row may be on its way to infinity


def by_components(rows: Rows) -> dict[int, float] | None:
    """The columns with no finite estimate, or None if the model is not of this kind."""
    if rows.width < MANY_LEVELS or not rows.parts.in_memory:
        return None
    few = np.asarray(rows.pilot[:200].x)
    if np.count_nonzero(few) > few.size / 4 or (found := _constraints(rows)) is None:
        return None
    if (room := _room(found)) is None:
        return None
    inside = found @ room
    inside = unit_rows(inside[row_norms(inside) > ZERO])
    if not len(inside):
        return {}
    keys = inside @ np.random.default_rng(0).standard_normal((room.shape[1], 2))
    inside = inside[np.unique(keys.round(9), axis=0, return_index=True)[1]]
    sizes, axes = np.linalg.eigh(inside.T @ inside)
    axes = axes[:, sizes > 1e-12 * sizes[-1]]  # the others are dependences among the columns
    up, down = _possible(inside @ axes, room @ axes)
    signs = np.where(up & down, np.nan, np.where(up, np.inf, -np.inf))
    if axes.shape[1] < len(axes):
        signs[collinear(rows)] = np.nan
    return {column: float(signs[column]) for column in np.flatnonzero(up | down).tolist()}


def _constraints(rows: Rows) -> "csr_array | None":
    """With columns of one size and rows of length one. None if a far-out value prevents that."""
    from scipy.sparse import csr_array, vstack

    def of_tile(block: Block) -> list[csr_array]:
        x = csr_array(np.asarray(block.x))
        return [x[block.events > 0], -x[block.events < block.cases]]

    found = vstack(rows.sum(of_tile), format="csr")
    sizes = np.log(np.abs(found.data))
    counts = np.maximum(np.bincount(found.indices, minlength=rows.width), 1)
    typical = np.bincount(found.indices, sizes, rows.width) / counts
    found.data /= np.exp(typical)[found.indices]
    if np.abs(found.data).max() > 1e3:
        return None
    return csr_array(found / np.maximum(np.sqrt((found * found).sum(axis=1)), 1e-300)[:, None])


def _room(constraints: "csr_array") -> Array | None:
    """The null space of some constraints that no direction in the cone frees, if that is clear."""
    for _ in range(6):
        pulls, moving = _fit(constraints)
        if not moving.any():
            break
        constraints = constraints[~moving]
    else:
        return None
    sizes, axes = np.linalg.eigh((constraints.T @ constraints).toarray())
    null = sizes <= 1e-14 * sizes[-1]
    if (sizes[~null] < 1e-8 * sizes[-1]).any():
        return None
    room, weighted = axes[:, null], constraints * pulls[:, None]
    # The proof of `overlap_is_proved`, within the rows' own span.
    squares = (weighted.T @ weighted).toarray() + room @ room.T
    white = whitener(squares)
    reach = np.linalg.norm(weighted.sum(axis=0) @ white)
    return room if condition(squares, white) < 1e10 and reach < 0.5 else None


def _fit(constraints: "csr_array") -> tuple[Array, Array]:
    """Newton's steps on the logistic loss: each row's residual, and whether it fails to settle."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu
    from scipy.special import expit

    margins = np.zeros(constraints.shape[0])
    for _ in range(25):
        pulls = expit(-margins)
        hessian = constraints.T @ (constraints * (pulls * (1 - pulls))[:, None])
        hessian = hessian + diags_array(1e-11 * hessian.diagonal() + 1e-16)
        factors = splu(hessian.tocsc(), "COLAMD", diag_pivot_thresh=0)
        change = constraints @ factors.solve(pulls @ constraints)
        loss = np.logaddexp(0, -margins).sum()
        while np.logaddexp(0, -margins - change).sum() > loss * (1 + 1e-12):
            change /= 2
        margins += change
        if not ((np.abs(change) > 1e-6) & (margins < FITTED)).any():
            break
    return expit(-margins), (margins > FITTED) | (np.abs(change) > 1e-3)


def _possible(constraints: Array, terms: Array) -> Array:
    """Whether each term can rise within the cone, and whether it can fall."""
    from scipy.linalg import lu
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    # In coordinates that are some of the constraints, the others involve only their own component.
    pivots = lu(constraints, p_indices=True)[0] < constraints.shape[1]
    edges = unit_rows(np.linalg.inv(constraints[pivots]).T).T
    constraints, terms = unit_rows(constraints @ edges), terms @ edges
    involves = csr_array(np.abs(constraints) > ZERO)
    count, labels = connected_components(involves.T @ involves, directed=False)
    homes, possible = labels[np.abs(constraints).argmax(axis=1)], np.zeros((2, len(terms)), bool)
    for label in range(count):
        own = np.flatnonzero(labels == label)
        walls, pulls = constraints[np.ix_(homes == label, own)], terms[:, own]
        touched = row_norms(pulls) > 10 * ZERO
        pulls = unit_rows(pulls) * touched[:, None]
        for side, sign in enumerate((1, -1)):
            waiting = touched & ~possible[side]
            while waiting.any():
                pull = sign * pulls[waiting.argmax()]
                gains = pulls @ into_cone(pull, walls, ZERO / 10)
                possible |= [gains > ZERO, gains < -ZERO]
                waiting &= ~possible[side] & (sign * pulls @ pull < 1 - 1e-12)
    return possible

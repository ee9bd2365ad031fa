"""Factorisations that stay accurate when columns are badly scaled."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import coded


def whitener(matrix: Array) -> Array:
    """An upper triangular W with W' M W = I, so that W W' is the inverse of M.

    A matrix that is singular to rounding gives a finite W, which `condition` then shows up.
    Raises `LinAlgError` if the matrix is plainly indefinite.
    """
    diagonal = np.abs(matrix.diagonal())
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    unit = matrix * scale * scale[:, None]
    try:
        lower = np.linalg.cholesky(unit)
    except np.linalg.LinAlgError:
        lower = np.linalg.cholesky(unit + 1e-13 * len(unit) * np.eye(len(unit)))
    white: Array = np.linalg.inv(lower.T) * scale[:, None]
    return white


def condition(matrix: Array, white: Array) -> float:
    """The largest variance inflation factor: how far solving with `matrix` magnifies rounding."""
    diagonal = matrix.diagonal()
    return float(((white**2).sum(axis=1) * diagonal).max()) if diagonal.all() else np.inf


def triangle(rows: Rows, matrix: Callable[[Block], Array]) -> Array:
    """The square R of a QR factorisation of `matrix` over all the rows, in one pass."""
    root = rows.sum(
        lambda block: np.linalg.qr(matrix(block), mode="r"),
        combine=lambda upper, lower: np.linalg.qr(np.vstack([upper, lower]), mode="r"),
    )
    return np.pad(root, ((0, root.shape[1] - len(root)), (0, 0)))


def row_norms(x: Array) -> Array:
    if (own := coded(x)) is not None:
        return np.asarray(np.sqrt(own.squared() @ np.ones(x.shape[1])))
    norms: Array = np.sqrt(np.einsum("ij,ij->i", x, x))
    return norms


def unit_rows(x: Array) -> Array:
    """Each row scaled to length one; rows of zeros stay so."""
    scaled: Array = x / np.maximum(row_norms(x), 1e-300)[:, None]
    return scaled


def gram(x: Array, weights: Array, dtype: DTypeLike = float) -> Array:
    """X' diag(weights) X, for weights that are not negative."""
    if (own := coded(x)) is not None:
        return own.gram(weights)
    scaled = x.T.astype(dtype, copy=False) * np.sqrt(weights).astype(dtype, copy=False)
    return np.asarray(np.dot(scaled, scaled.T), float)

"""Factorisations that stay accurate when columns are badly scaled."""

from collections.abc import Callable
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.low_rank import Arrow, LowRank, arrow, low_rank
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import coded


def whitener(matrix: Array) -> Array:
    """An upper triangular W with W' M W = I, so that W W' is the inverse of M.

    A matrix that is singular to rounding gives a finite W, which `condition` then shows up.
    Raises `LinAlgError` if the matrix is plainly indefinite. The W of an `Arrow` is not triangular.
    """
    if (own := arrow(matrix)) is not None:
        return _arrow_whitener(own)
    diagonal = np.abs(matrix.diagonal())
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    unit = matrix * scale * scale[:, None]
    try:
        lower = np.linalg.cholesky(unit)
    except np.linalg.LinAlgError:
        lower = np.linalg.cholesky(unit + 1e-13 * len(unit) * np.eye(len(unit)))
    white: Array = _inverse_of_upper(lower.T) * scale[:, None]
    return white


def _inverse_of_upper(upper: Array) -> Array:
    """By halves, in a quarter of the operations that NumPy's inverse of any matrix takes."""
    if (half := len(upper) // 2) < 32:
        return np.linalg.inv(upper)
    inverse = np.zeros(upper.shape)
    inverse[:half, :half] = first = _inverse_of_upper(upper[:half, :half])
    inverse[half:, half:] = second = _inverse_of_upper(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ second
    return inverse


def _arrow_whitener(matrix: Arrow) -> Array:
    own, slopes, rest = matrix.eliminated()
    levels, others, rank = matrix.levels, matrix.others, len(own.right)
    rounding = np.diag(1e-15 * matrix.diagonal()[others])  # relative to what the levels took away
    try:
        white = whitener(rest + rounding)
    except np.linalg.LinAlgError:
        white = whitener(rest + 100 * len(matrix) * rounding)
    left, right = np.zeros((2, len(matrix), rank + len(others)))
    left[levels], left[others, rank:] = np.hstack([own.left, -slopes @ white]), white
    right[levels, :rank], right[others, rank:] = own.right.T, np.eye(len(others))
    return LowRank(levels, levels, own.values, left, right.T).array


def condition(matrix: Array, white: Array) -> float:
    """The largest variance inflation factor: how far solving with `matrix` magnifies rounding."""
    diagonal = matrix.diagonal()
    return float((row_norms(white) ** 2 * diagonal).max()) if diagonal.all() else np.inf


def positive_definite(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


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
    if (thin := low_rank(x)) is not None:
        return np.sqrt(thin.row_squares())
    norms: Array = np.sqrt(np.einsum("ij,ij->i", x, x))
    return norms


def leverages(x: Array, white: Array) -> Array:
    """The squared length of each row of ``x @ white``."""
    own, thin = coded(x), low_rank(white)
    if own is None or thin is None or not np.array_equal(thin.rows, own.factors[0].columns):
        return np.asarray(row_norms(x @ white) ** 2)
    marks = own.factors[0]
    values = marks.times(np.append(thin.values, 0)[marks.codes])
    columns = np.append(thin.columns, 0)[marks.codes]
    return LowRank(np.arange(len(x)), columns, values, x @ thin.left, thin.right).row_squares()


def unit_rows(x: Array) -> Array:
    """Each row scaled to length one; rows of zeros stay so."""
    scaled: Array = x / np.maximum(row_norms(x), 1e-300)[:, None]
    return scaled


def gram(x: Array, weights: Array, dtype: DTypeLike = float) -> Array:
    """X' diag(weights) X, for weights that are not negative. That of codes is an `Arrow`."""
    if (own := coded(x)) is not None:
        return cast(Array, Arrow.gram(own, weights))
    scaled = x.T.astype(dtype, copy=False) * np.sqrt(weights).astype(dtype, copy=False)
    return np.asarray(np.dot(scaled, scaled.T), float)

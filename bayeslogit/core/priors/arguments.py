"""The numbers in a stated prior, which may be labelled by term."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError

type Stated = ArrayLike | Mapping[str, float] | Mapping[str, Mapping[str, float]]
type Labels = dict[str, tuple[str, ...]]  # by argument: the term that each of its values is for


def numbers(
    name: str, value: Stated, labels: Labels, positive: bool = False, ndim: int = 1
) -> Array:
    """The checked values of one argument. Its labels, if it has any, are entered in `labels`."""
    try:
        if isinstance(value, Mapping):
            value = pd.Series(value) if ndim == 1 else pd.DataFrame(value)
        found = np.array(value, dtype=float)
    except (TypeError, ValueError):
        found = np.array(np.nan)
    lowest = 1e-100 if positive else -1e100
    if found.ndim > ndim or not found.size or not ((found >= lowest) & (found <= 1e100)).all():
        kind = "positive, finite" if positive else "finite"
        raise DataError(f"A prior's {name} must hold {kind} numbers, not {value!r}.")
    if not isinstance(value, pd.Series | pd.DataFrame):
        return found
    # Rows or columns that are just numbered in order have no labels.
    axes = [list(map(str, axis)) for axis in value.axes if list(axis) != list(range(len(axis)))]
    if axes:
        if len(set(axes[0])) < len(axes[0]) or sorted(axes[0]) != sorted(axes[-1]):
            sides = ", in its rows and in its columns" if ndim == 2 else ""
            raise DataError(f"A prior's {name} must name each term once{sides}.")
        labels[name] = tuple(axes[0])
    return found[:, pd.Index(axes[1]).get_indexer(pd.Index(axes[0]))] if len(axes) == 2 else found


def covariance(value: Stated, labels: Labels) -> Array:
    """As `numbers`, for a covariance matrix."""
    cov = numbers("cov", value, labels, ndim=2)
    if cov.ndim == 2 and cov.shape[0] == cov.shape[1] and (np.diag(cov) > 0).all():
        sd = np.sqrt(np.diag(cov))
        correlation = cov / np.outer(sd, sd)
        if np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-14:
            return cov
    raise DataError("A prior's cov must be a square, symmetric, positive definite matrix.")


def source(values: Array, labels: tuple[str, ...] | None) -> str:
    """Python source for the numbers, whole ones without a decimal point."""
    if not values.ndim:
        return repr(float(values)).removesuffix(".0")
    items = [source(item, labels) for item in values]
    if labels is None:
        return f"[{', '.join(items)}]"
    return "{" + ", ".join(f"{k!r}: {v}" for k, v in zip(labels, items, strict=True)) + "}"

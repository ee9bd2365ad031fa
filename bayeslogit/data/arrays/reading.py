"""A matrix and its outcome as usable rows, whether they come from NumPy, pandas or Dask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import TILE, Array, Block, Rows
from bayeslogit.core.rows.parts import InMemory
from bayeslogit.data.arrays.design import ArrayDesign
from bayeslogit.data.arrays.matrices import as_floats, as_matrix, default_names
from bayeslogit.data.arrays.partitions import lazy_matrix, partitions
from bayeslogit.data.columns import Values, read_column, refuse_infinite
from bayeslogit.data.frames import as_vector, common_index, is_dask, resolution, unused_name
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.data.outcome import read_outcome
from bayeslogit.data.tally import Count
from bayeslogit.data.usable import Passes, Roles, Usable, screen
from bayeslogit.data.variables import Extent, Variable, numeric_variable
from bayeslogit.data.weighting import Weighting
from bayeslogit.errors import DataError


class Matrix:
    """The arguments of `from_arrays`, named and split into parts.

    `beside` has the trials, weights, offset, cluster and strata, in that order.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        beside: dict[str, Any],
        weighting: Weighting,
        names: Sequence[str] | None,
    ) -> None:
        if pd.api.types.is_scalar(y):
            raise DataError(f"y must hold the outcome of each row of X, but is {y!r:.40}.")
        x = lazy_matrix(x) if is_dask(x) else as_matrix(x)
        self.terms = _terms(x, names)
        self.resolution = resolution(x.dtypes if hasattr(x, "dtypes") else [x.dtype])
        label = getattr(y, "name", None) if hasattr(y, "index") else None
        given = {"y": y, **beside}
        columns: dict[str, str] = {}
        for role, values in given.items():
            if isinstance(values, str):
                raise DataError(f"With arrays, {role} must be values, not a column's name.")
            if values is not None:
                name = label if role == "y" and isinstance(label, str) and label else role
                columns[role] = unused_name(name, (*self.terms, *columns.values()))
        trials, weights, offset, cluster, strata = map(columns.get, beside)
        self.roles = Roles(columns["y"], trials, weights, offset, cluster, strata, weighting)
        vectors = {name: given[role] for role, name in columns.items()}
        if not is_dask(x) and any(map(is_dask, vectors.values())):
            raise DataError("X is in memory, so the other arrays must be too: call .compute().")
        raw = partitions(x, vectors) if is_dask(x) else InMemory([(x, vectors, 0)])
        self.passes = Passes(raw, partial(_usable, self.roles, self.terms))

    def design(self, scans: "list[Scan]", cases: float) -> ArrayDesign:
        """The design. In memory, the variables are described only if someone asks for them."""
        ones = np.logical_and.reduce([scan.ones for scan in scans]).nonzero()[0]
        intercept = int(ones[0]) if len(ones) else None
        describe = partial(_variables, self.terms, intercept, cases)
        measure = partial(_extents, self.terms)
        variables = (
            (lambda: describe(self.passes.parts.collect(measure)))
            if self.passes.parts.in_memory
            else describe([scan.extents for scan in scans])
        )
        return ArrayDesign(self.terms, intercept, self.roles.offset, variables)


@dataclass(frozen=True)
class Scan:
    """What the first pass finds in one part of a matrix."""

    count: Count
    ones: Array
    extents: list[Extent]

    @classmethod
    def of(cls, terms: Sequence[str], in_memory: bool, usable: Usable) -> "Scan":
        extents = [] if in_memory else _extents(terms, usable)
        assert usable.ones is not None
        return cls(Count.of(usable), usable.ones, extents)


def _terms(x: Any, names: Sequence[str] | None) -> tuple[str, ...]:
    labels = getattr(x, "columns", None)
    width = x.shape[1] if labels is None else len(labels)
    if width > MAX_COEFFICIENTS:
        raise too_many_coefficients(f"X has {width:,} columns", "Use fewer columns")
    if not width:
        raise DataError("X has no columns. For an intercept alone, give a column of ones.")
    if names is None and labels is None:
        return default_names(width)
    terms = tuple(map(str, labels if names is None else names))  # type: ignore[arg-type]
    if len(terms) != width or len(set(terms)) != width:
        raise DataError(f"The {width:,} columns of X need as many different names.")
    return terms


def _usable(roles: Roles, terms: Sequence[str], raw: tuple[Any, dict[str, Any], int]) -> Usable:
    given, vectors, start = raw
    labels = common_index({"X": given, **vectors})
    x = as_floats(given, terms)
    if labels is None and start:
        labels = pd.RangeIndex(start, start + len(x))
    columns: dict[str, Values] = {}
    for name, values in vectors.items():
        vector = as_vector(name, values, len(x))
        if name == roles.outcome:
            column = read_outcome(vector, counts=roles.trials is not None)
        else:
            column = read_column(vector, as_labels=name in roles.units)
        columns[name] = column.copy() if isinstance(column, np.ndarray) else column
    finite, ones = _glance(x)
    absent = {} if finite else _absent(terms, x)
    usable = screen(roles, columns, len(x), absent, labels=labels, x=x)
    if usable.x is not None and usable.x is not x:
        finite, ones = _glance(usable.x)
    if not finite:
        usable.apply(partial(_refuse_infinite, terms))
    return replace(usable, ones=ones)


def _glance(x: Array) -> tuple[bool, Array]:
    """Whether all values are surely finite, and which columns are all ones, in one quick read."""
    ones = (x[:: max(len(x) // 16, 1)] == 1).all(axis=0)
    candidates = ones.nonzero()[0]

    def look(tile: Array) -> Array:
        faults = [not np.isfinite(tile).all(), *((tile[:, j] != 1).any() for j in candidates)]
        return np.array(faults)

    if x.size <= TILE:
        faults = look(x)
    else:
        rows = Rows(InMemory([Block(x, x[:, 0])]), *x.shape)
        faults = rows.sum(lambda block: look(block.x))
    ones[candidates] = ~faults[1:]
    return not faults[0], ones


def _absent(terms: Sequence[str], x: Array) -> dict[str, Array]:
    gaps = np.isnan(x)
    return {terms[j]: gaps[:, j] for j in gaps.any(axis=0).nonzero()[0].tolist()}


def _refuse_infinite(terms: Sequence[str], usable: Usable) -> None:
    assert usable.x is not None
    for name, column in zip(terms, usable.x.T, strict=True):
        refuse_infinite(name, column)


def _extents(terms: Sequence[str], usable: Usable) -> list[Extent]:
    assert usable.x is not None
    columns = zip(terms, usable.x.T, strict=True) if len(usable) else ()
    return [Extent.of(name, np.ascontiguousarray(column), usable.cases) for name, column in columns]


def _variables(
    terms: Sequence[str], intercept: int | None, cases: float, extents: list[list[Extent]]
) -> dict[str, Variable]:
    return {
        name: numeric_variable([part[j] for part in extents if part], cases)
        for j, name in enumerate(terms)
        if j != intercept
    }

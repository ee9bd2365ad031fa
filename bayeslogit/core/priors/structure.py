"""What the columns of a model matrix are made of, which the default prior must know.

Every column is a function of some factors' levels, times a product of numeric predictors. Whatever
the coding, the model is therefore a sum of the components of an analysis of variance, each with a
slope for some of those products.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayeslogit.core.low_rank import LowRank
from bayeslogit.core.rows import Array, Rows

type Product = tuple[int, ...]  # numeric predictors, as sorted columns; () is the constant
type Component = dict[Product, Array]  # by product: orthonormal contrasts by the user's terms


@dataclass(frozen=True)
class Structure:
    """A model's columns, free of their coding and order.

    Attributes
    ----------
    rows
        The model's rows, followed by one more column for each numeric predictor that is not a
        column on its own (`x` in ``y ~ g:x``). Usually there is none.
    components
        By the set of factors involved: the matrices that take the coefficients to that component's
        contrasts. The empty set holds the intercept and the average slopes.
    parents
        By numeric predictor: the simpler products of its own variables. ``I(year ** 2)`` has
        ``year``.
    declares_factors
        Whether the user had a way to say which columns are levels of one factor.
    """

    rows: Rows
    components: dict[frozenset[str], Component]
    parents: dict[int, tuple[Product, ...]] = field(default_factory=dict)
    declares_factors: bool = True

    @property
    def width(self) -> int:
        """How many of the rows' columns are the model's own."""
        slopes = (each for component in self.components.values() for each in component.values())
        return int(next(slopes, np.empty((0, 0))).shape[1])

    @classmethod
    def of_matrix(cls, rows: Rows, intercept: int | None) -> "Structure":
        """Of columns about which nothing is known."""
        unit = np.eye(rows.width)
        slopes: Component = {
            () if j == intercept else (j,): row[None] for j, row in enumerate(unit)
        }
        return cls(rows, {frozenset(): slopes}, declares_factors=False)


class Crossing(NamedTuple):
    """Columns that cross some factors' codings, the first changing fastest, times one product.

    Each of the `tables` has a row for each of a factor's columns, and an entry for each level.
    A factor of many levels that is in no other term has `dummies` instead: its name, and each
    level's column, or one past the last for the reference.
    """

    columns: Sequence[int]
    tables: Mapping[str, Array]
    product: Product
    dummies: tuple[str, Array] | None = None


def components_of(crossings: Sequence[Crossing], width: int) -> dict[frozenset[str], Component]:
    """Split the columns into main effects and interactions, over the full grid of levels."""
    components: dict[frozenset[str], Component] = {frozenset(): {}}
    for columns, tables, product, dummies in crossings:
        if dummies is not None:
            mean, components[frozenset(dummies[:1])] = _of_dummies(
                np.array(columns), dummies[1], width
            )
            components[frozenset()][()] = components[frozenset()].get((), 0) + mean
            continue
        names = sorted(tables)
        positions = np.reshape(columns, [len(table) for table in tables.values()], order="F")
        positions = positions.transpose([list(tables).index(name) for name in names]).ravel()
        contrasts = {name: _contrasts(table) for name, table in tables.items()}
        for size in range(len(names) + 1):
            for chosen in combinations(names, size):
                sides = [contrasts[n] if n in chosen else tables[n].mean(1)[None] for n in names]
                shares = reduce(np.kron, sides) if sides else np.ones((1, 1))
                if len(shares):  # a factor of one level has no contrasts
                    component = components.setdefault(frozenset(chosen), {})
                    if product not in component:
                        component[product] = np.zeros((len(shares), width))
                    component[product][:, positions] += shares
    return components


def level_spread(levels: int) -> float:
    """The sd of a factor's orthonormal contrasts, in units of a slope's.

    Two levels then differ by one slope's sd, and any two of many by the root of two times that.
    """
    return float(np.sqrt(1 - 1 / levels))


def _of_dummies(columns: Array, marked: Array, width: int) -> tuple[Array, Component]:
    """The mean of many levels, and their `_contrasts`, which are not written out."""
    levels, has = len(marked), marked < len(columns)
    total, first = (
        np.bincount(columns[m[m < len(columns)]], None, width) for m in (marked, marked[:1])
    )
    shift = (total + np.sqrt(levels) * first) / (levels + np.sqrt(levels))
    rows = np.flatnonzero(has[1:])
    ones = np.ones(len(rows)), np.ones((levels - 1, 1))
    contrasts = LowRank(rows, columns[marked[1:][rows]], *ones, -shift[None])
    return total[None] / levels, {(): contrasts / level_spread(levels)}


def _contrasts(table: Array) -> Array:
    """Orthonormal sum-to-zero contrasts of each column's levels, over their sd: a row each."""
    effects, levels = table.T, table.shape[1]
    # The reflection that takes the constant to the first axis leaves contrasts on the others.
    shift = (effects.sum(axis=0) + np.sqrt(levels) * effects[0]) / (levels + np.sqrt(levels))
    return np.asarray((effects[1:] - shift) / level_spread(levels))

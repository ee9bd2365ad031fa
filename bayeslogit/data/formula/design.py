"""The design of a model that is given by a formula."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.core.rows.coded import Coded, Marks
from bayeslogit.core.threads import thread_map
from bayeslogit.data.columns import RowError, Values
from bayeslogit.data.design import Design
from bayeslogit.data.formula.expressions import State, Transformed, not_finite
from bayeslogit.data.formula.grouping import Levels
from bayeslogit.data.formula.layout import Coding, Column, Dummies, lay_out, many_dummies
from bayeslogit.data.formula.terms import Formula, Varying, parse_formula
from bayeslogit.data.frames import Table, as_rows
from bayeslogit.data.groups import GroupTerm, groupings_of
from bayeslogit.data.limits import MAX_GROUP_COLUMNS
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError

_TILE_ROWS = 2**15  # so that the steps of an expression stay in the cache
_TILE_NUMBERS = 2**21


class FormulaDesign(Design):
    """A formula with its variables, and the state of its factors and transforms.

    `layout` has the columns of the matrix, and `slopes` those of each group term. If the intercept
    is `implied`, factors are coded as if it were there, but it has no column.
    """

    def __init__(
        self,
        parsed: Formula,
        variables: dict[str, Variable],
        state: State,
        offset: str | None,
        levels: Levels,
        implied: bool = False,
    ) -> None:
        if implied and parsed.terms[0]:
            parsed = replace(parsed, terms=((), *parsed.terms))
        self.parsed, self._variables, self.state = parsed, variables, state
        self.layout, self.implied = lay_out(parsed, variables, state)[implied:], implied
        self.formula, self.offset = parsed.text, offset
        self.terms = tuple(column.name for column in self.layout)
        self.intercept = None if implied or parsed.terms[0] else 0
        taken = (*variables, *parsed.reserved, parsed.outcome.text)
        self.ids, self.groupings = parsed.ids, groupings_of(levels, taken)
        self.slopes = [lay_out(group.formula, variables, state) for group in parsed.groups]
        self.groups = tuple(map(self._group_term, parsed.groups, self.slopes))

    def _group_term(self, group: Varying, layout: Sequence[Column]) -> GroupTerm:
        if len(layout) > MAX_GROUP_COLUMNS:
            raise DataError(
                f"{group.text} has {len(layout):,} columns before its bar, and the limit is "
                f"{MAX_GROUP_COLUMNS}. For a factor f with many levels, write (1 | site/f)."
            )
        return GroupTerm(
            self.groupings[group.factor],
            tuple(column.name for column in layout),
            group.correlated and len(layout) > 1,
            tuple(frozenset(column.variables) for column in layout),
        )

    @property
    def all_columns(self) -> list[Column]:
        """Those of the matrix, and then those of the group terms."""
        return [*self.layout, *(column for layout in self.slopes for column in layout)]

    @property
    def variables(self) -> dict[str, Variable]:
        return self._variables

    @cached_property
    def uses(self) -> tuple[frozenset[str], ...]:
        return tuple(frozenset(column.variables) for column in self.layout)

    @property
    def factors(self) -> list[str]:
        """The variables that are coded level by level, in a term of their own."""
        alone = (column.factors[0][0] for column in self.layout if len(column.factors) == 1)
        names = (coding.expression.column for coding in dict.fromkeys(alone) if coding.levels)
        return [name for name in dict.fromkeys(names) if name]

    @cached_property
    def computes(self) -> bool:
        """Whether the matrix does arithmetic, which can fail on finite values."""
        numbers = (sum(not c.levels for c, _ in column.factors) for column in self.all_columns)
        return max(numbers, default=0) > 1 or not all(
            part.column for part in self.parsed.components
        )

    def table(self, new: Any) -> Table:
        return Table(as_rows(new, [*self.variables, *self.ids]))

    def matrix(self, columns: Mapping[str, Values], count: int) -> Array:
        if not self._dummies:
            return self._matrix(self.layout, columns, count)
        factors = []
        for each in self._dummies:
            values = self._matrix([each.rest], columns, count)[:, 0] if each.rest.factors else None
            factors.append(Marks(np.array(each.positions), each.codes(columns, self.state), values))
        dense = self._matrix([self.layout[j] for j in self._dense], columns, count)
        return Coded.of(dense, self._dense, factors)

    @cached_property
    def _dummies(self) -> list[Dummies]:
        return many_dummies(self.layout)

    @cached_property
    def _dense(self) -> Array:
        """The positions of the columns that are not among `_dummies`."""
        marked = [position for each in self._dummies for position in each.positions]
        return np.delete(np.arange(len(self.layout)), marked)

    def group_matrices(self, columns: Mapping[str, Values], count: int) -> list[Array]:
        return [self._matrix(layout, columns, count) for layout in self.slopes]

    def _matrix(self, layout: Sequence[Column], columns: Mapping[str, Values], count: int) -> Array:
        _check_memory(count, len(layout))
        x = np.empty((count, len(layout)), order="F")
        self._by_tiles(layout, columns, count, x)
        return x

    def check(self, columns: Mapping[str, Values], count: int) -> None:
        if self.computes and self._dummies:
            self.matrix(columns, count)
            self.group_matrices(columns, count)
        elif self.computes:
            self._by_tiles(self.all_columns, columns, count, None)

    def _by_tiles(
        self, layout: Sequence[Column], columns: Mapping[str, Values], count: int, x: Array | None
    ) -> None:
        """Fill a matrix. With none to fill, each tile is computed and then dropped."""
        size = min(_TILE_ROWS, _TILE_NUMBERS // max(len(layout), 1))

        def fill(start: int) -> None:
            rows = slice(start, min(start + size, count))
            out = np.empty((rows.stop - start, len(layout)), order="F") if x is None else x[rows]
            try:
                self._fill(out, layout, {name: values[rows] for name, values in columns.items()})
            except RowError as error:
                raise error.at(start + error.row) from None

        if count > size:
            thread_map(fill, range(0, count, size))
        elif count:
            fill(0)

    def _fill(self, x: Array, layout: Sequence[Column], values: Mapping[str, Values]) -> None:
        coded: dict[Coding, Array] = {}
        for out, column in zip(x.T, layout, strict=True):
            for coding, _ in column.factors:
                if coding not in coded:
                    coded[coding] = coding.columns(values, self.state)
            first, *others = [coded[coding][i] for coding, i in column.factors] or [1.0]
            out[:] = first
            if others:
                with np.errstate(all="ignore"):
                    for other in others:
                        out *= other
                if not (finite := np.isfinite(out)).all():
                    raise not_finite(column.name, column.variables, values, int(finite.argmin()))

    def with_columns(self, extra: Sequence[Column]) -> "FormulaDesign":
        """The same design, with more columns after its own."""
        wider = copy(self)
        for stale in ("_dummies", "_dense"):
            vars(wider).pop(stale, None)
        wider.layout = [*self.layout, *extra]
        wider.terms = tuple(column.name for column in wider.layout)
        return wider

    def to_json(self) -> dict[str, Any]:
        groups = [{"ids": list(k), "levels": list(g.levels)} for k, g in self.groupings.items()]
        return (
            super().to_json()
            | {
                "columns": list(self.parsed.columns),
                "reserved": list(self.parsed.reserved),
                "state": dict(self.state),
            }
            | ({"groups": groups} if groups else {})
            | ({"implied_intercept": True} if self.implied else {})
        )

    @classmethod
    def rebuild(cls, saved: dict[str, Any], variables: dict[str, Variable]) -> "FormulaDesign":
        """The design that `to_json` described."""
        parsed = parse_formula(saved["formula"], saved["columns"], saved["reserved"])
        ordered = {name: variables[name] for name in parsed.variables}
        levels = {tuple(group["ids"]): group["levels"] for group in saved.get("groups", ())}
        levels = {key: levels[key] for key in parsed.groupings}
        if not all(0 < len(set(map(str, own))) == len(own) for own in levels.values()):
            raise DataError("The saved model's design is damaged: its groups are not distinct.")
        implied = bool(saved.get("implied_intercept"))
        design = cls(parsed, ordered, saved["state"], saved["offset"], levels, implied)
        learnt = {e.text for c in parsed.components for e in c.walk() if isinstance(e, Transformed)}
        if list(design.terms) != saved["terms"] or not learnt <= saved["state"].keys():
            raise DataError("The saved model's design is damaged: its formula and terms disagree.")
        return design


def _check_memory(count: int, width: int) -> None:
    size = 8 * count * width
    if hasattr(os, "sysconf") and size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise DataError(
            f"A matrix of {count:,} rows by {width:,} coefficients needs {size / 1e9:,.0f} GB, "
            "more than this machine has. Use fewer levels, or a Dask frame with small partitions."
        )

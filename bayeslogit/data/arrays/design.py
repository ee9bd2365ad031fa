"""The design of a model that is given as a matrix."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.arrays.matrices import as_matrix, default_names
from bayeslogit.data.columns import Values
from bayeslogit.data.design import NUMERIC, Design
from bayeslogit.data.frames import Table, as_rows, is_table
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError


class ArrayDesign(Design):
    """Columns that are used as given. `variables` may be a function, to describe them on demand."""

    formula = None

    def __init__(
        self,
        terms: Sequence[str],
        intercept: int | None,
        offset: str | None,
        variables: dict[str, Variable] | Callable[[], dict[str, Variable]],
    ) -> None:
        self.terms, self.intercept, self.offset = tuple(terms), intercept, offset
        self._variables = variables

    def __getstate__(self) -> dict[str, Any]:
        """Describe the variables now, so that a pickle does not take the rows along."""
        return self.__dict__ | {"_variables": self.variables}

    @property
    def variables(self) -> dict[str, Variable]:
        if callable(self._variables):
            self._variables = self._variables()
        return self._variables

    @cached_property
    def inputs(self) -> Mapping[str, Variable]:
        return dict.fromkeys(self.terms, NUMERIC)

    @cached_property
    def uses(self) -> tuple[frozenset[str], ...]:
        return tuple(
            frozenset([] if j == self.intercept else [name]) for j, name in enumerate(self.terms)
        )

    def matrix(self, columns: Mapping[str, Values], count: int) -> Array:
        return np.array([columns[name] for name in self.terms]).T

    def table(self, new: Any) -> Table:
        """Columns are found by name where both sides have names, and otherwise by position."""
        given, new = new, as_rows(new, self.inputs)
        if is_table(new):
            table = Table(new)
            unnamed = self.terms == default_names(len(self.terms))
            if not unnamed or any(map(table.has, self.terms)):
                if self.intercept is not None and not table.has(self.terms[self.intercept]):
                    table.include("intercept", 1.0, self.terms[self.intercept])
                return table
            new = table.frame(table.names)
        x = as_matrix(new)
        if x.shape[1] == 1 and len(x) == len(self.terms) and np.ndim(given) == 1:
            x = np.asarray(x).T  # one row, not one column
        if x.shape[1] != len(self.terms):
            raise DataError(
                f"The model has {len(self.terms)} columns, but the new rows have {x.shape[1]}. "
                "Give the same columns as in X, any column of ones included."
            )
        if isinstance(x, pd.DataFrame):
            return Table(x.set_axis(self.terms, axis=1))
        return Table(pd.DataFrame(x, columns=self.terms, copy=False), labelled=False)

    @classmethod
    def rebuild(cls, saved: dict[str, Any], variables: dict[str, Variable]) -> "ArrayDesign":
        """The design that `to_json` described."""
        return cls(saved["terms"], saved["intercept"], saved["offset"], variables)

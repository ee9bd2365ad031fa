"""What each predictor is, learnt from summaries of the parts of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import (
    Labels,
    Level,
    Values,
    as_labels,
    as_levels,
    as_numbers,
    refuse_infinite,
)
from bayeslogit.data.dates import as_periods


@dataclass(frozen=True)
class Variable:
    """A predictor as the training rows had it.

    Attributes
    ----------
    kind
        "numeric", "binary" (a 0/1 or boolean column) or "factor".
    levels
        A factor's levels with the reference first, or 0 and 1 for a binary variable.
    low, high, mean
        The range and the mean over all cases; NaN for a factor.
    order
        The declared levels of an ordered factor, lowest first, if the formula ranks them.
    starts
        For dates that the formula cuts into periods: the first instant of each of the `levels`.
    """

    kind: Literal["numeric", "binary", "factor"]
    levels: tuple[Level, ...] = ()
    low: float = np.nan
    high: float = np.nan
    mean: float = np.nan
    order: tuple[Level, ...] = ()
    starts: tuple[int, ...] = ()

    def conform(self, name: str, values: Values) -> Values:
        """A column as this variable: numbers, or codes of its levels."""
        if self.kind != "factor":
            return as_numbers(name, values)
        if self.starts:
            return as_periods(name, as_labels(values), self.levels, self.starts)
        labels = as_levels(name, values, self.levels)
        return replace(labels, order=self.order) if self.order else labels

    def to_pandas(self, values: Values) -> Any:
        """A conformed column, as a frame holds it."""
        if isinstance(values, Labels):
            return pd.Categorical.from_codes(values.codes, dtype=self._dtype, validate=False)
        return values

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(list(self.levels))

    def to_json(self) -> dict[str, Any]:
        numbers = {"low": self.low, "high": self.high, "mean": self.mean}
        ranks = {"order": self.order, "starts": self.starts}
        return (
            {"kind": self.kind, "levels": list(self.levels)}
            | {key: value for key, value in numbers.items() if np.isfinite(value)}
            | {key: list(value) for key, value in ranks.items() if value}
        )

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Variable":
        fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in saved.items()}
        return cls(**fields)


@dataclass(frozen=True)
class Extent:
    """A summary of some numbers."""

    low: float
    high: float
    total: float
    binary: bool

    @classmethod
    def of(cls, name: str, values: Array, cases: Array | None) -> "Extent":
        low, high = float(values.min()), float(values.max())
        if low == -np.inf or high == np.inf:
            refuse_infinite(name, values)
        binary = {low, high} <= {0, 1} and bool(((values == 0) | (values == 1)).all())
        with np.errstate(all="ignore"):
            total = values.sum() if cases is None else np.einsum("i,i", values, cases)
        return cls(low, high, float(total), binary)


def numeric_variable(extents: Sequence[Extent], cases: float) -> Variable:
    """The variable that these summaries of all the cases describe."""
    binary = all(extent.binary for extent in extents)
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
    mean = min(max(sum(extent.total for extent in extents) / cases, low), high)
    return Variable("binary" if binary else "numeric", (0, 1) if binary else (), low, high, mean)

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
    as_levels,
    as_numbers,
    refuse_infinite,
)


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
    """

    kind: Literal["numeric", "binary", "factor"]
    levels: tuple[Level, ...] = ()
    low: float = np.nan
    high: float = np.nan
    mean: float = np.nan

    def conform(self, name: str, values: Values) -> Values:
        """A column as this variable: numbers, or codes of its levels."""
        if self.kind == "factor":
            return as_levels(name, values, self.levels)
        return as_numbers(name, values)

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
        return {"kind": self.kind, "levels": list(self.levels)} | {
            key: value for key, value in numbers.items() if np.isfinite(value)
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Variable":
        return replace(cls(**saved), levels=tuple(saved["levels"]))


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

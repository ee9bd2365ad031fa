"""Interval arithmetic: bounds on an expression, from bounds on what it is made of."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array


@dataclass(frozen=True)
class Interval:
    """Arrays of lower and upper ends."""

    low: Array
    high: Array

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval(self.low - other.high, self.high - other.low)

    def __rsub__(self, number: float) -> "Interval":
        return Interval(number - self.high, number - self.low)

    def __mul__(self, size: "Interval") -> "Interval":
        """The product with a quantity that is never negative."""
        low = np.minimum(self.low * size.low, self.low * size.high)
        return Interval(low, np.maximum(self.high * size.low, self.high * size.high))

"""A smooth function as a table of cubics, which is several times as quick as SciPy's own."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array


@dataclass(frozen=True)
class Table:
    """Taylor's polynomials about knots that are 1 / `density` apart, from `low` to `high`.

    `terms` has a row for each power of the distance from the knot, counted in knots. Beyond its
    ends the function is held constant.
    """

    low: float
    high: float
    density: int
    terms: Array

    def __call__(self, t: Array) -> Array:
        """The function's values, in the precision of the `terms`. It overwrites `t`."""
        np.clip(t, self.low, self.high, out=t)
        t *= self.density
        spare = np.rint(t)
        t -= spare
        spare -= self.low * self.density
        with np.errstate(invalid="ignore"):  # a nan is read from any knot, and stays nan
            knots = spare.astype(np.intp)
        result: Array = self.terms[-1].take(knots, mode="clip")
        for term in self.terms[-2::-1]:
            result *= t
            result += term.take(knots, mode="clip", out=spare)
        return result

"""Spline bases. The knots are placed here, from all parts of the data; libraries evaluate them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import RowError
from bayeslogit.data.formula.transforms import Transform, whole_number
from bayeslogit.data.limits import MAX_COEFFICIENTS, MAX_DEGREE, MAX_DISTINCT_ON_DASK
from bayeslogit.errors import DataError


@dataclass(frozen=True)
class Spline:
    """What the kinds of spline share.

    `knots` lists the inner knots if the formula gave them. If it gave `df`, it is the number of
    inner knots to place at quantiles of the data.
    """

    text: str
    knots: tuple[float, ...] | int
    lower: float | None
    upper: float | None
    extrapolation: str

    def __post_init__(self) -> None:
        numbers = (
            *(bound for bound in (self.lower, self.upper) if bound is not None),
            *self._given,
        )
        if not all(isinstance(number, int | float) for number in numbers):
            raise DataError(f"In {self.text}, the knots and bounds must be numbers.")
        if self.extrapolation not in ("raise", "clip", "extend"):
            raise DataError(f"In {self.text}, extrapolation must be 'raise', 'clip' or 'extend'.")

    @property
    def _given(self) -> tuple[float, ...]:
        return () if isinstance(self.knots, int) else self.knots

    @property
    def _inner(self) -> int:
        return self.knots if isinstance(self.knots, int) else len(self.knots)

    @property
    def _needs_all_values(self) -> bool:
        return self._inner > len(self._given)

    def summarise(self, x: Array, cases: Array | None, in_memory: bool) -> tuple[Array, Array, int]:
        """The distinct values and their weights, or just the extremes where those will do."""
        if not self._needs_all_values:
            return np.array([x.min(), x.max()]), np.ones(2), 2
        values, counts = _totals(x, cases)
        if not in_memory and len(values) > MAX_DISTINCT_ON_DASK:
            raise DataError(
                f"{self.text} cannot be computed on Dask: it needs every value of its column in "
                "one place. Write ns(column, knots=[...]) or bs(column, knots=[...]), which need "
                "only the column's range."
            )
        return values, counts, len(x)

    def _distribution(self, summaries: list[Any]) -> tuple[Array, Array]:
        values, counts = summaries[0][:2]
        if len(summaries) > 1:
            values, counts = _totals(*(np.concatenate([s[i] for s in summaries]) for i in (0, 1)))
        # Weights that average less than one do not count rows, so only their proportions matter.
        return values, counts * max(1, sum(s[2] for s in summaries) / counts.sum())

    def _place(self, values: Array, counts: Array) -> list[float]:
        """All the knots, the bounds included. Inner ones are at quantiles unless they are given."""
        lower = values[0] if self.lower is None else self.lower
        upper = values[-1] if self.upper is None else self.upper
        inside = (lower <= values) & (values <= upper)
        inner: Any = sorted(self._given)
        if lower < upper and inside.any() and self._inner > len(inner):
            inner = _quantiles(values[inside], counts[inside], self._inner)
        knots = [float(knot) for knot in (lower, *inner, upper)]
        if lower >= upper or len(inner) != self._inner or knots != sorted(knots):
            raise DataError(
                f"{self.text} needs varying values, and knots between its bounds, "
                f"{lower:.15g} and {upper:.15g}."
            )
        return knots

    def _within(self, x: Array, knots: list[float]) -> Array:
        lower, upper = knots[0], knots[-1]
        if self.extrapolation == "raise" and (outside := (x < lower) | (x > upper)).any():
            row = int(outside.argmax())
            raise RowError(
                f"{self.text} covers {lower:.15g} to {upper:.15g}, but gets {x[row]:.15g}",
                row,
                "Fit with a wider lower_bound and upper_bound, or with extrapolation='extend'",
            )
        return x.clip(lower, upper) if self.extrapolation == "clip" else x


@dataclass(frozen=True)
class BSpline(Spline):
    """``bs``: B-splines, as in R."""

    degree: int
    spans_intercept: bool

    @property
    def names(self) -> Sequence[int]:
        return range(not self.spans_intercept, self._inner + self.degree + 1)

    def learn(self, summaries: list[Any]) -> dict[str, Any]:
        return {"knots": self._place(*self._distribution(summaries))}

    def apply(self, x: Array, state: dict[str, Any]) -> Array:
        from formulaic.transforms import basis_spline

        lower, *_, upper = knots = state["knots"]
        padded = [lower] * self.degree + knots + [upper] * self.degree
        basis = basis_spline(
            self._within(x, knots),
            degree=self.degree,
            include_intercept=self.spans_intercept,
            extrapolation="extend" if self.extrapolation == "extend" else "raise",
            _state={"knots": padded, "lower_bound": lower, "upper_bound": upper},
        )
        return np.array([np.broadcast_to(column, x.shape) for column in basis.values()])


@dataclass(frozen=True)
class NaturalSpline(Spline):
    """``ns``: cubic between the outer knots and straight beyond them, with the columns of R's."""

    @property
    def names(self) -> Sequence[int]:
        return range(1, self._inner + 2)

    def learn(self, summaries: list[Any]) -> dict[str, Any]:
        lower, *inner, upper = self._place(*self._distribution(summaries))
        inside = [knot for knot in inner if lower < knot < upper]
        if len(inside) < len(inner) and (self._given or not inside):
            raise DataError(
                f"{self.text} has a knot at one of its bounds, {lower:.15g} and {upper:.15g}. "
                "Give knots=[...] that lie between them."
            )
        if inside:  # where ties put a quantile on a bound, R moves it an eighth of the way inwards
            moved = {
                lower: lower + (inside[0] - lower) / 8,
                upper: upper - (upper - inside[-1]) / 8,
            }
            inner = [moved.get(knot, knot) for knot in inner]
        return {"knots": [lower, *inner, upper]}

    def apply(self, x: Array, state: dict[str, Any]) -> Array:
        from scipy import interpolate

        lower, *_, upper = knots = state["knots"]
        padded = (np.pad(knots, 3, "edge") - lower) / (upper - lower)
        b_splines = np.eye(len(knots) + 2)[:, 1:]  # the first would repeat the intercept
        curvatures = interpolate.BSpline(padded, b_splines, 3)([0, 1], nu=2)
        uncurved = np.linalg.qr(curvatures.T, mode="complete")[0][:, 2:]
        spline = interpolate.BSpline(padded, b_splines @ uncurved, 3)
        place = (x - lower) / (upper - lower)
        beyond = np.column_stack([np.minimum(place, 0), np.maximum(place - 1, 0)])
        return np.asarray(spline(place.clip(0, 1)) + beyond @ spline([0, 1], nu=1)).T


@dataclass(frozen=True)
class CubicSpline(Spline):
    """``cr`` and ``cc``: natural and cyclic cubic splines, as in mgcv."""

    cyclic: bool
    centred: bool

    @property
    def names(self) -> Sequence[int]:
        return range(1, self._inner + 3 - self.cyclic - self.centred)

    @property
    def _needs_all_values(self) -> bool:
        return self.centred or super()._needs_all_values

    def learn(self, summaries: list[Any]) -> dict[str, Any]:
        values, counts = self._distribution(summaries)
        knots = self._place(values, np.ones(len(values)))
        if len(set(knots)) < len(knots):
            raise DataError(f"The knots of {self.text} must differ from each other and its bounds.")
        if not self.centred:
            return {"knots": knots, "means": None}
        values = values.clip(knots[0], knots[-1]) if self.extrapolation == "clip" else values
        tiles = [slice(start, start + 4096) for start in range(0, len(values), 4096)]
        total: Any = sum(self._basis(values[tile], knots, None) @ counts[tile] for tile in tiles)
        return {"knots": knots, "means": (total / counts.sum()).tolist()}

    def apply(self, x: Array, state: dict[str, Any]) -> Array:
        return self._basis(self._within(x, state["knots"]), state["knots"], state["means"])

    def _basis(self, x: Array, knots: list[float], means: list[float] | None) -> Array:
        from formulaic.transforms.cubic_spline import cubic_spline

        state = {
            "knots": knots,
            "lower_bound": knots[0],
            "upper_bound": knots[-1],
            "constraints": means and np.array([means]),
        }
        basis = cubic_spline(x, cyclic=self.cyclic, extrapolation="extend", _state=state)
        return np.array(list(basis.values()))


def _totals(x: Array, weights: Array | None) -> tuple[Array, Array]:
    """The distinct values in order, and the total weight of each."""
    if weights is None:
        values, counts = np.unique(x, return_counts=True)
        return values, counts
    values, inverse = np.unique(x, return_inverse=True)
    return values, np.bincount(inverse, weights)


def _quantiles(values: Array, counts: Array, number: int) -> Array:
    """Evenly spaced quantiles, as NumPy would give them if each value were repeated."""
    ends = np.cumsum(counts)
    ranks = np.linspace(0, 1, number + 2)[1:-1] * (ends[-1] - 1)
    below, above = (
        values.take(np.searchsorted(ends, np.floor(ranks) + step), mode="clip")
        for step in (0.5, 1.5)
    )
    quantiles: Array = below + (above - below) * (ranks % 1)
    return quantiles


def _knots(text: str, df: Any, knots: Any, fewest: int) -> tuple[float, ...] | int:
    """The given knots, or the number of them that gives `df` columns."""
    if (df is None) == (knots is None) or not isinstance(knots, tuple | None):
        raise DataError(f"{text} needs either df or a list of knots.")
    if knots is not None:
        return knots
    return whole_number(text, "df", df, max(fewest, 1), MAX_COEFFICIENTS) - fewest


def _bs(
    text: str,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    include_intercept: Any = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: Any = "raise",
) -> BSpline:
    degree, full = whole_number(text, "the degree", degree, 1, MAX_DEGREE), bool(include_intercept)
    inner = () if df is None and knots is None else _knots(text, df, knots, degree + full)
    return BSpline(text, inner, lower_bound, upper_bound, extrapolation, degree, full)


def _ns(
    text: str,
    df: Any = None,
    knots: Any = None,
    *,
    lower_bound: Any = None,
    upper_bound: Any = None,
    Boundary_knots: Any = None,
) -> NaturalSpline:
    if Boundary_knots is not None:
        is_pair = isinstance(Boundary_knots, tuple) and len(Boundary_knots) == 2
        if not is_pair or (lower_bound, upper_bound) != (None, None):
            raise DataError(
                f"In {text}, give either two Boundary.knots, or lower_bound and upper_bound."
            )
        lower_bound, upper_bound = Boundary_knots
    knots = (knots,) if isinstance(knots, int | float) else knots
    return NaturalSpline(text, _knots(text, df, knots, 1), lower_bound, upper_bound, "extend")


def _cubic(
    cyclic: bool,
    text: str,
    df: Any = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    constraints: Any = None,
    *,
    extrapolation: Any = "raise",
) -> CubicSpline:
    if constraints not in (None, "center"):
        raise DataError(f"In {text}, constraints can only be 'center'.")
    centred = constraints == "center"
    inner = _knots(text, df, knots, 2 - cyclic - centred)
    if not inner:
        raise DataError(f"{text} has no knot between its bounds. Give one, or a larger df.")
    return CubicSpline(text, inner, lower_bound, upper_bound, extrapolation, cyclic, centred)


SPLINES: dict[str, Callable[..., Transform]] = {
    "bs": _bs,
    "ns": _ns,
    "cr": partial(_cubic, False),
    "cc": partial(_cubic, True),
}

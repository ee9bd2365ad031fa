"""The value of a variable at which the probability reaches a target: LD50 and its kin."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_probability, tail_of
from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.estimands.scenarios import encode_at, name_of, typical_row, with_value
from bayeslogit.analysis.evaluate import Evaluator, predictors
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array, Block
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.variables import Variable
from bayeslogit.errors import BayesLogitWarning, DataError, listed

POINTS = 257  # across the data's range, on which crossings are bracketed
BEYOND = 1e300  # stands for infinity while quantiles are interpolated


@dataclass(frozen=True)
class _Line:
    """One row of data, as one of its variables moves."""

    design: Design
    row: pd.DataFrame
    name: str

    def encode(self, doses: Array) -> Block:
        return encode_at(self.design, self._repeated(doses), self.name, doses)

    def branches(self, doses: Array) -> Array:
        frame = with_value(self._repeated(doses), self.name, doses)
        return shapes.branches(self.design, self.name, frame)

    def _repeated(self, doses: Array) -> pd.DataFrame:
        return self.row.iloc[np.zeros(len(doses), int)]


def dose_at(
    fit: Result,
    p: float | Sequence[float],
    variable: str,
    at: Mapping[str, Any] | None = None,
    between: tuple[float, float] | None = None,
    prob: float = 0.95,
) -> pd.Series | pd.DataFrame:
    """The dose for one probability, or a row for each of several."""
    targets, variable = np.ravel(p).tolist(), name_of(fit.design, variable)
    rows = [_dose(fit, target, variable, at, between, prob) for target in targets]
    if np.ndim(p) == 0:
        return rows[0]
    return pd.DataFrame(rows, pd.Index(targets, name="p")).rename_axis(columns=variable)


def _dose(
    fit: Result,
    p: float,
    variable: str,
    at: Mapping[str, Any] | None,
    between: tuple[float, float] | None,
    prob: float,
) -> pd.Series:
    """Solve for the dose in each draw, and summarise the solutions."""
    target = float(fit.outcome.family.linear(np.array(check_probability(p, "p"))))
    tail = tail_of(prob)
    observed = fit.design.variables[variable]
    if observed.low == observed.high:
        raise DataError(f"{variable} has one value in every row. Fit rows in which it varies.")
    if observed.kind != "numeric" or shapes.is_grouped(fit.design, variable):
        raise DataError(
            f"{variable} is not a numeric range in this model. "
            f"See the probability at each of its values with curve({variable!r})."
        )
    line = _Line(fit.design, _others(fit.design, variable, at), variable)
    grid = _grid(line, observed) if between is None else _within(line, observed, between)
    inside = between or (observed.low, observed.high)
    doses, rising, twice = _solve(line, fit.evaluator, target, grid, inside)
    if twice.mean() > 0.5:
        raise DataError(
            f"The probability reaches {p:g} at more than one value of {variable}. "
            "Choose one with between=(low, high)."
        )
    if np.mean(np.abs(doses) == BEYOND) > 1 - tail:
        where = "in reach" if between is None else f"from {between[0]:g} to {between[1]:g}"
        remedy = "See how far it goes with curve()" if between is None else "Widen between="
        raise DataError(
            f"The probability does not reach {p:g} at any value of {variable} {where}. {remedy}."
        )
    _warn_of_doubts(variable, p, tail, doses, rising, twice)
    ends = np.quantile(doses, [0.5, tail, 1 - tail])
    ends = np.where(np.abs(ends) > BEYOND * 1e-20, np.copysign(np.inf, ends), ends)
    labels = ["median", "lower", "upper", "P(slope > 0)"]
    return pd.Series([*ends, rising.mean()], labels, name=f"{variable} at p = {p:g}")


def _solve(
    line: _Line,
    evaluator: Evaluator,
    target: float,
    grid: Array,
    inside: tuple[float, float],
) -> tuple[Array, Array, Array]:
    """By draw: the crossing nearest the data, whether it rises, and whether `inside` holds two."""
    from scipy.optimize.elementwise import find_root

    block, middles = line.encode(grid), (grid[1:] + grid[:-1]) / 2
    unbroken = ~np.diff(line.branches(grid), axis=0).any(axis=1)  # a pole is no crossing
    distance = np.abs(middles - np.mean(inside))
    is_inside = (inside[0] <= middles) & (middles <= inside[1])
    doses, rising, twice = (
        np.empty(len(evaluator.draws)),
        *np.empty((2, len(evaluator.draws)), bool),
    )
    cell = np.empty(len(doses), int)
    for draws in slices(len(doses), 4096):
        with np.errstate(over="ignore"):  # as 1 / dose**2 does near zero
            gaps = replace(evaluator, draws=evaluator.draws[draws]).eta(block).T - target
        crosses = np.diff(gaps > 0, axis=1) & unbroken
        nearest = np.where(crosses, distance, np.inf).argmin(axis=1)
        found, left_below = crosses.any(axis=1), gaps[np.arange(len(gaps)), nearest] <= 0
        rising[draws] = np.where(found, left_below, gaps[:, -1] > gaps[:, 0])
        twice[draws] = crosses[:, is_inside].sum(axis=1) > 1
        cell[draws] = np.where(found, nearest, -1)
        # A curve that never gets there would do so beyond the end at which it comes closer.
        doses[draws] = np.where(np.abs(gaps[:, -1]) <= np.abs(gaps[:, 0]), BEYOND, -BEYOND)

    def gap(dose: Array, draw: Array) -> Array:
        return evaluator.paired(line.encode(dose), draw.astype(int)) - target

    if len(solvable := np.flatnonzero(cell >= 0)):
        bracket = grid[cell[solvable]], grid[cell[solvable] + 1]
        roots = find_root(gap, bracket, args=(solvable,), tolerances={"xrtol": 1e-12}).x
        doses[solvable] = np.where(np.isnan(roots), bracket[0], roots)  # rounding at a grid point
    if 0 < grid[0] < 1e-100:  # the search went down to zero, where a logarithm ends
        doses[doses == -BEYOND] = 0
    return doses, rising, twice


def _grid(line: _Line, observed: Variable) -> Array:
    """The data's range, and then ever farther out for as long as the formula is defined."""
    low, high = observed.low, observed.high
    steps = (high - low) * np.append(0, np.geomspace(1e-2, 1e12, 141))
    inner = np.linspace(low, high, POINTS)
    ranges = [inner[line.branches(inner).all(axis=1)]]
    ranges += [_defined(line, high + steps), _defined(line, low - steps)]
    if low > 0:
        to_zero = low * 10 ** -np.geomspace(1e-2, 150, 100)
        ranges += [np.geomspace(low, high, POINTS).clip(low, high), _defined(line, to_zero)]
    return np.unique(np.concatenate(ranges))


def _defined(line: _Line, values: Array) -> Array:
    """The leading values that the formula takes, up to a pole or the end of a log or a spline."""
    good, bad = 0, len(values) + 1
    while bad - good > 1:
        count = len(values) if bad > len(values) else (good + bad) // 2
        try:
            finite = np.isfinite(predictors(line.encode(values[:count]))).all()
            fine = finite and not np.diff(line.branches(values[:count]), axis=0).any()
        except DataError:
            fine = False
        good, bad = (count, bad) if fine else (good, count)
    return values[:good]


def _within(line: _Line, observed: Variable, between: tuple[float, float]) -> Array:
    """Points between two values, as far as the formula is defined: it may not be at zero."""
    if np.shape(between) != (2,) or not -np.inf < between[0] < between[1] < np.inf:
        raise DataError(f"between= takes a low and a high value; got {between!r}.")
    reach = _grid(line, observed)
    low, high = max(between[0], reach[0]), min(between[1], reach[-1])
    if low >= high:
        raise DataError(
            f"The formula is not defined for {line.name} between {between[0]:g} and "
            f"{between[1]:g}. The data run from {observed.low:g} to {observed.high:g}."
        )
    points = np.union1d(np.linspace(low, high, POINTS), reach[(low < reach) & (reach < high)])
    defined: Array = points[line.branches(points).all(axis=1)]
    return defined


def _others(design: Design, name: str, at: Mapping[str, Any] | None) -> pd.DataFrame:
    """One checked row, with the other variables at the stated values."""
    stated = {} if at is None else dict(at)
    usual = {
        other: _rounded(design, other, value)
        for other, value in typical_row(design).items()
        if other != name and (other in design.variables or other == design.offset)
    }
    if stated.keys() != usual.keys() or not all(map(np.isscalar, stated.values())):
        raise DataError(
            f"The value of {name} depends on {listed(usual)}. State one value of each, "
            f"as in at={usual!r}."
            if usual
            else f"The model has no variable besides {name}. Leave at= out."
        )
    row = {key: [value] for key, value in stated.items()} | {name: [design.variables[name].low]}
    frame = design.read(pd.DataFrame(row))
    if frame.isna().any(axis=None):
        raise DataError(f"at= has a missing value: {at!r}.")
    return frame


def _rounded(design: Design, name: str, value: Any) -> Any:
    """A typical value for a message, in few digits if those leave it inside the data's range."""
    if not isinstance(value, float) or name not in design.variables:
        return value
    variable, short = design.variables[name], float(f"{value:.4g}")
    fits = variable.low <= short <= variable.high and not shapes.is_grouped(design, name)
    return short if fits else value


def _warn_of_doubts(
    name: str, p: float, tail: float, doses: Array, rising: Array, twice: Array
) -> None:
    doubts = []
    if tail < rising.mean() < 1 - tail:
        doubts.append(
            f"The sign of the slope in {name} is in doubt: it is positive in {rising.mean():.0%} "
            "of the draws. The interval mixes rising and falling curves, and says little."
        )
    if (never := np.mean(np.abs(doses) == BEYOND)) > tail:
        doubts.append(f"In {never:.0%} of the draws, no value of {name} in reach gives {p:g}.")
    if twice.mean() > tail:
        doubts.append(
            f"In {twice.mean():.0%} of the draws, several values of {name} give {p:g}, and the "
            "most central was taken. Choose one with between=(low, high)."
        )
    if doubts:
        warnings.warn(" ".join(doubts), BayesLogitWarning, stacklevel=5)

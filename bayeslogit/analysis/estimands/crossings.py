"""Where a row's linear predictor reaches a target in each draw, as one of its variables moves."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.estimands.scenarios import encode_at, with_value
from bayeslogit.analysis.evaluate import Evaluator, predictors
from bayeslogit.core.rows import Array, Block, Indexed
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError

POINTS = 257  # across the data's range, on which crossings are bracketed


class Crossings(NamedTuple):
    """By draw: the crossing nearest the data, whether eta rises there, and whether there are two.

    A curve that never gets there has an infinite dose.
    """

    doses: Array
    rising: Array
    twice: Array


@dataclass(frozen=True)
class Line:
    """One row of data, as one of its variables moves. Its groups are the evaluator's first."""

    design: Design
    row: pd.DataFrame
    name: str

    def encode(self, doses: Array) -> Block:
        block = encode_at(self.design, self._repeated(doses), self.name, doses)
        return replace(block, indexed=tuple(Indexed(codes * 0, z) for codes, z in block.indexed))

    def branches(self, doses: Array) -> Array:
        frame = with_value(self._repeated(doses), self.name, doses)
        return shapes.branches(self.design, self.name, frame)

    def grid(self, between: tuple[float, float] | None) -> Array:
        """The values at which to look for crossings."""
        observed = self.design.variables[self.name]
        return _grid(self, observed) if between is None else _within(self, observed, between)

    def _repeated(self, doses: Array) -> pd.DataFrame:
        return self.row.iloc[np.zeros(len(doses), int)]


def crossings(
    line: Line, evaluator: Evaluator, target: float, grid: Array, inside: tuple[float, float]
) -> Crossings:
    """Two crossings count only `inside` a range. The evaluator has one linear predictor."""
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
            eta = replace(evaluator, draws=evaluator.draws[draws]).eta(block)
        gaps = eta.reshape(len(block), -1).T - target
        crosses = np.diff(gaps > 0, axis=1) & unbroken
        nearest = np.where(crosses, distance, np.inf).argmin(axis=1)
        found, left_below = crosses.any(axis=1), gaps[np.arange(len(gaps)), nearest] <= 0
        rising[draws] = np.where(found, left_below, gaps[:, -1] > gaps[:, 0])
        twice[draws] = crosses[:, is_inside].sum(axis=1) > 1
        cell[draws] = np.where(found, nearest, -1)
        # A curve that never gets there would do so beyond the end at which it comes closer.
        doses[draws] = np.where(np.abs(gaps[:, -1]) <= np.abs(gaps[:, 0]), np.inf, -np.inf)

    def gap(dose: Array, draw: Array) -> Array:
        return evaluator.paired(line.encode(dose), draw.astype(int)).ravel() - target

    if len(solvable := np.flatnonzero(cell >= 0)):
        bracket = grid[cell[solvable]], grid[cell[solvable] + 1]
        roots = find_root(gap, bracket, args=(solvable,), tolerances={"xrtol": 1e-12}).x
        doses[solvable] = np.where(np.isnan(roots), bracket[0], roots)  # rounding at a grid point
    if 0 < grid[0] < 1e-100:  # the search went down to zero, where a logarithm ends
        doses[doses == -np.inf] = 0
    return Crossings(doses, rising, twice)


def _grid(line: Line, observed: Variable) -> Array:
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


def _defined(line: Line, values: Array) -> Array:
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


def _within(line: Line, observed: Variable, between: tuple[float, float]) -> Array:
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

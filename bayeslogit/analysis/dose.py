"""The value of a variable at which the probability reaches a target: LD50 and its kin."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks import check_probability, tail_of
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.scenarios import variable_of, with_value
from bayeslogit.analysis.tiles import by_term, slices, with_offset
from bayeslogit.core.rows import Array
from bayeslogit.data.design import Design
from bayeslogit.data.variables import Variable
from bayeslogit.errors import BayesLogitWarning, DataError, listed

POINTS = 257  # across the data's range, on which crossings are bracketed
BEYOND = 1e300  # stands for infinity while quantiles are interpolated


def dose_at(
    fit: Result,
    p: float | Sequence[float],
    variable: str,
    at: Mapping[str, Any] | None = None,
    between: tuple[float, float] | None = None,
    prob: float = 0.95,
) -> pd.Series | pd.DataFrame:
    """The dose for one probability, or a row for each of several."""
    targets = np.ravel(p).tolist()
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
    target, tail = np.log(check_probability(p, "p") / (1 - p)), tail_of(prob)
    observed = variable_of(fit.design, variable)
    if observed.kind != "numeric" or observed.low == observed.high:
        raise DataError(f"{variable} is not a numeric range. Compare its values with effect().")
    others = _others(fit.design, variable, observed, at)
    encode = partial(_encode, fit.design, others, variable)
    grid = _grid(encode, observed) if between is None else _within(between)
    coef = by_term(fit.draws.to_numpy())[: encode(grid[:1]).shape[1]]
    inside = between or (observed.low, observed.high)
    doses, rising, twice = _solve(encode, coef, target, grid, inside)
    if twice.mean() > 0.5:
        raise DataError(
            f"The probability reaches {p:g} at more than one value of {variable}. "
            "Choose one with between=(low, high)."
        )
    if np.mean(np.abs(doses) == BEYOND) > 1 - tail:
        raise DataError(
            f"The probability does not reach {p:g} at any value of {variable} in reach."
        )
    _warn_of_doubts(variable, p, tail, doses, rising, twice)
    ends = np.quantile(doses, [0.5, tail, 1 - tail])
    ends = np.where(np.abs(ends) > BEYOND * 1e-20, np.copysign(np.inf, ends), ends)
    labels = ["median", "lower", "upper", "P(slope > 0)"]
    return pd.Series([*ends, rising.mean()], labels, name=f"{variable} at p = {p:g}")


def _solve(
    encode: Callable[[Array], Array],
    coef: Array,
    target: float,
    grid: Array,
    inside: tuple[float, float],
) -> tuple[Array, Array, Array]:
    """By draw: the crossing nearest the data, whether it rises, and whether `inside` holds two."""
    from scipy.optimize.elementwise import find_root

    x, middles = encode(grid), (grid[1:] + grid[:-1]) / 2
    distance = np.abs(middles - np.mean(inside))
    is_inside = (inside[0] <= middles) & (middles <= inside[1])
    doses, rising, twice = np.empty(coef.shape[1]), *np.empty((2, coef.shape[1]), bool)
    cell = np.empty(len(doses), int)
    for draws in slices(len(doses), 4096):
        gaps = coef[:, draws].T @ x.T - target
        crosses = np.diff(gaps > 0, axis=1)
        nearest = np.where(crosses, distance, np.inf).argmin(axis=1)
        found, left_below = crosses.any(axis=1), gaps[np.arange(len(gaps)), nearest] <= 0
        rising[draws] = np.where(found, left_below, gaps[:, -1] > gaps[:, 0])
        twice[draws] = crosses[:, is_inside].sum(axis=1) > 1
        cell[draws] = np.where(found, nearest, -1)
        # A curve that never gets there would do so beyond the end at which it comes closer.
        doses[draws] = np.where(np.abs(gaps[:, -1]) <= np.abs(gaps[:, 0]), BEYOND, -BEYOND)

    def gap(dose: Array, draw: Array) -> Array:
        log_odds: Array = np.vecdot(encode(dose), coef.T[draw.astype(int)])
        return log_odds - target

    if len(solvable := np.flatnonzero(cell >= 0)):
        bracket = grid[cell[solvable]], grid[cell[solvable] + 1]
        roots = find_root(gap, bracket, args=(solvable,), tolerances={"xrtol": 1e-12}).x
        doses[solvable] = np.where(np.isnan(roots), bracket[0], roots)  # rounding at a grid point
    if 0 < grid[0] < 1e-100:  # the search went down to zero, where a logarithm ends
        doses[doses == -BEYOND] = 0
    return doses, rising, twice


def _grid(encode: Callable[[Array], Array], observed: Variable) -> Array:
    """The data's range, and then ever farther out for as long as the formula is defined."""
    low, high = observed.low, observed.high
    steps = (high - low) * np.geomspace(1e-2, 1e12, 141)
    pieces = [np.linspace(low, high, POINTS)]
    pieces += [_defined(encode, high + steps), _defined(encode, low - steps)]
    if low > 0:
        to_zero = low * 10 ** -np.geomspace(1e-2, 150, 100)
        pieces += [np.geomspace(low, high, POINTS).clip(low, high), _defined(encode, to_zero)]
    return np.unique(np.concatenate(pieces))


def _defined(encode: Callable[[Array], Array], values: Array) -> Array:
    """The leading values that the formula takes: a logarithm or a spline refuses the rest."""
    good, bad = 0, len(values) + 1
    while bad - good > 1:
        count = len(values) if bad > len(values) else (good + bad) // 2
        try:
            fine = bool(np.isfinite(encode(values[:count])).all())
        except DataError:
            fine = False
        good, bad = (count, bad) if fine else (good, count)
    return values[:good]


def _within(between: tuple[float, float]) -> Array:
    if np.shape(between) != (2,) or not -np.inf < between[0] < between[1] < np.inf:
        raise DataError(f"between= takes a low and a high value; got {between!r}.")
    return np.linspace(*between, POINTS)


def _encode(design: Design, others: pd.DataFrame, name: str, doses: Array) -> Array:
    frame = others.iloc[np.zeros(len(doses), int)].reset_index(drop=True)
    return with_offset(*design.encode(with_value(frame, name, doses)))


def _others(
    design: Design, name: str, observed: Variable, at: Mapping[str, Any] | None
) -> pd.DataFrame:
    """One checked row, with the other variables at the stated values."""
    stated = {} if at is None else dict(at)
    usual = {
        other: float(f"{v.mean:.4g}") if v.kind == "numeric" else v.levels[0]
        for other, v in design.variables.items()
        if other != name
    }
    if design.offset is not None and design.offset not in design.variables:
        usual[design.offset] = 0
    if stated.keys() != usual.keys() or not all(map(np.isscalar, stated.values())):
        raise DataError(
            f"The value of {name} depends on {listed(usual)}. State one value of each, "
            f"as in at={usual!r}."
            if usual
            else f"The model has no variable besides {name}. Leave at= out."
        )
    row = {key: [value] for key, value in stated.items()} | {name: [observed.low]}
    frame = design.read(pd.DataFrame(row))
    if frame.isna().any(axis=None):
        raise DataError(f"at= has a missing value: {at!r}.")
    return frame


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

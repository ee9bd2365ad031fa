"""How the probability changes with a variable, on average over the fitted rows."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.estimands.cells import EmptyCells, empty_cells
from bayeslogit.analysis.estimands.scenarios import (
    Expected,
    Scenarios,
    Totals,
    average,
    check_values,
    group_index,
    group_names,
    no_slope,
    scenarios_of,
)
from bayeslogit.analysis.estimands.summary import summarise, summarise_ratios
from bayeslogit.analysis.evaluate import join_rows
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array, spread
from bayeslogit.data.formula import shapes
from bayeslogit.errors import BayesLogitWarning, DataError, listed

TITLES = {"difference": "risk difference", "ratio": "risk ratio", "odds_ratio": "odds ratio"}
POINTS = 25

type ByGroup = dict[tuple[Hashable, ...], Array]


def effect(
    fit: Result,
    variable: str,
    scale: str = "difference",
    by: str | Sequence[str] | None = None,
    values: Sequence[object] | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """Contrast the average probability between a variable's values, within each draw."""
    if scale not in TITLES:
        raise DataError(f"scale must be one of {listed(map(repr, TITLES))}; got {scale!r}.")
    tail_of(prob)
    scenarios, names = scenarios_of(fit, variable), group_names(fit.design, by)
    variable, empty = scenarios.name, None
    if values is None and scenarios.variable.kind == "numeric":
        labels, draws = ["per unit"], _slopes(fit, scenarios, scale, names)
    else:
        values = _values(scenarios, values, least=2)
        labels = [f"{_label(value)} vs {_label(values[0])}" for value in values[1:]]
        averages = average(fit, partial(scenarios.at, values, _wanted(fit, scale)), names)
        draws = {group: _contrasts(means, scale) for group, means in averages.items()}
        empty = empty_cells(fit, variable, values, names)
    stacked = np.concatenate(list(draws.values()))
    index = group_index(names, draws, pd.Index(labels, name=variable))
    if scale == "difference":
        table = summarise(stacked, prob, index).assign(median=np.median(stacked, axis=1))
    else:
        table = summarise_ratios(stacked, prob, index)
    table["p_increase"] = (stacked > (0 if scale == "difference" else 1)).mean(axis=1)
    _mark(table, empty, names, draws, [[0, i + 1] for i in range(len(labels))])
    return table.rename_axis(columns=TITLES[scale])


def curve(
    fit: Result,
    variable: str,
    by: str | Sequence[str] | None = None,
    values: Sequence[object] | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """The average probability at each of a variable's values, with the same at the MAP."""
    tail_of(prob)
    scenarios, names = scenarios_of(fit, variable), group_names(fit.design, by)
    variable = scenarios.name
    if values is None and scenarios.variable.kind == "numeric":
        values = grid(fit, variable)
    values = _values(scenarios, values, least=1)
    averages = average(fit, partial(scenarios.at, values, curve_totals(fit)), names)
    index = group_index(names, averages, pd.Index(values, name=variable))
    table = curve_table(tuple(map(join_rows, zip(*averages.values(), strict=True))), prob, index)
    empty = empty_cells(fit, variable, values, names)
    _mark(table, empty, names, averages, [[i] for i in range(len(values))])
    return table


def warn_of_note(table: pd.DataFrame) -> pd.DataFrame:
    """Pass on an effect or a curve to the user, with a warning if it reaches an empty cell."""
    if "note" in table.attrs:
        warnings.warn(table.attrs["note"], BayesLogitWarning, stacklevel=3)
    return table


def curve_totals(fit: Result) -> list[Expected]:
    """What a curve averages: the events under the draws, and at the MAP."""
    return [Expected(fit.evaluator), Expected(fit.mode.evaluator)]


def curve_table(averages: Totals, prob: float, index: pd.Index) -> pd.DataFrame:
    """Summarise the averages of `curve_totals`."""
    at_draws, at_mode = averages
    return summarise(at_draws, prob, index).assign(map=at_mode[:, 0])


def grid(fit: Result, name: str, *, observed: bool = False) -> list[float]:
    """Points across the range, half as if evenly and half where the rows are, however skewed.

    Each step gets a point on either side. With `observed`, all are values that the data have.
    """
    low, high = fit.design.variables[name].low, fit.design.variables[name].high
    if low == high:
        return [low]
    knots = np.array([low, high])
    if fit.data is not None:
        share = min(1000 / fit.data.tally.rows, 1)
        seen = fit.data.frames.collect(lambda f: f[name].to_numpy()[spread(len(f), share)])
        knots = np.unique(np.concatenate([knots, *seen]))
    position = np.linspace(0, 1, len(knots)) + (knots - low) / (high - low)
    points = np.unique(np.interp(np.linspace(0, 2, POINTS), position, knots))
    if fit.data is not None and (observed or shapes.is_grouped(fit.design, name)):
        points = np.unique(knots[np.abs(knots - points[:, None]).argmin(axis=1)])
        return list(shapes.traced(fit.design, name, points, among=knots))
    return list(shapes.traced(fit.design, name, points))


def _mark(
    table: pd.DataFrame,
    empty: EmptyCells | None,
    by: list[str],
    groups: Iterable[tuple[Hashable, ...]],
    values: list[list[int]],
) -> None:
    """Add what share of each row lies in empty cells. `values` are those that its rows use."""
    if empty is not None:
        levels = (dict(zip(by, group, strict=True)) for group in groups)
        table["no_data"] = [empty.share(used, group) for group in levels for used in values]
        table.attrs["note"] = empty.note


def _values(scenarios: Scenarios, values: Any, least: int) -> list[Any]:
    if values is None:
        return list(scenarios.variable.levels)
    checked = check_values(scenarios.name, scenarios.variable, values)
    if len(checked) < least:
        raise DataError(f"values= needs at least {least}, the reference first; got {values!r}.")
    return checked


def _wanted(fit: Result, scale: str) -> list[Expected]:
    """Odds need the non-events summed on their own: 1 - p loses them where p rounds to one."""
    events = (True, False) if scale == "odds_ratio" else (True,)
    return [Expected(fit.evaluator, event) for event in events]


def _contrasts(means: Totals, scale: str) -> Array:
    """Each later value against the first."""
    with np.errstate(all="ignore"):  # where a probability underflows, a ratio is infinite
        level = means[0] / means[1] if scale == "odds_ratio" else means[0]
        contrasts: Array = level[1:] - level[0] if scale == "difference" else level[1:] / level[0]
    return contrasts


def _slopes(fit: Result, scenarios: Scenarios, scale: str, by: list[str]) -> ByGroup:
    """The average slope or, for a ratio, the slope of its logarithm as a factor per unit."""
    name, variable = scenarios.name, scenarios.variable
    if variable.low == variable.high:
        raise DataError(
            f"{name} is {variable.low:.12g} in every row, so the data cannot show its effect. "
            "Fit rows in which it varies."
        )
    if shapes.has_step(fit.design, name):
        raise no_slope(name, variable, "has a step")
    linear = shapes.is_straight(fit.design, name)
    beside = [] if scale == "difference" else _wanted(fit, scale)
    averages = average(fit, partial(scenarios.slope, Expected(fit.evaluator), beside, linear), by)
    if not any(means[0].any() for means in averages.values()):
        raise no_slope(name, variable, "is flat at every row")
    if scale == "difference":
        return {group: means[0] for group, means in averages.items()}
    with np.errstate(all="ignore"):
        return {group: np.exp(m[0] / np.prod(m[1:], axis=0)) for group, m in averages.items()}


def _label(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float | np.floating) else str(value)

"""How the probability changes with a variable, on average over the fitted rows or a target's.

Draws are laid out as any levels, by subgroups, by a variable's values or contrasts, by draws.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.display import whole
from bayeslogit.analysis.estimands.cells import EmptyCells, empty_cells
from bayeslogit.analysis.estimands.labels import against_first, crossed, levels_of, subgroups, text
from bayeslogit.analysis.estimands.population import By, Key, Population, Term, Totals
from bayeslogit.analysis.estimands.scenarios import (
    Scenarios,
    Wanted,
    check_values,
    no_slope,
    scenarios_of,
)
from bayeslogit.analysis.estimands.summary import summarise_ratios, summary_table
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array, spread
from bayeslogit.data.formula import shapes
from bayeslogit.errors import DataError, listed, warn

TITLES = {"difference": "risk difference", "ratio": "risk ratio", "odds_ratio": "odds ratio"}
POINTS = 25


def effect_draws(
    fit: Result,
    variable: str,
    scale: str = "difference",
    by: By = None,
    values: Sequence[object] | None = None,
    contrast: bool = False,
    over: object = None,
    groups: str = "own",
) -> pd.DataFrame:
    """Contrast the average probability between a variable's values, within each draw."""
    if not isinstance(scale, str) or scale not in TITLES:
        raise DataError(f"scale must be one of {listed(map(repr, TITLES))}; got {scale!r}.")
    scenarios, empty = scenarios_of(fit, variable, groups), None
    if values is None and scenarios.variable.kind == "numeric":
        population = Population.of(fit, by, over, groups)
        labels, (keys, draws) = ["per unit"], _slopes(population, scenarios, scale)
    else:
        values = _values(scenarios, values, least=2)
        population = Population.of(fit, by, over, groups, {scenarios.name: values[0]})
        labels = [f"{text(value)} vs {text(values[0])}" for value in values[1:]]
        keys, means = _stacked(
            population.average(lambda own: partial(scenarios.at, values, _risk(own, scale)))
        )
        with np.errstate(all="ignore"):
            draws = _against_first(
                means[0] / means[1] if scale == "odds_ratio" else means[0], scale
            )
        empty = empty_cells(population, scenarios.name, values)
    index, pooled = subgroups(population.by, keys), [[key] for key in keys]
    if contrast:
        index, pooled = against_first(population.by, keys), [[keys[0], key] for key in keys[1:]]
        draws = _against_first(draws.swapaxes(-2, -3), scale).swapaxes(-2, -3)
        _warn_if_unmodelled(population, scenarios.name)
    columns = crossed(levels_of(fit), index, pd.Index(labels, name=scenarios.name))
    table = pd.DataFrame(draws.reshape(len(columns), -1).T, fit.draws.index, columns)
    table.attrs = _gaps(fit, empty, pooled, [[0, i + 1] for i in range(len(labels))])
    table.attrs["ratio"] = scale != "difference"
    return table


def effect(
    fit: Result,
    variable: str,
    scale: str = "difference",
    by: By = None,
    values: Sequence[object] | None = None,
    prob: float = 0.95,
    contrast: bool = False,
    over: object = None,
    groups: str = "own",
) -> pd.DataFrame:
    """Summarise `effect_draws`."""
    tail_of(prob)
    found = effect_draws(fit, variable, scale, by, values, contrast, over, groups)
    draws, title = found.to_numpy().T, TITLES[scale]
    if scale == "difference":
        table = summary_table(draws, prob, found.columns).assign(median=np.median(draws, axis=1))
    else:
        table = summarise_ratios(draws, prob, found.columns)
    table["p_increase"] = (draws > (0 if scale == "difference" else 1)).mean(axis=1)
    if contrast:
        title = f"{'difference' if scale == 'difference' else 'ratio'} of {title}s"
    return whole(_marked(table, found.attrs).rename_axis(columns=title))


def curve(
    fit: Result,
    variable: str,
    by: By = None,
    values: Sequence[object] | None = None,
    prob: float = 0.95,
    over: object = None,
    groups: str = "own",
) -> pd.DataFrame:
    """The average probability at each of a variable's values, with the same at the MAP."""
    tail_of(prob)
    scenarios = scenarios_of(fit, variable, groups)
    variable = scenarios.name
    if values is None and scenarios.variable.kind == "numeric":
        values = grid(fit, variable)
    values = _values(scenarios, values, least=1)
    population = Population.of(fit, by, over, groups, {variable: values[0]})
    keys, averages = _stacked(
        population.average(lambda own: partial(scenarios.at, values, curve_totals(own)))
    )
    index = crossed(subgroups(population.by, keys), pd.Index(values, name=variable))
    empty = empty_cells(population, variable, values)
    gaps = _gaps(fit, empty, [[key] for key in keys], [[i] for i in range(len(values))])
    return _marked(curve_table(fit, averages, prob, index), gaps)


def warn_of_note(table: pd.DataFrame) -> pd.DataFrame:
    """Pass on an effect or a curve to the user, with a warning if it reaches an empty cell."""
    if "note" in table.attrs:
        warn(table.attrs["note"])
    return table


def curve_totals(fit: Result) -> list[Wanted]:
    """What a curve averages: the events under the draws, and at the MAP."""
    return [Wanted(fit.scorer), Wanted(fit.mode.scorer)]


def curve_table(fit: Result, averages: Totals, prob: float, index: pd.Index) -> pd.DataFrame:
    """Summarise the averages of `curve_totals`, with `index` under each of any levels."""
    (at_draws, at_mode), index = averages, crossed(levels_of(fit), index)
    table = summary_table(at_draws.reshape(len(index), -1), prob, index)
    return table.assign(map=at_mode.mean(axis=-1).ravel())  # over any imputed copies


def grid(fit: Result, name: str, *, observed: bool = False) -> list[float]:
    """Points across the range, half as if evenly and half where the rows are, however skewed.

    Each step gets a point on either side. With `observed`, all are values that the data have.
    """
    low, high = fit.design.variables[name].low, fit.design.variables[name].high
    if low == high:
        return [low]
    knots = np.array([low, high])
    if (data := fit.copies[0].data) is not None:
        share = min(1000 / data.tally.rows, 1)
        seen = data.frames.collect(lambda f: f[name].to_numpy()[spread(len(f), share)])
        knots = np.unique(np.concatenate([knots, *seen]))
    position = np.linspace(0, 1, len(knots)) + (knots - low) / (high - low)
    points = np.unique(np.interp(np.linspace(0, 2, POINTS), position, knots))
    if data is not None and (observed or shapes.is_grouped(fit.design, name)):
        points = np.unique(knots[np.abs(knots - points[:, None]).argmin(axis=1)])
        return list(shapes.traced(fit.design, name, points, among=knots))
    return list(shapes.traced(fit.design, name, points))


def _stacked(averages: dict[Key, Totals]) -> tuple[list[Key], Totals]:
    """The subgroups, and each of their averages with an axis for them."""
    alike = zip(*averages.values(), strict=True)
    return list(averages), tuple(np.stack(by_subgroup, axis=-3) for by_subgroup in alike)


def _warn_if_unmodelled(population: Population, name: str) -> None:
    """Such a contrast has a narrow interval near no difference, which looks like a finding."""
    design = population.fit.design
    if others := [n for n in population.by if n not in (*design.variables, *design.ids)]:
        warn(
            f"{listed(others)} is not in the model, so these subgroups differ only through the "
            f"model's variables. To ask whether it changes the effect, fit {name} * {others[0]}."
        )


def _gaps(
    fit: Result, empty: EmptyCells | None, keys: list[list[Key]], values: list[list[int]]
) -> dict[Any, Any]:
    """A note on empty cells, and each row's share in them, given its subgroups and values."""
    if empty is None:
        return {}
    shares = [empty.share(used, some) for some in keys for used in values]
    return {"note": empty.note, "no_data": shares * (fit.outcome.family.levels or 1)}


def _marked(table: pd.DataFrame, gaps: dict[Any, Any]) -> pd.DataFrame:
    if "note" in gaps:
        table["no_data"], table.attrs["note"] = gaps["no_data"], gaps["note"]
    return table


def _values(scenarios: Scenarios, values: Any, least: int) -> list[Any]:
    if values is None:
        return list(scenarios.variable.levels)
    checked = check_values(scenarios.name, scenarios.variable, values)
    if len(checked) < least:
        raise DataError(f"values= needs at least {least}, the reference first; got {values!r}.")
    return checked


def _risk(fit: Result, scale: str) -> list[Wanted]:
    """Odds need the non-events summed on their own: 1 - p loses them where p rounds to one."""
    events = (True, False) if scale == "odds_ratio" else (True,)
    return [Wanted(fit.scorer, event) for event in events]


@np.errstate(all="ignore")  # where a probability underflows, a ratio is infinite
def _against_first(draws: Array, scale: str) -> Array:
    """Each later row against the first."""
    compare = np.subtract if scale == "difference" else np.divide
    return np.asarray(compare(draws[..., 1:, :], draws[..., :1, :]))


def _slopes(population: Population, scenarios: Scenarios, scale: str) -> tuple[list[Key], Array]:
    """The average slope or, for a ratio, the slope of its logarithm as a factor per unit."""
    fit, name, variable = population.fit, scenarios.name, scenarios.variable
    if variable.low == variable.high:
        raise DataError(
            f"{name} is {variable.low:.12g} in every row, so the data cannot show its effect. "
            "Fit rows in which it varies."
        )
    if shapes.has_step(fit.design, name):
        raise no_slope(name, variable, "has a step")

    def slope(own: Result) -> Term:
        wanted = [Wanted(own.scorer), *([] if scale == "difference" else _risk(own, scale))]
        return partial(scenarios.slope, wanted, shapes.is_straight(fit.design, name))

    keys, (slopes, *risks) = _stacked(population.average(slope))
    if not slopes.any():
        raise no_slope(name, variable, "is flat at every row")
    with np.errstate(all="ignore"):
        return keys, np.exp(slopes / np.prod(risks, axis=0)) if risks else slopes

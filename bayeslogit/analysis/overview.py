"""Every variable's effect and curve at once, within a fixed budget of work."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.calibration import equal_groups
from bayeslogit.analysis.effects import POINTS, curve, curve_table, grid, with_mode
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.scenarios import average, scenarios_of, variable_of
from bayeslogit.analysis.subsets import block_of, in_memory, thinned
from bayeslogit.analysis.summary import COLUMNS, summarise
from bayeslogit.analysis.sweep import Values, columns_of, sweep
from bayeslogit.analysis.totals import Totals
from bayeslogit.core.rows import Array
from bayeslogit.data.design import Design

BUDGET = 2e9  # probabilities, about a second of one core
FEWEST_DRAWS = 1000
FEWEST_ROWS = 500
MOST_ROWS = 100_000
WIDEST_SWEPT = 64  # columns of one variable, which a sweep holds at each of its values


def effects(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """The risk difference of each `value` of each `variable` against its `reference`.

    Those are a factor's levels against its first, or a number's upper quartile against its lower.
    `attrs["note"]` says so if only some rows or draws were used.
    """
    variables, sample = fit.design.variables, _with_rows(fit, MOST_ROWS)[0]
    values: dict[str, Sequence[Any]] = {}
    for name, variable in variables.items():
        if variable.kind != "numeric":
            values[name] = variable.levels
        elif variable.low < variable.high:  # the sample may have missed a rare value
            values[name] = quartiles(sample, name) or quartiles(fit, name)
    values = {name: compared for name, compared in values.items() if len(compared) > 1}
    counts = {name: len(compared) for name, compared in values.items()}
    small, note = (
        (fit, None) if _is_expanded(fit) else _affordable(fit, _cheapest(fit.design, counts))
    )
    averages = _averages(small, values)
    labels = [
        (name, variables[name].kind, reference, value)
        for name, (reference, *others) in values.items()
        for value in others
    ]
    table = pd.DataFrame(labels, columns=["variable", "kind", "reference", "value"], dtype=object)
    gaps = [averages[name][1:] - averages[name][0] for name in values]
    table[COLUMNS] = summarise(np.concatenate(gaps), prob, table.index) if gaps else np.nan
    table.attrs["note"] = note
    return table


def curves(
    fit: Result, prob: float = 0.95, names: Iterable[str] | None = None
) -> dict[str, pd.DataFrame]:
    """`curve` for every variable or the named ones, each with `attrs["note"]` as in `effects`."""
    known = {
        n: variable_of(fit.design, n) for n in (fit.design.variables if names is None else names)
    }
    small, note = _affordable(fit, _cheapest(fit.design, _points(fit.design, known)))
    values = {
        n: grid(small, n) if v.kind == "numeric" else list(v.levels) for n, v in known.items()
    }
    averages = _averages(with_mode(small), values)
    tables = {n: curve_table(averages[n], prob, pd.Index(values[n], name=n)) for n in values}
    for table in tables.values():
        table.attrs["note"] = note
    return tables


def curves_by(fit: Result, pairs: list[list[str]]) -> tuple[list[pd.DataFrame], str | None]:
    """For each pair, the second variable's `curve` by the first, and the note as in `effects`."""
    costs = _costs(fit.design, _points(fit.design, (name for _, name in pairs)))
    small, note = _affordable(fit, sum(costs[name][0] for _, name in pairs))
    return [curve(small, name, by) for by, name in pairs], note


def observed(fit: Result, variable: str, bins: int = 10) -> pd.DataFrame:
    """The data under a curve: `value`, `events`, `cases` and `rate`, by level or by equal bins."""
    known = variable_of(fit.design, variable)
    column, events, cases, note = _column(fit, variable)
    if known.kind == "numeric":
        groups = equal_groups(column.to_numpy(float), cases, bins)
        values = list(np.bincount(groups, cases * column) / np.bincount(groups, cases))
    else:
        values = list(known.levels)
        codes = pd.Index(values).get_indexer(column) if known.kind == "factor" else column
        groups = np.asarray(codes, int)
    sums = {"events": events, "cases": cases}
    table = pd.DataFrame({k: np.bincount(groups, v, len(values)) for k, v in sums.items()})
    table.insert(0, "value", values)
    table = table[table["cases"] > 0].assign(rate=lambda t: t["events"] / t["cases"])
    table.attrs["note"] = note
    return table


def quartiles(fit: Result, variable: str) -> list[float]:
    """A low and a high value from the data, or none if the rows all have the same.

    They are the quartiles. If those tie, as in a column of mostly zeros, that usual value is set
    against the median of the cases on the side of it that has more.
    """
    column, _, cases, _ = _column(fit, variable)
    values, quantile = column.to_numpy(float), partial(np.quantile, method="inverted_cdf")
    low, high = quantile(values, [0.25, 0.75], weights=cases)
    if low < high:
        return [float(low), float(high)]
    side = max(values > high, values < low, key=lambda rows: cases[rows].sum())
    if not side.any():
        return []
    return sorted([float(low), float(quantile(values[side], 0.5, weights=cases[side]))])


def _averages(fit: Result, values: Values) -> dict[str, Array]:
    """By variable: the average probability as its values by draws, by the cheaper way."""
    costs = _costs(fit.design, {name: len(values[name]) for name in values})
    swept = {name: values[name] for name, (alone, together) in costs.items() if together < alone}
    found = sweep(fit, swept) if swept and not _is_expanded(fit) else {}
    for name in values:
        if name not in found:
            found[name] = average(fit, partial(scenarios_of(fit, name).at, values[name], (1,)), [])[
                ()
            ]
    return found


def _costs(design: Design, counts: dict[str, int]) -> dict[str, tuple[float, float]]:
    """What so many values of each variable cost a row and draw: on its own, and in a sweep."""
    columns = columns_of(design)
    interacting = {name for used in design.uses if len(used) > 1 for name in used}
    row = 2 + len(design.terms) / 10 + len(design.variables) / 10  # encoding, and the product
    return {
        name: (
            count + row * (count if name in interacting else 1),
            count * (3 + len(columns[name]) / 10) if len(columns[name]) <= WIDEST_SWEPT else np.inf,
        )
        for name, count in counts.items()
    }


def _cheapest(design: Design, counts: dict[str, int]) -> float:
    return sum(map(min, _costs(design, counts).values()))


def _points(design: Design, names: Iterable[str]) -> dict[str, int]:
    """How many values each variable's curve has."""
    variables = {name: design.variables[name] for name in names}
    return {n: POINTS if v.kind == "numeric" else len(v.levels) for n, v in variables.items()}


def _with_rows(fit: Result, rows: int) -> tuple[Result, str | None]:
    data, note = in_memory(fit.require_data(), rows)
    return replace(fit, data=data), note


def _column(fit: Result, name: str) -> tuple[pd.Series, Array, Array, str | None]:
    data, note = in_memory(fit.require_data(), None)
    block = block_of(data)
    return pd.concat(data.frames.collect(lambda f: f[name])), block.events, block.cases, note


def _is_expanded(fit: Result) -> bool:
    """Whether nearly all rows are summed by expansion, so cheaply that none need be left out."""
    rows = fit.require_data().rows
    if (
        not (Totals.of(fit).expand and rows.parts.in_memory)
        or 8 * rows.count * rows.width**2 > BUDGET
    ):
        return False
    return bool(Totals.of(fit).near(rows.sample(1000).x).mean() > 0.99)


def _affordable(fit: Result, cost: float) -> tuple[Result, str | None]:
    """The fit with fewer draws and then fewer rows, if all of them would exceed the budget."""
    cells = BUDGET / max(cost, 1)
    draws = min(len(fit.draws), max(int(cells / fit.tally.rows), FEWEST_DRAWS))
    small, note = _with_rows(fit, int(np.clip(cells / draws + 1, FEWEST_ROWS, MOST_ROWS)))
    if draws < len(fit.draws):
        used = f"{draws:,} of the {len(fit.draws):,} draws."
        note = f"{note[:-1]}, and {used}" if note else f"From {used}"
    return thinned(small, draws), note

"""Every variable's effect and curve at once, within a fixed budget of work."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayeslogit.analysis.calibration import equal_groups
from bayeslogit.analysis.effects import POINTS, curve, effect
from bayeslogit.analysis.pointwise import block_of, in_memory
from bayeslogit.analysis.predictive import thinned
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.scenarios import variable_of
from bayeslogit.analysis.totals import Totals
from bayeslogit.core.rows import Array

BUDGET = 2e9  # probabilities, about a second of one core
FEWEST_DRAWS = 1000
FEWEST_ROWS = 500
MOST_ROWS = 100_000


def effects(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """The risk difference of each `value` of each `variable` against its `reference`.

    Those are a factor's levels against its first, or a number's upper quartile against its lower.
    `attrs["note"]` says so if only some rows or draws were used.
    """
    small, note = (fit, None) if _is_expanded(fit) else _affordable(fit, fit.design.variables, 2)
    tables = []
    for name, variable in fit.design.variables.items():
        values = quartiles(small, name) if variable.kind == "numeric" else list(variable.levels)
        if len(set(values)) > 1:
            labels = {"variable": name, "kind": variable.kind, "reference": values[0]}
            rows = pd.DataFrame([labels | {"value": value} for value in values[1:]], dtype=object)
            found = effect(small, name, values=values, prob=prob).reset_index(drop=True)
            tables.append(rows.join(found))
    columns = ["variable", "kind", "reference", "value", "mean", "sd", "lower", "upper"]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
    table.attrs["note"] = note
    return table


def curves(
    fit: Result, prob: float = 0.95, names: Iterable[str] | None = None
) -> dict[str, pd.DataFrame]:
    """`curve` for every variable or the named ones, each with `attrs["note"]` as in `effects`."""
    names = list(fit.design.variables if names is None else names)
    small, note = _affordable(fit, names, POINTS)
    tables = {name: curve(small, name, prob=prob) for name in names}
    for table in tables.values():
        table.attrs["note"] = note
    return tables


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
    """A low and a high value from the data: the quartiles or, if those tie, further out."""
    column, _, cases, _ = _column(fit, variable)
    for tail in (0.25, 0.05):
        ends = np.quantile(column, [tail, 1 - tail], weights=cases, method="inverted_cdf")
        if ends[0] < ends[1]:
            return [float(end) for end in ends]
    return [fit.design.variables[variable].low, fit.design.variables[variable].high]


def _column(fit: Result, name: str) -> tuple[pd.Series, Array, Array, str | None]:
    data, note = in_memory(fit.require_data(), None)
    block = block_of(data)
    return pd.concat(data.frames.collect(lambda f: f[name])), block.events, block.cases, note


def _is_expanded(fit: Result) -> bool:
    """Whether nearly all rows are summed by expansion, so cheaply that none need be left out."""
    rows = fit.require_data().rows
    if not rows.parts.in_memory or 8 * rows.count * rows.width**2 > BUDGET:
        return False
    return bool(Totals.of(fit).near(rows.sample(1000).x).mean() > 0.99)


def _affordable(fit: Result, names: Iterable[str], points: int) -> tuple[Result, str | None]:
    """The fit with fewer draws and then fewer rows, if all of them would exceed the budget."""
    data, variables = fit.require_data(), [variable_of(fit.design, name) for name in names]
    product = 2 + len(fit.design.terms) / 10  # what a row's log odds cost, in probabilities
    each = sum(product + (points if v.kind == "numeric" else len(v.levels)) for v in variables)
    cells = BUDGET / max(each, 1)
    draws = min(len(fit.draws), max(int(cells / data.tally.rows), FEWEST_DRAWS))
    data, note = in_memory(data, int(np.clip(cells / draws + 1, FEWEST_ROWS, MOST_ROWS)))
    if draws < len(fit.draws):
        used = f"{draws:,} of the {len(fit.draws):,} draws."
        note = f"{note[:-1]}, and {used}" if note else f"From {used}"
    return replace(thinned(fit, draws), data=data), note

"""The report's probability curves: one for each variable, and more for the interactions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayeslogit.analysis import overview
from bayeslogit.analysis.effects import POINTS, curve
from bayeslogit.analysis.pointwise import in_memory
from bayeslogit.analysis.predictive import thinned
from bayeslogit.fit import Fit
from bayeslogit.reporting import figures, terms
from bayeslogit.reporting.images import PANEL, Image, canvas, rows_height
from bayeslogit.reporting.numbers import percent, short
from bayeslogit.reporting.style import COLOURS

MOST_LEVELS = 40  # in one panel; of more, the lowest and the highest are drawn
MOST_INTERACTIONS = 6
INTERACTION_ROWS = 5000
INTERACTION_DRAWS = 1000


def averaged(fit: Fit, sample: Fit, names: list[str]) -> tuple[list[Image], str | None]:
    """Each variable's curve, averaged over the rows, over the rates observed in `sample`."""
    tables = {n: t for n, t in overview.curves(fit).items() if n in names}
    images: list[Image] = []
    for name, table in tables.items():
        _draw(images, fit, table, overview.observed(sample, name))
    return images, next((table.attrs["note"] for table in tables.values()), None)


def at_typical_values(fit: Fit, names: list[str]) -> list[Image]:
    """For a fit without its rows: each curve with the others at their mean or first level."""
    design = fit.design
    typical = {
        n: v.mean if v.kind == "numeric" else v.levels[0] for n, v in design.variables.items()
    }
    fixed = dict.fromkeys(design.inputs, 1.0) | ({design.offset: 0.0} if design.offset else {})
    images: list[Image] = []
    for name in names:
        variable = design.variables[name]
        numeric = variable.kind == "numeric"
        values = (
            np.linspace(variable.low, variable.high, POINTS) if numeric else list(variable.levels)
        )
        new = pd.DataFrame(fixed | typical | {name: values})
        table = fit.predict(new).assign(map=fit.mode.predict(new))
        _draw(images, fit, table.set_axis(pd.Index(values, name=name)), None)
    return images


def by_group(fit: Fit) -> tuple[list[Image], str | None]:
    """For each interaction with a factor of a few levels: the other variable's curve at each."""
    variables = fit.design.variables
    sizes = {n: np.inf if v.kind == "numeric" else len(v.levels) for n, v in variables.items()}
    pairs = [sorted(pair, key=sizes.__getitem__) for pair in terms.interactions(fit.design)]
    pairs = [
        [by, name]
        for by, name in pairs
        if sizes[by] <= len(COLOURS) and not MOST_LEVELS / 4 < sizes[name] < np.inf
    ]
    if not pairs:
        return [], None
    data, note = in_memory(fit.require_data(), INTERACTION_ROWS)
    small = replace(thinned(fit, min(INTERACTION_DRAWS, len(fit.draws))), data=data)
    images: list[Image] = []
    for by, name in pairs[:MOST_INTERACTIONS]:
        table, numeric = curve(small, name, by=by), variables[name].kind == "numeric"
        height = 290 if numeric else 110 + 18 * len(table)
        alt = f"The probability against {name}, separately for each level of {by}."
        with canvas(images, alt, (PANEL[0], height)) as ax:
            figures.curves_by(ax, table, numeric)
    return images, note


def _draw(images: list[Image], fit: Fit, table: pd.DataFrame, seen: pd.DataFrame | None) -> None:
    name = str(table.index.name)
    numeric = fit.design.variables[name].kind == "numeric"
    if not numeric and len(table) > MOST_LEVELS:
        ranked, half = table.sort_values("mean"), MOST_LEVELS // 2
        extremes = f"{name} (the {half} lowest and {half} highest of {len(table):,} levels)"
        table = pd.concat([ranked.head(half), ranked.tail(half)]).rename_axis(extremes)
        seen = None if seen is None else seen[seen["value"].isin(table.index)]
    low, high = (
        f"{percent(table['mean'].iloc[i])} at {short(table.index[i]) if numeric else table.index[i]}"
        for i in (table["mean"].argmin(), table["mean"].argmax())
    )
    height = 220 if numeric else rows_height(table.index, pitch=30)
    with canvas(
        images, f"The probability by {name}: from {low} to {high}.", (PANEL[0], height)
    ) as ax:
        figures.curve(ax, table, seen, numeric)

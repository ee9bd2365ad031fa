"""The report's probability curves: one for each variable, and more for the interactions."""

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands import overview
from bayeslogit.fit import Fit
from bayeslogit.reporting import figures, terms
from bayeslogit.reporting.images import PANEL, Image, canvas, row_height
from bayeslogit.reporting.numbers import percent, short
from bayeslogit.reporting.style import AXIS_WIDTH, COLOURS, wrap

MOST_LEVELS = 40  # in one panel; of more, the lowest and the highest are drawn
MOST_INTERACTIONS = 6


def along(fit: Fit, sample: Fit | None, names: list[str]) -> tuple[list[Image], str | None]:
    """Each variable's curve, as `overview.curves` gives it, over the rates observed in `sample`."""
    tables = overview.curves(fit, names=_by_shape(fit, names))
    images: list[Image] = []
    for name, table in tables.items():
        _draw(images, fit, table, None if sample is None else overview.observed(sample, name))
    return images, next((table.attrs["note"] for table in tables.values()), None)


def by_group(fit: Fit, immovable: list[str]) -> tuple[list[Image], str | None]:
    """For each interaction with a factor of a few levels: the other variable's curve at each."""
    variables = fit.design.variables
    sizes = {n: np.inf if v.kind == "numeric" else len(v.levels) for n, v in variables.items()}
    pairs = [sorted(pair, key=sizes.__getitem__) for pair in terms.interactions(fit.design)]
    pairs = [
        [by, name]
        for by, name in pairs
        if sizes[by] <= len(COLOURS)
        and not MOST_LEVELS / 4 < sizes[name] < np.inf
        and name not in immovable
    ]
    if not pairs:
        return [], None
    tables, note = overview.curves_by(fit, pairs[:MOST_INTERACTIONS])
    images: list[Image] = []
    for table in tables:
        by, name = table.index.names
        numeric = variables[name].kind == "numeric"
        height = 290 if numeric else 110 + 18 * len(table)
        alt = f"The probability against {name}, separately for each level of {by}."
        with canvas(images, alt, (PANEL[0], height)) as ax:
            figures.curves_by(ax, table, numeric)
    return images, note


def _by_shape(fit: Fit, names: list[str]) -> list[str]:
    """Numbers first and then factors by size, so that neighbouring panels are of a height."""
    variables = fit.design.variables
    return sorted(names, key=lambda n: variables[n].kind != "numeric" and len(variables[n].levels))


def _draw(images: list[Image], fit: Fit, table: pd.DataFrame, seen: pd.DataFrame | None) -> None:
    name = str(table.index.name)
    numeric = fit.design.variables[name].kind == "numeric"
    if not numeric and len(table) > MOST_LEVELS:
        ranked, half = table.sort_values("mean"), MOST_LEVELS // 2
        extremes = f"{name} (the {half} lowest and {half} highest of {len(table):,} levels)"
        table = pd.concat([ranked.head(half), ranked.tail(half)]).rename_axis(extremes)
        seen = None if seen is None else seen[seen["value"].isin(table.index)]
    gap = table.index[-1] - table.index[0] if numeric else 0
    values = [short(value, gap) if numeric else value for value in table.index]
    mean = table["mean"].to_numpy()
    low, high = (f"{percent(mean[i])} at {values[i]}" for i in (mean.argmin(), mean.argmax()))
    alt = f"The probability by {name}: from {low} to {high}."
    size = PANEL[0], 220 if numeric else 80 + len(table) * row_height(table.index)
    roomy = numeric and len(name) < 30 and mean.max() > 0.005
    with canvas(images, alt, size, measure=not roomy) as ax:
        figures.curve(ax, table, seen, numeric)
        if not numeric:  # among many panels, the name must come before its levels
            ax.set(title=wrap(table.index.name, AXIS_WIDTH), xlabel="Probability")

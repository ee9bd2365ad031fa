"""The report's probability curves: one for each variable, and more for the interactions."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayeslogit.analysis.estimands import overview
from bayeslogit.core.progress import counted
from bayeslogit.fit import Fit
from bayeslogit.reporting import figures, terms
from bayeslogit.reporting.images import PANEL, Image, canvas, row_height
from bayeslogit.reporting.labels import Labels
from bayeslogit.reporting.numbers import percent, short
from bayeslogit.reporting.steering import Steering
from bayeslogit.reporting.style import AXIS_WIDTH, COLOURS, wrap

MOST_LEVELS = 40  # in one panel; of more, the lowest and the highest are drawn
MOST_INTERACTIONS = 6


def along(
    fit: Fit, sample: Fit | None, names: list[str], steering: Steering
) -> tuple[list[Image], str | None]:
    """Each variable's curve, as `overview.curves` gives it, over the rates observed in `sample`."""
    names = sorted(_by_shape(fit, names), key=lambda name: name != steering.exposure)
    tables = overview.curves(fit, names=names)
    images: list[Image] = []
    for name, table in counted(tables.items(), "Curves"):
        seen = None if sample is None else overview.observed(sample, name)
        _panel(images, fit, table, seen, steering.labels)
    return images, next((table.attrs["note"] for table in tables.values()), None)


def by_group(fit: Fit, left_out: list[str], steering: Steering) -> tuple[list[Image], str | None]:
    """For each interaction with a factor of a few levels: the other variable's curve at each."""
    variables = fit.design.variables
    sizes = {n: np.inf if v.kind == "numeric" else len(v.levels) for n, v in variables.items()}
    pairs = [sorted(pair, key=sizes.__getitem__) for pair in terms.interactions(fit.design)]
    pairs = [
        [by, name]
        for by, name in sorted(pairs, key=lambda pair: steering.exposure not in pair)
        if sizes[by] <= len(COLOURS)
        and not MOST_LEVELS / 4 < sizes[name] < np.inf
        and name not in left_out
    ]
    if not pairs:
        return [], None
    tables, note = overview.curves_by(fit, pairs[:MOST_INTERACTIONS])
    images: list[Image] = []
    for whole in tables:
        numeric = variables[whole.index.names[-1]].kind == "numeric"
        for level in shown_levels(fit)[-3:] or [None]:
            table = labelled(whole if level is None else whole.loc[level], steering.labels)
            by, name = table.index.names
            height = 290 if numeric else 110 + 18 * len(table)
            alt = f"The probability against {name}, separately for each level of {by}."
            with canvas(images, alt, (PANEL[0], height)) as ax:
                figures.curves_by(ax, table, numeric)
                if level is not None:
                    of = f"Probability of {steering.labels.level(fit.outcome.name, level)}"
                    ax.set_ylabel(wrap(of, 24)) if numeric else ax.set_xlabel(wrap(of, AXIS_WIDTH))
    return images, note


def draw(
    ax: Axes, fit: Fit, table: pd.DataFrame, seen: pd.DataFrame | None, labels: Labels
) -> None:
    """One variable's curve over its observed rates, or a curve for each level of the outcome."""
    name = str(table.index.names[-1])
    numeric = fit.design.variables[name].kind == "numeric"
    if seen is not None:
        keys = ["level", "value"] if fit.outcome.levels else ["value"]
        seen = seen.set_index(keys).rename_axis(table.index.names)
        seen = labelled(seen if numeric else seen[seen.index.isin(table.index)], labels, fit)
    table = labelled(table, labels, fit)
    if fit.outcome.levels:
        figures.curves_by(ax, table, numeric, seen)
    else:
        seen = None if seen is None else seen.assign(value=seen.index)
        figures.curve(ax, table, seen, numeric, mode_name(fit))


def mode_name(fit: Fit) -> str:
    """What the reference line is called."""
    return "Penalised IRLS" if fit.design.groups else "MAP, by IRLS"


def shown_levels(fit: Fit) -> list[Hashable]:
    """The outcome's levels, in order. Of more than there are colours, the commonest."""
    commonest = np.argsort(-np.array(fit.tally.by_level), kind="stable")[: len(COLOURS)]
    return [fit.outcome.levels[i] for i in sorted(commonest)]


def labelled(table: pd.DataFrame, labels: Labels, fit: Fit | None = None) -> pd.DataFrame:
    """A table with its index in the reader's words. A `fit`'s levels lead it, if it has any."""
    columns = list(map(str, table.index.names))
    if fit is not None and fit.outcome.levels:
        table = table[table.index.isin(shown_levels(fit), level=0)]
        columns[0] = fit.outcome.name
    arrays = []
    for k, column in enumerate(columns):
        values = table.index.get_level_values(k)
        if k < len(columns) - 1 or values.dtype.kind != "f":
            words = {value: labels.level(column, value) for value in values.unique()}
            if len(set(words.values())) == len(words):  # or two levels would merge
                values = pd.Index([words[value] for value in values])
        arrays.append(values.rename(labels.variable(column)))
    return table.set_axis(pd.MultiIndex.from_arrays(arrays) if len(arrays) > 1 else arrays[0])


def _by_shape(fit: Fit, names: list[str]) -> list[str]:
    """Numbers first and then factors by size, so that neighbouring panels are of a height."""
    variables = fit.design.variables
    return sorted(names, key=lambda n: variables[n].kind != "numeric" and len(variables[n].levels))


def _panel(
    images: list[Image], fit: Fit, table: pd.DataFrame, seen: pd.DataFrame | None, labels: Labels
) -> None:
    name, series = str(table.index.names[-1]), len(shown_levels(fit))
    numeric, title = fit.design.variables[name].kind == "numeric", labels.variable(name)
    last = table.loc[shown_levels(fit)[-1]] if series else table
    if not numeric and len(last) > (most := MOST_LEVELS // (2 if series else 1)):
        order, half = last["mean"].sort_values().index, most // 2
        title += f" (the {half} lowest and {half} highest of {len(last):,} levels)"
        last = last.loc[kept := [*order[:half], *order[-half:]]]
        table = table[table.index.isin(kept, level=-1)] if series else last
    gap = last.index[-1] - last.index[0] if numeric else 0
    values = [short(value, gap) if numeric else labels.level(name, value) for value in last.index]
    mean = last["mean"].to_numpy()
    low, high = (f"{percent(mean[i])} at {values[i]}" for i in (mean.argmin(), mean.argmax()))
    alt = f"The probability {'of each level ' * bool(series)}by {title}"
    alt += "." if series else f": from {low} to {high}."
    height = 220 if numeric else 80 + len(last) * max(row_height(values), 11 * series + 6)
    roomy = numeric and len(title) < 30 and mean.max() > 0.005 and not series
    with canvas(images, alt, (PANEL[0], height + 12 * series), measure=not roomy) as ax:
        draw(ax, fit, table, seen, labels)
        if series and not numeric:  # the legend has the title's place
            ax.set_xlabel(wrap(f"Probability, by {title}", AXIS_WIDTH))
        elif not numeric:  # among many panels, the name must come before its levels
            ax.set(title=wrap(title, AXIS_WIDTH), xlabel="Probability")

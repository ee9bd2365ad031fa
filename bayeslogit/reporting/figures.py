"""Draw the tables of `bayeslogit.analysis` on axes. The report and the public plots share these."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayeslogit.analysis.estimands.marginals import prior_density
from bayeslogit.core.rows import Array
from bayeslogit.reporting.scales import (
    density_axes,
    dose_axis,
    log_axis,
    name_rows,
    number_axis,
    probability_axes,
    titled,
)
from bayeslogit.reporting.style import (
    AXIS_WIDTH,
    BLUE,
    COLOURS,
    DASHES,
    FAINT,
    GREY,
    INK,
    ORANGE,
    PALE,
    as_typed,
    series,
    wrap,
)

LEGEND_ABOVE: dict[str, Any] = {
    "loc": "lower center",
    "bbox_to_anchor": (0.5, 1),
    "frameon": False,
    "columnspacing": 1,
}


def forest(ax: Axes, ratios: pd.DataFrame, ends: tuple[float, float]) -> None:
    """Odds ratios with their intervals. An arrow marks one that runs beyond the axis's `ends`."""
    median, lower, upper = ratios[["median", "lower", "upper"]].clip(*ends).to_numpy().T
    rows = name_rows(ax, ratios.index)
    ax.axvline(1, color=GREY, lw=1)
    ax.hlines(rows, lower, upper, color=BLUE, lw=1.8)
    for column, end, arrow in (("lower", lower, "<"), ("upper", upper, ">")):
        cut = ~ratios[column].between(*ends).to_numpy()
        ax.plot(end[cut], rows[cut], arrow, color=BLUE, ms=5)
    inside = ratios["median"].between(*ends).to_numpy()
    clear = ((ratios["lower"] > 1) | (ratios["upper"] < 1)).to_numpy()
    for chosen, fill in ((inside & clear, BLUE), (inside & ~clear, "white")):
        ax.plot(median[chosen], rows[chosen], "o", color=BLUE, mfc=fill, mew=1.4, ms=6.5)
    log_axis(ax, *ends)
    ax.set_xlabel("Odds ratio (log scale)")


def forest_ends(ratios: pd.DataFrame) -> tuple[float, float]:
    """A range that holds 1 and every interval, short of squeezing the rest to fit a vast one."""
    medians = ratios["median"][ratios["median"].between(1e-6, 1e6)].to_numpy()
    low = max(ratios["lower"].min(), min(1e-3, medians.min(initial=1) / 10))
    high = min(ratios["upper"].max(), max(1e3, medians.max(initial=1) * 10))
    return min(low, 1 - 1e-9), max(high, 1 + 1e-9)


def curve(
    ax: Axes, table: pd.DataFrame, observed: pd.DataFrame | None, numeric: bool, mode: str
) -> None:
    """The probability along one variable, with its band, the `mode`'s and the observed rates."""
    if numeric:
        x = table.index.to_numpy(float)
        ax.fill_between(x, table["lower"], table["upper"], color=PALE, lw=0)
        ax.plot(x, table["mean"], color=BLUE, lw=2.2, label="Posterior mean")
        ax.plot(x, table["map"], ls=(0, (3, 3)), color=ORANGE, lw=1.8, label=mode)
        if observed is not None:
            observed_rates(ax, observed["value"], observed["rate"])
    else:
        rows = name_rows(ax, table.index)
        ax.barh(rows, table["upper"] - table["lower"], 0.5, table["lower"], color=PALE)
        ax.vlines(
            table["mean"], rows - 0.25, rows + 0.25, color=BLUE, lw=2.2, label="Posterior mean"
        )
        ax.vlines(table["map"], rows - 0.4, rows + 0.4, ORANGE, "--", label=mode, lw=1.2)
        if observed is not None:
            observed_rates(ax, observed["rate"], table.index.get_indexer(observed["value"]))
    crowded = numeric and observed is not None and _crowds_left(x, observed["value"].median())
    low, high = ax.dataLim.intervalx  # with any curve that was there before
    if numeric and 0 < low < high and (crowded or ax.get_xscale() == "log"):
        log_axis(ax, low, high)
    logged = numeric and ax.get_xscale() == "log"
    probability_axes(ax, f"{table.index.name}{' (log scale)' if logged else ''}", numeric)


def curves_by(
    ax: Axes, table: pd.DataFrame, numeric: bool, observed: pd.DataFrame | None = None
) -> None:
    """A curve for each group. Both tables' index is the group, and then the variable's value."""
    by, name = table.index.names
    groups = list(table.groupby(level=0, sort=False, observed=True))
    marks: list[tuple[Line2D, ...]] = []
    if log := table.attrs.get("log", False):
        zero = table.index.get_level_values(1).min() / 3  # a log axis has no place for controls
    for i, (level, grouped) in enumerate(groups):
        group, colour, marker = grouped.droplevel(0), *series(i)[::2]
        seen = None if observed is None or level not in observed.index else observed.loc[level]
        if numeric:
            x = group.index.to_numpy(float)
            ax.fill_between(x, group["lower"], group["upper"], color=colour, alpha=0.15, lw=0)
            (line,) = ax.plot(x, group["mean"], color=colour, ls=series(i)[1])
            if seen is None:
                marks.append((line,))
                continue
            x = np.where(seen.index > 0, seen.index, zero) if log else seen.index
            marks.append((line, *ax.plot(x, seen["rate"], marker, color=colour, ms=4.5, mew=0)))
        else:
            rows = name_rows(ax, group.index) + 0.7 * ((i + 0.5) / len(groups) - 0.5)
            if seen is not None:
                ax.plot(seen["rate"].reindex(group.index), rows, "|", color=INK, ms=8, zorder=4)
            known = np.broadcast_to(group.get("no_data", 0) < 1, len(group))
            for row in rows[~known]:
                place = ax.get_yaxis_transform()
                ax.text(
                    0.5, row, "no data", color=colour, ha="center", va="center", transform=place
                )
            group, rows = group[known], rows[known]
            ax.hlines(rows, group["lower"], group["upper"], color=colour, lw=1.8)
            marks.append(tuple(ax.plot(group["mean"], rows, marker, color=colour)))
    if log:
        dose_axis(ax, ax.dataLim.x0, ax.dataLim.x1, zero)
    probability_axes(ax, f"{name}{' (log scale)' if log else ''}", numeric)
    legend_above(ax, marks, [f"{by} = {level}" for level, _ in groups])


def legend_above(ax: Axes, marks: list[Any], names: list[str]) -> None:
    """A legend of users' names, in as many columns as fit."""
    labels = [wrap(name, AXIS_WIDTH) for name in names]
    across = max(AXIS_WIDTH // (max(map(len, labels)) + 7), 1)
    for text in ax.legend(marks, labels, ncols=across, **LEGEND_ABOVE).get_texts():
        text.set(**as_typed(*labels))


def prior_posterior(ax: Axes, draws: pd.Series, marginal: pd.Series) -> None:
    """A coefficient's draws, over the nearby part of its marginal prior unless that is flat."""
    low, high = draws.quantile([0.0005, 0.9995])
    lower, upper = marginal[["lower", "upper"]].fillna(low)
    start = np.clip(lower, low - 2 * (high - low), low)
    end = np.clip(upper, high, high + 2 * (high - low))
    grid = np.linspace(start - (end - start) / 10, end + (end - start) / 10, 80)
    if (prior := prior_density(marginal, grid)) is not None:
        ax.fill_between(grid, prior, color=FAINT, lw=0, label="Prior")
        ax.plot(grid, prior, color=GREY, lw=1.2)
    histogram(ax, draws.to_numpy(), (low, high), label="Posterior")
    ax.set_xlim(grid[0], grid[-1])
    density_axes(ax, str(draws.name))


def trace(ax: Axes, draws: pd.Series, chains: int) -> None:
    """A coefficient's draws, chain after chain."""
    values = draws.to_numpy()
    for i, chain in enumerate(np.array_split(np.arange(len(draws)), chains)):
        colour = GREY if i % 2 else BLUE
        ax.plot(chain + 1, values[chain], color=colour, lw=0.5, rasterized=True)
    titled(ax, str(draws.name))
    ax.set_xlabel("Draw, chain after chain")
    number_axis(ax, 4, whole=True)


def histogram(ax: Axes, draws: Array, ends: tuple[Any, ...], which: int = 0, **more: Any) -> None:
    """The outline of a histogram, scaled as a density, in the colour and dash of that series."""
    counts, edges = np.histogram(draws, 30, ends)
    density = counts / len(draws) / np.diff(edges)
    ax.stairs(density, edges, color=COLOURS[which], ls=DASHES[which], lw=1.5, **more)


def _crowds_left(x: Array, middle: float) -> bool:
    """Whether half of the data would sit in a sliver of a linear axis, and a log axis would do."""
    return bool(x[0] > 0 and middle - x[0] < (x[-1] - x[0]) / 40 and x[-1] > 10 * x[0])


def observed_rates(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, "o", color=INK, mec="white", mew=0.6, ms=5.5, zorder=4, label="Observed")

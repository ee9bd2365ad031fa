"""Draw the tables of `bayeslogit.analysis` on axes. The report and the public plots share these."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bayeslogit.analysis.loo import Loo
from bayeslogit.core.rows import Array
from bayeslogit.reporting.numbers import exact, power
from bayeslogit.reporting.style import (
    BLUE,
    COLOURS,
    DASHES,
    FAINT,
    GREY,
    INK,
    LABEL_WIDTH,
    MARKERS,
    ORANGE,
    PALE,
    as_typed,
    wrap,
)

AXIS_WIDTH = 44
FARTHEST_RATIO = 1000  # a forest plot ends here, and marks the intervals that go on
RATIO_TICKS = (
    (10, (0.01, 1, 100)),
    (6.5, (0.001, 0.01, 0.1, 1, 10, 100, 1000)),
    (4, (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)),
    (1.5, (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)),
)  # by the least width of the axis, in log odds
VECTOR_POINTS = 500  # more points than this are drawn as pixels, to keep the file small


def forest(ax: Axes, ratios: pd.DataFrame, among: pd.DataFrame | None = None) -> None:
    """Odds ratios with their intervals, on an axis that would hold all of `among`."""
    ends = (ratios if among is None else among)[["lower", "upper"]].to_numpy()
    low, high = np.clip(
        [ends.min(initial=1), ends.max(initial=1)], 1 / FARTHEST_RATIO, FARTHEST_RATIO
    )
    median, lower, upper = ratios[["median", "lower", "upper"]].clip(low, high).to_numpy().T
    rows, clear = _name_rows(ax, ratios.index), (lower > 1) | (upper < 1)
    ax.axvline(1, color=GREY, lw=1)
    ax.hlines(rows, lower, upper, color=BLUE, lw=1.8)
    for beyond, end, arrow in (
        (ratios["lower"] < low, lower, 4),
        (ratios["upper"] > high, upper, 5),
    ):
        ax.plot(end[beyond], rows[beyond], marker=arrow, ls="", color=BLUE)
    inside = ratios["median"].between(low, high).to_numpy()
    for chosen, fill in ((inside & clear, BLUE), (inside & ~clear, "white")):
        ax.plot(median[chosen], rows[chosen], "o", color=BLUE, mfc=fill, mew=1.4, ms=6.5)
    width = np.log(high / low)
    ax.set(xscale="log", xlabel="Odds ratio (log scale)")
    ticks = next((ticks for least, ticks in RATIO_TICKS if width > least), None)
    ticks = ticks or tuple(MaxNLocator(4).tick_values(low, high))
    ax.set_xticks([tick for tick in ticks if tick > 0])
    ax.xaxis.set_major_formatter(FuncFormatter(_plain))
    ax.set_xlim(low / np.exp(width / 20), high * np.exp(width / 20))
    ax.minorticks_off()


def curve(ax: Axes, table: pd.DataFrame, observed: pd.DataFrame | None, numeric: bool) -> None:
    """The probability along one variable, with its band, the MAP's and the observed rates."""
    if numeric:
        x = table.index.to_numpy(float)
        ax.fill_between(x, table["lower"], table["upper"], color=PALE, lw=0)
        ax.plot(x, table["mean"], color=BLUE, label="Posterior mean")
        ax.plot(x, table["map"], "--", color=ORANGE, lw=1.4, label="MAP, by IRLS")
        if observed is not None:
            _observed(ax, observed["value"], observed["rate"])
    else:
        rows = _name_rows(ax, table.index)
        ax.barh(rows, table["upper"] - table["lower"], 0.5, table["lower"], color=PALE)
        ax.vlines(
            table["mean"], rows - 0.25, rows + 0.25, color=BLUE, lw=2.2, label="Posterior mean"
        )
        dashes = (0, (2, 1.2))
        ax.vlines(table["map"], rows - 0.4, rows + 0.4, ORANGE, dashes, "MAP, by IRLS", lw=1.4)
        if observed is not None:
            _observed(ax, observed["rate"], table.index.get_indexer(observed["value"]))
    _probability_axes(ax, str(table.index.name), numeric)


def curves_by(ax: Axes, table: pd.DataFrame, numeric: bool) -> None:
    """A curve for each group. The table's index is the group, and then the variable's value."""
    by, name = map(str, table.index.names)
    groups, marks = list(table.groupby(level=0, sort=False, observed=True)), []
    for i, (_, grouped) in enumerate(groups):
        group, colour = grouped.droplevel(0), COLOURS[i % len(COLOURS)]
        if numeric:
            x = group.index.to_numpy(float)
            ax.fill_between(x, group["lower"], group["upper"], color=colour, alpha=0.15, lw=0)
            marks += ax.plot(x, group["mean"], color=colour, ls=DASHES[i % len(DASHES)])
        else:
            rows = _name_rows(ax, group.index) + 0.7 * ((i + 0.5) / len(groups) - 0.5)
            ax.hlines(rows, group["lower"], group["upper"], color=colour, lw=1.8)
            marks += ax.plot(group["mean"], rows, MARKERS[i % len(MARKERS)], color=colour)
    _probability_axes(ax, name, numeric)
    labels = [wrap(f"{by} = {level}", AXIS_WIDTH) for level, _ in groups]
    across = max(AXIS_WIDTH // (max(map(len, labels)) + 7), 1)
    above: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
    legend = ax.legend(marks, labels, ncols=across, columnspacing=1, **above)
    for text in legend.get_texts():
        text.set(**as_typed(*labels))


def reliability(ax: Axes, table: pd.DataFrame) -> None:
    """Observed against predicted event rates, by group."""
    top = min(1.1 * table[["predicted", "upper"]].max(axis=None), 1)
    ax.plot([0, top], [0, top], color=GREY, lw=1)
    ax.vlines(table["predicted"], table["lower"], table["upper"], color=PALE, lw=4)
    ax.plot(table["predicted"], table["observed"], "o-", color=BLUE, lw=1, ms=5)
    ax.set(xlabel="Predicted probability", ylabel="Observed rate")
    _as_percent(ax, "x")
    _as_percent(ax, "y")


def predictive_check(ax: Axes, table: pd.DataFrame) -> None:
    """Each group's observed event rate, against the range of the simulated ones."""
    groups = table.index.to_numpy()
    heights = table["upper"] - table["lower"]
    ax.bar(groups, heights, 0.6, table["lower"], color=PALE, label="Simulated")
    ax.hlines(table["mean"], groups - 0.3, groups + 0.3, color=BLUE, lw=1.8)
    _observed(ax, groups, table["observed"])
    ax.use_sticky_edges = False
    ax.set(xticks=groups, xlabel="Group, by rising predicted probability", ylabel="Event rate")
    _as_percent(ax, "y")


def pareto_k(ax: Axes, loo: Loo) -> None:
    """Each row's Pareto k, against the limit above which leaving it out cannot be estimated."""
    k = loo.pareto_k.to_numpy()
    rows, high, many = np.arange(1, len(k) + 1), k > loo.good_k, len(k) > VECTOR_POINTS
    size = 2.5 if many else 4
    ax.plot(rows[~high], k[~high], "o", color=BLUE, ms=size, mew=0, alpha=0.6, rasterized=many)
    ax.plot(rows[high], k[high], "^", color=ORANGE, ms=5, rasterized=high.sum() > VECTOR_POINTS)
    ax.axhline(loo.good_k, color=ORANGE, lw=1, ls="--")
    ax.set(xlabel="Row, in order", ylabel="Pareto k")
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(_plain))


def prior_posterior(ax: Axes, draws: pd.Series, grid: Array, prior: Array | None) -> None:
    """A coefficient's draws, over the density of its prior on `grid` unless that is flat."""
    if prior is not None:
        ax.fill_between(grid, prior, color=FAINT, lw=0, label="Prior")
        ax.plot(grid, prior, color=GREY, lw=1.2)
    histogram(ax, draws.to_numpy(), tuple(draws.quantile([0.0005, 0.9995])), label="Posterior")
    ax.set_xlim(grid[0], grid[-1])
    density_axes(ax, str(draws.name))


def trace(ax: Axes, draws: pd.Series, chains: int) -> None:
    """A coefficient's draws, chain after chain."""
    for i, chain in enumerate(np.array_split(np.arange(len(draws)), chains)):
        colour = GREY if i % 2 else BLUE
        ax.plot(chain + 1, draws.iloc[chain], color=colour, lw=0.5, rasterized=True)
    label = wrap(draws.name, AXIS_WIDTH)
    ax.set_title(label, **as_typed(label))
    ax.set_xlabel("Draw, chain after chain")
    ax.locator_params(nbins=4)


def histogram(ax: Axes, draws: Array, ends: tuple[Any, ...], series: int = 0, **more: Any) -> None:
    """The outline of a histogram, scaled as a density, in the colour and dash of that series."""
    counts, edges = np.histogram(draws, 30, ends)
    density = counts / len(draws) / np.diff(edges)
    ax.stairs(density, edges, color=COLOURS[series], ls=DASHES[series], lw=1.5, **more)


def density_axes(ax: Axes, name: str) -> None:
    """Name a density's quantity, and drop its height, which means little."""
    label = wrap(name, 28)
    ax.set_xlabel(label, **as_typed(label))
    ax.set(yticks=[], ylim=(0, None))
    ax.spines["left"].set_visible(False)
    _number_axis(ax, 4)


def _observed(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, "o", color=INK, mec="white", mew=0.6, ms=5.5, zorder=4, label="Observed")


def _name_rows(ax: Axes, names: pd.Index) -> Array:
    """Give each name a row, from the top, and return the rows' heights."""
    labels, rows = [wrap(name, LABEL_WIDTH) for name in names], np.arange(len(names))
    ax.set_yticks(rows, labels, **as_typed(*labels))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=FAINT, lw=0.6)
    ax.set_axisbelow(True)
    return rows


def _probability_axes(ax: Axes, name: str, numeric: bool) -> None:
    """The probability runs from zero, upwards along a number and sideways for levels."""
    ax.use_sticky_edges = False
    ax.autoscale_view()
    top = min(max(ax.get_ylim() if numeric else ax.get_xlim()), 1.03)
    if numeric:
        label = wrap(name, AXIS_WIDTH)
        ax.set(ylim=(-0.03 * top, top), ylabel="Probability")
        _number_axis(ax, 5)
    else:
        label = wrap(f"Probability, by {name}", AXIS_WIDTH)
        ax.set_xlim(-0.03 * top, top)
    ax.set_xlabel(label, **as_typed(label))
    _as_percent(ax, "y" if numeric else "x")


def _as_percent(ax: Axes, which: str) -> None:
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(MaxNLocator(4 if which == "x" else 5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{exact(100 * share)}%"))


def _number_axis(ax: Axes, bins: int) -> None:
    """Whole values on the ticks, with fewer ticks the longer those are."""
    locator = MaxNLocator(bins, steps=[1, 2, 5, 10])
    longest = max(len(_plain(tick)) for tick in locator.tick_values(*ax.get_xlim()))
    locator.set_params(nbins=max(min(bins, 6 * bins // longest), 2))
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(FuncFormatter(_plain))


def _plain(value: float, _: object = None) -> str:
    return power(value) if 0 < abs(value) < 1e-5 else exact(value)

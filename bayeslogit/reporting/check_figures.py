"""Draw the checks of a fit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayeslogit.analysis.checks.calibration import Calibration
from bayeslogit.analysis.checks.loo import Loo
from bayeslogit.reporting.figures import LEGEND_ABOVE, legend_above, observed_rates
from bayeslogit.reporting.scales import as_percent, name_rows, number_axis, titled
from bayeslogit.reporting.style import BLUE, GREY, INK, ORANGE, PALE, series

VECTOR_POINTS = 500  # more points than this are drawn as pixels, to keep the file small


def reliability(ax: Axes, found: Calibration, title: str = "") -> None:
    """Observed against predicted rates: smoothed, and by group. Several levels overlay."""
    marks = []
    for i, part in enumerate(found.by_level.values() if found.by_level else [found]):
        table, smooth, (colour, dash, marker) = part.curve, part.smooth, series(i)
        band = (smooth[name].to_numpy(float) for name in ("predicted", "lower", "upper"))
        ax.fill_between(*band, color=colour, alpha=0.2, lw=0)
        marks += ax.plot(smooth["predicted"], smooth["observed"], color=colour, ls=dash)
        colour = colour if found.by_level else INK
        ax.vlines(table["predicted"], table["lower"], table["upper"], color=colour, lw=0.7)
        ax.plot(table["predicted"], table["observed"], marker, color=colour, ms=4.5)
    low, high = ax.dataLim.intervalx
    ends = (low, high) if low < high else ax.dataLim.intervaly
    ax.plot(ends, ends, color=GREY, lw=1, zorder=1)
    ax.set(xlabel="Predicted probability", ylabel="Observed rate")
    as_percent(ax, "x")
    as_percent(ax, "y")
    titled(ax, title)
    if found.by_level:
        legend_above(ax, marks, list(map(str, found.by_level)))


def decision_curve(ax: Axes, table: pd.DataFrame) -> None:
    """Net benefit by threshold, up to where neither the model nor treating all has any."""
    best = table[["net_benefit", "treat_all"]].max(axis=1).to_numpy()
    useful = np.flatnonzero(best > 0)
    table = table.iloc[: useful[-1] + 6] if len(useful) else table
    ax.fill_between(table.index, table["lower"], table["upper"], color=PALE, lw=0)
    dots = "o" if len(table) < 5 else ""
    ax.plot(table["net_benefit"], color=BLUE, marker=dots, label="Model")
    ax.plot(table["treat_all"], color=ORANGE, ls="--", marker=dots, label="Treat all")
    ax.axhline(0, color=GREY, lw=1.2, label="Treat none")
    top = 1.08 * max(best.max(), table["upper"].max(), 1e-3)
    ax.set(xlabel="Threshold of risk", ylabel="Net benefit", ylim=(-top / 5, top))
    as_percent(ax, "x")
    ax.legend(ncols=3, **LEGEND_ABOVE)


def cutpoints(ax: Axes, table: pd.DataFrame, title: str) -> None:
    """A term's slope in a yes/no fit at each cutpoint, against the one that they are to share."""
    rows = name_rows(ax, table.index)
    ax.axvline(table["common"].iloc[0], color=ORANGE, ls="--", lw=1.4)
    ax.hlines(rows, table["lower"], table["upper"], color=BLUE, lw=1.8)
    ax.plot(table["estimate"], rows, "o", color=BLUE, ms=5.5)
    ax.set_xlabel("Coefficient")
    number_axis(ax, 5)
    titled(ax, title)


def predictive_check(ax: Axes, table: pd.DataFrame, title: str = "") -> None:
    """Each group's observed event rate, against the range of the simulated ones."""
    groups = table.index.to_numpy()
    heights = table["upper"] - table["lower"]
    ax.bar(groups, heights, 0.6, table["lower"], color=PALE, label="Simulated")
    ax.hlines(table["mean"], groups - 0.3, groups + 0.3, color=BLUE, lw=1.8)
    observed_rates(ax, groups, table["observed"])
    ax.use_sticky_edges = False
    spare = max(0.6, (5 - len(groups)) / 2)  # so that a few groups do not become slabs
    ax.set_xlim(groups[0] - spare, groups[-1] + spare)
    ax.set(xticks=groups, xlabel="Group, by rising predicted probability", ylabel="Event rate")
    as_percent(ax, "y")
    titled(ax, title)


def pareto_k(ax: Axes, loo: Loo) -> None:
    """Each row's Pareto k, against the limit above which leaving it out cannot be estimated."""
    k = loo.pareto_k.to_numpy()
    rows, high, many = np.arange(len(k)), k > loo.good_k, len(k) > VECTOR_POINTS
    size = 2.5 if many else 4
    ax.plot(rows[~high], k[~high], "o", color=BLUE, ms=size, mew=0, alpha=0.6, rasterized=many)
    ax.plot(rows[high], k[high], "^", color=ORANGE, ms=5, rasterized=high.sum() > VECTOR_POINTS)
    ax.axhline(loo.good_k, color=ORANGE, lw=1, ls="--")
    ax.set(xlabel=f"{loo.unit.title()}s, in order", ylabel="Pareto k")
    number_axis(ax, 5, whole=True)

"""Draw the groups of a factor."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayeslogit.reporting.scales import as_percent, log_axis, name_rows, number_axis, titled
from bayeslogit.reporting.style import BLUE, GREY, PALE, wrap

MOST_NAMED = 60
MOST_DRAWN = 200


def caterpillar(ax: Axes, effects: pd.DataFrame, title: str, scale: str, named: bool) -> None:
    """Ranked effects with their intervals: a named row for each, or else side by side."""
    mean, lower, upper = (effects[name] for name in ("mean", "lower", "upper"))
    departure = f"Departure in {scale}"
    if named:
        rows = name_rows(ax, effects.index[::-1])[::-1]
        ax.axvline(0, color=GREY, lw=1)
        ax.hlines(rows, lower, upper, color=BLUE, lw=1.8)
        ax.plot(mean, rows, "o", color=BLUE, ms=5)
        ax.set_xlabel(departure)
    else:
        ax.vlines(effects["rank"], lower, upper, color=PALE, lw=min(150 / len(effects), 5))
        ax.axhline(0, color=GREY, lw=1)
        ax.plot(effects["rank"], mean, "o", color=BLUE, ms=2.5 if len(effects) > 30 else 5, mew=0)
        ax.set(xlabel="Groups, by rank", ylabel=wrap(departure, 24))
    number_axis(ax, 5, whole=not named)
    titled(ax, title)


def shrinkage(ax: Axes, rates: pd.DataFrame, title: str) -> None:
    """A line from each group's raw rate to its fitted one, by size unless all sizes are alike."""
    by_size = rates["cases"].max() > 2 * rates["cases"].min()
    rates = rates if by_size else rates.sort_values(["raw", "fitted"])
    x, size = rates["cases"] if by_size else range(1, len(rates) + 1), 3 if len(rates) > 80 else 4.5
    ax.vlines(x, rates["raw"], rates["fitted"], color=GREY, lw=0.6)
    ax.plot(x, rates["raw"], "o", color=GREY, mfc="white", ms=size, label="Raw rate")
    ax.plot(x, rates["fitted"], "o", color=BLUE, mew=0, ms=size + 0.5, label="Estimate")
    if by_size:
        log_axis(ax, rates["cases"].min(), rates["cases"].max())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_xlabel("Cases in the group (log scale)" if by_size else "Groups, by raw rate")
    ax.set_ylabel("Rate")
    titled(ax, title)
    as_percent(ax, "y")

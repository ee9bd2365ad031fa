"""Axes, their ticks and their labels."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

from bayeslogit.core.rows import Array
from bayeslogit.reporting.numbers import exact, power
from bayeslogit.reporting.style import AXIS_WIDTH, FAINT, LABEL_WIDTH, as_typed, wrap


def density_axes(ax: Axes, name: str) -> None:
    """Name a density's quantity, and drop its height, which means little."""
    label = wrap(name, 28)
    ax.set_xlabel(label, **as_typed(label))
    ax.set(yticks=[], ylim=(0, None))
    ax.spines[["left", "right", "top"]].set_visible(False)
    number_axis(ax, 4)


def titled(ax: Axes, title: str) -> None:
    """A user's words as the title, if there are any."""
    if title:
        ax.set_title(wrap(title, AXIS_WIDTH), **as_typed(title))


def name_rows(ax: Axes, names: pd.Index) -> Array:
    """Give each name a row, from the top, and return the rows' heights."""
    labels, rows = [wrap(name, LABEL_WIDTH) for name in names], np.arange(len(names))
    ax.set_yticks(rows, labels, **as_typed(*labels))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.grid(axis="y", color=FAINT, lw=0.6)
    ax.set_axisbelow(True)
    return rows


def probability_axes(ax: Axes, name: str, numeric: bool) -> None:
    """The probability runs from zero, upwards along a number and sideways for levels."""
    ax.use_sticky_edges = False
    ax.autoscale(axis="y" if numeric else "x")  # an earlier curve has fixed the limits
    top = min(max(ax.get_ylim() if numeric else ax.get_xlim()), 1.03)
    label = wrap(name if numeric else f"Probability, by {name}", AXIS_WIDTH)
    ax.set_xlabel(label, **as_typed(label))
    if numeric:
        ax.set_ylabel("Probability")
        number_axis(ax, 6)
    if (ax.get_yscale() if numeric else ax.get_xscale()) == "linear":
        (ax.set_ylim if numeric else ax.set_xlim)(-0.03 * top, top)
    as_percent(ax, "y" if numeric else "x")


def as_percent(ax: Axes, which: str) -> None:
    """Label the x or the y axis in percent."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    if axis.get_scale() == "linear":
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{exact(100 * share)}%"))


def number_axis(ax: Axes, bins: int, *, whole: bool = False) -> None:
    """Round ticks along x, in full unless very large or small. Other scales keep their own."""
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole))
        ax.xaxis.set_major_formatter(ScalarFormatter(useOffset=False))
        ax.ticklabel_format(axis="x", scilimits=(-3, 5))


def log_axis(ax: Axes, low: float, high: float) -> None:
    """A logarithmic x axis over that range, with about five round ticks, and 1 if it is there."""
    decades = math.log10(high / low)
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
    if decades > 0.65:
        figures = [1, 2, 5] if decades < 1.7 else [1, 3] if decades < 2.6 else [1]
        powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = np.outer(10.0 ** powers[powers % math.ceil(decades / 4) == 0], figures).ravel()
    ax.set_xscale("log")
    ax.set_xticks([tick for tick in ticks if tick > 0])
    ax.xaxis.set_major_formatter(FuncFormatter(_log_tick))
    ax.set_xlim(low / 10 ** (decades / 20), high * 10 ** (decades / 20))
    ax.minorticks_off()


def dose_axis(ax: Axes, low: float, high: float, zero: float) -> None:
    """A `log_axis` on which any controls stand at `zero`, under a tick that says 0."""
    log_axis(ax, max(low, 3 * zero), high)
    if low < 2 * zero:
        ax.set_xticks([zero, *(tick for tick in ax.get_xticks() if 2 * zero < tick <= 1.3 * high)])
        ax.set_xlim(zero / 1.3, high * 1.3)
        ax.xaxis.set_major_formatter(lambda x, at: "0" if x == zero else _log_tick(x, at))


def _log_tick(value: float, _: object) -> str:
    if 1e-4 <= value < 1e5:
        return exact(value).replace(",", "")
    return power(value, 0).removeprefix("1\u00a0×\u00a0")

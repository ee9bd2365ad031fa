"""The figures of the three-point study. Draws have a slope `x` and an `Intercept`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import PercentFormatter
from scipy.special import expit

from bayeslogit.core.rows import Array
from bayeslogit.reporting.images import TILE, Image, canvas
from bayeslogit.reporting.numbers import count, exact, fixed, percent
from bayeslogit.reporting.style import BLUE, GREY, INK, ORANGE

GRID = np.linspace(-3, 3, 241)
REACH = 40  # four prior standard deviations
SQUARE = (350, 330)


def prior_curves(draws: pd.DataFrame, at: Array, labels: Array) -> list[Image]:
    images: list[Image] = []
    for slope, intercept, simulated in zip(draws["x"], draws["Intercept"], labels, strict=True):
        name = _weights(slope, intercept)
        alt = f"The curve of the prior draw {name}, with simulated labels {simulated.tolist()}."
        with canvas(images, alt, TILE) as ax:
            ax.plot(GRID, expit(slope * GRID + intercept), color=GREY)
            _points(ax, pd.DataFrame({"x": at, "y": simulated}), reach=2)
            ax.set_title(name, weight="normal")
    return images


def observed(data: pd.DataFrame) -> list[Image]:
    images: list[Image] = []
    with canvas(images, "The data: y is 0 at x = −2, and 1 at x = 1 and 2.", (350, 160)) as ax:
        _points(ax, data)
        ax.set(ylabel="y", yticks=[0, 1], ylim=(-0.2, 1.2))
    return images


def planes(prior: pd.DataFrame, accepted: pd.DataFrame, mode: pd.Series) -> list[Image]:
    images: list[Image] = []
    with canvas(images, "The prior draws form a round cloud about the origin.", SQUARE) as ax:
        _cloud(ax, prior, GREY)
        ax.set_title(f"{count(len(prior))} prior draws")
    with canvas(images, "The accepted draws form a wedge of positive slopes.", SQUARE) as ax:
        _cloud(ax, accepted, BLUE)
        ax.set_title(f"{count(len(accepted))} accepted: {len(accepted) / len(prior):.1%}")
        ax.plot(mode["x"], mode["Intercept"], "D", color=ORANGE, mec="white", ms=8, label="MAP")
        ax.plot(*accepted[["x", "Intercept"]].mean(), "o", color=INK, mec="w", ms=9, label="Mean")
        ax.legend(loc="upper left")
    return images


def six_apart(accepted: pd.DataFrame) -> pd.DataFrame:
    """The first six draws whose numbers will not cover each other in the plane."""
    points, picked = accepted.to_numpy(), [0]
    while len(picked) < 6:
        gaps = np.linalg.norm(points[:, None] - points[picked], axis=2).min(axis=1)
        picked.append(int(np.argmax(gaps > 5)))
    return accepted.iloc[picked]


def numbered(accepted: pd.DataFrame, picked: pd.DataFrame) -> list[Image]:
    images: list[Image] = []
    with canvas(images, "Six accepted draws, numbered in the wedge.", SQUARE) as ax:
        _cloud(ax, accepted, BLUE)
        ax.set(xlim=(-5, REACH), ylim=(-30, 35), aspect="auto")
        ring = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": INK, "alpha": 0.85}
        for i, (slope, intercept) in enumerate(picked[["x", "Intercept"]].to_numpy()):
            ax.text(slope, intercept, str(i + 1), ha="center", va="center", size=10, bbox=ring)
    return images


def accepted_curves(draws: pd.DataFrame, data: pd.DataFrame) -> list[Image]:
    images: list[Image] = []
    for i, (slope, intercept) in enumerate(zip(draws["x"], draws["Intercept"], strict=True), 1):
        name = _weights(slope, intercept)
        with canvas(images, f"The curve of accepted draw {i}, {name}, over the data.", TILE) as ax:
            ax.plot(GRID, expit(slope * GRID + intercept), color=BLUE)
            _points(ax, data)
            ax.set_title(f"{i}:  {name}", weight="normal")
    return images


def predictive(curves: Array, map_curve: pd.Series, data: pd.DataFrame) -> list[Image]:
    images: list[Image] = []
    with canvas(images, "All accepted curves: steep steps, most between x = −2 and 1.") as ax:
        _bundle(ax, curves, data)
        ax.plot(GRID, map_curve, "--", color=ORANGE)
        ax.set_title("Every accepted curve")
    with canvas(images, "The mean of the curves rises more gently than the MAP curve.") as ax:
        ax.plot(GRID, curves.mean(axis=0), color=BLUE, label="Predictive mean")
        ax.plot(GRID, map_curve, "--", color=ORANGE, label="MAP, by IRLS")
        _points(ax, data)
        ax.set(ylabel="P(y = 1)", title="Their mean")
        ax.legend(loc="lower right")
    return images


def slices(curves: Array, at: Array, probes: pd.DataFrame, data: pd.DataFrame) -> list[Image]:
    images: list[Image] = []
    for (name, probe), chances in zip(probes.iterrows(), at.T, strict=True):
        alt = f"The curves cut at {name}, and a histogram there with mean {percent(probe['mean'])}."
        with canvas(images, alt, (400, 200)) as ax:
            cells = ax.figure.add_gridspec(1, 2, width_ratios=(2, 1))
            ax.set_subplotspec(cells[0])
            _bundle(ax, curves, data)
            ax.axvline(probe["x"], color=INK, lw=1.4)
            ax.set_title(f"At {name}")
            side = ax.figure.add_subplot(cells[1], sharey=ax)
            shares = np.full(len(chances), 1 / len(chances))
            bins = np.linspace(0, 1, 21).tolist()
            side.hist(chances, bins, weights=shares, orientation="horizontal", color=BLUE)
            side.axhline(probe["mean"], color=INK, lw=1, ls=":")
            offset = -0.11 if probe["mean"] > 0.9 else 0.03
            side.text(1, probe["mean"] + offset, f"mean {probe['mean']:.2f}", ha="right", size=11)
            side.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="Share of curves")
            side.xaxis.set_major_formatter(PercentFormatter(1))
            side.tick_params(labelleft=False)
    return images


def acceptance(rates: pd.DataFrame) -> list[Image]:
    images: list[Image] = []
    with canvas(
        images, "As rows are added, ancestral acceptance dies; the envelope's rises."
    ) as ax:
        _rates(ax, rates)
        ax.set(ylim=(-0.04, 1.04), title="Proposals accepted")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    with canvas(images, "On a log scale the ancestral rate falls by scores of decades.") as ax:
        _rates(
            ax, rates.assign(**{name: np.log10(rates[name]) for name in ("ancestral", "envelope")})
        )
        ax.set(ylabel="Power of ten", title="The same, on a log scale")
        ax.legend(loc="lower left")
    return images


def _rates(ax: Axes, rates: pd.DataFrame) -> None:
    seen = rates["ancestral"][rates["observed"]]
    ax.plot(rates["envelope"], "s-", color=BLUE, ms=5, label="Envelope")
    ax.plot(seen, "o", color=ORANGE, zorder=3, label="Ancestral, observed")
    ax.plot(rates["ancestral"], "o--", color=ORANGE, mfc="w", label="Ancestral, from the evidence")
    ax.set(xscale="log", xlabel="Rows of data")
    ticks = [3, 10, 30, 100, 300, 1000]
    ax.set_xticks(ticks, [count(tick) for tick in ticks])
    ax.minorticks_off()


def _weights(slope: float, intercept: float) -> str:
    return f"w = ({fixed(slope, 1)}, {fixed(intercept, 1)})"


def _points(ax: Axes, data: pd.DataFrame, reach: int = 3) -> None:
    ax.plot(data["x"], data["y"], "o", color=INK, mec="white", ms=8, zorder=4)
    ax.set(xlim=(-reach, reach), xticks=range(-reach, reach + 1), xlabel="x", ylim=(-0.06, 1.06))
    ax.set_yticks([0, 0.5, 1], [exact(tick) for tick in (0, 0.5, 1)])


def _cloud(ax: Axes, draws: pd.DataFrame, colour: str) -> None:
    ax.plot(
        draws["x"], draws["Intercept"], ".", c=colour, ms=3.5, mew=0, alpha=0.4, rasterized=True
    )
    ax.set(xlim=(-REACH, REACH), ylim=(-REACH, REACH), aspect="equal")
    ax.set(xlabel="Slope w₁", ylabel="Intercept w₂")
    ax.locator_params(nbins=5)


def _bundle(ax: Axes, curves: Array, data: pd.DataFrame) -> None:
    lines = [np.column_stack([GRID, curve]) for curve in curves]
    ax.add_collection(LineCollection(lines, color=BLUE, lw=0.6, alpha=0.03, rasterized=True))
    _points(ax, data)
    ax.set_ylabel("P(y = 1)")

"""The second study: logistic regression against the perceptron."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.special import ndtr

import bayeslogit as bl
from bayeslogit.core.progress import counted
from bayeslogit.core.rows import Array
from bayeslogit.reporting.images import Image, canvas
from bayeslogit.reporting.style import BLUE, INK, ORANGE
from bayeslogit.studies.perceptron import PASSES, Line, perceptron

VARIANCES = (5, 10, 30, 50)
CENTRES = np.array([[-3.0, -3.0], [7.0, 7.0]])  # of class 0 and class 1
SIZES = np.array([20, 10])
REPEATS = 200
FRESH = 50  # each repeat is tested on this many times as many points as it was trained on
DRAWS = 500
SHADES = LinearSegmentedColormap.from_list("classes", ["#f6d3b7", "white", "#b3d5e9"])


@dataclass(frozen=True)
class Trained:
    """The three classifiers of one sample. `estimate` says which line IRLS found."""

    perceptron: Line
    irls: Line
    estimate: str
    fit: bl.Fit

    def probability(self, points: Array) -> Array:
        """The posterior predictive probability of class 1."""
        mean: Array = self.fit.predict_draws(_with_ones(points)).mean(axis=0)
        return mean


def simulate(rng: np.random.Generator, variance: float, times: int = 1) -> tuple[Array, Array]:
    """Points of both classes, shuffled, and their labels."""
    labels = rng.permutation(np.repeat([0, 1], SIZES * times))
    return rng.normal(CENTRES[labels], np.sqrt(variance)), labels


def train(points: Array, labels: Array, seed: int) -> Trained:
    model = bl.Model.from_arrays(_with_ones(points), labels)
    try:
        estimate = model.mle()
    except bl.SeparationError:
        estimate = model.map()
    *normal, intercept = estimate.coef
    line = Line(np.array(normal), intercept)
    fit = model.fit(draws=DRAWS, seed=seed)
    return Trained(perceptron(points, labels), line, estimate.kind, fit)


def best_error(variance: float) -> float:
    """The error of the rule that knows both classes' laws and how common each is."""
    distance = np.linalg.norm(CENTRES[1] - CENTRES[0]) / np.sqrt(variance)
    shares = SIZES / SIZES.sum()
    shifts = np.log(shares / shares[::-1]) / distance  # the boundary yields to the commoner class
    return float(shares @ ndtr(-distance / 2 - shifts))


def fresh_errors(rng: np.random.Generator, variance: float, repeats: int) -> pd.DataFrame:
    """By repeat: each classifier's error on new points, and whether its sample was separable."""
    errors = []
    for _ in counted(range(repeats), f"Variance {variance}", " samples"):
        trained = train(*simulate(rng, variance), seed=int(rng.integers(2**31)))
        points, labels = simulate(rng, variance, FRESH)
        errors.append(
            {
                "perceptron": trained.perceptron.error(points, labels),
                "irls": trained.irls.error(points, labels),
                "predictive": np.mean((trained.probability(points) > 0.5) != labels),
                "separable": trained.estimate == "MAP",
            }
        )
    return pd.DataFrame(errors)


def study(seed: int) -> dict[str, Any]:
    """Run the study, and return the numbers and figures of its page."""
    rng, *streams = np.random.default_rng(seed).spawn(1 + len(VARIANCES))
    images: list[Image] = []
    separable = []
    for variance, stream in zip(VARIANCES, streams, strict=True):
        points, labels = simulate(stream, variance)
        trained = train(points, labels, seed)
        separable += [variance] * (trained.estimate == "MAP")
        alt = f"Two classes at variance {variance}. " + "; ".join(_labels(trained, points, labels))
        with canvas(images, alt, (350, 385)) as ax:
            draw_panel(ax, trained, points, labels)
            note = ": separable, no MLE exists" if trained.estimate == "MAP" else ""
            ax.set_title(f"Variance {variance}{note}")
    errors = pd.concat({v: fresh_errors(rng, v, REPEATS) for v in VARIANCES}).groupby(level=0)
    return {
        "panels": images,
        "separable": separable,
        "errors": errors.mean().assign(best=[best_error(variance) for variance in VARIANCES]),
        "noise": errors.sem().drop(columns="separable").max(axis=None),
        "repeats": REPEATS,
        "fresh": FRESH * SIZES.sum(),
        "passes": PASSES,
    }


def draw_panel(ax: Axes, trained: Trained, points: Array, labels: Array) -> None:
    """The points and both decision lines, over the posterior predictive probability."""
    low, high = min(points.min() - 2, -20), max(points.max() + 2, 24)
    axis = np.linspace(low, high, 80)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    shade = trained.probability(grid).reshape(len(axis), len(axis))
    ax.contourf(axis, axis, shade, np.linspace(0, 1, 11), cmap=SHADES, extend="both")
    for label, marker, colour in ((0, "o", ORANGE), (1, "^", BLUE)):
        ax.plot(*points[labels == label].T, marker, color=colour, mec="white", mew=0.6, ms=7)
    lines = zip((trained.irls, trained.perceptron), ("-", "--"), strict=True)
    for (line, dash), name in zip(lines, _labels(trained, points, labels), strict=True):
        foot = -line.intercept * line.normal / (line.normal @ line.normal)
        along = foot + line.normal[::-1] * [1, -1]
        ax.axline(tuple(foot), tuple(along), color=INK, ls=dash, lw=1.5, label=name)
    ax.set(xlim=(low, high), ylim=(low, high), xlabel="x₁", ylabel="x₂")
    ax.locator_params(nbins=5)
    ax.figure.legend(loc="outside lower center")


def _labels(trained: Trained, points: Array, labels: Array) -> list[str]:
    lines = {f"IRLS ({trained.estimate})": trained.irls, "Perceptron": trained.perceptron}
    return [f"{name}: ERR {line.error(points, labels):.2%}" for name, line in lines.items()]


def _with_ones(points: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))])

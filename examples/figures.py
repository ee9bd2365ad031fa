"""Draw the README's pictures, and print its table.

`python examples/figures.py docs/images/penguins.png` writes that file, and study.png beside it.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot

import bayeslogit as bl
from bayeslogit.reporting.style import BLUE, GREEN, INK, ORANGE
from bayeslogit.studies.posterior import DATA, PROBES, PROPOSALS, model_of


def draw_penguins(path):
    """Three of the example report's figures, side by side."""
    penguins = bl.read_table(Path(__file__).with_name("penguins.csv")).dropna()
    formula = "sex ~ bill_length_mm + bill_depth_mm + flipper_length_mm + island"
    fit = bl.Model(formula, penguins, event="male").fit(seed=1)
    figure, axes = pyplot.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
    bl.plot_odds_ratios(fit, ax=axes[0])
    bl.plot_curve(fit, "bill_depth_mm", ax=axes[1]).set_ylabel("Probability of being male")
    bl.plot_calibration(fit, ax=axes[2])
    figure.savefig(path, dpi=130)


def study_fits():
    """The posterior from three points, by each sampler."""
    model = model_of(DATA)
    return {
        "Ancestral": model.fit("ancestral", proposals=PROPOSALS, seed=1),
        "Envelope": model.fit("rejection", seed=1),
        "NUTS": model.fit("nuts", seed=1),
    }


def study_table(fits):
    """The probability at each probe, by sampler and on the IRLS line."""
    means = {name: fit.predict(PROBES)["mean"] for name, fit in fits.items()}
    return pd.DataFrame(means | {"IRLS line (MAP)": fits["Envelope"].mode.predict(PROBES)}).T


def draw_study(fits, path):
    """The accepted draws, their curves, and each sampler's mean beside the IRLS line."""
    accepted, grid = fits["Ancestral"], {"x": np.linspace(-3, 3, 241)}
    figure, (plane, curves, means) = pyplot.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
    prior = model_of(DATA).prior_draws(PROPOSALS, seed=2)
    for draws, colour in ((prior, "0.8"), (accepted.draws, BLUE)):
        plane.plot(draws["x"], draws["Intercept"], ".", color=colour, ms=2.5, mew=0)
    plane.plot(*accepted.mode.coef[["x", "Intercept"]], "D", color=ORANGE, mec="w", label="MAP")
    plane.set(xlabel="Slope", ylabel="Intercept", title="Prior draws, and those accepted")
    plane.legend(frameon=False, loc="upper left")

    curves.plot(grid["x"], accepted.predict_draws(grid)[:400].T, color=BLUE, lw=0.6, alpha=0.1)
    curves.set_title("Curves of accepted draws")
    styles = ((BLUE, "-"), (GREEN, "-."), (INK, ":"))
    for (name, fit), (colour, dash) in zip(fits.items(), styles, strict=True):
        means.plot(grid["x"], fit.predict(grid)["mean"], dash, color=colour, label=name)
    means.set_title("Each sampler's mean curve")
    for ax in (curves, means):
        ax.plot(grid["x"], accepted.mode.predict(grid), "--", color=ORANGE, label="IRLS line (MAP)")
        ax.plot(DATA["x"], DATA["y"], "o", color=INK, mec="w", ms=8)
        ax.set(xlabel="x", ylabel="P(y = 1)")
    means.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    pyplot.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    draw_penguins(sys.argv[1])
    draw_study(fits := study_fits(), Path(sys.argv[1]).with_name("study.png"))
    print(study_table(fits).round(3))

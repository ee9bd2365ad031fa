"""Draw three of the penguin report's figures side by side: `python examples/figures.py OUT.png`."""

import sys
from pathlib import Path

from matplotlib import pyplot

import bayeslogit as bl

penguins = bl.read_table(Path(__file__).with_name("penguins.csv")).dropna()
model = bl.Model(
    "sex ~ bill_length_mm + bill_depth_mm + flipper_length_mm + island", penguins, event="male"
)
fit = model.fit(seed=1)

pyplot.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
figure, axes = pyplot.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
bl.plot_odds_ratios(fit, ax=axes[0])
bl.plot_curve(fit, "bill_depth_mm", ax=axes[1]).set_ylabel("Probability of being male")
bl.plot_calibration(fit, ax=axes[2])
figure.savefig(sys.argv[1], dpi=130)

"""Reports on wide models, beside the report on the penguins."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslogit as bl
from benchmarks import datasets, levels
from benchmarks.timing import duration, figure, header, row, timed

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


def models():
    shops, wide = levels.simulated(10_000, 500), datasets.simulated(10_000, 500)
    numbers = pd.DataFrame(wide.x[:, 1:]).add_prefix("x").assign(y=wide.y)
    formula = "sex ~ bill_length_mm + bill_depth_mm + flipper_length_mm + island"
    return {
        "the penguins": bl.Model(formula, bl.read_table(PENGUINS).dropna(), event="male"),
        "a factor of 500 levels": bl.Model(levels.FORMULA, shops),
        "500 groups": bl.Model("y ~ x + z + (1 | shop)", shops),
        "500 coefficients": bl.Model("y ~ .", numbers),
    }


def main():
    header("report on", "time", "in reports of the penguins")
    fits = {name: model.fit(seed=1) for name, model in models().items()}
    with tempfile.TemporaryDirectory() as folder:
        jobs = [partial(report, fit, Path(folder) / "page.html") for fit in fits.values()]
        # In turns, so that the machine's drift touches all alike. The first turn has the imports.
        times = np.median([[timed(job)[0] for job in jobs] for _ in range(8)][1:], axis=0)
    for name, took in zip(fits, times, strict=True):
        row(name, duration(took), figure(took / times[0]))


def report(fit, path):
    bl.report(replace(fit), path)  # a new fit, so that no earlier call's work is used again

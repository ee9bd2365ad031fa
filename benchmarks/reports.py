"""Reports on wide models, beside the report on the penguins."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

import bayeslogit as bl
from benchmarks import datasets, levels
from benchmarks.timing import duration, figure, header, median_seconds, row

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
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models().items():
            job = partial(report, model.fit(seed=1), Path(folder) / "page.html")
            times.append(median_seconds(job, repeats=5, patience=10))
            row(name, duration(times[-1]), figure(times[-1] / times[0]))


def report(fit, path):
    bl.report(replace(fit), path)  # a new fit, so that no earlier call's work is used again

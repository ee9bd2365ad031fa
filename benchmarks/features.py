"""Every feature at three sizes, through the library, the command and the estimator."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslogit as bl
from bayeslogit.sklearn import BayesianLogisticRegression
from benchmarks.command import run
from benchmarks.timing import duration, header, median_seconds, row

SIZES = (100, 10_000, 1_000_000)
FORMULA = "y ~ a + b + log(c) + smoke * region"


def table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((rows, 2)), columns=["a", "b"]).assign(
        c=rng.lognormal(size=rows),
        smoke=rng.integers(0, 2, rows),
        region=rng.choice(["north", "south", "west"], rows),
    )
    log_odds = -1 + frame.a / 2 + frame.smoke * (frame.region != "west")
    return frame.assign(y=(rng.logistic(size=rows) < log_odds) * 1)


def jobs(rows, folder):
    data, csv, saved, page = (
        table(rows),
        folder / "data.csv",
        folder / "fit.nc",
        folder / "fit.html",
    )
    data.to_csv(csv, index=False)
    fit, x = bl.Model(FORMULA, data).fit(seed=1), data[["a", "b", "c", "smoke"]]
    estimator = BayesianLogisticRegression(random_state=1)
    command = partial(run, "-m", "bayeslogit")
    # `replace` makes a new fit, so that nothing is answered from an earlier call's work.
    return {
        "`read_table`": lambda: bl.read_table(csv),
        "`Model(formula, data)`": lambda: bl.Model(FORMULA, data),
        "`Model(formula, data).fit()`": lambda: bl.Model(FORMULA, data).fit(seed=1),
        "`predict`": lambda: fit.predict(data),
        "`effect`": lambda: fit.effect("smoke"),
        "`curve`": lambda: fit.curve("a"),
        "`loo`": lambda: bl.loo(replace(fit)),
        "`calibration`": lambda: bl.calibration(replace(fit)),
        "`sensitivity`": lambda: bl.sensitivity(replace(fit)),
        "`report`": lambda: bl.report(replace(fit), page),
        "`save`": lambda: bl.save(replace(fit), saved),
        "`load`": lambda: bl.load(saved),
        "estimator `fit`": lambda: estimator.fit(x, data.y),
        "estimator `predict_proba`": lambda: estimator.predict_proba(x),
        "`bayeslogit fit`": lambda: command("fit", csv, FORMULA),
        "`bayeslogit predict`": lambda: command("predict", saved, csv, "--out", folder / "out.csv"),
        "`bayeslogit report`": lambda: command("report", saved, "--out", page),
    }


def main():
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            for name, job in jobs(rows, Path(folder)).items():
                times[name].append(duration(median_seconds(job, repeats=3)))
    header("work", *(f"{rows:,} rows" for rows in SIZES))
    for name, cells in times.items():
        row(name, *cells)

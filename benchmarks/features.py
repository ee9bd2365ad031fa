"""Every call for every kind of model, at a usual size and at ten times each of its dimensions."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import bayeslogit as bl
from bayeslogit.sklearn import BayesianLogisticRegression
from benchmarks.command import run
from benchmarks.timing import duration, header, median_seconds, row


class Size(NamedTuple):
    """`levels` are those of a factor, of the outcome or of a matched set; a group term has more."""

    rows: int = 2_000
    numbers: int = 5
    levels: int = 4


USUAL = Size()
LARGER = {
    "10x rows": Size(rows=20_000),
    "10x columns": Size(numbers=50),
    "10x levels": Size(levels=40),
}
# Each kind's last term, and its keywords.
KINDS = {
    "logit": ("smoke + region", {}),
    "probit": ("smoke + region", {"link": "probit"}),
    "cloglog": ("smoke + region", {"link": "cloglog"}),
    "groups": ("smoke + (1 | site)", {}),
    "ordinal": ("smoke", {"family": "ordinal"}),
    "multinomial": ("smoke", {"family": "multinomial"}),
    "matched": ("smoke", {"strata": "set"}),
}


def table(kind, size):
    rng, rows = np.random.default_rng(0), size.rows
    x = rng.standard_normal((rows, size.numbers))
    site, smoke = rng.integers(0, 12 * size.levels, rows), rng.integers(0, 2, rows)
    latent = x.sum(axis=1) / np.sqrt(size.numbers) + smoke + np.sin(site) + rng.logistic(size=rows)
    if kind in ("ordinal", "multinomial"):
        y = pd.qcut(latent, size.levels, labels=False)
    elif kind == "matched":
        sets = latent.reshape(-1, size.levels)
        y = (sets == sets.max(axis=1, keepdims=True)).ravel() * 1
    else:
        y = (latent > 1) * 1
    others = {"smoke": smoke, "site": site, "set": np.arange(rows) // size.levels, "y": y}
    region = np.char.add("r", (site % size.levels).astype(str))
    return pd.DataFrame(x).add_prefix("x").assign(region=region, **others)


def library(formula, data, options, folder):
    model, saved = partial(bl.Model, formula, data, **options), folder / "fit.nc"
    fit, other = model().fit(seed=1), model().fit(seed=2)
    new = partial(replace, fit)  # so that nothing is answered from an earlier call's work
    at = {name: data[name][0] for name in data if name in formula.split()[3:]}
    return {
        "read_table": lambda: bl.read_table(folder / "data.csv"),
        "Model": model,
        "mle": lambda: model().mle(),
        "firth": lambda: model().firth(),
        "separation": lambda: model().separation(),
        "prior_predictive": lambda: model().prior_predictive(data.head(200), seed=1),
        "fit": lambda: model().fit(seed=1),
        "print": lambda: str(new()),
        "to_dict": lambda: new().to_dict(),
        "to_arviz": lambda: new().to_arviz(),
        "predict": lambda: new().predict(data),
        "predict_draws": lambda: new().predict_draws(data.head(200)),
        "effect": lambda: new().effect("smoke"),
        "curve": lambda: new().curve("x0"),
        "dose_at": lambda: new().dose_at(0.5, "x0", at=at),
        "group_effects": lambda: new().group_effects("site"),
        "loo": lambda: bl.loo(new()),
        "compare": lambda: bl.compare({"one": new(), "other": replace(other)}),
        "calibration": lambda: bl.calibration(new()),
        "decision_curve": lambda: bl.decision_curve(new()),
        "predictive_check": lambda: bl.predictive_check(new(), seed=1),
        "proportional_odds": lambda: bl.proportional_odds(new()),
        "sensitivity": lambda: bl.sensitivity(new()),
        "agreement": lambda: bl.agreement(new(), replace(other)),
        "table": lambda: bl.table(new(), crude=True).save(folder / "table.docx"),
        "report": lambda: bl.report(new(), folder / "fit.html"),
        "save": lambda: bl.save(new(), saved),
        "load": lambda: bl.load(saved),
    }


def estimator(data, options):
    classifier = BayesianLogisticRegression(random_state=1, **options)
    x = data.filter(regex="^x|smoke")
    return {
        "estimator.fit": lambda: classifier.fit(x, data.y),
        "estimator.predict_proba": lambda: classifier.predict_proba(x),
        "estimator.predict_interval": lambda: classifier.predict_interval(x),
    }


def command(formula, options, folder):
    csv, saved, call = folder / "data.csv", folder / "cli.nc", partial(run, "-m", "bayeslogit")
    flags = [f"--{name}={value}" for name, value in options.items()]
    return {
        "bayeslogit fit --save": lambda: call("fit", csv, formula, *flags, "--save", saved),
        "bayeslogit predict": lambda: call("predict", saved, csv, "--out", folder / "out.csv"),
        "bayeslogit report": lambda: call("report", saved, "--out", folder / "cli.html"),
    }


def seconds(kind, size):
    """The time of each call that this kind of model allows."""
    (last, options), data, times = KINDS[kind], table(kind, size), {}
    formula = "y ~ " + " + ".join([*data.filter(regex="^x"), last])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.to_csv(folder / "data.csv", index=False)
        jobs = library(formula, data, options, folder)
        jobs |= {} if kind in ("groups", "matched") else estimator(data, options)
        for call, job in (jobs | command(formula, options, folder)).items():
            try:
                times[call] = median_seconds(job, repeats=3, patience=0.3)
            except bl.DataError:
                times[call] = None
    return times


def main(*names):
    kinds = names or list(KINDS)
    seconds("logit", Size(rows=200))  # so that no call pays for an import
    usual, worst = defaultdict(dict), defaultdict(lambda: defaultdict(list))
    for kind in kinds:
        for call, took in seconds(kind, USUAL).items():
            usual[call][kind] = duration(took) if took else ""
        for label, size in LARGER.items():
            for call, took in seconds(kind, size).items():
                worst[call][label] += [(took, kind)] if took else []
    header("call", *kinds)
    for call, cells in usual.items():
        row(f"`{call}`", *(cells.get(kind, "") for kind in kinds))
    print("\nThe slowest kind of model at each larger size:\n")
    header("call", *LARGER)
    for call, cells in worst.items():
        slowest = (max(times) for times in cells.values() if times)
        row(f"`{call}`", *(f"{duration(took)} ({kind})" for took, kind in slowest))

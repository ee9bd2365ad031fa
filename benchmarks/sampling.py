"""Effective draws a second, beside nutpie and PyMC. Name data sets to run only those."""

from functools import partial
from pathlib import Path

import numpy as np

import bayeslogit as bl
from benchmarks import peers
from benchmarks.datasets import OTHERS, SUITE
from benchmarks.timing import figure, header, row

PLOT = Path(__file__).parents[1] / "docs" / "images" / "speed.svg"


def main(*names):
    header("data", "shape", "draws", "bayeslogit", "nutpie", "ratio", "PyMC", "ratio")
    ratios = {}
    for name, load in (SUITE | OTHERS).items():
        if not names or name in names:
            ratios[name] = compare(name, load())
    for label, group in (("the suite", SUITE), ("the others", OTHERS)):
        peers.print_mean(label, [ratio for name, ratio in ratios.items() if name in group])
    if not names:
        plot(ratios)


def compare(name, problem):
    prior = bl.Normal(0, problem.prior_sd)
    fit, rate = peers.ours(
        lambda seed: bl.Model.from_arrays(problem.x, problem.y, prior=prior).fit(seed=seed)
    )
    build = partial(in_pymc, problem)
    nutpie = peers.nutpie_at_its_best(build)
    pymc = peers.pymc_whole_call(build) if len(problem.x) <= 10_000 else None
    cells = [*peers.cells(rate, nutpie), *peers.cells(rate, pymc)]
    row(name, "{:,} x {}".format(*problem.x.shape), kind(fit), figure(rate), *cells)
    return rate / nutpie


def kind(fit):
    return f"exact ({fit.acceptance_rate:.0%})" if fit.exact else "HMC"


def in_pymc(problem):
    import pymc as pm

    with pm.Model() as model:
        coef = pm.Normal("watched", 0, problem.prior_sd, shape=problem.x.shape[1])
        pm.Bernoulli("y", logit_p=pm.math.dot(problem.x, coef), observed=problem.y)
    return model


def plot(ratios):
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(6.5, 6), layout="constrained")
    axes, places = canvas.subplots(), -np.arange(len(ratios))
    for label, group, colour, marker in (
        ("the suite", SUITE, "#0072B2", "o"),
        ("other data", OTHERS, "#D55E00", "s"),
    ):
        chosen = [name in group for name in ratios]
        values = np.array([*ratios.values()])[chosen]
        axes.plot(values, places[chosen], marker, color=colour, label=label)
    axes.set(
        xscale="log", xlim=(1, None), xlabel="Effective draws a second, as a multiple of nutpie's"
    )
    axes.set_yticks(places, list(ratios))
    axes.xaxis.set_major_formatter("{x:,.0f}x")
    axes.grid(color="#e5e5e5")
    axes.legend(loc="lower right")
    canvas.savefig(PLOT, metadata={"Date": None})

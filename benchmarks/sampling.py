"""Effective draws a second, beside nutpie and PyMC. Name data sets to run only those."""

from functools import partial
from pathlib import Path

import numpy as np

import bayeslogit as bl
from benchmarks import peers
from benchmarks.datasets import OTHERS, SEPARATED, SUITE, UNTUNED
from benchmarks.timing import figure, header, row

PLOT = Path(__file__).parents[1] / "docs" / "images" / "speed.svg"
GROUPS = {
    "the suite": SUITE,
    "other data": OTHERS,
    "separated data": SEPARATED,
    "untuned data": UNTUNED,
}


def main(*names):
    ratios = {}
    for label, sets in GROUPS.items():
        if chosen := [name for name in sets if not names or name in names]:
            beside = ["PyMC", "ratio"] * (sets is SUITE)
            header(label, "shape", "draws", "bayeslogit", "nutpie", "ratio", *beside)
            ratios |= {name: compare(name, sets[name]()) for name in chosen}
            peers.print_mean(label, [ratios[name] for name in chosen])
    if not names:
        plot(ratios)


def compare(name, problem):
    prior = bl.StudentT(1, 0, problem.scale) if problem.cauchy else bl.Normal(0, problem.scale)
    fit, rate = peers.ours(
        lambda seed: bl.Model.from_arrays(problem.x, problem.y, prior=prior).fit(seed=seed)
    )
    build = partial(in_pymc, problem)
    nutpie = peers.nutpie_at_its_best(build)
    cells = peers.cells(rate, nutpie)
    if name in SUITE:
        pymc = peers.pymc_whole_call(build) if len(problem.x) <= 10_000 else None
        cells += peers.cells(rate, pymc)
    row(name, "{:,} x {}".format(*problem.x.shape), kind(fit), figure(rate), *cells)
    return rate / nutpie


def kind(fit):
    return f"exact ({fit.acceptance_rate:.0%})" if fit.exact else "HMC"


def in_pymc(problem):
    import pymc as pm

    with pm.Model() as model:
        law = pm.Cauchy if problem.cauchy else pm.Normal
        coef = law("watched", 0, problem.scale, shape=problem.x.shape[1])
        pm.Bernoulli("y", logit_p=pm.math.dot(problem.x, coef), observed=problem.y)
    return model


def plot(ratios):
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(6.5, 8), layout="constrained")
    axes, places = canvas.subplots(), -np.arange(len(ratios))
    colours = ["#0072B2", "#D55E00", "#009E73", "#CC79A7"]
    for (label, group), colour, marker in zip(GROUPS.items(), colours, "osD^", strict=True):
        chosen = [name in group for name in ratios]
        values = np.array([*ratios.values()])[chosen]
        axes.plot(values, places[chosen], marker, color=colour, label=label)
    axes.set(
        xscale="log", xlim=(1, None), xlabel="Effective draws a second, as a multiple of nutpie's"
    )
    axes.set_yticks(places, list(ratios))
    axes.xaxis.set_major_formatter("{x:,.0f}x")
    axes.grid(color="#e5e5e5")
    canvas.legend(loc="outside upper right", ncols=4, frameon=False, columnspacing=0.8)
    canvas.savefig(PLOT, metadata={"Date": None})

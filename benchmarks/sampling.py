"""Effective draws a second, beside nutpie and PyMC. Name data sets to run only those."""

import multiprocessing
import os
import signal
import statistics
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
from threadpoolctl import threadpool_limits

import bayeslogit as bl
from benchmarks.datasets import OTHERS, SUITE
from benchmarks.timing import figure, header, row, timed

DRAWS = 4000
PATIENCE = 200  # seconds; a peer that is stopped counts as having just finished, with perfect draws
PLOT = Path(__file__).parents[1] / "docs" / "images" / "speed.svg"


def main(*names):
    header("data", "shape", "draws", "bayeslogit", "nutpie", "ratio", "PyMC", "ratio")
    ratios = {}
    for name, load in (SUITE | OTHERS).items():
        if not names or name in names:
            ratios[name] = compare(name, load())
    for label, group in (("the suite", SUITE), ("the others", OTHERS)):
        if found := [ratio for name, ratio in ratios.items() if name in group]:
            mean = statistics.geometric_mean(found)
            print(f"\nGeometric mean against nutpie over {label}: {figure(mean)}x")
    if not names:
        plot(ratios)


def compare(name, problem):
    fit, rate = ours(problem)
    nutpie = max(stoppable(with_nutpie, problem, adaptation) for adaptation in ("diag", "low_rank"))
    pymc = stoppable(with_pymc, problem) if len(problem.x) <= 10_000 else None
    cells = []
    for peer in (nutpie, pymc):
        if peer is None:
            cells += ["", ""]
        else:
            under, over = ("under ", "over ") if peer == DRAWS / PATIENCE else ("", "")
            cells += [under + figure(peer), f"{over}{figure(rate / peer)}x"]
    kind = f"exact ({fit.acceptance_rate:.0%})" if fit.exact else "HMC"
    row(name, "{:,} x {}".format(*problem.x.shape), kind, figure(rate), *cells)
    return rate / nutpie


def ours(problem):
    def fit(seed):
        prior = bl.Normal(0, problem.prior_sd)
        return bl.Model.from_arrays(problem.x, problem.y, prior=prior).fit(seed=seed)

    fit(0)  # imports
    runs = [timed(partial(fit, seed)) for seed in range(1, 6)]
    return runs[0][1], statistics.median(least_ess(run.to_arviz()) / took for took, run in runs)


def least_ess(tree):
    return float(az.ess(tree["posterior"].to_dataset()[["coef"]], method="bulk")["coef"].min())


def in_pymc(problem):
    import pymc as pm

    with pm.Model() as model:
        coef = pm.Normal("coef", 0, problem.prior_sd, shape=problem.x.shape[1])
        pm.Bernoulli("y", logit_p=pm.math.dot(problem.x, coef), observed=problem.y)
    return model


def with_nutpie(problem, adaptation):
    import nutpie

    compiled = nutpie.compile_pymc_model(in_pymc(problem))
    options = {"chains": 4, "adaptation": adaptation, "progress_bar": False}
    return lambda seed: nutpie.sample(compiled, draws=DRAWS // 4, seed=seed, **options)


def with_pymc(problem):
    import pymc as pm

    options = {"chains": 4, "cores": os.cpu_count(), "nuts_sampler": "pymc", "quiet": True}
    options |= {"model": in_pymc(problem), "mp_ctx": "fork"}
    return lambda seed: pm.sample(DRAWS // 4, random_seed=seed, **options)


def stoppable(*peer):
    """A peer's rate, from a process of its own that can be stopped with all its children."""
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    process = context.Process(target=_measure, args=(there, *peer))
    process.start()
    there.close()
    try:
        here.recv()
        return here.recv() if here.poll(PATIENCE) else DRAWS / PATIENCE
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.join()


def _measure(pipe, prepare, *arguments):
    os.setpgrp()
    sample, rates = prepare(*arguments), []
    pipe.send("compiled")
    with threadpool_limits(1):  # the chains already use every core
        for seed in range(3):
            took, tree = timed(partial(sample, seed))
            rates.append(least_ess(tree) / took)
            if took > 5:
                break
    pipe.send(statistics.median(rates))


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

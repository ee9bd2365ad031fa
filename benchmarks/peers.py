"""Effective draws a second, for us and for the samplers that we are measured against."""

import multiprocessing
import os
import signal
import statistics
from functools import partial
from itertools import product

import arviz as az
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import figure, timed

DRAWS = 4000
PATIENCE = float(os.environ.get("PATIENCE", 60))  # seconds, after which a peer is stopped
STOPPED = DRAWS / PATIENCE  # it then counts as having just finished, with perfect draws


def ours(fit):
    """The first of five fits, and their median rate. `fit` takes a seed."""
    took, first = timed(partial(fit, 0))  # with its imports, so it counts only if it is slow
    runs = [(took, first)] if took > 5 else [timed(partial(fit, seed)) for seed in range(1, 6)]
    return runs[0][1], statistics.median(_our_ess(run) / took for took, run in runs)


def nutpie_at_its_best(*builders):
    """The best rate over each form of a PyMC model, and nutpie's two adaptations."""
    best = 0
    for adaptation, build in product(("diag", "low_rank"), builders):
        # A run that lasts this long could not win, even if all its draws were independent.
        limit = min(PATIENCE, DRAWS / best if best else PATIENCE)
        rate = _stoppable(limit, _with_nutpie, build, adaptation)
        best = max(best, rate or (STOPPED if limit == PATIENCE else 0))
    return best


def pymc_whole_call(build):
    return _stoppable(PATIENCE, _with_pymc, build) or STOPPED


def cells(rate, peer):
    """A peer's rate and our ratio to it. They are bounds if the peer was stopped."""
    if peer is None:
        return ["", ""]
    under, over = ("under ", "over ") if peer == STOPPED else ("", "")
    return [under + figure(peer), f"{over}{figure(rate / peer)}x"]


def print_mean(label, ratios):
    if ratios:
        mean = figure(statistics.geometric_mean(ratios))
        print(f"\nGeometric mean against nutpie over {label}: {mean}x\n", flush=True)


def least_ess(draws):
    """The least bulk or tail ESS, of draws as chain x draw x parameter."""
    tree = az.from_dict({"posterior": {"v": draws}})
    return min(float(az.ess(tree, method=method)["v"].min()) for method in ("bulk", "tail"))


def _our_ess(fit):
    draws = np.hstack([fit.draws, fit.group_draws] if fit.group_draws.size else [fit.draws])
    return least_ess(draws.reshape(fit.chains, -1, draws.shape[1]))


def _with_nutpie(build, adaptation):
    import nutpie

    compiled = nutpie.compile_pymc_model(build(), var_names=["watched"])
    options = {"chains": 4, "adaptation": adaptation, "progress_bar": False, "save_warmup": False}
    return lambda seed: nutpie.sample(compiled, draws=DRAWS // 4, seed=seed, **options)


def _with_pymc(build):
    import pymc as pm

    options = {"chains": 4, "cores": os.cpu_count(), "nuts_sampler": "pymc", "quiet": True}
    options |= {"model": build(), "mp_ctx": "fork"}
    return lambda seed: pm.sample(DRAWS // 4, random_seed=seed, **options)


def _stoppable(limit, *peer):
    """A peer's rate, from a process of its own that can be stopped with all its children."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["arviz", "nutpie", "pymc", "benchmarks.datasets"])
    here, there = context.Pipe()
    process = context.Process(target=_measure, args=(there, *peer))
    process.start()
    there.close()
    try:
        here.recv()
        if not here.poll(limit + 0.5):
            return None
        here.recv()
        return here.recv()
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.join()


def _measure(pipe, prepare, *arguments):
    """The model's variable `watched` holds the parameters whose ESS counts."""
    os.setpgrp()
    sample, rates = prepare(*arguments), []
    pipe.send("compiled")
    with threadpool_limits(1):  # the chains already use every core
        for seed in range(3):
            took, tree = timed(partial(sample, seed))
            if not seed:
                pipe.send("finished once")
            rates.append(least_ess(tree["posterior"]["watched"].to_numpy()) / took)
            if took > 2:
                break
    pipe.send(statistics.median(rates))

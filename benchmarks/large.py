"""Large matrices, beside the fastest point estimates."""

import tracemalloc
from dataclasses import replace
from functools import partial

import glum
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression

import bayeslogit as bl
from benchmarks.datasets import simulated
from benchmarks.timing import duration, figure, header, median_seconds, row

ACCURACY = 1e-4  # in standard errors, from a reference fit that is converged to rounding


def with_sklearn(x, y, tol, solver):
    return (
        LogisticRegression(alpha=0, solver=solver, fit_intercept=False, tol=tol).fit(x, y).coef_[0]
    )


def with_glum(x, y, tol):
    options = {"alpha": 0, "fit_intercept": False, "gradient_tol": tol}
    return glum.GeneralizedLinearRegressor(family="binomial", **options).fit(x, y).coef_


def with_statsmodels(x, y, tol):
    return sm.Logit(y, x, check_rank=False).fit(disp=0, tol=tol).params


PEERS = {
    "scikit-learn, newton-cholesky": partial(with_sklearn, solver="newton-cholesky"),
    "scikit-learn, lbfgs": partial(with_sklearn, solver="lbfgs"),
    "glum": with_glum,
    "statsmodels": with_statsmodels,
}
ANALYSES = {
    "predict": bl.Fit.predict,
    "loo": lambda fit, _: bl.loo(fit),
    "calibration": lambda fit, _: bl.calibration(fit),
    "sensitivity": lambda fit, _: bl.sensitivity(fit),
}


def main():
    header("work", "bayeslogit", "peer", "peer's time", "ratio")
    for shape in ((1_000_000, 10), (100_000, 100)):
        for correlation in (0, 0.7):
            problem = simulated(*shape, correlation=correlation)
            label = "{:,} x {}".format(*shape) + (", correlated" if correlation else "")
            compare(label, problem.x, problem.y)

    problem = simulated(10_000_000, 10)
    took = median_seconds(lambda: bl.Model.from_arrays(problem.x, problem.y).fit(seed=1))
    tracemalloc.start()
    bl.Model.from_arrays(problem.x, problem.y).fit(seed=1)
    copies = tracemalloc.get_traced_memory()[1] / problem.x.nbytes
    tracemalloc.stop()  # it would slow the later sections threefold
    print(f"\nA fit of 10,000,000 x 10: {duration(took)}, and {copies:.2f} copies of the matrix.")


def compare(label, x, y):
    reference = sm.Logit(y, x).fit(disp=0, tol=1e-12)

    def accurate(coef):
        return np.abs((coef - reference.params) / reference.bse).max() < ACCURACY

    assert accurate(bl.Model.from_arrays(x, y).mle().coef)
    times = {}
    for name, solve in PEERS.items():  # each at the loosest tolerance that is accurate enough
        tol = next((t for t in 10.0 ** -np.arange(2, 11) if accurate(solve(x, y, t))), None)
        if tol is not None:
            times[name] = median_seconds(partial(solve, x, y, tol))

    def report(work, took, peer):
        row(work, duration(took), peer, duration(times[peer]), f"{figure(times[peer] / took)}x")

    took = median_seconds(lambda: bl.Model.from_arrays(x, y).mle())
    report(f"`mle()`, {label}", took, min(times, key=times.get))
    if x.shape[1] == 10:
        took = median_seconds(lambda: bl.Model.from_arrays(x, y).fit("rejection", seed=1))
        report(f"4,000 exact draws, {label}", took, "scikit-learn, newton-cholesky")
        fit = bl.Model.from_arrays(x, y).fit(seed=1)
        for name, call in ANALYSES.items():
            # `replace` makes a new fit, so that no earlier call's work is used again.
            took = median_seconds(lambda call=call: call(replace(fit), x))
            report(f"`{name}`, {label}", took, "scikit-learn, newton-cholesky")

"""Simulation-based calibration (Talts and others, 2018), with a control that must fail."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslogit as bl
from bayeslogit.samplers.hmc.groups import stages
from tests.links import LAWS

DESIGNS = {  # the link, the rows, and each term's levels and columns
    "three groups": ("logit", 45, [(3, 1)]),
    "pairs": ("logit", 80, [(40, 1)]),
    "few with slopes": ("probit", 60, [(4, 2)]),
    "tiny with slopes": ("logit", 105, [(35, 2)]),
    "crossed": ("cloglog", 100, [(34, 1), (36, 1), (3, 1)]),
}


def ranks(name, seed):
    """Of the true coefficients, sds, correlations and first level's effects, among the draws."""
    rng, (link, count, design) = np.random.default_rng(seed), DESIGNS[name]
    x = np.c_[np.ones(count), rng.normal(size=count)]
    data, formula = pd.DataFrame({"x": x[:, 1]}), "y ~ x"
    truth, firsts = [*rng.normal(0, 1, 2)], []
    eta = x @ truth
    for k, (levels, q) in enumerate(design):
        sds, rho = rng.exponential(size=q), rng.uniform(-1, 1)
        root = np.array([[1, 0], [rho, np.sqrt(1 - rho**2)]])[:q, :q] * sds[:, None]
        u = rng.normal(size=(levels, q)) @ root.T
        data[f"g{k}"] = codes = rng.permutation(count) % levels
        eta = eta + (x[:, :q] * u[codes]).sum(axis=1)
        formula += f" + ({'1 + x' if q > 1 else '1'} | g{k})"
        truth, firsts = truth + [*sds, rho][: 2 * q - 1], [*firsts, *u[0]]
    data["y"] = rng.random(count) < LAWS[link].cdf(eta)
    priors = {"prior": bl.Normal(0, 1), "sd_prior": bl.Exponential(1)}
    fit = bl.Model(formula, data, link=link, **priors).fit(seed=seed)
    draws = np.hstack([fit.draws, fit.group_draws, *(u[:, 0].T for u in fit.level_effects)])
    return (draws < truth + firsts).mean(axis=0)


def least_p(found):
    """Of the tests of each column, corrected for their number."""
    return min(stats.kstest(column, "uniform").pvalue for column in found.T) * found.shape[1]


@pytest.mark.filterwarnings("ignore::bayeslogit.BayesLogitWarning")
@pytest.mark.parametrize("name", DESIGNS)
def test_the_truths_ranks_are_uniform(name, effort):
    count = {"three groups": 25, "pairs": 15}.get(name, 5) * effort * (2 if effort > 1 else 1)
    assert least_p(np.array([ranks(name, seed) for seed in range(count)])) > 0.002


@pytest.mark.filterwarnings("ignore::bayeslogit.BayesLogitWarning")
def test_control_they_are_not_without_the_jacobian(monkeypatch):
    backward = stages.Stages.backward

    def without(self, by_w, factor, steps):
        slopes = backward(self, by_w, factor, steps)
        slopes.spreads[:] += [(step.variance - 1).sum(axis=0) for step in steps]
        return slopes

    monkeypatch.setattr(stages.Stages, "backward", without)
    monkeypatch.setattr(stages, "energy", lambda steps: sum((s.e**2).sum(0) / 2 for s in steps))
    assert least_p(np.array([ranks("three groups", seed) for seed in range(25)])) < 0.002

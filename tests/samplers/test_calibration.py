"""Simulation-based calibration: the truth's rank among the draws must be uniform."""

import numpy as np
import pytest
from scipy import linalg, stats

import bayeslogit as bl
from tests.links import LAWS, LINKS, log_likelihood
from tests.quadrature import dkw_bound

SD, KEPT = 1.5, 100


def simulate(count, rows, width, link="logit"):
    rng = np.random.default_rng(7)
    x = rng.standard_normal((count, rows, width))
    x[..., 0] = 1
    truth = rng.normal(0, SD, (count, width))
    return (
        x,
        LAWS[link].rvs(size=(count, rows), random_state=rng) < np.einsum("krj,kj->kr", x, truth),
        truth,
    )


def one_by_one(sampler, x, y, link="logit", sd=SD):
    models = (
        bl.Model.from_arrays(a, b, prior=bl.Normal(0, sd), link=link)
        for a, b in zip(x, y, strict=True)
    )
    return np.array([model.fit(sampler, KEPT, seed=k).draws for k, model in enumerate(models)])


def in_groups(sampler, x, y, link):
    """Independent problems side by side are one problem, which spares NUTS a compile for each."""
    draws = []
    for k in range(0, len(x), 100):
        both = linalg.block_diag(*x[k : k + 100]), y[k : k + 100].ravel()
        fit = bl.Model.from_arrays(*both, prior=bl.Normal(0, SD), link=link).fit(
            sampler, KEPT, seed=k
        )
        draws.append(fit.draws.to_numpy().reshape(KEPT, -1, x.shape[2]).transpose(1, 0, 2))
    return np.concatenate(draws)


def misfits(x, y, truth, draws, link="logit"):
    """For each coefficient and then the log-likelihood: the gap from uniform over its bound."""
    coef = np.concatenate([truth[:, None], draws], axis=1)
    eta, events = np.einsum("krj,ksj->ksr", x, coef), 1.0 * y[:, None]
    values = np.dstack([coef, log_likelihood(link, eta, events, 1 - events).sum(axis=2)])
    ranks = (values[:, 1:] < values[:, :1]).sum(axis=1)
    uniform = (ranks + np.random.default_rng(0).random(ranks.shape)) / (KEPT + 1)
    return stats.kstest(uniform, "uniform", axis=0).statistic / dkw_bound(len(x))


@pytest.mark.parametrize(
    ("sampler", "count", "rows", "width", "run"),
    [
        ("ancestral", 200, 5, 2, one_by_one),
        ("rejection", 400, 25, 3, one_by_one),
        ("rejection", 300, 1000, 3, one_by_one),
        ("hmc", 100, 25, 6, one_by_one),
        ("nuts", 100, 8, 2, in_groups),
    ],
)
@pytest.mark.parametrize("link", LINKS)
def test_ranks_are_uniform(sampler, count, rows, width, run, link, effort):
    if (sampler, effort) == ("nuts", 1) and link != "logit":
        pytest.skip("slow, so left to --long; quadrature checks NUTS under each link")
    x, y, truth = simulate(count * effort, rows, width, link)
    assert misfits(x, y, truth, run(sampler, x, y, link), link).max() < 1


def test_control_returning_the_prior_fails_on_the_log_likelihood_alone():
    x, y, truth = simulate(100, 8, 2)
    *coefficients, likelihood = misfits(
        x, y, truth, np.random.default_rng(1).normal(0, SD, (100, KEPT, 2))
    )
    assert max(coefficients) < 1 < likelihood


def test_control_a_prior_of_the_wrong_scale_fails():
    x, y, truth = simulate(400, 25, 3)
    assert misfits(x, y, truth, one_by_one("rejection", x, y, sd=SD / 3)).max() > 1

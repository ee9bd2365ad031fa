import arviz as az
import numpy as np
import pytest
from scipy import signal

import bayeslogit as bl
from bayeslogit.samplers.convergence import Kept, converged_sample
from bayeslogit.samplers.diagnostics import diagnose, mean_ess, rhat_of_many, suspects
from tests.problems import simulate


def chains(correlation, count=4, length=1000, seed=0):
    noise = np.random.default_rng(seed).standard_normal((count, length, 3))
    return signal.lfilter([1], [1, -correlation], noise, axis=1)


@pytest.mark.parametrize(
    "draws",
    [
        chains(0),
        chains(-0.5, 16, 250),
        chains(0.95),
        np.exp(3 * chains(0.5)),
        chains(0.3).repeat(3, axis=1),
        chains(0.3) + np.arange(4)[:, None, None] / 5,
        chains(0.3) * np.arange(1, 5)[:, None, None],
    ],
    ids=["independent", "antithetic", "slow", "skewed", "ties", "shifted", "scaled"],
)
def test_diagnostics_are_arvizs(draws):
    tree, found = az.from_dict({"posterior": {"coef": draws}}), diagnose(draws)
    assert found["rhat"] == pytest.approx(az.rhat(tree)["coef"].values, rel=1e-6)
    assert found["ess_bulk"] == pytest.approx(az.ess(tree)["coef"].values, rel=1e-3)
    tail = az.ess(tree, method="tail", prob=(0.05, 0.95))["coef"].values
    assert found["ess_tail"] == pytest.approx(tail, rel=1e-3)
    assert mean_ess(draws) == pytest.approx(az.ess(tree, method="mean")["coef"].values, rel=1e-3)


@pytest.mark.parametrize(
    ("shape", "most"),
    [
        (lambda z: 1e9 + 1e-3 * z, 30),
        (lambda z: np.exp(z / 3), 30),
        (np.tanh, 30),
        (np.exp, 240),
        (np.sinh, 240),
    ],
    ids=["normal", "a little skewed", "short tails", "skewed", "long tails"],
)
def test_the_worst_of_many_coefficients_is_arvizs(shape, most):
    noise = np.random.default_rng(0).standard_normal((4, 1000, 240))
    draws = shape(signal.lfilter([1], [1, -0.1], noise, axis=1))
    assert len(suspects(draws)) <= most
    found = converged_sample("hmc", lambda _: Kept(draws), 4, 4000, 1, "").diagnostics
    tree = az.from_dict({"posterior": {"coef": draws}})
    assert found["rhat"] == pytest.approx(float(az.rhat(tree)["coef"].max()), rel=1e-6)
    assert found["ess_bulk"] == pytest.approx(float(az.ess(tree)["coef"].min()), rel=1e-3)
    tail = az.ess(tree, method="tail", prob=(0.05, 0.95))["coef"]
    assert found["ess_tail"] == pytest.approx(float(tail.min()), rel=1e-3)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda z: z + 0.5 * (np.arange(4) == 2)[:, None],
        lambda z: z * (1 + (np.arange(4) == 2)[:, None]),
        lambda z: z.cumsum(axis=1),
        lambda z: np.where(np.arange(1000) == 7, np.nan, z),
        np.ones_like,
    ],
    ids=["shifted", "scaled", "slow", "nan", "stuck"],
)
@pytest.mark.parametrize("law", ["standard_normal", "standard_cauchy"])
def test_one_bad_coefficient_among_many_is_found(spoil, law):
    draws = getattr(np.random.default_rng(0), law)((4, 1000, 210))
    converged_sample("hmc", lambda _: Kept(draws), 4, 4000, 1, "")
    draws[..., 123] = spoil(draws[..., 123] / 2)
    with pytest.raises(bl.SamplingError, match="did not converge"):
        converged_sample("hmc", lambda _: Kept(draws), 4, 4000, 1, "")


def test_slow_chains_run_on_until_they_pass():
    def run(steps):
        return chains(0.95, length=steps[-1] + 1)[:, steps]

    sample = converged_sample("hmc", lambda steps: Kept(run(steps)), 4, 4000, 40, "")
    assert sample.draws.shape == (4000, 3)
    assert sample.diagnostics["thinning"] > 3


@pytest.mark.parametrize("apart", [np.arange(4)[:, None, None], np.nan])
def test_unconverged_draws_are_never_returned(apart):
    with pytest.raises(bl.SamplingError, match=r"did not converge.*Try this"):
        converged_sample("hmc", lambda _: Kept(chains(0) + apart), 4, 100, 3, "Try this.")


def test_chains_that_never_move_do_not_pass():
    with pytest.raises(bl.SamplingError):
        converged_sample("hmc", lambda _: Kept(np.ones((4, 1000, 1))), 4, 4000, 1, "")


def test_hmcs_draws_pass_arvizs_own_checks():
    fit = bl.Model.from_arrays(*simulate(300, 30)).fit(seed=1)
    tree = az.from_dict({"posterior": {"coef": fit.draws.to_numpy().reshape(fit.chains, -1, 30)}})
    assert fit.sampler == "hmc"
    assert float(az.rhat(tree)["coef"].max()) == pytest.approx(fit.diagnostics["rhat"])
    assert fit.diagnostics["rhat"] < 1.01
    assert min(float(az.ess(tree, method=m)["coef"].min()) for m in ("bulk", "tail")) >= 400


def test_many_effects_pass_by_their_number_but_one_stuck_chain_does_not():
    effects = np.random.default_rng(0).standard_normal((2000, 16, 250), np.float32)
    for step in range(1, 250):  # an ESS of about 1,700
        effects[..., step] = 0.4 * effects[..., step - 1] + np.sqrt(0.84) * effects[..., step]
    assert diagnose(effects.transpose(1, 2, 0))["rhat"].max() > 1.01 > rhat_of_many(effects)
    effects[7, 3] += 1
    main = np.random.default_rng(1).standard_normal((16, 250, 1))
    with pytest.raises(bl.SamplingError, match="did not converge"):
        converged_sample("hmc", lambda _: Kept(main, effects), 16, 4000, 1, "")

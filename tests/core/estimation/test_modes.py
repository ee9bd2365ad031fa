"""A Student-t prior that is at odds with the data."""

import numpy as np
import pytest
from scipy import special, stats

import bayeslogit as bl

YEARS = np.array([2019, 2020, 2021])


def trend(events):
    """The model, and by quadrature the slope's grid and its posterior mass there."""
    data = {"k": events, "n": [666] * 3, "year": YEARS}
    model = bl.Model("k ~ year", data, trials="n", prior=bl.StudentT(7, 0, 2.5))
    slope = 0.003 * np.sinh(np.linspace(-4, 6.6, 3000))[:, None]
    level = np.linspace(-0.3, 0.3, 121)  # the log odds in 2020
    log_mass = stats.t(7, 0, 2.5).logpdf(level - 2020 * slope) + stats.t(7, 0, 2.5).logpdf(slope)
    for k, year in zip(events, YEARS, strict=True):
        log_mass += stats.binom.logpmf(k, 666, special.expit(level + slope * (year - 2020)))
    mass = np.exp(log_mass - log_mass.max()).sum(axis=1) * np.gradient(slope[:, 0])
    return model, slope[:, 0], mass / mass.sum()


@pytest.mark.parametrize("events", [[236, 333, 430], [256, 333, 410], [259, 333, 407]])
def test_hmc_gives_each_mode_its_mass(events):
    model, slope, mass = trend(events)
    fit = model.fit(seed=1, draws=16_000)
    share = mass[slope > 0.1].sum()
    error = np.sqrt(share * (1 - share) / fit.diagnostics["ess_bulk"])
    assert (fit.draws.year > 0.1).mean() == pytest.approx(share, abs=5 * error + 1e-3)
    assert fit.draws.year.mean() == pytest.approx(mass @ slope, abs=0.015)


def test_nuts_refuses_modes_that_it_would_miss():
    with pytest.raises(bl.SamplingError, match=r"several modes.*hmc"):
        trend([259, 333, 407])[0].fit("nuts")


@pytest.mark.parametrize("events", [240, 280, 330])
def test_the_map_is_the_highest_mode(events):
    prior, grid = bl.StudentT(7, 0, 0.02), np.linspace(0, 2, 200_001)
    height = stats.t(7, 0, 0.02).logpdf(grid) + stats.binom.logpmf(events, 400, special.expit(grid))
    found = bl.Model("k ~ 1", {"k": [events], "n": [400]}, trials="n", prior=prior).map()
    assert found.coef.item() == pytest.approx(grid[height.argmax()], abs=2e-5)


def test_terms_take_sides_one_by_one():
    """Three independent terms: one follows the data, one the prior, and one is torn."""
    events, grid = np.array([330, 235, 268]), np.linspace(-0.5, 2.5, 30_001)[:, None]
    prior = bl.StudentT(7, 0, 0.02)
    fit = bl.Model.from_arrays(np.eye(3), events, trials=[400] * 3, prior=prior).fit(seed=1)
    mass = stats.t(7, 0, 0.02).pdf(grid) * stats.binom.pmf(events, 400, special.expit(grid))
    expected = (grid * mass).sum(axis=0) / mass.sum(axis=0)
    assert fit.draws.mean().to_numpy() == pytest.approx(expected, abs=0.03)


def test_chains_do_not_jump_in_step():
    fit = trend([256, 333, 410])[0].fit(seed=1)
    in_upper_mode = (fit.draws.year > 0.1).to_numpy().reshape(fit.chains, -1)
    assert abs(np.corrcoef(in_upper_mode)[np.triu_indices(fit.chains, 1)].mean()) < 0.02

"""The envelope lies above the density, and the squeeze's bounds hold it between them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import integrate, stats

import bayeslogit as bl
from bayeslogit.samplers import taylor
from bayeslogit.samplers.envelope import Envelope
from bayeslogit.samplers.floor import Rise, chord
from bayeslogit.samplers.plan import fit_envelope
from bayeslogit.samplers.squeeze import Squeeze
from tests.problems import awkward_models, rise, simulate


def both_rises(mode):
    rows, prior = mode.posterior.rows, mode.posterior.prior
    return Rise(prior, None, rows.sample(rows.count)), Rise(prior, *taylor.split(mode))


def least_clearance(mode, envelope):
    """Energy less floor: near the mode, at the rings' edges and far out, in hard directions."""
    rng, width, end = np.random.default_rng(0), len(envelope.scale), envelope.edges[-1]
    rows = mode.posterior.rows.sample(10**9).x @ envelope.scale
    longest = rows[np.argsort(-(rows**2).sum(axis=1))[:5]].T
    directions = np.hstack([rng.standard_normal((width, 12)), np.eye(width), longest])
    directions = np.hstack([directions, -directions])
    directions /= np.linalg.norm(directions, axis=0)
    rings = np.append(np.arange(3), np.arange(3, len(envelope.edges), 73))
    far = end * np.array([1, 1.1, 3, 1000])
    radii = np.append(envelope.edges[rings], far)
    floors = np.append(envelope.floors[rings], envelope.floors[-1] + envelope.slope * (far - end))
    points = envelope.scale @ directions
    return min((rise(mode, r * points) - f).min() for r, f in zip(radii, floors, strict=True))


def test_envelope_lies_above_the_density(effort):
    @settings(max_examples=30 * effort)
    @given(awkward_models())
    def check(model):
        row_by_row, with_cubic = map(fit_envelope, both_rises(model._belief.modes[0]))
        assert least_clearance(model._belief.modes[0], row_by_row) >= 0
        assert with_cubic is None or least_clearance(model._belief.modes[0], with_cubic) >= 0

    check()


@pytest.mark.parametrize("kind", [0, 1])
def test_control_an_envelope_ten_percent_too_narrow_does_not(kind):
    mode = bl.Model.from_arrays(*simulate(3000, 3))._belief.modes[0]
    envelope = fit_envelope(both_rises(mode)[kind])
    assert least_clearance(mode, envelope) >= 0
    assert least_clearance(mode, replace(envelope, scale=0.9 * envelope.scale)) < -0.1


def test_envelope_allows_for_a_mode_that_is_off():
    mode = bl.Model.from_arrays(*simulate(3000, 3))._belief.modes[0]
    off = replace(mode, posterior=mode.posterior.in_coordinates(np.full(3, 0.2), np.eye(3)))
    for found in both_rises(off):
        assert least_clearance(off, fit_envelope(found)) >= 0


def test_squeeze_holds_the_energy_between_its_bounds(effort):
    @settings(max_examples=30 * effort)
    @given(awkward_models())
    def check(model):
        mode, rng = model._belief.modes[0], np.random.default_rng(0)
        z = rng.standard_normal((mode.posterior.width, 200)) * np.geomspace(0.01, 30, 200)
        exact = rise(mode, z)
        for found in both_rises(mode):
            for targets in (exact, np.full(200, -np.inf)):  # with and without the second stage
                low, high = Squeeze.of(mode.posterior, found).bounds(z, targets)
                assert (low <= exact + 1e-10 * exact).all()
                assert (exact <= high + 1e-10 * exact).all()

    check()


@pytest.mark.parametrize("log_odds", [0, -0.7, 3, 25])
@pytest.mark.parametrize("reach", [1e-7, 1e-3, 0.5, 40])
def test_chord_is_the_integral_that_defines_it(log_odds, reach):
    def integrand(t):
        return 2 * (1 - t) * stats.logistic.pdf(abs(log_odds) + t * reach)

    exact = integrate.quad(integrand, 0, 1, epsabs=0, epsrel=1e-12)[0]
    assert exact * (1 - 1e-4) <= chord(np.array(log_odds), np.array(reach)) <= exact * (1 + 1e-9)


@pytest.mark.parametrize("width", [1, 4])
def test_proposals_and_mass_belong_to_the_envelope_tail_included(width):
    """Weighted by the envelope, its own draws must integrate a wide normal density to one."""
    edges = np.linspace(0, 3, 1025)
    envelope = Envelope(np.diag(np.arange(1.0, width + 1)), edges, edges**2 / 3, slope=2)
    z, floors = envelope.propose(np.random.default_rng(1), 200_000)
    target = stats.multivariate_normal(cov=3 * envelope.scale**2).logpdf(z.T)
    ratios = np.exp(target + floors + envelope.log_mass)
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios) < 0.01


def test_the_cubic_carries_exact_draws_to_more_coefficients():
    mode = bl.Model.from_arrays(*simulate(20_000, 40), prior=bl.Normal(0, 2.5))._belief.modes[0]
    row_by_row, with_cubic = map(fit_envelope, both_rises(mode))
    assert with_cubic.log_mass < row_by_row.log_mass - np.log(2)

"""The envelope lies above the density, and the squeeze's bounds hold it between them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

import bayeslogit as bl
from bayeslogit.samplers.rejection import taylor
from bayeslogit.samplers.rejection.envelope import Envelope
from bayeslogit.samplers.rejection.floor import Rise
from bayeslogit.samplers.rejection.plan import fit_envelope
from bayeslogit.samplers.rejection.squeeze import Squeeze
from tests.links import LINKS
from tests.problems import awkward_models, rise, simulate


def both_rises(mode):
    rows, family, prior = mode.posterior.rows, mode.posterior.family, mode.posterior.prior
    return Rise(family, prior, None, rows.sample(rows.count)), Rise(
        family, prior, *taylor.split(mode)
    )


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


@pytest.mark.parametrize("link", LINKS)
def test_envelope_lies_above_the_density(link, effort):
    @settings(max_examples=30 * effort)
    @given(awkward_models(link))
    def check(model):
        row_by_row, with_cubic = map(fit_envelope, both_rises(model._belief.modes[0]))
        assert least_clearance(model._belief.modes[0], row_by_row) >= 0
        assert with_cubic is None or least_clearance(model._belief.modes[0], with_cubic) >= 0

    check()


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize("link", LINKS)
def test_control_an_envelope_ten_percent_too_narrow_does_not(kind, link):
    mode = bl.Model.from_arrays(*simulate(3000, 3), link=link)._belief.modes[0]
    envelope = fit_envelope(both_rises(mode)[kind])
    assert least_clearance(mode, envelope) >= 0
    assert least_clearance(mode, replace(envelope, scale=0.9 * envelope.scale)) < -0.1


def test_envelope_allows_for_a_mode_that_is_off():
    mode = bl.Model.from_arrays(*simulate(3000, 3))._belief.modes[0]
    off = replace(mode, posterior=mode.posterior.in_coordinates(np.full(3, 0.2), np.eye(3)))
    for found in both_rises(off):
        assert least_clearance(off, fit_envelope(found)) >= 0


@pytest.mark.parametrize("link", LINKS)
def test_squeeze_holds_the_energy_between_its_bounds(link, effort):
    @settings(max_examples=30 * effort)
    @given(awkward_models(link))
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

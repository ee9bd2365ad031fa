"""The statistical harness, for ordinal, multinomial and matched outcomes."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import special, stats

import bayeslogit as bl
from bayeslogit.core.families import matched, multinomial
from bayeslogit.samplers.rejection import taylor
from bayeslogit.samplers.rejection.floor import Rise
from bayeslogit.samplers.rejection.plan import fit_envelope
from bayeslogit.samplers.rejection.squeeze import Squeeze
from tests.outcomes import KINDS, MATCHED, ORDINAL, awkward_problems, problem
from tests.quadrature import Grid, dkw_bound

SD, KEPT = 1.5, 100


def bounded(found, mean, sd):
    """The mode as the rejection sampler has it, its forms of the rise, and the true rise."""
    mode = found.model(bl.Normal(mean, sd))._belief.modes[0].simplest()
    rows, family, prior = mode.posterior.rows, mode.posterior.family, mode.posterior.prior
    parts = (None, rows.sample(rows.count)), taylor.split(mode)
    rises = [Rise(family, prior, *each) for each in parts]

    def energy(z):
        coef = mode.posterior.coefficients(z.T)
        return (((coef - mean) / sd) ** 2).sum(axis=1) / 2 - found.log_likelihood(coef)

    return mode, rises, lambda z: energy(z) - energy(0 * z[:, :1])


def least_clearance(mode, rise, envelope):
    """Energy less floor, from the mode outwards: at random, and along each coefficient's axes."""
    rng, width, end = np.random.default_rng(0), len(envelope.scale), envelope.edges[-1]
    axes = mode.basis @ envelope.scale
    hard = [axes.T, np.diff(axes, axis=0).T, np.linalg.inv(axes)]
    directions = np.hstack([rng.standard_normal((width, 12)), np.eye(width), *hard])
    points = envelope.scale @ (directions / np.linalg.norm(directions, axis=0))
    rings = np.append(np.arange(3), np.arange(3, len(envelope.edges), 73))
    far = end * np.array([1, 1.1, 3, 1000])
    radii = np.append(envelope.edges[rings], far)
    floors = np.append(envelope.floors[rings], envelope.floors[-1] + envelope.slope * (far - end))
    z = np.hstack([points, -points])[:, None] * radii[:, None]
    return (rise(z.reshape(width, -1)).reshape(len(radii), -1) - floors[:, None]).min()


@pytest.mark.parametrize("kind", KINDS)
def test_envelope_lies_above_the_density_and_the_squeeze_holds_it(kind, effort):
    @settings(max_examples=20 * effort)
    @given(awkward_problems(kind))
    def check(drawn):
        mode, rises, rise = bounded(*drawn)
        z = np.random.default_rng(0).standard_normal((mode.posterior.width, 100))
        z *= np.geomspace(0.01, 30, 100)
        exact = rise(z)
        for found in rises:
            if (envelope := fit_envelope(found)) is not None or found.cubic is None:
                assert least_clearance(mode, rise, envelope) >= 0
            for targets in (exact, np.full(100, -np.inf)):
                low, high = Squeeze.of(mode.posterior, found).bounds(z, targets)
                assert (low <= exact * (1 + 1e-10)).all()
                assert (exact * (1 - 1e-10) <= high).all()

    check()


@pytest.mark.parametrize("kind", KINDS)
def test_control_an_envelope_ten_percent_too_narrow_does_not(kind):
    mode, rises, rise = bounded(problem(kind, 1500, 1), 0, SD)
    envelope = min(map(fit_envelope, rises), key=lambda found: found.log_mass)
    assert least_clearance(mode, rise, envelope) >= 0
    assert least_clearance(mode, rise, replace(envelope, scale=0.9 * envelope.scale)) < -0.1


def test_envelope_holds_with_many_alternatives():
    found = problem("multinomial", 300, 1, levels=18)
    mode, rises, rise = bounded(found, 0, SD)
    assert least_clearance(mode, rise, fit_envelope(rises[0])) >= 0


@dataclass
class DensityGrid(Grid):
    """`log_prior` is the whole log density."""

    @cached_property
    def log_mass(self):
        return self.log_prior(self.points) + sum(np.log(a[1] - a[0]) for a in self.axes)


@cache
def small(kind, prior="normal", fine=False):
    """A model of two or three coefficients, and its posterior on a grid.

    Many draws would show up the error of three coefficients' grid, unless it is `fine`.
    """
    rows = {"several cases": 9, "pairs": 8, "one case": 8}.get(kind, 4)
    found = problem(kind, rows, 1 + (kind in MATCHED), seed=3, extras=True)
    means = np.linspace(-0.5, 0.5, found.width) * (prior == "rising")
    law = stats.t(8, means, SD) if prior == "Student-t" else stats.norm(means, SD)
    ours = bl.StudentT(8, means, SD) if prior == "Student-t" else bl.Normal(means, SD)
    in_order = stats.norm.cdf(np.diff(means)[-1] / SD / math.sqrt(2)) if kind in ORDINAL else 1

    def log_density(points):
        return law.logpdf(points).sum(axis=-1) - math.log(in_order) + found.log_likelihood(points)

    edges = np.linspace(-6.5, 6.5, 66 if kind in ORDINAL and not fine else 150)
    shift = (edges[1] - edges[0]) / 2  # so that no point lies on the wall
    axes = [edges + shift * axis for axis in range(found.width)]
    return found.model(ours), DensityGrid(None, None, log_density, axes)


def misfit(fit, grid):
    worth = [fit.diagnostics.get(name, np.inf) for name in ("ess_bulk", "ess_tail")]
    return grid.distance(fit.draws) / dkw_bound(min(len(fit.draws), *worth))


@pytest.mark.parametrize(
    ("sampler", "kind", "prior"),
    [
        *(("ancestral", kind, "normal") for kind in KINDS),
        *(("rejection", kind, "normal") for kind in KINDS),
        *(("hmc", kind, "normal") for kind in KINDS),
        *((sampler, "logit", "rising") for sampler in ("ancestral", "rejection")),
        *(("hmc", kind, "Student-t") for kind in ("logit", "multinomial", "several cases")),
    ],
)
def test_draws_and_evidence_match_quadrature(sampler, kind, prior, effort):
    model, grid = small(kind, prior, True) if effort > 1 else small(kind, prior)
    fit = model.fit(sampler, (1000 if sampler == "ancestral" else 8000) * effort, seed=1)
    assert misfit(fit, grid) < 1
    if sampler != "hmc":
        assert fit.exact
        assert abs(fit.log_evidence - grid.log_evidence) < 4 * fit.log_evidence_se + 0.003


@pytest.mark.parametrize("kind", ["logit", "multinomial", "several cases"])
def test_nuts_matches_quadrature(kind, effort):
    if effort == 1:
        pytest.skip("each model is slow to compile, so this runs only with --long")
    model, grid = small(kind)
    assert misfit(model.fit("nuts", 200 * effort, seed=1), grid) < 1


@pytest.mark.parametrize("kind", KINDS)
def test_control_another_prior_fails_against_quadrature(kind):
    assert misfit(small(kind, "rising")[0].fit(seed=1, draws=8000), small(kind)[1]) > 1


def test_a_level_without_cases_has_the_stated_factor_and_no_evidence():
    found = replace(problem("logit", 6, 1), y=np.array([0, 2, 2, 0, 2, 0]))

    @np.errstate(all="ignore")
    def log_density(points):
        factor = np.log(np.maximum(-np.expm1(points[..., 1] - points[..., 2]), 0))
        return stats.norm(0, SD).logpdf(points).sum(-1) + factor + found.log_likelihood(points)

    grid = DensityGrid(None, None, log_density, [np.linspace(-6, 6, 61) + d for d in (0, 0, 0.1)])
    for sampler in ("rejection", "hmc", "ancestral"):
        fit = found.model(bl.Normal(0, SD)).fit(sampler, 2000, seed=1)
        assert misfit(fit, grid) < 1
        assert fit.log_evidence is None


@pytest.mark.parametrize("kind", KINDS)
def test_the_twin_has_the_same_density_point_by_point(kind):
    found = problem(kind, 40, 2, levels=4, extras=kind != "probit")
    twin = found.model(bl.Normal(0, SD)).to_pymc()
    twin.rvs_to_transforms[twin["coef"]] = None
    logp = twin.compile_fn(twin.logp(), mode="FAST_COMPILE", point_fn=False)
    points = found.prior_draws(np.random.default_rng(0), 5, 1.0)
    orders = math.lgamma(found.levels) * (kind in ORDINAL)
    expected = found.log_likelihood(points) + stats.norm(0, SD).logpdf(points).sum(1) + orders
    np.testing.assert_allclose([logp(point) for point in points], expected, rtol=1e-8)


def misfits(kind, sampler, count, sd=SD):
    """Simulation-based calibration: each coefficient's and the log-likelihood's gap from uniform.

    Choosing data sets by their outcomes alone keeps the ranks uniform.
    """
    rng, ranks = np.random.default_rng(7), []
    rows = problem(kind, 24, 2)
    while len(ranks) < count:
        truth = rows.prior_draws(rng, 1, SD)
        found = rows.simulated(truth[0], rng)
        if kind not in ORDINAL or 1 in found.y:
            draws = found.model(bl.Normal(0, sd)).fit(sampler, KEPT, seed=len(ranks)).draws
            coef = np.vstack([truth, draws])
            values = np.column_stack([coef, found.log_likelihood(coef)])
            ranks.append((values[1:] < values[0]).sum(axis=0))
    uniform = (ranks + rng.random(np.shape(ranks))) / (KEPT + 1)
    return stats.kstest(uniform, "uniform", axis=0).statistic / dkw_bound(count)


@pytest.mark.parametrize(
    ("sampler", "kind", "count"),
    [
        *(("auto", kind, 80) for kind in ("logit", "multinomial", "one case")),
        *(("hmc", kind, 40) for kind in ("probit", "cloglog", "several cases")),
    ],
)
def test_ranks_are_uniform(sampler, kind, count, effort):
    assert misfits(kind, sampler, count * effort).max() < 1


@pytest.mark.parametrize("kind", ["logit", "multinomial", "one case"])
def test_control_a_prior_of_the_wrong_scale_gives_other_ranks(kind):
    assert misfits(kind, "auto", 60, sd=SD / 6).max() > 1


@pytest.mark.parametrize("scale", [1, 30, 3000])
def test_the_recursion_holds_where_plain_odds_would_overflow(scale, monkeypatch):
    monkeypatch.setattr(matched, "WORTH_LISTING", 0)
    found = problem("several cases", 24, 2)
    posterior = found.model()._likelihood.flat
    points = scale * np.random.default_rng(0).standard_normal((2, 5))
    loss, block = posterior.family, posterior.rows.sample(24)
    values = loss.loss(block, loss.predictor.forward(block, points))
    np.testing.assert_allclose(values, -found.log_likelihood(points.T), atol=1e-9 * scale)
    for point in points.T:
        slopes = [
            found.log_likelihood(point - h) - found.log_likelihood(point + h)
            for h in 1e-5 * np.eye(2)
        ]
        np.testing.assert_allclose(posterior.gradient(point), np.divide(slopes, 2e-5), atol=1e-4)


def test_listing_the_choices_gives_the_recursion_s_answers(monkeypatch):
    found = problem("several cases", 60, 2, extras=True)
    listed = found.model(bl.Normal(0, SD)).map()
    monkeypatch.setattr(matched, "WORTH_LISTING", 0)
    plain = found.model(bl.Normal(0, SD)).map()
    np.testing.assert_allclose([listed.coef, listed.se], [plain.coef, plain.se], rtol=1e-6)
    assert listed.deviance == pytest.approx(plain.deviance)
    model, grid = small.__wrapped__("several cases")
    fit = model.fit(seed=1)
    assert not fit.exact
    assert misfit(fit, grid) < 1


def test_shared_columns_give_the_draws_of_stacked_ones(monkeypatch):
    found = problem("multinomial", 300, 2, extras=True)
    stacked = found.model().fit("rejection", proposals=500, seed=1)
    monkeypatch.setattr(multinomial, "MOST_STACKED", 0)
    shared = found.model().fit("rejection", proposals=500, seed=1)
    assert shared.log_evidence == pytest.approx(stacked.log_evidence, abs=1e-6)
    assert misfit(small("multinomial")[0].fit("hmc", seed=1), small("multinomial")[1]) < 1


def test_one_large_set_has_the_noncentral_hypergeometric_posterior():
    exposed, case = np.array([[1.0], [0]]), np.array([40, 25])
    model = bl.Model.from_arrays(
        exposed, case, trials=[70, 80], strata=[1, 1], prior=bl.Normal(0, SD)
    )
    k = np.arange(66)
    ways = np.log(special.comb(70, k) * special.comb(80, 65 - k))

    def log_density(b):
        total = special.logsumexp(ways + b * k, axis=-1)
        return stats.norm(0, SD).logpdf(b[:, 0]) + 40 * b[:, 0] - total

    assert (
        misfit(model.fit(seed=1), DensityGrid(None, None, log_density, [np.linspace(-2, 4, 600)]))
        < 1
    )

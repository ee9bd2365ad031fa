"""Every sampler's draws, and the exact samplers' evidence, against grid quadrature."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

import bayeslogit as bl
from bayeslogit.samplers.hmc import kernel
from bayeslogit.samplers.rejection import plan
from bayeslogit.samplers.rejection import sampler as rejection
from tests.links import LINKS
from tests.problems import BIOASSAY, THREE_POINTS, simulate
from tests.quadrature import Grid, dkw_bound, independent


def line(low, high, cells=500):
    return np.linspace(low, high, cells + 1)


def with_ones(values):
    return np.column_stack([np.ones(len(values)), values])


NARROW = {
    "many rows": {link: [line(-1.3, 0.1, 180), line(-1.2, 0, 160)] for link in LINKS},
    "rare level": {
        "probit": [line(-1.55, -1, 80), line(-14, 4, 200)],
        "cloglog": [line(-2.7, -1.8, 80), line(-15, 6, 150)],
    },
}


@cache
def problem(name, link="logit"):
    """Arrays and options, the prior in our terms and in SciPy's, and the grid's axes."""
    dose = with_ones(BIOASSAY.log_dose), BIOASSAY.deaths.to_numpy()
    normal = bl.Normal(0, 2.5), independent(stats.norm(0, 2.5))
    many = simulate(600, 2)
    rare = with_ones(np.arange(2000) < 4), np.arange(2000) % 10 == 9
    counts = with_ones([-1.0, 0, 2]), np.array([0, 1, 2])
    extras = {"trials": [1, 2, 2], "weights": [2, 1, 3], "offset": [0.5, -1, 0]}
    cov = [[4, -1.5], [-1.5, 1]]
    (x, y), options, (prior, log_prior), axes = {
        "three points": (
            (with_ones(THREE_POINTS.x), THREE_POINTS.y.to_numpy()),
            {},
            (bl.Normal(0, 10), independent(stats.norm(0, 10))),
            [line(-60, 60), line(-20, 60)],
        ),
        "all ones": ((np.ones((9, 1)), np.ones(9)), {}, normal, [line(-5, 20, 5000)]),
        "counts, weights, offset": (
            counts,
            extras,
            (bl.Normal([0, 1], cov=cov), stats.multivariate_normal([0, 1], cov).logpdf),
            [line(-10, 10), line(-5, 8)],
        ),
        "flat bioassay": (
            dose,
            {"trials": BIOASSAY.animals.to_numpy()},
            (bl.Flat(), lambda points: 0),
            [line(-6, 14), line(-5, 90)],
        ),
        "many rows": (many, {}, normal, [line(-1.2, 0.3, 120), line(-1.5, 1.5, 200)]),
        "rare level": (rare, {}, normal, [line(-2.7, -1.7, 80), line(-15, 6, 150)]),
        "separated Cauchy": (
            (np.ones((9, 1)), np.ones(9)),
            {},
            (bl.StudentT(1, 0, 2.5), independent(stats.cauchy(0, 2.5))),
            [np.sinh(line(-3, 20, 5000))],
        ),
        "Student-t": (
            dose,
            {"trials": BIOASSAY.animals.to_numpy()},
            (bl.StudentT(4, [0, 1], 3), independent(stats.t(4, [0, 1], 3))),
            [line(-6, 12), line(-5, 80)],
        ),
    }[name]
    if link != "logit" and name in NARROW:  # centre the grid on this link's posterior
        axes = NARROW[name][link]
    options = options | {"link": link}
    grid = Grid(x, y, log_prior, axes, **options)
    return bl.Model.from_arrays(x, y, prior=prior, **options), grid


def misfit(fit, grid):
    """The gap to quadrature as a share of the bound. Markov draws count as their ESS."""
    worth = [fit.diagnostics.get(name, np.inf) for name in ("ess_bulk", "ess_tail")]
    return grid.distance(fit.draws) / dkw_bound(min(len(fit.draws), *worth))


GAUSSIAN = ["three points", "all ones", "counts, weights, offset"]
LARGER = ["flat bioassay", "many rows", "rare level"]
HEAVY = ["separated Cauchy", "Student-t"]


@pytest.mark.parametrize(
    ("sampler", "name"),
    [
        *(("ancestral", name) for name in [*GAUSSIAN, "separated Cauchy"]),
        *(("rejection", name) for name in GAUSSIAN + LARGER),
        *(("hmc", name) for name in GAUSSIAN + LARGER + HEAVY),
        ("nuts", "counts, weights, offset"),
        ("nuts", "all ones"),
    ],
)
@pytest.mark.parametrize("link", LINKS)
def test_draws_and_evidence_match_quadrature(sampler, name, link, effort):
    model, grid = problem(name, link)
    draws = {"nuts": 4000, "hmc": 20_000}.get(sampler, 50_000) * effort
    fit = model.fit(sampler, draws, seed=1)
    assert (fit.sampler, len(fit.draws)) == (sampler, draws)
    assert misfit(fit, grid) < 1
    if fit.exact and model.prior.proper:
        assert abs(fit.log_evidence - grid.log_evidence) < 4 * fit.log_evidence_se < 0.02
    elif model.prior.proper and len(model._belief.modes) == 1:
        assert abs(fit.log_evidence - grid.log_evidence) < 4 * fit.log_evidence_se < 0.2
    elif not model.prior.proper:
        assert fit.log_evidence is None


@pytest.mark.parametrize("sampler", ["ancestral", "rejection"])
def test_the_evidences_standard_error_is_honest(sampler, effort):
    model, grid = problem("three points")
    fits = [model.fit(sampler, proposals=2000, seed=seed) for seed in range(150 * effort)]
    scores = [(fit.log_evidence - grid.log_evidence) / fit.log_evidence_se for fit in fits]
    assert stats.kstest(scores, "norm").statistic < dkw_bound(len(scores))
    assert 0.8 < np.std(scores) < 1.2


def test_exact_draws_are_independent_in_their_order():
    draws = problem("many rows")[0].fit("rejection", 20_000, seed=1).draws
    distance = ((draws - draws.mean()) ** 2 / draws.var()).sum(axis=1)
    for series in (distance, draws.iloc[:, 1]):
        assert abs(series.autocorr()) < 4 / np.sqrt(len(draws))


def test_hmc_reaches_a_cauchy_tail():
    model, grid = problem("separated Cauchy")
    mass = np.exp(grid.log_mass - grid.log_evidence)
    expected = mass[grid.points[:, 0] > 300].sum()
    found = (model.fit("hmc", 40_000, seed=2).draws.iloc[:, 0] > 300).mean()
    assert found == pytest.approx(expected, rel=0.5)


@pytest.mark.parametrize("sampler", ["rejection", "hmc"])
@pytest.mark.parametrize(("link", "other"), list(pairwise([*LINKS, LINKS[0]])))
def test_control_another_link_fails(sampler, link, other):
    name = "counts, weights, offset"
    assert misfit(problem(name, other)[0].fit(sampler, 20_000, seed=1), problem(name, link)[1]) > 1


@pytest.mark.parametrize("sampler", ["ancestral", "rejection", "hmc"])
def test_control_a_prior_of_the_wrong_scale_fails(sampler):
    grid = problem("three points")[1]
    wrong = bl.Model.from_arrays(grid.x, grid.successes, prior=bl.Normal(0, 12))
    assert misfit(wrong.fit(sampler, 20_000, seed=1), grid) > 1


def test_control_a_narrow_envelope_is_caught_and_would_be_wrong(monkeypatch):
    model, grid = problem("many rows")
    right = plan.fit_envelope

    def narrow(*arguments):
        envelope = right(*arguments)
        return replace(envelope, scale=0.9 * envelope.scale)

    monkeypatch.setattr(plan, "fit_envelope", narrow)
    with pytest.raises(bl.SamplingError, match="above its envelope"):
        model.fit("rejection", seed=1)
    monkeypatch.setattr(rejection, "_check", lambda rise, floors: None)
    assert misfit(model.fit("rejection", 100_000, seed=1), grid) > 1


def test_control_rejection_without_its_accept_step_fails(monkeypatch):
    def keep_all(envelope, squeeze, batch):
        points, floors = envelope.propose(batch[1], batch[0])
        return rejection.Candidates(points, floors, floors, np.ones(len(floors), bool))

    monkeypatch.setattr(rejection, "_screen", keep_all)
    model, grid = problem("three points")
    assert misfit(model.fit("rejection", 20_000, seed=1), grid) > 1


def test_control_hmc_without_its_accept_step_fails(monkeypatch):
    right = kernel.metropolis

    def accept_all(chains, z, log_factor, rng):
        return right(chains, z, log_factor + np.inf, rng)

    monkeypatch.setattr(kernel, "metropolis", accept_all)
    model, grid = problem("three points")
    assert misfit(model.fit("hmc", 20_000, seed=1), grid) > 1

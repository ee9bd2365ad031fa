"""The group target against a plain statement of the model, and against finite differences."""

from dataclasses import replace

import dask
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from bayeslogit.core.estimation.irls import find_mode
from bayeslogit.core.families.cloglog import Cloglog
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.families.ordinal import Ordinal
from bayeslogit.core.families.probit import Probit
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.predictor import by_row
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.rows import Block, Indexed, Rows, stack
from bayeslogit.core.rows.parts import OnDask
from bayeslogit.samplers import hmc
from bayeslogit.samplers.hmc.groups import drift, layout, tiles
from bayeslogit.samplers.hmc.groups.covariance import Covariances
from bayeslogit.samplers.hmc.groups.layout import Layout, Term
from bayeslogit.samplers.hmc.groups.likelihood import Likelihood
from bayeslogit.samplers.hmc.groups.start import group_target
from tests.links import log_likelihood

PRIOR = Prior(np.eye(2) / 2.5, np.zeros(2), np.full(2, np.inf))
SCALES, POWERS = (1.0, 0.5, 2.0), (1, 2, 1)

# For each term: its factor, the factor's levels, its columns and its LKJ shape.
DESIGNS = {
    "few": [("a", 3, 1, None)],
    "many": [("a", 12, 1, None)],
    "few correlated": [("a", 4, 3, 2.0)],
    "many correlated": [("a", 9, 3, 1.0)],
    "independent": [("a", 9, 2, None), ("b", 3, 2, None)],
    "one factor twice": [("a", 9, 2, 1.5), ("a", 9, 1, None)],
    "nested": [("a", 24, 1, None), ("a", 8, 2, 1.0), ("a", 4, 1, None), ("a", 2, 1, None)],
    "crossed": [("a", 12, 2, 1.0), ("b", 10, 1, None), ("c", 9, 2, 3.0), ("d", 3, 2, 1.0)],
}


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    monkeypatch.setattr(layout, "FEW_LEVELS", 5)
    monkeypatch.setattr(tiles, "SMALL", 2000)


def problem(design, count=150):
    rng = np.random.default_rng(1)
    place = {factor: rng.random(count) for factor in "abcd"}
    codes = tuple((place[factor] * levels).astype(int) for factor, levels, *_ in design)
    z = tuple(np.c_[np.ones(count), rng.normal(size=(count, q - 1))] for _, _, q, _ in design)
    terms = [
        Term(levels, CovariancePrior(np.diag(SCALES[:q]), POWERS[:q], lkj))
        for _, levels, q, lkj in design
    ]
    trials = rng.integers(1, 4, count)
    x = np.c_[np.ones(count), rng.normal(size=count)]
    events = rng.binomial(trials, expit(x[:, 1] + np.sin(3.0 * codes[0])))
    extras = rng.uniform(0.5, 2, count), rng.normal(0, 0.3, count)
    return Block(x, 1.0 * events, 1.0 * trials, *extras, tuple(map(Indexed, codes, z))), terms, rng


def target_of(rows, family, terms):
    return group_target(find_mode(Posterior.of(rows, family, PRIOR)).posterior, terms)


def plain_log_density(block, terms, link, unknowns):
    """Of coefficients, sds, correlations and effects, as a textbook has it."""
    values = iter(unknowns)
    coef = np.fromiter(values, float, 2)
    eta, total = block.x @ coef + block.offset, stats.norm.logpdf(coef, 0, 2.5).sum()
    covariances = []
    for (_, prior), (_, z) in zip(terms, block.indexed, strict=True):
        q = z.shape[1]
        sds, correlation = np.fromiter(values, float, q), np.eye(q)
        for sd, scale, power in zip(sds, SCALES, POWERS, strict=False):
            total += (stats.expon if power == 1 else stats.halfnorm).logpdf(sd, scale=scale)
        if prior.lkj is not None:
            i, j = np.triu_indices(q, 1)
            correlation[i, j] = correlation[j, i] = np.fromiter(values, float, len(i))
            total += (prior.lkj - 1) * np.log(np.linalg.det(correlation))
        covariances.append(correlation * np.outer(sds, sds))
    for (levels, _), (codes, z), covariance in zip(terms, block.indexed, covariances, strict=True):
        u = np.fromiter(values, float, z.shape[1] * levels).reshape(-1, levels).T
        total += stats.multivariate_normal(cov=covariance).logpdf(u).sum()
        eta = eta + (z * u[codes]).sum(axis=1)
    failures = block.trials - block.successes
    return total + block.weights @ log_likelihood(link, eta, block.successes, failures)


def jacobian(function, point):
    nudges = 1e-5 * np.eye(len(point))
    return (function(point + nudges) - function(point - nudges)) / 2e-5


@pytest.mark.parametrize(
    ("name", "family"),
    [*((name, Logit()) for name in DESIGNS), ("nested", Probit()), ("crossed", Cloglog())],
)
def test_the_energy_is_the_models_less_the_log_jacobian(name, family, monkeypatch):
    monkeypatch.setattr(drift, "WORTHWHILE", -np.inf)
    monkeypatch.setattr(CovariancePrior, "dtype", np.float64)
    block, terms, rng = problem(DESIGNS[name])
    first = target_of(Rows.of(block), family, terms)
    z = 0.5 * rng.standard_normal((first.width, 3))
    target, moved, _ = first.reshaped(0.8 * rng.standard_normal((first.width, 100)), z)
    np.testing.assert_allclose(target.parameters(moved)[0], first.parameters(z)[0], atol=1e-8)

    def unknowns(z):
        return np.vstack(target.parameters(z))

    gaps = []
    for point in moved.T[..., None]:
        plain = plain_log_density(block, terms, family.link, unknowns(point)[:, 0])
        gaps.append(
            target.energy(point)[0] + plain + np.linalg.slogdet(jacobian(unknowns, point))[1]
        )
        slope = jacobian(target.energy, point)
        np.testing.assert_allclose(target.own_gradient(point)[:, 0], slope, atol=1e-5)
        np.testing.assert_allclose(target.gradient(point)[:, 0], slope, atol=1e-3)
    assert np.ptp(gaps) < 1e-6

    shift = np.array([[0.3], [-0.2]])
    for follow in (False, True):
        there, gained = target.shifted(point, shift, follow)
        change = (unknowns(there) - unknowns(point))[:2]
        np.testing.assert_allclose(change, target.posterior.dense.basis @ shift)
        volume = np.linalg.slogdet(
            jacobian(lambda z, f=follow: target.shifted(z, shift, f)[0], point)
        )
        np.testing.assert_allclose(gained, volume[1], atol=1e-6)


class LeastSquares(Logit):
    """The logit's plumbing, with the loss of a normal outcome."""

    def folded(self, block):
        return 1.0, block

    def loss(self, block, eta):
        return (self.residuals(block, eta) ** 2).sum(axis=0) / 2

    def residuals(self, block, eta):
        return eta - by_row(block.successes, eta)

    def derivatives(self, block, eta):
        return self.loss(block, eta), self.residuals(block, eta), np.ones_like(eta)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_normal_model_becomes_standard_normal_at_the_typical_theta(name):
    block, terms, rng = problem(DESIGNS[name])
    posterior = target_of(Rows.of(block), LeastSquares(), terms).posterior
    layout, theta = posterior.likelihood.layout, rng.normal(0, 0.5, posterior.covariances.size)
    stages, sweeps = posterior.stages(theta, rng.normal(size=(layout.size, 2)))
    x = np.vstack([np.tile(theta[:, None], layout.size + 1), np.eye(layout.size, layout.size + 1)])
    expected = np.eye(layout.size, layout.size + 1)
    assert sweeps.exact == (name != "crossed")
    expected[layout.core :] = sweeps.whitened(expected[layout.core :])
    np.testing.assert_allclose(posterior.gradient(stages, x)[len(theta) :], expected, atol=1e-3)


def test_dask_and_many_tiles_give_the_same_target(monkeypatch):
    monkeypatch.setattr(Rows, "tile_size", lambda *arguments: 20)
    block, terms, _ = problem(DESIGNS["crossed"])
    parts = OnDask([dask.delayed(lambda at: block[at])(at) for at in (slice(70), slice(70, None))])
    energies = []
    for rows in Rows.of(block), Rows(parts, 150, 2):
        target = target_of(rows, Logit(), terms)
        z = np.random.default_rng(0).standard_normal((target.width, 4))
        energies.append(np.vstack([target.energy(z), target.gradient(z)]))
    np.testing.assert_allclose(*energies, atol=1e-3)


def test_merging_rows_changes_no_loss():
    block, terms, rng = problem(DESIGNS["crossed"])
    opposite = replace(block, successes=block.trials - block.successes)
    places = Layout.of(terms, 2)
    w = rng.normal(size=(places.size, 3))
    first, second, both = (
        Likelihood.of(Posterior.of(Rows.of(rows), Logit()), places)
        for rows in (block, opposite, stack([block, opposite]))
    )
    assert both.count == 150
    np.testing.assert_allclose(both.loss(w), first.loss(w) + second.loss(w))


@pytest.mark.parametrize("name", DESIGNS)
def test_theta_is_found_again_from_the_users_parameters(name):
    _, terms, rng = problem(DESIGNS[name])
    orders = [rng.permutation(prior.width).tolist() for _, prior in terms]
    covariances = Covariances.of(Layout.of(terms, 2, orders))
    theta = rng.normal(size=(covariances.size, 1))
    parameters = np.vstack(covariances.parameters(covariances.cholesky(theta)))
    np.testing.assert_allclose(covariances.median(parameters), theta[:, 0])


@pytest.mark.parametrize("name", ["few", "crossed"])
def test_an_ordinal_outcome_has_the_right_loss_slope_and_curvature(name):
    block, terms, rng = problem(DESIGNS[name])
    block = replace(block, x=block.x[:, 1:], trials=None, successes=block.successes.clip(0, 2))
    family = Ordinal(Probit(), ["low", "middle", "high"])
    prior = family.restricted(Prior(np.eye(3) / 2.5, np.zeros(3), np.full(3, np.inf)))
    dense = find_mode(Posterior.of(*family.likelihood(Rows.of(block)), prior)).posterior
    target = group_target(dense, terms)
    likelihood, places = target.posterior.likelihood, target.posterior.layout
    w = target.unknowns(0.3 * rng.standard_normal((target.width, 1)))[-places.size :]

    slope, *cutpoints = dense.coefficients(w[places.coefficients, 0])
    eta = block.x[:, 0] * slope + block.offset
    for (codes, z), effects in zip(block.indexed, places.effects(w), strict=True):
        eta += (z * effects[:, codes, 0].T).sum(axis=1)
    edges, level = np.r_[-np.inf, cutpoints, np.inf], block.successes.astype(int)
    chances = stats.norm.cdf(edges[level + 1] - eta) - stats.norm.cdf(edges[level] - eta)
    assert likelihood.loss(w)[0] == pytest.approx(-block.weights @ np.log(chances))
    gradient, hessian = likelihood.gradient(w), jacobian(likelihood.gradient, w)
    np.testing.assert_allclose(gradient[:, 0], jacobian(likelihood.loss, w), atol=1e-6)
    stand_in = likelihood.stand_in(w)
    np.testing.assert_allclose(stand_in.core, hessian[:, : places.core], atol=1e-5)
    np.testing.assert_allclose(stand_in.pull, (hessian @ w - gradient)[:, 0], atol=1e-5)
    assert (np.diff(hmc.sample(target, 4000, rng).draws[:, 1:3]) > 0).all()

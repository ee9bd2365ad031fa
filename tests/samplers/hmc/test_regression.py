"""The shortcuts in a regression's trajectories, each against the plain way."""

import numpy as np
import pytest
from scipy import special, stats

import bayeslogit as bl
from bayeslogit.samplers.hmc import regression, stand_ins, warm_up
from bayeslogit.samplers.hmc.regression import Regression
from bayeslogit.samplers.hmc.target import Chains
from tests.links import LINKS
from tests.problems import simulate
from tests.quadrature import dkw_bound


def whitened(x, y, **options):
    model = bl.Model.from_arrays(x, y, prior=bl.Normal(0, 2.5), **options)
    return model._belief.modes[0].posterior


def plain_gradients(posterior, z):
    return np.column_stack([posterior.expand(point).gradient for point in z.T])


def with_a_wall(rows=400):
    """The second column marks three non-events, and its prior is very wide."""
    rare = np.arange(rows) < 3
    return np.column_stack([~rare, 40.0 * rare]), np.arange(rows) % 4 == 3


@pytest.mark.parametrize("counts", [False, True])
def test_the_quick_gradient_is_the_plain_one(counts):
    rng, (x, y) = np.random.default_rng(0), simulate(2500, 4)
    options = {"offset": rng.normal(size=len(x))}
    if counts:
        y = rng.binomial(5, 0.3 + 0.4 * y)
        options |= {"trials": np.full(len(x), 5), "weights": rng.integers(1, 4, len(x))}
    posterior, z = whitened(x, y, **options), 3 * rng.standard_normal((4, 128))
    found = Regression(posterior).gradient(z)
    assert found == pytest.approx(plain_gradients(posterior, z), abs=1e-3)


@pytest.mark.parametrize("link", LINKS)
def test_a_sketch_gives_the_gradient_or_is_refused(link):
    rng, (x, _) = np.random.default_rng(0), simulate(4000, 6)
    posterior = whitened(x, rng.logistic(size=len(x)) < x[:, 1] - 5, link=link)
    seen, fresh = rng.standard_normal((2, 6, 60))
    gradients = plain_gradients(posterior, seen)
    sketch = stand_ins.sketch(posterior, seen, gradients)
    true = plain_gradients(posterior, fresh)
    assert (sketch(fresh) - true).std() < 0.4 * (fresh - true).std()
    assert stand_ins.sketch(posterior, seen, 1.2 * gradients) is None


def test_a_wrong_sketch_changes_no_answer(monkeypatch):
    def tilted(posterior, points, gradients):
        return lambda z: z - 0.3

    monkeypatch.setattr(regression, "sketch", tilted)
    model = bl.Model.from_arrays(*simulate(600, 2))
    exact, found = model.fit("rejection", 50_000, seed=1), model.fit("hmc", 8000, seed=1)
    worth = min(found.diagnostics["ess_bulk"], found.diagnostics["ess_tail"])
    for term in model.terms:
        assert stats.ks_2samp(found.draws[term], exact.draws[term]).statistic < dkw_bound(worth)


def test_draws_beside_a_wall_are_right_and_need_little_thinning():
    fit = bl.Model.from_arrays(*with_a_wall(), prior=bl.Normal(0, 2.5)).fit("hmc", 8000, seed=1)
    grid = np.linspace(-15, 1, 20_000)
    mass = np.cumsum(stats.norm.pdf(grid, 0, 2.5) * special.expit(-40 * grid) ** 3)
    gap = stats.kstest(fit.draws.iloc[:, 1], lambda b: np.interp(b, grid, mass / mass[-1]))
    assert gap.statistic < dkw_bound(fit.diagnostics["ess_tail"])
    assert fit.diagnostics["thinning"] == 1


def test_only_a_chain_that_never_moved_is_sent_back_to_the_centre():
    target = Regression(whitened(*with_a_wall()))
    before, z = np.array([[[1.0, 2], [3, 4]], [[1, 5], [3, 6]]])
    freed, visited = warm_up._freed(Chains(target, z, target.energy(z), 0.1, 2), [before, z])
    assert freed.z.tolist() == [[0, 5], [0, 6]]
    assert freed.energy == pytest.approx(target.energy(freed.z))
    assert np.hstack(visited).tolist() == [[2, 5], [4, 6]]

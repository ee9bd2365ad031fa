import numpy as np
import pytest

from bayeslogit.core.families import family_named
from bayeslogit.core.rows import Block, Rows
from bayeslogit.samplers.energy import Loss
from tests.links import LINKS, log_likelihood
from tests.problems import simulate


@pytest.mark.parametrize("shape", [(5, 2), (512, 40), (2500, 40), (4500, 3)])
@pytest.mark.parametrize(("points", "size"), [(1, 1), (16, 1), (16, 1000), (300, 1)])
@pytest.mark.parametrize("most_trials", [1, 4])
@pytest.mark.parametrize("link", LINKS)
def test_the_tuned_loss_and_gradient_are_the_plain_ones(shape, points, size, most_trials, link):
    rng, x = np.random.default_rng(0), simulate(*shape)[0]
    trials, offset = rng.integers(1, most_trials + 1, len(x)) * 1.0, rng.normal(size=len(x))
    y, z = rng.binomial(trials.astype(int), 0.5), rng.normal(0, size, (shape[1], points))
    rows = Rows.of(Block(x, y, trials if most_trials > 1 else None, None, offset))
    eta, events, failures = x @ z + offset[:, None], y[:, None], (trials - y)[:, None]
    family, loss = family_named(link), -log_likelihood(link, eta, events, failures).sum(axis=0)
    assert Loss.of(rows, family, float, 32)(z) == pytest.approx(loss, rel=1e-12)
    if points < 300 and (size == 1 or link != "cloglog"):
        below, above = (log_likelihood(link, eta + h, events, failures) for h in (-1e-6, 1e-6))
        gradient, found = (
            x.T @ (below - above) / 2e-6,
            Loss.of(rows, family, np.float32, 32).gradient(z),
        )
        assert (abs(found - gradient) <= 1e-5 * (len(x) + abs(gradient).max(axis=0))).all()

import numpy as np
import pytest
from scipy import special

from bayeslogit.core.rows import Block, Rows
from bayeslogit.samplers.energy import Loss
from tests.problems import simulate


@pytest.mark.parametrize("shape", [(5, 2), (512, 40), (5000, 40), (9000, 3)])
@pytest.mark.parametrize(("points", "size"), [(1, 1), (16, 1), (16, 1000), (300, 1)])
@pytest.mark.parametrize("most_trials", [1, 4])
def test_the_tuned_loss_and_gradient_are_the_plain_ones(shape, points, size, most_trials):
    rng, x = np.random.default_rng(0), simulate(*shape)[0]
    trials, offset = rng.integers(1, most_trials + 1, len(x)) * 1.0, rng.normal(size=len(x))
    y, z = rng.binomial(trials.astype(int), 0.5), rng.normal(0, size, (shape[1], points))
    rows = Rows.of(Block(x, y, trials if most_trials > 1 else None, None, offset))
    odds = x @ z + offset[:, None]
    loss = -y @ special.log_expit(odds) - (trials - y) @ special.log_expit(-odds)
    gradient = x.T @ (trials[:, None] * special.expit(odds) - y[:, None])
    assert Loss.of(rows, float, 32)(z) == pytest.approx(loss, rel=1e-12)
    assert Loss.of(rows, np.float32, 32).gradient(z) == pytest.approx(gradient, abs=1e-5 * len(x))

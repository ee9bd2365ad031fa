"""Generated regressions that several test modules share."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import bayeslogit as bl
from tests.links import log_likelihood

THREE_POINTS = pd.DataFrame({"x": [-2.0, 1, 2], "y": [0, 1, 1]})
BIOASSAY = pd.DataFrame(
    {"log_dose": [-0.86, -0.3, -0.05, 0.73], "animals": 5, "deaths": [0, 1, 3, 5]}
)


def simulate(rows, width, seed=0, intercept=-0.5):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(rows), rng.standard_normal((rows, width - 1))])
    coef = np.append(intercept, rng.standard_normal(width - 1) / np.sqrt(width))
    return x, (rng.logistic(size=rows) < x @ coef).astype(float)


@st.composite
def awkward_models(draw, link="logit"):
    """Models with rare events, rare and far-out values, counts, weights and offsets."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, width = draw(st.sampled_from([1, 4, 30, 400, 3000])), draw(st.integers(1, 6))
    x = rng.standard_t(draw(st.sampled_from([1.5, 5, 100])), (rows, width))
    x[:, 0] = 1
    if width > 2 and draw(st.booleans()):
        x[:, -1] = rng.random(rows) < 0.02
    extras = {
        "trials": rng.integers(1, 20, rows) if draw(st.booleans()) else None,
        "power_weights": rng.exponential(2, rows) if draw(st.booleans()) else None,
        "offset": rng.normal(0, 2, rows) if draw(st.booleans()) else None,
    }
    coef = np.append(draw(st.sampled_from([0, -4, 2])), rng.normal(0, 1, width - 1))
    chance = 0.5 + np.tanh(x @ coef / 2) / 2
    y = rng.binomial(1 if extras["trials"] is None else extras["trials"], chance)
    prior = bl.Normal(draw(st.sampled_from([0, 1])), draw(st.sampled_from([0.3, 2.5, 30])))
    return bl.Model.from_arrays(x, y, prior=prior, link=link, **extras)


def rise(mode, z):
    """The energy above the mode at points in columns, straight from its definition."""
    block, prior = mode.posterior.rows.sample(10**9), mode.posterior.prior

    def energy(points):
        eta, events = block.x @ points + block.offset[:, None], block.events[:, None]
        failures = block.cases[:, None] - events
        loss = -log_likelihood(mode.posterior.family.link, eta, events, failures).sum(axis=0)
        return loss + ((prior.root @ points - prior.centre[:, None]) ** 2).sum(axis=0) / 2

    return energy(z) - energy(np.zeros((len(z), 1)))

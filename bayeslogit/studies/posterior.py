"""The first study: a posterior from three points, drawn in three ways."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.reporting.agreement import compare_samplers
from bayeslogit.studies import posterior_figures as draw

DATA = pd.DataFrame({"x": [-2.0, 1.0, 2.0], "y": [0, 1, 1]})
PRIOR_SD = 10
PROPOSALS = 10_000
PROBES = pd.DataFrame({"x": [-1.0, 0.0, 1.5]}, index=["x = −1", "x = 0", "x = 1.5"])
SIMULATED_AT = np.linspace(-1, 1, 5)
SIZES = (3, 5, 10, 20, 30, 100, 300, 1000)
TRUE_SLOPE = 1.0
OBSERVABLE = 20  # fewer accepted proposals than this give too rough a rate


def model_of(data: pd.DataFrame) -> bl.Model:
    return bl.Model("y ~ x", data, prior=bl.Normal(0, PRIOR_SD))


def study(seed: int) -> dict[str, Any]:
    """Run the study, and return the numbers and figures of its page."""
    rng = np.random.default_rng(seed)
    model = model_of(DATA)
    prior = model.prior_draws(PROPOSALS, seed=next_seed(rng))
    fit = model.fit(sampler="ancestral", proposals=PROPOSALS, seed=next_seed(rng))
    envelope = model.fit(sampler="rejection", seed=next_seed(rng))
    nuts = model.fit(sampler="nuts", seed=next_seed(rng))
    mode = model.map()

    grid = pd.DataFrame({"x": draw.GRID})
    curves, map_curve = fit.predict_draws(grid), mode.predict(grid)
    at_probes = fit.predict_draws(PROBES)
    probes = fit.predict(PROBES).assign(
        x=PROBES["x"],
        map=mode.predict(PROBES),
        low=(at_probes < 0.05).mean(axis=0),
        high=(at_probes > 0.95).mean(axis=0),
    )
    six = prior.head(6)
    chances = expit(np.outer(six["x"], SIMULATED_AT) + six[["Intercept"]].to_numpy())
    picked, rates = draw.six_apart(fit.draws), acceptance_rates(rng)
    return {
        "prior_sd": PRIOR_SD,
        "fit": fit,
        "summary": fit.summary(),
        "mode": mode,
        "separation": model.separation(),
        "envelope": envelope,
        "evidence": np.exp(envelope.log_evidence or np.nan),
        "rising": (fit.draws["x"] > 0).mean(),
        "steeper": (fit.draws["x"] > mode.coef["x"]).mean(),
        "probes": probes,
        "rates": rates,
        "true_slope": TRUE_SLOPE,
        "agreement": compare_samplers(
            {"Ancestral": fit, "Envelope": envelope, "NUTS": nuts},
            at=PROBES,
            names={"x": "Slope w₁", "Intercept": "Intercept w₂", "P(x = -1)": "P(x = −1)"},
        ),
        "figures": {
            "prior": draw.prior_curves(six, SIMULATED_AT, rng.binomial(1, chances)),
            "data": draw.observed(DATA),
            "planes": draw.planes(prior, fit.draws, mode.coef),
            "numbered": draw.numbered(fit.draws, picked),
            "six": draw.accepted_curves(picked, DATA),
            "predictive": draw.predictive(curves, map_curve, DATA),
            "probes": draw.slices(curves, at_probes, probes, DATA),
            "rates": draw.acceptance(rates),
        },
    }


def acceptance_rates(rng: np.random.Generator) -> pd.DataFrame:
    """Each exact sampler's acceptance on ever more rows of one simulated data set."""
    x = rng.uniform(-3, 3, max(SIZES))
    data = pd.DataFrame({"x": x, "y": rng.binomial(1, expit(TRUE_SLOPE * x))})
    rates = []
    for size in SIZES:
        model = model_of(data.head(size))
        envelope = model.fit(sampler="rejection", seed=next_seed(rng))
        evidence = np.exp(envelope.log_evidence or np.nan)
        observed = evidence * PROPOSALS >= OBSERVABLE
        ancestral = evidence
        if observed:
            fit = model.fit(sampler="ancestral", proposals=PROPOSALS, seed=next_seed(rng))
            ancestral = fit.acceptance_rate
        rates.append((ancestral, observed, envelope.acceptance_rate))
    return pd.DataFrame(rates, index=SIZES, columns=["ancestral", "observed", "envelope"])


def next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))

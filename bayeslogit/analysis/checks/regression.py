"""Small yes/no regressions on a fit's predictions, for the checks that are defined by one."""

from dataclasses import replace

import numpy as np

from bayeslogit.analysis.checks.units import Units
from bayeslogit.core.estimation.irls import find_mode
from bayeslogit.core.families import family_named
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Rows


def regress(block: Block, link: str = "logit", prior_sd: float = 1e4) -> tuple[Array, Array]:
    """The coefficients and their covariance. The prior only keeps separated rows' finite."""
    width = block.x.shape[1]
    prior = Prior(np.eye(width) / prior_sd, np.zeros(width), np.full(width, np.inf))
    mode = find_mode(Posterior.of(*family_named(link).likelihood(Rows.of(block)), prior))
    return mode.coef, mode.basis @ mode.basis.T


def logistic(block: Block, units: Units, prior_sd: float = 1e4) -> tuple[Array, Array]:
    """`regress` on single trials, with the sandwich covariance unless they are independent."""
    coef, covariance = regress(block, prior_sd=prior_sd)
    if units.plain:
        return coef, covariance
    family = family_named("logit")
    residuals = block.successes - family.mean(family.predictor.forward(block, coef))
    return coef, units.covariance(block.x @ covariance * residuals[:, None])


def on(block: Block, x: Array, offset: Array | None = None) -> Block:
    """The same outcomes, with other predictors."""
    return replace(block, x=x, offset=offset, indexed=(), sets=None)

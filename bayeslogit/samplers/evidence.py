"""The evidence: the probability of the observed outcomes under the prior."""

from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode


class Evidence(NamedTuple):
    """The log marginal likelihood, and its Monte Carlo standard error."""

    log: float
    se: float


def log_height(mode: Mode) -> float:
    """The log of prior times likelihood at the mode, in the mode's coordinates."""
    posterior = mode.posterior
    at_mode = posterior.prior.log_density(np.zeros(posterior.width))
    return float(at_mode) + mode.log_likelihood


def log_gaussian_mass(width: int) -> float:
    """Laplace's estimate of the posterior's mass, in units of its height at the mode."""
    return float(width / 2 * np.log(2 * np.pi))


def log_rate(kept: int, proposals: int) -> tuple[float, float]:
    """The log of an acceptance rate, and its standard error, which is never quite zero."""
    return float(np.log(kept / proposals)), float(np.sqrt((1 - kept / (proposals + 1)) / kept))

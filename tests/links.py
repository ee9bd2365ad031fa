"""Each link as SciPy's law of the latent error: P(event) = cdf(eta)."""

import numpy as np
from scipy import special, stats

LAWS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
LINKS = list(LAWS)
# The laws' own logcdf and logsf are slow on grids, and the Gumbel's underflows.
LOG_CHANCES = {
    "logit": (special.log_expit, lambda eta: special.log_expit(-eta)),
    "probit": (special.log_ndtr, lambda eta: special.log_ndtr(-eta)),
    "cloglog": (
        lambda eta: np.where(eta < -50, eta, np.log(-np.expm1(-np.exp(eta)))),
        lambda eta: -np.exp(eta),
    ),
}


def log_likelihood(link, eta, events, failures):
    """Without the binomial coefficient. The counts broadcast against `eta`."""
    sides = zip((events, failures), LOG_CHANCES[link], strict=True)
    with np.errstate(all="ignore"):
        return sum(np.where(n > 0, n * log_chance(eta), 0) for n, log_chance in sides if np.any(n))

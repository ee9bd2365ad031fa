"""Which coefficients the prior is driving, by power scaling.

References
----------
Kallioinen, Paananen, Bürkner and Vehtari (2024), Detecting and diagnosing prior and likelihood
sensitivity with power-scaling, Statistics and Computing 34(57).
"""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from bayeslogit.analysis.result import Result
from bayeslogit.analysis.totals import Totals
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError

POWERS = (0.99, 1.01)
THRESHOLD = 0.05
FEWEST_DRAWS = 100


def sensitivity(fit: Result) -> pd.DataFrame:
    """Measure how each coefficient's posterior answers to a stronger or weaker prior or likelihood.

    The joint prior is raised to a power, as a whole. Nothing is refitted.

    Parameters
    ----------
    fit
        A fit that has its data.

    Returns
    -------
    DataFrame
        By term. `prior` and `likelihood` are ArviZ's power-scaling sensitivities; from 0.05 up they
        count. `shift` is how far the mean moves, in posterior sds, per doubling of the prior's
        power, to first order. `diagnosis` is "possible conflict" if both count, "prior-driven"
        if only the prior does, and otherwise "data-driven". A flat prior has a sensitivity of zero.
    """
    rows, log_prior = fit.require_data().rows, _log_prior(fit)
    log_likelihood = rows.sum(Totals.of(fit).log_likelihood, per_row=1)
    scores = _scores(fit)
    prior, likelihood = _sense(scores, log_prior), _sense(scores, log_likelihood)
    driven = np.where(likelihood >= THRESHOLD, "possible conflict", "prior-driven")
    table = {
        "prior": prior,
        "likelihood": likelihood,
        "shift": np.log(2) * scores @ (log_prior - log_prior.mean()) / len(log_prior),
        "diagnosis": np.where(prior >= THRESHOLD, driven, "data-driven"),
    }
    return pd.DataFrame(table, index=pd.Index(fit.draws.columns, name="term"))


def prior_driven(fit: Result) -> dict[str, float]:
    """The terms that are sensitive to the prior, the most first. This needs no rows."""
    prior = pd.Series(_sense(_scores(fit), _log_prior(fit)), fit.draws.columns)
    return dict(prior[prior >= THRESHOLD].sort_values(ascending=False).items())


def _log_prior(fit: Result) -> Array:
    if len(fit.draws) < FEWEST_DRAWS:
        raise DataError(f"{len(fit.draws)} draws are too few for this. Fit with draws=4000.")
    return np.broadcast_to(fit.prior.log_density(fit.draws.to_numpy()), len(fit.draws))


def _scores(fit: Result) -> Array:
    """The standardised draws, a row a term."""
    draws = fit.draws.to_numpy()
    scores: Array = ((draws - draws.mean(axis=0)) / draws.std(axis=0)).T
    return scores


def _sense(scores: Array, log_density: Array) -> Array:
    change = log_density - log_density.max()
    if change.min() > -1e-9:  # no power of a constant changes anything
        return np.zeros(len(scores))
    weights = (np.exp(array_stats.power_scale_lw(change, alpha=power)) for power in POWERS)
    lower, upper = (np.broadcast_to(w, scores.shape) for w in weights)
    sense: Array = array_stats.power_scale_sense(scores, lower, upper, *POWERS, chain_axis=None)
    return sense

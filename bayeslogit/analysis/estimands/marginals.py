"""Each coefficient's prior on its own, to set beside its posterior."""

import numpy as np
import pandas as pd
from scipy.special import poch, stdtrit

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array


def prior_marginals(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """By term: `median`, `lower`, `upper`, `scale` and `df` (infinite if normal). NaN if flat."""
    known = fit.remembered.get(key := f"prior marginals {prob!r}")
    if not isinstance(known, pd.DataFrame):
        known = fit.remembered[key] = _marginals(fit, prob)
    return known.copy()


def _marginals(fit: Result, prob: float) -> pd.DataFrame:
    prior = fit.prior
    proper = prior.root.any(axis=0)
    # A term either mixes normal parts of the prior, or is one Student-t part on its own.
    mixing = np.linalg.inv(prior.root[:, proper])
    median, scale = mixing @ prior.centre, np.linalg.norm(mixing, axis=1)
    df = prior.df[np.abs(mixing).argmax(axis=1)] if proper.any() else prior.df
    reach = -scale * stdtrit(df, tail_of(prob))
    table = {"median": median, "lower": median - reach, "upper": median + reach, "scale": scale}
    terms = pd.Index(fit.draws.columns, name="term")
    return pd.DataFrame(table | {"df": df}, terms[proper]).reindex(terms)


def prior_density(marginal: pd.Series, grid: Array) -> Array | None:
    """The density on a grid of one row of `prior_marginals`, or None if it is flat."""
    median, scale, df = marginal[["median", "scale", "df"]]
    if np.isnan(scale):
        return None
    df = min(df, 1e15)  # which stands for a normal
    kernel = np.exp(-(df + 1) / 2 * np.log1p(((grid - median) / scale) ** 2 / df))
    return np.asarray(kernel * poch(df / 2, 0.5) / np.sqrt(df * np.pi) / scale)

"""One summary for any quantity that a user works out from the draws."""

from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.display import whole
from bayeslogit.analysis.estimands.summary import COLUMNS, describe, too_wide_to_average
from bayeslogit.errors import DataError


def summarise(
    draws: pd.DataFrame | pd.Series | ArrayLike, threshold: float = 0, prob: float = 0.95
) -> pd.DataFrame | pd.Series:
    """Summarise posterior draws, such as those of `Fit.effect_draws` or `Fit.dose_draws`.

    Parameters
    ----------
    draws
        A row a draw, and a column a quantity. A Series or a vector is one quantity.
    threshold
        The value that `p_below` and `p_above` refer to. For a ratio, 1 means no effect.
    prob
        The coverage of the equal-tailed interval from `lower` to `upper`.

    Returns
    -------
    DataFrame
        By quantity: `mean`, `sd`, `median`, `lower`, `upper`, `p_below` and `p_above`; all NaN if
        any of its draws is. As in `Fit.effect`, a ratio has no mean or sd if its interval spans
        more than tenfold. One quantity gives a Series.
    """
    if not isinstance(threshold, Real) or np.isnan(float(threshold)):
        raise DataError(f"threshold must be a number; got {threshold!r:.60}.")
    try:
        given = np.asarray(draws, float)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.ndim == 0 or len(given) < 2:
        raise DataError(
            "summarise takes numbers with a row for each of many draws, such as "
            f"fit.effect_draws(variable) or fit.draws; got a {type(draws).__name__}."
        )
    values = np.array(given.reshape(len(given), -1).T, order="C")
    shares = {"p_below": (values < threshold).mean(1), "p_above": (values > threshold).mean(1)}
    with np.errstate(invalid="ignore", over="ignore"):  # a ratio or a dose may be infinite
        median, missing = np.median(values, axis=1), np.isnan(values).any(axis=1)
        table = pd.DataFrame(describe(values, tail_of(prob)), columns=COLUMNS).assign(**shares)
    table.insert(2, "median", median)
    table[missing] = np.nan
    if getattr(draws, "attrs", {}).get("ratio") and given.min() >= 0:  # and not its logarithm
        table.loc[too_wide_to_average(given.reshape(len(given), -1).T), ["mean", "sd"]] = np.nan
    if given.ndim == 1:
        return table.iloc[0].rename(getattr(draws, "name", None))
    if given.ndim > 2:
        return table.set_axis(pd.MultiIndex.from_product(list(map(range, given.shape[1:]))))
    return whole(table.set_axis(draws.columns) if isinstance(draws, pd.DataFrame) else table)

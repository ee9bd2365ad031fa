"""Posterior summaries of the coefficients, and of any other quantity with a value a draw."""

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError

COLUMNS = ["mean", "sd", "lower", "upper"]
# A ratio over a count of one has an infinite mean, and over two an infinite sd. Their 95% intervals
# span 145 and 23 times. From about four up, where the span is 8, the draws settle both.
WIDEST_AVERAGED = 10


def summary(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """The posterior of each coefficient, with its MAP estimate."""
    draws = fit.draws.to_numpy().T
    table = summarise(draws, prob, pd.Index(fit.draws.columns, name="term"))
    return table.assign(
        median=np.median(draws, axis=1),
        p_positive=(draws > 0).mean(axis=1),
        map=fit.mode.coef.to_numpy(),
    )


def odds_ratios(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """Each coefficient as an odds ratio, with the probability that it exceeds one."""
    if not fit.outcome.family.has_odds_ratios:
        raise DataError(
            f"Under the {fit.outcome.link} link, a coefficient is not a log odds ratio. For the "
            "odds ratio of the average risks, use effect(variable, scale='odds_ratio')."
        )
    table = summary(fit, prob)
    with np.errstate(over="ignore"):
        ratios = np.exp(table[["median", "lower", "upper"]])
    return ratios.assign(**{"P(OR > 1)": table["p_positive"]})


def summarise(values: Array, prob: float, index: pd.Index) -> pd.DataFrame:
    """The mean, sd and equal-tailed interval of each row of draws."""
    with np.errstate(invalid="ignore", over="ignore"):  # a ratio may be infinite in some draws
        table = describe(np.array(values, float, order="C"), tail_of(prob))
    return pd.DataFrame(table, index=index, columns=COLUMNS)


def summarise_ratios(ratios: Array, prob: float, index: pd.Index) -> pd.DataFrame:
    """`summarise`, led by the median, with no mean or sd where a few draws would decide them."""
    table = summarise(ratios, prob, index).assign(median=np.median(ratios, axis=1))
    lower, upper = summarise(ratios, 0.95, index)[["lower", "upper"]].to_numpy().T
    table.loc[~(upper / WIDEST_AVERAGED <= lower), ["mean", "sd"]] = np.nan
    return table[["median", "lower", "upper", "mean", "sd"]]


def describe(values: Array, tail: float) -> Array:
    """`summarise` as an array. It overwrites `values`, as it runs on billions of them."""
    *shape, count = values.shape
    values = values.reshape(-1, count)
    table = np.empty((len(values), 4))
    table[:, 0] = values.sum(axis=1) / count
    table[:, 2:] = _interval(values, tail)
    values -= table[:, :1]
    table[:, 1] = np.sqrt(np.vecdot(values, values) / (count - 1)) if count > 1 else np.nan
    return table.reshape(*shape, 4)


def _interval(values: Array, tail: float) -> Array:
    """NumPy's quantiles, several times faster: a partition at a single rank runs in SIMD."""
    count = values.shape[1]
    rank, fraction = int(tail * (count - 1)), tail * (count - 1) % 1
    if count < 2 * rank + 5:
        return np.quantile(values, [tail, 1 - tail], axis=1).T
    values.partition(rank + 1, axis=1)
    values[:, rank + 2 :].partition(count - 2 * rank - 4, axis=1)
    inner = values[:, [rank + 1, -rank - 2]]
    outer = np.column_stack([values[:, : rank + 1].max(axis=1), values[:, -rank - 1 :].min(axis=1)])
    return np.where(np.isinf(outer), outer, outer + fraction * (inner - outer))

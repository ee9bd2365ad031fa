"""Posterior summaries of the coefficients, and of any other quantity with a value a draw."""

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import DataError, did_you_mean, listed

COLUMNS = ["mean", "sd", "lower", "upper"]
# A ratio over a count of one has an infinite mean, and over two an infinite sd. Their 95% intervals
# span 145 and 23 times. From about four up, where the span is 8, the draws settle both.
WIDEST_AVERAGED = 10


def summary(fit: Result, prob: float = 0.95, at: Array | None = None) -> pd.DataFrame:
    """The posterior of each coefficient, or of those `at` some positions, with its MAP estimate."""
    draws, mode = fit.draws, fit.mode.coef.to_numpy()
    if at is not None and len(at) < len(mode):
        draws, mode = draws.iloc[:, at], mode[at]
    return _parameters(draws, "term", prob).assign(map=mode)


def group_summary(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """The posterior of each sd and correlation of the group terms. They have no MAP estimate."""
    _require_groups(fit)
    return _parameters(fit.group_draws, "parameter", prob).assign(map=np.nan)


def group_effects(fit: Result, factor: str | None = None, prob: float = 0.95) -> pd.DataFrame:
    """Each group's departures from the coefficients, in all the terms of one factor."""
    factor, tail = factor_of(fit, factor), tail_of(prob)
    pairs = zip(fit.design.groups, fit.level_effects, strict=True)
    terms, arrays = zip(*(pair for pair in pairs if pair[0].factor == factor), strict=True)
    tables = [
        describe(np.stack([column[rows] for a in arrays for column in a], 1, dtype=float), tail)
        for rows in slices(len(terms[0].levels), 64)
    ]
    levels, columns = terms[0].levels, [column for term in terms for column in term.columns]
    index = pd.MultiIndex.from_product([levels, columns], names=["level", "term"])
    return pd.DataFrame(np.concatenate(tables).reshape(len(index), -1), index, COLUMNS)


def factor_of(fit: Result, name: str | None) -> str:
    """A group term's factor as the model spells it. If there is only one, it needs no naming."""
    _require_groups(fit)
    factors = list(dict.fromkeys(term.factor for term in fit.design.groups))
    if name in factors or (name is None and len(factors) == 1):
        return name or factors[0]

    def parts(factor: object) -> set[str]:
        return {part.strip().casefold() for part in str(factor).split(":")}

    if len(alike := [factor for factor in factors if parts(factor) == parts(name)]) == 1:
        return alike[0]
    raise DataError(
        f"The model's groups are those of {listed(map(repr, factors))}. Name one of these, not "
        f"{name!r}.{did_you_mean(name, factors)}"
    )


def _require_groups(fit: Result) -> None:
    if not fit.design.groups:
        raise DataError("The model has no group term. Add one to the formula, such as (1 | site).")


def _parameters(draws: pd.DataFrame, name: str, prob: float) -> pd.DataFrame:
    tail = tail_of(prob)

    @np.errstate(invalid="ignore", over="ignore")
    def of_terms(some: Array) -> Array:
        ordered = np.array(some, float, order="C")
        ordered.sort()
        count, ranks = len(draws), np.array([tail, 1 - tail, 0.5]) * (len(draws) - 1)
        below, above = (ordered[:, side(ranks).astype(int)] for side in (np.floor, np.ceil))
        lower, upper, median = (below + ranks % 1 * (above - below)).T
        positive, mean = np.count_nonzero(ordered > 0, axis=1) / count, ordered.mean(axis=1)
        ordered -= mean[:, None]
        sd = np.sqrt(np.vecdot(ordered, ordered) / (count - 1))
        return np.column_stack([mean, sd, lower, upper, median, positive])

    values = draws.to_numpy().T
    table = np.vstack(thread_map(of_terms, np.array_split(values, 1 + values.size // 2**17)))
    index = pd.Index(draws.columns, name=name)
    return pd.DataFrame(table, index, [*COLUMNS, "median", "p_positive"])


def odds_ratios(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """Each coefficient as an odds ratio, with the probability that it exceeds one."""
    if not fit.outcome.family.has_odds_ratios:
        raise DataError(
            f"Under the {fit.outcome.link} link, a coefficient is not a log odds ratio. For the "
            "odds ratio of the average risks, use effect(variable, scale='odds_ratio')."
        )
    table = summary(fit, prob)
    if fit.outcome.family.implies_intercept:  # any further coefficients are cutpoints
        table = table.iloc[: len(fit.design.terms)]
    with np.errstate(over="ignore"):
        ratios = np.exp(table[["median", "lower", "upper"]])
    of = " of a higher level" * (fit.outcome.kind == "ordinal")
    within = ", within a group" * bool(fit.design.groups) + ", within a set" * bool(
        fit.outcome.strata
    )
    ratios.columns.name = f"odds ratio{of}{within}" if of or within else None
    return ratios.assign(**{"P(OR > 1)": table["p_positive"]})


def summary_table(values: Array, prob: float, index: pd.Index) -> pd.DataFrame:
    """The mean, sd and equal-tailed interval of each row of draws."""
    with np.errstate(invalid="ignore", over="ignore"):  # a ratio may be infinite in some draws
        table = describe(np.array(values, float, order="C"), tail_of(prob))
    return pd.DataFrame(table, index=index, columns=COLUMNS)


def summarise_ratios(ratios: Array, prob: float, index: pd.Index) -> pd.DataFrame:
    """`summary_table`, led by the median, with no mean or sd that a few draws would decide."""
    table = summary_table(ratios, prob, index).assign(median=np.median(ratios, axis=1))
    table.loc[too_wide_to_average(ratios), ["mean", "sd"]] = np.nan
    return table[["median", "lower", "upper", "mean", "sd"]]


@np.errstate(invalid="ignore")
def too_wide_to_average(ratios: Array) -> Array:
    """For each row of draws of a ratio: whether its mean or sd may well be infinite."""
    lower, upper = _interval(np.array(ratios, float, order="C"), 0.025).T
    return np.asarray(~(upper / WIDEST_AVERAGED <= lower))


def describe(values: Array, tail: float) -> Array:
    """`summary_table` as an array. It overwrites `values`, as it runs on billions of them."""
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

"""Pareto-smoothed importance sampling for many rows at once.

This is ArviZ's algorithm with its constants, and the tests hold the two equal. ArviZ loops over
rows and needs the whole draws-by-rows array, which is too slow and too large for a million rows.

References
----------
Vehtari, Simpson, Gelman, Yao and Gabry (2024), Pareto smoothed importance sampling, JMLR 25(72).
Zhang and Stephens (2009), A new and efficient estimation method for the generalized Pareto
distribution, Technometrics 51(3).
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from bayeslogit.core.rows import Array

SHORTEST_TAIL = 5
LARGEST_EXPONENT = 600.0  # of a ratio that can still be summed over the draws
GENTLE = 0.15  # the largest sd of log ratios that need no smoothing
FACTORS = 8  # in one polynomial


def tail_length(draws: int, efficiency: float) -> int:
    """How many of the largest importance ratios are smoothed."""
    return int(3 * np.sqrt(draws / efficiency)) if draws * efficiency > 225 else draws // 5


def from_log_likelihood(log_likelihood: Array, share: Array, tail: int) -> Array:
    """Each row's elpd, log predictive density and Pareto k, from its rows-by-draws log likelihood.

    `share` is how much of the row is left out: one copy, or all of a smaller weight.
    """
    values = np.sort(log_likelihood, axis=1)[:, ::-1]
    log_ratios = share[:, None] * (values[:, -1:] - values)
    k, smoothed = _smooth(np.exp(log_ratios[:, -tail - 1 :].T))
    with np.errstate(divide="ignore"):
        log_ratios[:, -tail:] = np.where(
            np.isfinite(k), np.log(smoothed), log_ratios[:, -tail:].T
        ).T
    elpd = _log_sum_exp(log_ratios + values) - _log_sum_exp(log_ratios)
    return np.column_stack([elpd, _log_sum_exp(values) - np.log(values.shape[1]), k])


def largest(ratios: Array, tail: int) -> Array:
    """What `from_largest` needs of each row's ratios, which are one over its likelihood.

    That is the sum of those below the tail, the mean likelihood, the cutoff and the tail.
    """
    draws, table = ratios.shape[1], np.empty((len(ratios), tail + 3))
    ratios.partition(draws - tail - 1, axis=1)
    table[:, 2:] = ratios[:, -tail - 1 :]
    table[:, 0] = np.einsum("ij->i", ratios[:, :-tail])
    table[:, 1] = np.einsum("ij->i", np.divide(1, ratios, out=ratios)) / draws
    return table


@np.errstate(all="ignore")
def from_largest(table: Array, draws: int) -> Array:
    """As `from_log_likelihood` for rows that are left out whole, or NaN where a ratio overflows.

    A ratio times its likelihood is then one, so only the tail needs any further work.
    """
    body, density, top = table[:, 0], table[:, 1], np.sort(table[:, 2:], axis=1)
    peak = top[:, -1]
    scaled = np.divide(top.T, peak, order="C")
    k, smoothed = _smooth(scaled)
    likelihood = draws - len(smoothed) + (smoothed / scaled[1:]).sum(axis=0)
    elpd = np.log(likelihood / (body + peak * smoothed.sum(axis=0)))
    elpd[~(peak < np.exp(LARGEST_EXPONENT))] = np.nan
    return np.column_stack([elpd, np.log(density), k])


def lognormal_k(sd: Array, draws: int, tail: int) -> Array:
    """The Pareto k of ratios whose logarithms are normal, which is linear in a `GENTLE` sd."""
    flat, gentle = _lognormal_ends(draws, tail)
    return np.asarray(flat + (gentle - flat) / GENTLE * sd)


@lru_cache(maxsize=8)
def _lognormal_ends(draws: int, tail: int) -> Array:
    z = np.array([NormalDist().inv_cdf((i + 0.5) / draws) for i in range(draws - tail - 1, draws)])
    return _smooth(np.exp(np.outer(z - z[-1], [1e-4, GENTLE])))[0]


def _smooth(ratios: Array) -> tuple[Array, Array]:
    """Replace the largest ratios by the quantiles of a generalised Pareto law fitted to them.

    Each column holds the cutoff and then the tail, rising to one. A tail of ties has no k.
    """
    cutoff, tail = ratios[0], ratios[1:]
    with np.errstate(all="ignore"):
        k, sigma = _fit_pareto(tail - cutoff)
        smoothed = np.multiply.outer(-np.log1p(-np.arange(0.5, len(tail)) / len(tail)), k)
        np.expm1(smoothed, out=smoothed)
        smoothed *= sigma / k
        smoothed += cutoff
    np.minimum(smoothed, 1, out=smoothed)
    unfitted = ~np.isfinite(k)
    smoothed[:, unfitted] = tail[:, unfitted]
    return k, smoothed


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """The shape and scale for each sorted column, averaging the profile likelihood over a grid."""
    count = len(excess)
    points = 30 + int(np.sqrt(count))
    quartile = excess[int(count / 4 - 0.5)]
    steps = (np.sqrt(points / np.arange(0.5, points)) - 1) / 3
    grid = 1 / excess[-1] - np.outer(steps, 1 / quartile)
    shapes = _mean_logs(1 - excess / excess[-1], excess / quartile, steps)  # of 1 - grid * excess
    profile = count * (np.log(-grid / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=0))
    rate = (grid * weights).sum(axis=0) / weights.sum(axis=0)
    shape = np.log1p(-rate * excess).mean(axis=0)
    k = (count * shape + 5) / (count + 10)  # a weak prior around one half
    k[np.isnan(k)] = np.inf
    k[~(quartile > excess[0]) & (excess[-1] < 0.5)] = np.nan  # else the rest have underflowed
    return k, -shape / rate


def _mean_logs(base: Array, slope: Array, steps: Array) -> Array:
    """The mean of log(base + step * slope) down each column, for every step.

    A product of eight such factors is a polynomial in the step, so one matrix product serves
    all the steps, and eight products share a logarithm. Nothing is negative, so nothing cancels.
    """
    count, width = base.shape
    padding = [(0, -count % FACTORS**2), (0, 0)]
    bases = np.pad(base, padding, constant_values=1).reshape(FACTORS, -1)
    slopes = np.pad(slope, padding).reshape(FACTORS, -1)
    polynomial = np.zeros((FACTORS + 1, bases.shape[1]))
    polynomial[0] = 1
    for degree in range(FACTORS):
        raised = polynomial[: degree + 1] * slopes[degree]
        polynomial[: degree + 1] *= bases[degree]
        polynomial[1 : degree + 2] += raised
    products = np.vander(steps, FACTORS + 1, increasing=True) @ polynomial
    totals = np.log(products.reshape(len(steps), FACTORS, -1, width).prod(axis=1)).sum(axis=1)
    for row in np.flatnonzero(np.isposinf(totals).any(axis=0)):  # a product overflowed
        totals[:, row] = np.log(base[:, row] + np.outer(steps, slope[:, row])).sum(axis=1)
    means: Array = totals / count
    return means


def _log_sum_exp(values: Array) -> Array:
    top = values.max(axis=1)
    total: Array = top + np.log(np.exp(values - top[:, None]).sum(axis=1))
    return total

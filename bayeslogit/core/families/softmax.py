"""The choice of one among several alternatives: what multinomial and matched models share."""

import numpy as np

from bayeslogit.core.families.binomial import sum_of_logs
from bayeslogit.core.rows import Array, Block

LARGEST = 80.0  # an eta whose exponential is safe to add up in single precision


def log_total(eta: Array, baseline: bool) -> Array:
    """log(sum(exp(eta))) over the first axis. A `baseline` is one more alternative, at zero."""
    if baseline and eta.max(initial=0) < LARGEST:
        return np.asarray(np.log(total_odds(eta.copy())))
    top = eta.max(axis=0, initial=0 if baseline else -np.inf)
    return np.asarray(top + np.log(np.exp(eta - top).sum(axis=0) + (baseline and np.exp(-top))))


def total_odds(eta: Array, baseline: bool = True) -> Array:
    """sum(exp(eta)) over the first axis, which may overflow. It leaves exp(eta) in place."""
    totals: Array = np.exp(eta, out=eta).sum(axis=0)
    if baseline:
        totals += 1
    return totals


def summed_logs(block: Block, totals: Array) -> Array:
    """At each point, the sum over cases of the log of their row's total."""
    if block.single:
        return sum_of_logs(totals).astype(float, copy=False)
    cases = block.cases.astype(totals.dtype, copy=False)
    return np.asarray(np.dot(cases, np.log(totals, out=totals)), float)


def chances(eta: Array, baseline: bool) -> Array:
    """Each alternative's probability but the baseline's, in place. One eta must be about zero."""
    if eta.max(initial=0) > LARGEST:
        eta -= log_total(eta, baseline)
        return np.asarray(np.exp(eta, out=eta))
    totals = total_odds(eta, baseline)
    eta *= np.reciprocal(totals, out=totals)
    return eta


def choose(chances: Array, rng: np.random.Generator) -> Array:
    """The position of one alternative, drawn along the first axis."""
    left, position = rng.random(chances.shape[1:]), np.zeros(chances.shape[1:], int)
    for chance in chances[:-1]:  # several times as quick as a cumulative sum down that axis
        left -= chance
        position += left > 0
    return position

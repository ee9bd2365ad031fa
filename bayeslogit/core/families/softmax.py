"""The choice of one among several alternatives: what multinomial and matched models share."""

import numpy as np

from bayeslogit.core.families.loss_function import SINGLE, Rounding
from bayeslogit.core.rows import ABSENT, Array

FEW = 16  # alternatives, all of whose pairs can be compared
LARGEST = 80.0  # an eta whose exponential is safe to add up in single precision


def log_total(eta: Array, baseline: bool) -> Array:
    """log(sum(exp(eta))) over the first axis. A `baseline` is one more alternative, at zero."""
    top = eta.max(axis=0, initial=0 if baseline else -np.inf)
    return np.asarray(top + np.log(np.exp(eta - top).sum(axis=0) + (baseline and np.exp(-top))))


def chances(eta: Array, baseline: bool) -> Array:
    """Each alternative's probability but the baseline's, in place. One eta must be about zero."""
    if eta.max(initial=0) > LARGEST:
        eta -= log_total(eta, baseline)
        return np.asarray(np.exp(eta, out=eta))
    np.exp(eta, out=eta)
    totals = eta.sum(axis=0)
    totals += baseline
    eta *= np.reciprocal(totals, out=totals)
    return eta


def choose(chances: Array, rng: np.random.Generator) -> Array:
    """The position of one alternative, drawn along the first axis."""
    return np.asarray((rng.random(chances.shape[1:]) > chances[:-1].cumsum(axis=0)).sum(axis=0))


def floor(x: Array, chances: Array, weights: Array, radii: Array) -> Array:
    """`LossFunction.floor`, from rows by alternatives by terms in the coordinates u.

    Along a step that changes the alternatives' eta by amounts that span t, no probability falls by
    more than the factor exp(-t). The curvature is the variance of those amounts, so neither does
    that. Integrating twice, the rise is at least its parabola times 2 (exp(-t) - 1 + t) / t^2.
    """
    x = x - np.einsum("ik,ikj->ij", chances, x)[:, None]
    spans = np.maximum(radii[:, None] * _widest(x), 1e-4)
    shares = 2 * (np.expm1(-spans) + spans) / spans**2 * weights
    flat = x.reshape(-1, x.shape[2])
    return np.array([np.dot(flat.T * (chances * s[:, None]).ravel(), flat) for s in shares])


def _widest(x: Array) -> Array:
    """By row, the greatest distance between two alternatives, or a bound if they are many."""
    squares = np.vecdot(x, x)
    if x.shape[1] > FEW:
        return np.asarray(np.sqrt(np.sort(squares)[:, -2:]).sum(axis=1))
    apart = squares[:, None] + squares[..., None] - 2 * x @ x.mT
    return np.asarray(np.sqrt(apart.max(axis=(1, 2), initial=0)))


def rounding(cases: Array, lengths: Array, offsets: Array, per_size: int, summed: int) -> Rounding:
    """The worst error of a softmax's loss in single precision, from rows by alternatives.

    A row's eta have sizes up to ``length * |z| + |offset|``, and cost `per_size` units of that. The
    log of their total magnifies no error. Every operation is given 4 units or more, and a sum of
    logs `summed` units.
    """
    sizes = np.abs(np.where(offsets > -ABSENT / 2, offsets, 0)).max(axis=1)
    fixed = per_size * (cases @ sizes) + (12 + offsets.shape[1]) * cases.sum()
    return fixed * SINGLE, per_size * (cases @ lengths) * SINGLE, (summed + 12) * SINGLE
